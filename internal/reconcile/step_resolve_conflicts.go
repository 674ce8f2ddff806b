package reconcile

import (
	"context"

	"samovar/internal/agent"
	"samovar/internal/session"
)

// resolveConflictsStep merges the base branch into the pull request. If the base branch was force-pushed, it rebases
// the pull request instead.
var resolveConflictsStep = stepDefinition{
	sessionKind: session.FixCI,
	submitTools: []string{session.SubmitChange},
	addPosts:    addPullPosts,
	addCode:     addPullDiff,
	publish:     publishUpdate,
	mergesBase:  true,
}

// prepareRebaseOnly stores a result without a session if a merge is pending because the base branch was force-pushed.
func prepareRebaseOnly(ctx context.Context, a *attempt) error {
	if !a.definition.mergesBase {
		return nil
	}
	removedBase, err := a.git.FindRemovedBase(ctx, a.Base, a.Head)
	if removedBase == "" || err != nil {
		return err
	}
	a.RebaseOnly = true
	return a.saveResult(ctx, agent.Result{
		Change: &session.Change{Title: "Rebase onto " + a.BaseBranch}, Model: a.resolveSettings().Model.Name,
	})
}
