package reconcile

import (
	"context"
	"errors"

	"samovar/internal/agent"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// countError returns cause until the step has had maxErrorCount errors, and then publishes cause as its failure.
func (a *attempt) countError(ctx context.Context, cause error) error {
	errorCount, err := a.Store.IncrementErrorCount(ctx, a.snap.Ref)
	if err != nil || errorCount < maxErrorCount || a.Result != nil && a.Result.Failure != nil {
		return cause
	}
	if err := a.saveFailure(ctx, store.Failed, a.Agent.Redactor.Redact(cause.Error())); err != nil {
		return err
	}
	return a.publishIfPending(ctx)
}

// saveFailure ends the attempt's sessions with outcome, and replaces any result with a failure.
func (a *attempt) saveFailure(ctx context.Context, outcome store.Outcome, reason string) error {
	if err := a.lease.EndAttemptSessions(ctx, a.ID, outcome, reason); err != nil {
		return err
	}
	return a.saveResult(ctx, agent.NewFailedResult(reason))
}

// abortAttempt ends the stored attempt, which is obsolete or was cancelled by an operator.
func (w *Worker) abortAttempt(ctx context.Context, lease *store.Lease, currentEvaluation evaluation) error {
	a, err := w.loadAttempt(ctx, lease, currentEvaluation.snap)
	if a == nil || err != nil {
		return err
	}
	if currentEvaluation.AbandonAttempt {
		return a.abandon(ctx, currentEvaluation.Reason)
	}
	return a.publishCancellation(ctx, store.StopReason)
}

// abandon ends an obsolete attempt. If a crash came between two of its writes, the first write is what made it
// obsolete, so it is completed instead.
func (a *attempt) abandon(ctx context.Context, reason string) error {
	_, isPartlyPublished := thread.FindPosted(a.snap, a.step.Key())
	if !isPartlyPublished && a.Commit != "" && a.step.Branch != "" {
		var err error
		if isPartlyPublished, err = a.isCommitOnBranch(ctx); err != nil {
			return err
		}
	}
	if isPartlyPublished && a.Result != nil {
		err := a.fetchStoredCommits(ctx)
		if err == nil {
			return a.postResult(ctx)
		}
		if !errors.Is(err, errStartCommitRemoved) {
			return err
		}
	}
	if interruption := thread.GetInterruptionReason(a.snap, a.step); interruption != "" {
		return a.publishCancellation(ctx, interruption)
	}
	a.Log.Info("work stopped", "thread", a.snap.String(), "reason", reason)
	if err := a.emitEvent(ctx, a.ID, publication{
		eventKind: store.EventStopped, body: "Stopped: " + reason,
	}); err != nil {
		return err
	}
	return a.discard(ctx, reason)
}

func (a *attempt) publishCancellation(ctx context.Context, reason string) error {
	if err := a.saveFailure(ctx, store.Cancelled, reason); err != nil {
		return err
	}
	return a.postResult(ctx)
}

// discard cancels the sessions of the attempt and deletes it. It posts nothing.
func (a *attempt) discard(ctx context.Context, reason string) error {
	if err := a.lease.EndAttemptSessions(ctx, a.ID, store.Cancelled, reason); err != nil {
		return err
	}
	return a.lease.DeleteAttempt(ctx, a.snap.Ref, a.step.Key())
}
