package app

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"samovar/internal/clock"
	"samovar/internal/forge"
	"samovar/internal/git"
	"samovar/internal/llm"
	"samovar/internal/reconcile"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// stopTimeout is how long running jobs may take to stop. Their checkpoints are already saved.
const stopTimeout = 8 * time.Second

var startupBackoff = clock.Backoff{Initial: time.Second, Max: 30 * time.Second}

// daemon is an App whose workers are running.
type daemon struct {
	*App
	controller *reconcile.Controller
}

// RunOnce reconciles every thread, and returns when no step is pending.
func (a *App) RunOnce(ctx context.Context) error {
	if err := a.Start(ctx, Phases...); err != nil {
		return err
	}
	a.LogCheckResults()
	d, stopWorkers, err := a.startWorkers(ctx)
	if err != nil {
		return err
	}
	defer stopWorkers()
	defer a.pruneIfDue(ctx)
	return d.controller.RunOnce(ctx)
}

// Run reconciles threads and serves HTTP until ctx is done.
func (a *App) Run(ctx context.Context) error {
	if err := a.Start(ctx, PhaseStore); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	context.AfterFunc(ctx, notifyStopping)
	runResult := make(chan error, 1)
	go func() { runResult <- a.run(ctx) }()
	select {
	case err := <-runResult:
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
		// All state survives kill -9, so a goroutine that hangs can be abandoned.
		select {
		case <-runResult: //nolint:errcheck // the error is caused by the shutdown
		case <-time.After(stopTimeout + time.Second/2):
			a.Log.Warn("shutdown timed out; the next start resumes the unfinished work")
		}
	}
	a.Log.Info("stopped")
	return nil
}

func (a *App) run(ctx context.Context) error {
	server, stopServing, err := a.startHTTPServer(ctx)
	if err != nil {
		return err
	}
	defer stopServing()
	a.Log.Info("listening; 'samovar dashboard' prints a sign-in link", "address", server.address.String())
	if err := a.startWithBackoff(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	a.LogCheckResults()
	d, stopWorkers, err := a.startWorkers(ctx)
	if err != nil {
		return err
	}
	server.controller.Store(d.controller)
	a.Log.Info("running", "forge", a.Config.Forge.URL, "as", a.Loader.Implementer.Login, "repositories",
		len(a.listActiveRepositories()))
	runConcurrently(ctx, d.controller.RunDispatchLoop, d.runPruneLoop, a.waitForModel,
		func(ctx context.Context) { server.monitor.Watch(ctx, d.controller.Stats, server.notifyAlive) },
		func(ctx context.Context) {
			// One process at a time performs these duties.
			a.runWithLease(ctx, "leader", server.monitor.MarkLeader, d.controller.RunPollLoop,
				d.controller.RunCIPollLoop, d.scheduleBacklogs, d.serveChats)
		},
		func(ctx context.Context) { <-ctx.Done(); stopWorkers() })
	return nil
}

// startWithBackoff retries startup while the forge is unavailable. It does not wait for the model, because sessions do.
func (a *App) startWithBackoff(ctx context.Context) error {
	for retryIndex := 0; ; retryIndex++ {
		// The model's check is a paid call, which a service that fails to start must not make at each restart.
		err := a.Start(ctx, PhaseGit, PhaseSandbox)
		if err == nil {
			err = a.Start(ctx, PhaseModel)
		}
		switch {
		case err == nil, ctx.Err() != nil:
			return nil
		case errors.Is(err, llm.ErrUnavailable):
			a.Log.Warn("sessions will wait for the model", "error", err)
			return nil
		case !forge.IsTransient(err) && !errors.Is(err, git.ErrUnreachable):
			return err
		}
		a.Log.Warn("cannot start yet; will try again", "error", err)
		a.notifyWaiting(err)
		clock.Sleep(ctx, startupBackoff.GetDelay(retryIndex))
	}
}

// waitForModel retries a failed model phase until it passes, so that readiness is accurate.
func (a *App) waitForModel(ctx context.Context) {
	for retryIndex := 0; clock.Sleep(ctx, startupBackoff.GetDelay(retryIndex)); retryIndex++ {
		if a.Start(ctx, PhaseModel) == nil {
			return
		}
	}
}

func (a *App) startWorkers(ctx context.Context) (d *daemon, stopWorkers func(), err error) {
	if err := a.Store.ResetBackoff(ctx); err != nil {
		return nil, nil, err
	}
	worker := &reconcile.Worker{Config: a.Config, Loader: a.Loader, Store: a.Store, Agent: a.Agent, Log: a.Log}
	d = &daemon{App: a, controller: reconcile.NewController(a.Config, a.Store, a.Loader, a.Log, worker.EvaluateThread)}
	queue, err := a.Store.StartDispatcher(ctx, a.Config.Workers, slog.New(slog.DiscardHandler),
		func(ctx context.Context, ref thread.Ref, queueName store.QueueName) {
			worker.ReconcileThread(ctx, ref, queueName)
			d.controller.TriggerDispatch()
		})
	if err != nil {
		return nil, nil, err
	}
	d.controller.Dispatcher = queue
	return d, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		_ = queue.Stop(ctx)
	}, nil
}

// runWithLease runs loops whenever this process holds the lease called name, until ctx is done.
func (a *App) runWithLease(ctx context.Context, name string, loops ...func(context.Context)) {
	for ctx.Err() == nil {
		if leaseCtx, lease, _ := a.Store.TryAcquireLease(ctx, name); lease != nil {
			runConcurrently(leaseCtx, loops...)
			lease.Release()
		}
		clock.Sleep(ctx, time.Second)
	}
}

// runConcurrently runs loops concurrently, and waits for all of them.
func runConcurrently(ctx context.Context, loops ...func(context.Context)) {
	var group sync.WaitGroup
	for _, loop := range loops {
		group.Go(func() { loop(ctx) })
	}
	group.Wait()
}
