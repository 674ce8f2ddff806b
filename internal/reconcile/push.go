package reconcile

import (
	"context"
	"errors"

	"samovar/internal/agent"
	"samovar/internal/git"
	"samovar/internal/publish"
)

// pushChange commits the result and pushes it to a.Branch. It only adds commits, unless the base branch was
// force-pushed.
func pushChange(ctx context.Context, a *attempt) error {
	base, err := fetchBaseTip(ctx, a)
	if err != nil {
		return err
	}
	if a.Commit != "" {
		if a.Pushed, err = a.isCommitOnBranch(ctx); a.Pushed || err != nil {
			return err
		}
	}
	commit, err := createCommit(ctx, a)
	if err != nil {
		return err
	}
	commit, failure, err := rebaseIfBaseRewritten(ctx, a, commit, base)
	switch {
	case err != nil:
		return err
	case failure != nil && (a.step.Branch == "" || a.definition.mergesBase && !a.RebaseOnly):
		return errStartCommitRemoved // The step starts again from the new base.
	case failure != nil:
		a.Result.Failure = failure
		return a.saveState(ctx, true)
	}
	expectedTip := a.Head
	if a.step.Branch == "" {
		expectedTip = ""
	}
	a.Commit = commit
	if err := a.saveState(ctx, true); err != nil {
		return err
	}
	// A rejected push is retried up to maxErrorCount times, because a failing server also rejects pushes.
	err = a.newWriter(a.selectAccount()).PushBranch(ctx, a.git, a.Commit, a.Branch, expectedTip)
	if errors.Is(err, git.ErrBranchMoved) {
		return errors.Join(err, handleMovedBranch(ctx, a))
	}
	a.Pushed = err == nil
	return err
}

// createCommit returns the same commit each time, on any machine.
func createCommit(ctx context.Context, a *attempt) (string, error) {
	if a.RebaseOnly {
		return a.Head, nil
	}
	return a.newRepository().CommitChange(ctx, *a.Result, agent.CommitSpec{
		Base: a.Base, Head: a.Head, IsMerge: a.definition.mergesBase, Date: a.Finished,
		Message: publish.BuildCommitMessage(a.Result.Change.Title, a.Result.Change.Summary, a.step.Key()),
	})
}

// isCommitOnBranch fetches a.Branch and reports whether it contains a.Commit.
func (a *attempt) isCommitOnBranch(ctx context.Context) (bool, error) {
	tip, err := a.git.FetchBranch(ctx, a.Branch)
	if err != nil {
		return false, err
	}
	return a.isCommitAncestorOf(ctx, tip)
}

func (a *attempt) isCommitAncestorOf(ctx context.Context, tip string) (bool, error) {
	if tip == "" || !a.git.HasObject(ctx, a.Commit) {
		return false, nil
	}
	return a.git.IsAncestor(ctx, a.Commit, tip)
}

// handleMovedBranch prepares the retry after another push to a.Branch. It reuses the patch if that applies to the
// new tip and passes the gates again; otherwise it discards the attempt, so that a new session starts.
func handleMovedBranch(ctx context.Context, a *attempt) error {
	// The other push may be an earlier worker's push of the same commit, complete or still in flight.
	tip, err := a.git.FetchBranch(ctx, a.Branch)
	if err != nil || tip == a.Head && a.step.Branch != "" || tip == "" && a.step.Branch == "" {
		return err
	}
	if isPushed, err := a.isCommitAncestorOf(ctx, tip); isPushed || err != nil {
		return err
	}
	if a.step.Branch == "" {
		start, err := a.fetchStartPoint(ctx)
		if err != nil {
			return err
		}
		a.Branch, a.Commit = start.branch, ""
		return a.saveState(ctx, true)
	}
	if a.definition.reappliesPatch {
		rebasedResult, hasPassed, err := a.newRepository().RebaseChange(ctx, *a.Result, a.Base, tip)
		if err != nil {
			return err
		}
		if hasPassed {
			a.Head, a.Commit, a.Result = tip, "", &rebasedResult
			return a.saveState(ctx, true)
		}
	}
	return a.discard(ctx, "the branch has moved")
}
