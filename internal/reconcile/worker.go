// Package reconcile polls the forge, evaluates the threads that changed, and performs the steps that [thread.Next]
// returns.
//
// The [Controller] only enqueues threads, so a lost or duplicate event changes when something happens, never what
// happens. The [Worker] stores a step's result before it writes to the forge, and checks each write's idempotency key
// first, so it can be killed at any point and another worker can resume.
package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"samovar/internal/agent"
	"samovar/internal/config"
	"samovar/internal/publish"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// maxStepsPerJob bounds the steps under one acquisition of a lease, so that a bug cannot cause a hot loop.
const maxStepsPerJob = 8

// Worker evaluates threads and performs their steps.
type Worker struct {
	Config *config.Config
	Loader *snapshot.Loader
	Store  *store.Store
	Agent  *agent.Runner
	Log    *slog.Logger

	logLimiter errorLogLimiter
}

// ReconcileThread performs the pending steps of ref. It runs at most one session, and only in [store.QueueSessions].
func (w *Worker) ReconcileThread(ctx context.Context, ref thread.Ref, queue store.QueueName) {
	leaseCtx, lease, err := w.Store.TryAcquireLease(ctx, store.ThreadLeaseName(ref))
	if lease == nil {
		w.runWithBackoff(ctx, ref, func() error { return err })
		return
	}
	defer lease.Release()
	w.runWithBackoff(leaseCtx, ref, func() error {
		return w.runSteps(leaseCtx, lease, ref, queue == store.QueueSessions)
	})
}

func (w *Worker) runSteps(ctx context.Context, lease *store.Lease, ref thread.Ref, mayRunAgent bool) error {
	// A duplicate of this job may just have completed the step, or failed at it.
	if row, err := w.Store.GetThread(ctx, ref); err != nil || row.PendingKey == "" || row.Backoff > 0 {
		return err
	}
	if err := publish.WaitForPendingWrite(ctx, lease); err != nil {
		return err
	}
	currentEvaluation, err := w.evaluate(ctx, ref)
	for range maxStepsPerJob {
		if currentEvaluation.snap == nil || err != nil {
			return err
		}
		switch step := currentEvaluation.Step; {
		case currentEvaluation.AbandonAttempt, currentEvaluation.IsStopRequested:
			if err = w.abortAttempt(ctx, lease, currentEvaluation); err == nil {
				currentEvaluation, err = w.evaluate(ctx, ref)
			}
		case step == nil, step.Kind().RunsAgent() && !mayRunAgent:
			return w.acknowledgeThread(ctx, currentEvaluation)
		default:
			mayRunAgent = mayRunAgent && !step.Kind().RunsAgent()
			currentEvaluation, err = w.runStep(ctx, lease, currentEvaluation)
		}
	}
	return cmp.Or(err, fmt.Errorf("reconcile %s: steps still pending after %d iterations", ref, maxStepsPerJob))
}

// runStep performs current.Step and returns the next evaluation.
func (w *Worker) runStep(ctx context.Context, lease *store.Lease, currentEvaluation evaluation) (evaluation, error) {
	c, err := w.newStepContext(lease, currentEvaluation.snap, currentEvaluation.Step)
	if err != nil {
		return evaluation{}, err
	}
	if c.definition.run != nil {
		err = c.definition.run(ctx, c)
	} else {
		err = runSessionStep(ctx, c, currentEvaluation.Proposal)
	}
	switch {
	case err != nil:
		return evaluation{}, err
	case c.definition.isFinal:
		if err := w.Loader.LoadStoredState(ctx, currentEvaluation.snap); err != nil {
			return evaluation{}, err
		}
		return w.saveEvaluation(ctx, currentEvaluation.row, currentEvaluation.snap)
	}
	return w.evaluate(ctx, currentEvaluation.snap.Ref)
}
