package reconcile

import (
	"context"
	"maps"
	"slices"

	"samovar/internal/agent"
	"samovar/internal/git"
	"samovar/internal/publish"
	"samovar/internal/session"
)

// recoverCommit sets a.Result if this step's commit is on one of the branches in tips, as it is when the database was
// lost between the push and the comment. Anyone can compute a step's key, so only a signed commit counts.
func recoverCommit(ctx context.Context, a *attempt, tips map[string]string) error {
	if !a.definition.mayChangeCode(a.step) {
		return nil
	}
	for _, branch := range slices.Sorted(maps.Keys(tips)) {
		commits, err := a.git.Signer.ListSignedCommits(ctx, a.Base, tips[branch])
		if err != nil {
			return err
		}
		for _, commit := range commits {
			if publish.ParseCommitKey(commit.Body) != a.step.Key() || len(commit.Parents) != 1 {
				continue
			}
			if err := adoptCommit(ctx, a, branch, commit); err != nil || a.Result != nil {
				return err
			}
		}
	}
	return nil
}

// adoptCommit makes commit the step's result if it passes the gates, whose report was lost with the database.
func adoptCommit(ctx context.Context, a *attempt, branch string, commit git.SignedCommit) error {
	if a.step.Branch == "" {
		if onBase, err := a.git.IsAncestor(ctx, commit.Parents[0], a.Base); err != nil || !onBase {
			return err
		}
	}
	report, err := a.newRepository().EvaluateTree(ctx, a.Base, commit.Parents[0], commit.ID, nil)
	if err != nil || report.Failure != nil {
		return err
	}
	summary, _ := publish.CutCommitKey(commit.Body, a.step.Key())
	a.Branch, a.Commit, a.wasInterrupted = branch, commit.ID, true
	return a.saveResult(ctx, agent.Result{
		Change: &session.Change{Title: commit.Subject, Summary: summary},
		Report: report, Model: a.resolveSettings().Model.Name,
	})
}
