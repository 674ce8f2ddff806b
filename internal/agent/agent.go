// Package agent runs sessions, runs the gates on their changes, and rebases and commits those changes. It has no access
// to the forge.
//
// A job can be run again after any interruption: its sessions share an attempt ID, and each resumes
// from its transcript and its patch.
package agent

import (
	"cmp"
	"context"
	"log/slog"

	"golang.org/x/sync/semaphore"

	"samovar/internal/config"
	"samovar/internal/engine/engines"
	"samovar/internal/evidence"
	"samovar/internal/gate"
	"samovar/internal/prompt"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/text"
)

// Runner runs jobs. It is safe for concurrent use.
type Runner struct {
	Store       *store.Store
	Transcripts session.Transcripts
	Workspaces  Workspaces
	Gates       Gates
	Redactor    *text.Redactor
	Log         *slog.Logger
	// StateDir is on the disk that sessions write to.
	StateDir string
	// Slots bounds the sessions that run at once, for threads and backlogs together.
	Slots *semaphore.Weighted
}

// Job is one task for an agent.
type Job struct {
	// Session is the row of the first session. Its ID is the ID of the attempt.
	Session  store.Session
	Lease    *store.Lease
	Settings config.Settings
	Limits   config.Limits
	// Instructions come from the config, and are appended to the project's.
	Instructions string
	Prompt       string
	Images       []session.Image
	// SkippedImages names the images that could not be fetched.
	SkippedImages []string
	SubmitTools   []string
	// Candidate says what is checked out (From) and how the gates evaluate a change to it.
	Candidate gate.Candidate
	// OnProgress, if set, is called at the start of each stage.
	OnProgress func(stage string)
}

// Result is how a job ended. It is stored until it is published.
type Result struct {
	session.Result
	// Failure is set if the job produced nothing to publish. Its Gate is empty unless a gate failed.
	Failure *evidence.Failure `json:"failure,omitempty"`
	// Stopped says that an operator cancelled the session.
	Stopped bool `json:"stopped,omitempty"`
	// Tree, Patch and Report are set for a Change. Patch is the diff from Candidate.From to Tree.
	Tree   string          `json:"tree,omitempty"`
	Patch  []byte          `json:"patch,omitempty"`
	Report evidence.Report `json:"report"`
	// Session is the last session's ID. Usage is the sum over all sessions.
	Session       string        `json:"session,omitempty"`
	Model         string        `json:"model,omitempty"`
	Usage         session.Usage `json:"usage"`
	SkippedImages []string      `json:"unseen,omitempty"`
	// Notices say what the checkout lacked, such as submodules.
	Notices []string `json:"notices,omitempty"`
}

// NewFailedResult returns a result that has only a failure with reason.
func NewFailedResult(reason string) Result { return Result{Failure: &evidence.Failure{Reason: reason}} }

// maxSessionsPerAttempt allows one retry after a failed gate.
const maxSessionsPerAttempt = 2

// Run runs job. If a change fails a gate, a second session gets the failure and the patch. After an error, such as
// [store.ErrDailyLimitExceeded], the job can be run again.
func (r *Runner) Run(ctx context.Context, job Job) (Result, error) {
	mounts, err := engines.ListMounts(job.Settings)
	if err = cmp.Or(err, r.requireFreeSpace(minFreeBytes)); err != nil {
		return Result{}, err
	}
	existingSessions, err := r.Store.ListAttemptSessions(ctx, job.Session.ID)
	if err != nil {
		return Result{}, err
	}
	var result Result
	for index := range maxSessionsPerAttempt {
		s := &sessionRun{Runner: r, Job: job, mounts: mounts, tree: job.Candidate.StartTreeish}
		s.Session.AttemptID = job.Session.ID
		if index < len(existingSessions) {
			s.Session.ID = existingSessions[index].ID
		} else if index > 0 {
			s.Session.ID = store.NewID()
		}
		if result.Failure != nil {
			s.tree, s.inheritedPatch, s.earlierOmitted = result.Tree, result.Patch, result.Report.Omitted
			s.Prompt += prompt.RenderGateRetry(*result.Failure, result.Patch)
		} else if err := s.inheritUnfinishedPatch(ctx); err != nil {
			return Result{}, err
		}
		earlierUsage := result.Usage
		if result, err = s.runSession(ctx); err != nil {
			return Result{}, err
		}
		result.Usage = earlierUsage.Add(result.Usage)
		// An empty Tree means that the project's setup failed, which a second session cannot fix.
		if result.Failure == nil || result.Failure.Gate == "" || result.Tree == "" {
			break
		}
	}
	return result, nil
}
