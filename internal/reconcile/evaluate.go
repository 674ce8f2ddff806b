package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"samovar/internal/forge"
	"samovar/internal/publish"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// evaluation is the decision on a thread, with the snapshot that it was made from. snap is nil if the thread is gone.
type evaluation struct {
	thread.Decision
	snap *thread.Snapshot
	row  store.Thread
}

// EvaluateThread loads ref and saves its pending step. It takes no lease and runs no step. It calls onSaved before it
// adds the acknowledging reaction, which dispatching need not wait for.
func (w *Worker) EvaluateThread(ctx context.Context, ref thread.Ref, onSaved func()) {
	w.runWithBackoff(ctx, ref, func() error {
		currentEvaluation, err := w.evaluate(ctx, ref)
		if currentEvaluation.snap == nil || err != nil {
			return err
		}
		onSaved()
		return w.acknowledgeThread(ctx, currentEvaluation)
	})
}

func (w *Worker) evaluate(ctx context.Context, ref thread.Ref) (evaluation, error) {
	row, err := w.Store.GetThread(ctx, ref)
	if err != nil {
		return evaluation{}, err
	}
	snap, err := w.loadCanonicalThread(ctx, ref)
	if reason := getGoneReason(err); reason != "" {
		row.WaitingOn, row.ReasonCode, row.Reason = thread.WaitingEnded, thread.ReasonGone, reason
		row.PendingKey, row.CIFingerprint = "", ""
		err := w.Store.DiscardThreadWork(ctx, ref, reason)
		return evaluation{}, errors.Join(err, w.Store.SaveEvaluation(ctx, row, time.Time{}))
	}
	if err != nil {
		return evaluation{}, err
	}
	return w.saveEvaluation(ctx, row, snap)
}

// loadCanonicalThread is loadThread, except that after a rename or a change of case it enqueues the thread under its
// new name and reports ref as skipped. The forge accepts both names, which would give the thread two leases.
func (w *Worker) loadCanonicalThread(ctx context.Context, ref thread.Ref) (*thread.Snapshot, error) {
	snap, err := w.loadThread(ctx, ref)
	if err == nil && snap.Ref != ref {
		skippedErr := &snapshot.SkippedError{Repo: ref.Repo, Reason: "it was renamed to " + snap.Repo}
		return nil, cmp.Or[error](w.Store.MarkDirty(ctx, snap.Ref), skippedErr)
	}
	return snap, err
}

// loadThread loads a snapshot and saves the facts derived from it.
func (w *Worker) loadThread(ctx context.Context, ref thread.Ref) (*thread.Snapshot, error) {
	snap, err := w.Loader.Load(ctx, ref)
	if err != nil {
		return nil, err
	}
	return snap, snapshot.SaveDerivedFacts(ctx, w.Store, snap)
}

// saveEvaluation decides on snap and stores the decision in row, which must have been read before snap.
func (w *Worker) saveEvaluation(ctx context.Context, row store.Thread, snap *thread.Snapshot) (evaluation, error) {
	decision := thread.Next(snap)
	if decision.ReasonCode != row.ReasonCode {
		if decision.WaitingOn != thread.WaitingIgnored && decision.WaitingOn != thread.WaitingEnded {
			w.Log.Info(decision.Reason, "thread", row.String())
		}
		if err := w.enqueueDependent(ctx, snap); err != nil {
			return evaluation{}, err
		}
	}
	row.Title, row.URL, row.Priority = snap.Title, snap.URL, snap.Policy.RankPriority(snap.Labels)
	row.IsPull, row.Merged = snap.Pull != nil, snap.Pull != nil && snap.Pull.Merged
	row.Status, row.WaitingOn = decision.Status, decision.WaitingOn
	row.ReasonCode, row.Reason = decision.ReasonCode, decision.Reason
	row.CIFingerprint = snapshot.EncodeCIFingerprint(snap, decision.WaitingOn)
	row.PendingKey, row.Queue = "", store.QueueNotices
	row.PendingAbort = decision.AbandonAttempt || decision.IsStopRequested
	switch {
	case row.PendingAbort:
		row.PendingKey = snap.Usage.AttemptKey
	case decision.Step != nil:
		row.PendingKey = decision.Step.Key()
		if decision.Step.Kind().RunsAgent() {
			row.Queue = store.QueueSessions
		}
	}
	return evaluation{decision, snap, row}, w.Store.SaveEvaluation(ctx, row, decision.RecheckAt)
}

// enqueueDependent enqueues the thread whose decision depends on snap: an issue's pull request, or the reverse.
func (w *Worker) enqueueDependent(ctx context.Context, snap *thread.Snapshot) error {
	if pull := thread.FindLastBotComment(snap, thread.MarkerPRReady).Pull; pull != 0 {
		return w.Store.MarkDirty(ctx, thread.Ref{Repo: snap.Repo, Number: pull})
	}
	if issue := thread.GetDependentIssue(snap); issue != 0 {
		return w.Store.MarkDirty(ctx, thread.Ref{Repo: snap.Repo, Number: issue})
	}
	return nil
}

// getGoneReason returns "" unless err means that the thread is deleted, hidden or permanently skipped.
func getGoneReason(err error) string {
	if skippedErr, ok := errors.AsType[*snapshot.SkippedError](err); ok && !skippedErr.Transient {
		return skippedErr.Error()
	}
	if forge.IsNotFound(err) {
		return "it was deleted, or is hidden from Samovar"
	}
	return ""
}

// acknowledgeThread adds a reaction to a thread whose first session is pending, however long that stays queued.
func (w *Worker) acknowledgeThread(ctx context.Context, currentEvaluation evaluation) error {
	snap, reactedFact := currentEvaluation.snap, thread.Fact{Kind: thread.FactReacted}
	if currentEvaluation.Step == nil || !currentEvaluation.Step.Kind().RunsAgent() ||
		slices.Contains(snap.Facts, reactedFact) {
		return nil
	}
	c, err := w.newStepContext(nil, snap, currentEvaluation.Step)
	if err != nil {
		return err
	}
	if err := publish.AcknowledgeThread(ctx, c.selectAccount(), snap.Ref); err != nil {
		// A server can disable this reaction, and no step depends on it.
		w.Log.Debug("could not add the reaction", "thread", snap.String(), "error", err)
		return nil
	}
	return w.Store.SaveFacts(ctx, snap.Ref, reactedFact)
}
