package reconcile

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"samovar/internal/agent"
	"samovar/internal/config"
	"samovar/internal/gate"
	"samovar/internal/prompt"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// prepareJob fetches the code and the conversation, and renders the prompt. If the step needs no session, because its
// commit is on the forge already or it only rebases, it sets a.Result instead.
func prepareJob(ctx context.Context, a *attempt) (job agent.Job, err error) {
	task := prompt.Task{Language: a.Config.Language, MayChange: a.step.Branch != ""}
	var start startPoint
	readGroup, readCtx := errgroup.WithContext(ctx)
	readGroup.Go(func() error {
		posts, err := a.definition.addPosts(readCtx, a, &task)
		if err == nil {
			job.Images, job.SkippedImages, err = fetchImages(readCtx, a, posts)
		}
		return err
	})
	readGroup.Go(func() (err error) { start, err = a.fetchStartPoint(readCtx); return })
	if err := readGroup.Wait(); err != nil {
		return job, err
	}
	if a.Base == "" {
		a.Base, a.Head, a.Branch, a.BaseBranch = start.base, start.head, start.branch, start.baseBranch
	}
	if err := recoverCommit(ctx, a, start.tips); err != nil || a.Result != nil {
		return job, err
	}
	if err := prepareRebaseOnly(ctx, a); err != nil || a.Result != nil {
		return job, err
	}
	if job.Candidate, err = a.buildCandidate(ctx); err != nil {
		return job, err
	}
	if err := addCode(ctx, a, &task, job.Candidate); err != nil {
		return job, err
	}

	job.Session = store.Session{
		ID: a.ID, Ref: a.snap.Ref, Kind: a.definition.sessionKind, Title: a.snap.Title,
		Pull: a.getPullNumber(), TaskKey: a.formatTaskKey(),
	}
	job.Lease, job.Settings, job.Limits = a.lease, a.resolveSettings(), a.Config.Limits
	job.Instructions = a.selectAccount().Personality.Instructions
	job.Prompt, job.SubmitTools = prompt.RenderStep(a.step.Kind(), task), a.definition.listSubmitTools(a.step)
	prefix := strings.ReplaceAll(string(a.step.Kind()), "_", " ") + ": "
	job.OnProgress = func(stage string) {
		_ = a.emitEvent(ctx, a.ID, publication{eventKind: store.EventProgress, body: prefix + stage})
	}
	return job, nil
}

func addCode(ctx context.Context, a *attempt, task *prompt.Task, candidate gate.Candidate) (err error) {
	task.Project, task.NewDependencies = candidate.Request.Project, candidate.Request.NewDependencies
	task.Base, task.Conflicts = candidate.BaselineCommit, candidate.Conflicts
	if a.definition.mayChangeCode(a.step) {
		if task.CommitSubjects, err = prompt.ListCommitSubjects(ctx, a.git.Mirror, a.Base); err != nil {
			return err
		}
	}
	if a.definition.addCode == nil {
		return nil
	}
	return a.definition.addCode(ctx, a, task)
}

// addPullDiff adds the change of the pull request so far to task.
func addPullDiff(ctx context.Context, a *attempt, task *prompt.Task) error {
	return task.AddPullDiff(ctx, a.git.Mirror, a.Base, a.Head)
}

// formatTaskKey returns a key that, unlike the step's key, is unchanged by /retry. It changes with the proposal and
// the issue's text, so that a patch is never carried into work that was approved on other terms.
func (a *attempt) formatTaskKey() string {
	return fmt.Sprint(a.step.Kind(), " ", a.proposal.Key, " ", a.step.Marker.IssueHash, " ", a.step.Marker.Head)
}

// getPullNumber returns the pull request that the step works on, or 0.
func (a *attempt) getPullNumber() int64 {
	switch {
	case a.snap.Pull != nil:
		return a.snap.Number
	case a.definition.usesLinkedPull && a.snap.Linked != nil:
		return a.snap.Linked.Number
	}
	return 0
}

func (a *attempt) resolveSettings() config.Settings {
	return a.Config.ResolveSettings(a.snap.Repo, a.selectAccount().Personality)
}

// buildCandidate returns the tree that the agent starts from, and the rules by which the gates evaluate its change.
func (a *attempt) buildCandidate(ctx context.Context) (gate.Candidate, error) {
	if a.definition.mergesBase {
		return a.newRepository().BuildMergeCandidate(ctx, a.Base, a.Head)
	}
	return a.newRepository().BuildCandidate(ctx, a.Base, a.Head)
}

func (a *attempt) newRepository() agent.Repository {
	return agent.Repository{
		Runner: a.Agent, Signer: a.git.Signer, Author: a.git.Author, Backlogs: a.Config.ListBacklogs(a.snap.Repo),
		Settings:        a.resolveSettings(),
		NewDependencies: !a.definition.forbidsNewDependencies && thread.MayAddDependencies(a.snap),
	}
}
