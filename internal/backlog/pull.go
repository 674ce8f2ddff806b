package backlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"samovar/internal/evidence"
	"samovar/internal/forge"
	"samovar/internal/git"
	"samovar/internal/publish"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// commitKey is the idempotency key in a task's commit, under which its outcome is stored. It is a stored format.
type commitKey struct {
	TaskID, AttemptID string
	Failed            bool
}

func (k commitKey) String() string {
	state := "done"
	if k.Failed {
		state = "failed"
	}
	return fmt.Sprintf("backlog-%s-%s-%s", state, k.TaskID, k.AttemptID)
}

func parseCommitKey(key string) (commitKey, bool) {
	parts := strings.Split(key, "-")
	if len(parts) != 4 || parts[0] != "backlog" {
		return commitKey{}, false
	}
	return commitKey{Failed: parts[1] == "failed", TaskID: parts[2], AttemptID: parts[3]}, true
}

// updatePull opens or rewrites the pull request if a task was pushed since it was last written.
// One that a person has closed therefore stays closed until there is something new.
func (r *backlogRun) updatePull(ctx context.Context, branches *branchState) {
	if !r.state.IsPullStale || !r.PullRequest || r.Loader.Implementer.Personality.Token == "" {
		return
	}
	// The tasks are already pushed, so the run continues after an error, and retries after the next task.
	err := r.retryTransient(ctx, func() error { return r.writePull(ctx, branches) })
	if err != nil && ctx.Err() == nil {
		r.log.printf("The pull request could not be written (pull_request: false disables it): %v", err)
	}
}

func (r *backlogRun) writePull(ctx context.Context, branches *branchState) error {
	tasks, attemptIDs, err := r.listUnmergedTasks(ctx, branches)
	if err != nil || len(tasks) == 0 {
		return err
	}
	if isInClosedPull, err := r.isInClosedPull(ctx, tasks[len(tasks)-1].Commit); isInClosedPull || err != nil {
		r.state.IsPullStale = err != nil
		return err
	}
	body := thread.Marker{Kind: thread.MarkerPull}.FormatComment(
		r.Agent.Redactor.Redact(r.newRenderer().RenderBacklogPull(r.File, tasks)))
	spec := forge.NewPull{Head: r.Branch, Base: r.Base, Title: "Backlog: " + r.File, Body: body}
	pull, err := r.newWriter().UpsertPull(ctx, r.Repo, spec, r.newRenderer())
	if err != nil {
		return err
	}
	for _, id := range attemptIDs {
		if err := r.Store.AttributeAttemptToPull(ctx, id, pull.Number); err != nil {
			return err
		}
	}
	r.record.PullURL, r.state.IsPullStale = pull.HTMLURL, false
	return r.saveState(ctx)
}

// isInClosedPull reports whether commit, which an earlier run pushed, is listed in a pull request that is closed.
func (r *backlogRun) isInClosedPull(ctx context.Context, commit string) (bool, error) {
	if slices.ContainsFunc(r.record.Tasks, func(task store.BacklogTask) bool { return task.Commit == commit }) {
		return false, nil
	}
	bot := r.Loader.Implementer
	pulls, err := bot.ListPullsByAuthor(ctx, r.Repo, bot.Login, time.Unix(0, 0))
	listsCommit := func(state forge.State) bool {
		return slices.ContainsFunc(pulls, func(p forge.Issue) bool {
			return p.State == state && strings.Contains(p.Body, commit)
		})
	}
	return listsCommit(forge.Closed) && !listsCommit(forge.Open), err
}

// listOwnCommits returns the branch's commits that are provably Samovar's, newest first. Anyone can copy a commit's
// key, so a commit needs a valid signature or, as after a change of token, a stored run that pushed it.
func (r *backlogRun) listOwnCommits(ctx context.Context, branches *branchState) ([]git.SignedCommit, error) {
	signedCommits, err := r.git.Signer.ListSignedCommits(ctx, branches.base, branches.head)
	if err != nil {
		return nil, err
	}
	logEntries, err := r.git.ListLogEntries(ctx, branches.base+".."+branches.head, 0)
	if err != nil {
		return nil, err
	}
	var ownCommits []git.SignedCommit
	for _, c := range logEntries {
		if i := slices.IndexFunc(signedCommits, func(s git.SignedCommit) bool { return s.ID == c.ID }); i >= 0 {
			ownCommits = append(ownCommits, signedCommits[i])
			continue
		}
		isRecorded, err := r.Store.HasBacklogCommit(ctx, c.ID)
		if err != nil {
			return nil, err
		}
		if isRecorded {
			ownCommits = append(ownCommits, git.SignedCommit{
				ID: c.ID, Subject: c.Subject, Body: git.TrimSignerTrailers(c.Body),
			})
		}
	}
	return ownCommits, nil
}

// listUnmergedTasks lists the branch's tasks that the base does not have yet, oldest first, and their attempt IDs.
func (r *backlogRun) listUnmergedTasks(
	ctx context.Context, branches *branchState,
) (tasks []publish.TaskOutcome, attemptIDs []string, err error) {
	commits, err := r.listOwnCommits(ctx, branches)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range slices.Backward(commits) {
		key, isOwn := parseCommitKey(publish.ParseCommitKey(c.Body))
		// After a squash the branch may still have the commit of a task that the base has.
		if task, found := branches.baseList.Find(key.TaskID); !isOwn || found && task.State != TaskOpen {
			continue
		}
		var outcome publish.TaskOutcome
		isStored, err := r.Store.LoadTaskOutcome(ctx, key.String(), &outcome)
		if err != nil {
			return nil, nil, err
		}
		if !isStored {
			outcome.Title = c.Subject
			outcome.Summary, _ = publish.CutCommitKey(c.Body, key.String())
			if key.Failed {
				outcome.Failure = &evidence.Failure{}
			}
		}
		outcome.Commit = c.ID
		tasks, attemptIDs = append(tasks, outcome), append(attemptIDs, key.AttemptID)
	}
	return tasks, attemptIDs, nil
}
