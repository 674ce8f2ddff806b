package snapshot

import (
	"context"
	"slices"

	"samovar/internal/forge"
	"samovar/internal/thread"
)

// addLinkedPull sets snap.Linked to the state of the pull request that the issue last announced.
func (l *Loader) addLinkedPull(ctx context.Context, snap *thread.Snapshot) error {
	number := thread.FindLastBotComment(snap, thread.MarkerPRReady).Pull
	if number == 0 {
		return nil
	}
	pull, err := l.threads.GetIssue(ctx, snap.Repo, number)
	if forge.IsNotFound(err) || err == nil && pull.PullRequest == nil {
		snap.Linked = &thread.LinkedPull{Number: number, EndedBy: thread.UnknownEventID}
		return nil
	}
	if err != nil {
		return err
	}
	linkedPull := &thread.LinkedPull{Number: number, Merged: pull.PullRequest.Merged}
	snap.Linked = linkedPull
	ref := thread.Ref{Repo: snap.Repo, Number: number}
	if pull.State == forge.Open {
		if snap.Usage.AttemptKey != "" || thread.Next(snap).Step != nil {
			err = l.AddLinkedBranch(ctx, snap)
		} else if isCancelled, err := l.hasStoredCancel(ctx, ref); !isCancelled {
			return err // No step is pending, so neither the branch nor a new /cancel affects the decision.
		}
		if err != nil {
			return err
		}
	}
	pullSnapshot, err := l.loadTimeline(ctx, ref)
	if err == nil {
		err = l.LoadStoredState(ctx, pullSnapshot)
	}
	if err != nil {
		return ignoreNotFound(err)
	}
	linkedPull.SetTimeline(pullSnapshot)
	return nil
}

// hasStoredCancel reports whether the database has a /cancel fact for ref.
func (l *Loader) hasStoredCancel(ctx context.Context, ref thread.Ref) (bool, error) {
	facts, err := l.state.ListFacts(ctx, ref)
	return slices.ContainsFunc(facts, func(f thread.Fact) bool { return f.Kind == thread.FactCancel }), err
}

// AddLinkedBranch sets the branches of snap.Linked. Load sets them only if a step is pending, because the forge runs
// git several times to describe a pull request.
func (l *Loader) AddLinkedBranch(ctx context.Context, snap *thread.Snapshot) error {
	if snap.Linked == nil || snap.Linked.Branch != "" {
		return nil
	}
	pull, err := l.threads.GetPull(ctx, snap.Repo, snap.Linked.Number)
	if err == nil {
		snap.SetLinkedBranches(convertUser(pull.User), pull.HeadBranch(), pull.Base.Ref)
	}
	return ignoreNotFound(err)
}
