package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"samovar/internal/config"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

const (
	// dispatchInterval is how often the database is checked for threads that timers or other processes have enqueued.
	dispatchInterval       = 500 * time.Millisecond
	evaluationBatchSize    = 32
	maxParallelEvaluations = 4
	// maxDispatchDelay is how long evaluations may delay dispatching, so that priorities apply to all pending steps.
	maxDispatchDelay = 5 * time.Second
	// The daemon waits evaluationTimeout for one evaluation, and then leaves it running in the background, with at most
	// maxRunningEvaluations in all. RunOnce waits runOnceEvaluationTimeout.
	evaluationTimeout        = time.Second
	runOnceEvaluationTimeout = 30 * time.Second
	maxRunningEvaluations    = 16
	// RunOnce leaves a thread to the next run after runOnceMaxFailures consecutive errors, or if its backoff exceeds
	// runOnceMaxBackoff, so that runs from cron do not accumulate behind a rate limit.
	runOnceMaxFailures = 4
	runOnceMaxBackoff  = 2 * time.Minute
)

// EvaluateFunc loads a thread and saves its pending step. It may call onSaved before it returns.
type EvaluateFunc func(ctx context.Context, ref thread.Ref, onSaved func())

// Controller enqueues the threads that changed on the forge, evaluates them, and dispatches their steps as jobs.
type Controller struct {
	Config     *config.Config
	Loader     *snapshot.Loader
	Store      *store.Store
	Dispatcher *store.Dispatcher
	Log        *slog.Logger
	Evaluate   EvaluateFunc

	dispatchTrigger chan struct{}
	// evaluationSlots is a semaphore for the running evaluations.
	evaluationSlots chan struct{}

	mu    sync.Mutex
	stats PollStats
	// reclaimed has a key for each thread under evaluation. The value is true if it was claimed again meanwhile.
	reclaimed map[thread.Ref]bool
}

// NewController returns a Controller. Set its Dispatcher before running it.
func NewController(
	cfg *config.Config, db *store.Store, loader *snapshot.Loader, log *slog.Logger, evaluate EvaluateFunc,
) *Controller {
	return &Controller{
		Config: cfg, Store: db, Loader: loader, Log: log, Evaluate: evaluate, reclaimed: map[thread.Ref]bool{},
		dispatchTrigger: make(chan struct{}, 1), evaluationSlots: make(chan struct{}, maxRunningEvaluations),
	}
}

// Enqueue marks refs as dirty and triggers their evaluation.
func (c *Controller) Enqueue(ctx context.Context, refs ...thread.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	defer c.TriggerDispatch()
	return c.Store.MarkDirty(ctx, refs...)
}

// TriggerDispatch makes the dispatch loop run an iteration now.
func (c *Controller) TriggerDispatch() {
	select {
	case c.dispatchTrigger <- struct{}{}:
	default:
	}
}

// RunDispatchLoop evaluates dirty threads and dispatches their pending steps, until ctx ends. Every process runs it.
func (c *Controller) RunDispatchLoop(ctx context.Context) {
	errorLogger := loopErrorLogger{log: c.Log, operation: "dispatching"}
	for ctx.Err() == nil {
		errorLogger.logResult(ctx, c.evaluateAndDispatch(ctx, evaluationTimeout))
		c.waitForTrigger(ctx)
	}
}

func (c *Controller) waitForTrigger(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-c.dispatchTrigger:
	case <-time.After(dispatchInterval):
	}
}

func (c *Controller) evaluateAndDispatch(ctx context.Context, timeout time.Duration) error {
	if err := c.Store.ReleaseDeadLeases(ctx); err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < maxDispatchDelay; {
		refs, err := c.Store.ClaimDirtyThreads(ctx, evaluationBatchSize)
		if err != nil {
			return err
		}
		var evaluations errgroup.Group
		evaluations.SetLimit(maxParallelEvaluations)
		for _, ref := range refs {
			evaluations.Go(func() error { c.evaluateWithTimeout(ctx, ref, timeout); return nil })
		}
		_ = evaluations.Wait()
		if len(refs) < evaluationBatchSize {
			break
		}
		if err := c.Dispatcher.Resume(ctx); err != nil {
			return err
		}
	}
	return c.Dispatcher.Dispatch(ctx)
}

// evaluateWithTimeout returns when the evaluation is saved or timeout elapses, so that a slow thread blocks no other.
func (c *Controller) evaluateWithTimeout(ctx context.Context, ref thread.Ref, timeout time.Duration) {
	c.mu.Lock()
	_, isRunning := c.reclaimed[ref]
	c.reclaimed[ref] = isRunning
	c.mu.Unlock()
	if isRunning {
		return
	}
	c.evaluationSlots <- struct{}{}
	evaluationDone := make(chan struct{})
	onSaved := sync.OnceFunc(func() { close(evaluationDone) })
	go func() {
		defer onSaved()
		start, evaluationCount := time.Now(), 0
		for isDirty := true; isDirty; isDirty = c.takeReclaim(ref) {
			c.Evaluate(ctx, ref, onSaved)
			evaluationCount++
		}
		<-c.evaluationSlots
		if evaluationCount > 1 || time.Since(start) > timeout {
			c.TriggerDispatch()
		}
	}()
	select {
	case <-evaluationDone:
	case <-time.After(timeout):
	}
}

// takeReclaim reports whether ref was claimed during its evaluation. If not, it marks the evaluation as finished.
func (c *Controller) takeReclaim(ref thread.Ref) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	isReclaimed := c.reclaimed[ref]
	if isReclaimed {
		c.reclaimed[ref] = false
	} else {
		delete(c.reclaimed, ref)
	}
	return isReclaimed
}

// RunOnce evaluates every thread, and returns when no step is pending.
func (c *Controller) RunOnce(ctx context.Context) error {
	if _, err := c.resync(ctx); err != nil {
		return err
	}
	for ; ctx.Err() == nil; c.waitForTrigger(ctx) {
		if err := c.evaluateAndDispatch(ctx, runOnceEvaluationTimeout); err != nil {
			return err
		}
		busy, err := c.Store.ListBusyThreads(ctx)
		if err != nil {
			return err
		}
		blockedCount := 0
		for _, t := range busy {
			if (t.Failures >= runOnceMaxFailures || t.Backoff > runOnceMaxBackoff) && !t.Working {
				blockedCount++
			}
		}
		if len(busy) == 0 {
			return nil
		}
		if blockedCount == len(busy) {
			return fmt.Errorf("%d thread(s) could not be finished, and wait for the next run; %s: %s", blockedCount,
				busy[0].Ref, busy[0].Error)
		}
	}
	return ctx.Err()
}
