package reconcile

import (
	"cmp"
	"context"
	"fmt"

	"samovar/internal/agent"
	"samovar/internal/evidence"
)

// fetchBaseTip returns the current tip of the pull request's base branch, and updates a.BaseBranch after a rename.
func fetchBaseTip(ctx context.Context, a *attempt) (string, error) {
	switch {
	case a.snap.Pull != nil:
		a.BaseBranch = cmp.Or(a.snap.Pull.BaseBranch, a.BaseBranch)
	case a.step.Branch != "" && a.snap.Linked != nil:
		a.BaseBranch = cmp.Or(a.snap.Linked.BaseBranch, a.BaseBranch)
	}
	tip, err := a.git.FetchBranch(ctx, a.BaseBranch)
	if tip != "" || err != nil {
		return tip, err
	}
	if a.step.Branch == "" {
		a.Loader.InvalidateRepository(a.snap.Repo)
		repository, err := a.Loader.GetRepository(ctx, a.snap.Repo)
		if err != nil {
			return "", err
		}
		a.BaseBranch = repository.BaseBranch
		if tip, err = a.git.FetchBranch(ctx, a.BaseBranch); tip != "" || err != nil {
			return tip, err
		}
	}
	return "", newMissingBaseError(a.BaseBranch)
}

// rebaseIfBaseRewritten returns commit, unless it contains commits that were force-pushed off the base branch, whose
// tip is base. It then rebases commit and its branch onto base, and runs the gates on the result.
func rebaseIfBaseRewritten(ctx context.Context, a *attempt, commit, base string) (string, *evidence.Failure, error) {
	a.RebaseReport = nil
	removedBase, err := a.git.FindRemovedBase(ctx, base, commit)
	if err == nil && removedBase == "" && a.RebaseOnly {
		err = errStartCommitRemoved // The base branch was restored, so there is nothing to push.
	}
	if removedBase == "" || err != nil {
		return commit, nil, err
	}
	reason := fmt.Sprintf("%s was force-pushed, and %s contains commits that were removed from it. ",
		a.BaseBranch, a.Branch)
	const advice = " Rebase the branch by hand, or close the pull request to start again."
	rebasedBranch, err := a.newRepository().RebaseBranch(ctx, agent.RebaseSpec{
		Head: commit, OldBase: removedBase, NewBase: base, AllowEmpty: a.RebaseOnly, Omitted: a.Result.Report.Omitted,
	})
	if err != nil {
		return "", nil, err
	}
	if failure := rebasedBranch.Report.Failure; failure != nil {
		failure.Reason = reason + failure.Reason + advice
		return "", failure, nil
	}
	a.RebaseReport = &rebasedBranch.Report
	return rebasedBranch.Head, nil, nil
}
