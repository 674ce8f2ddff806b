package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"samovar/internal/health"
	"samovar/internal/reconcile"
	"samovar/internal/thread"
	"samovar/internal/web"
)

// httpServer is the daemon's HTTP server, which runs during startup too.
type httpServer struct {
	monitor *health.Monitor
	address net.Addr
	// controller is nil until the workers run.
	controller atomic.Pointer[reconcile.Controller]
}

// startHTTPServer opens the port, and records its address. It needs the store phase.
func (a *App) startHTTPServer(ctx context.Context) (f *httpServer, stopServer func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.Config.Listen)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: if Samovar is not already running, set listen to another address", err)
	}
	f = &httpServer{
		address: listener.Addr(),
		monitor: &health.Monitor{
			Config: a.Config, Store: a.Store, Log: a.Log, Redactor: a.Redactor, Phases: a.listPhaseStates,
		},
	}
	routes := &web.Server{
		Config: a.Config, Store: a.Store,
		Loader: a.Loader, Transcripts: a.Transcripts, Health: f.monitor, Redactor: a.Redactor, Log: a.Log,
		Enqueue: func(ctx context.Context, refs ...thread.Ref) error {
			if controller := f.controller.Load(); controller != nil {
				return controller.Enqueue(ctx, refs...)
			}
			return a.Store.MarkDirty(ctx, refs...)
		},
	}
	server := &http.Server{
		Handler: routes.Handler(), ErrorLog: slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute,
		IdleTimeout: 2 * time.Minute,
	}
	ctx, cancel := context.WithCancel(ctx)
	leaseRecorded, leaseReleased := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(leaseReleased)
		a.runWithLease(ctx, web.ServingLeaseName(f.address), func(ctx context.Context) {
			select {
			case leaseRecorded <- struct{}{}:
			default:
			}
			<-ctx.Done()
		})
	}()
	// Wait until the address is recorded, so that a client that gets a response can also look it up.
	select {
	case <-leaseRecorded:
	case <-time.After(time.Second):
	}
	go func() { _ = server.Serve(listener) }()
	return f, func() { cancel(); _ = server.Close(); <-leaseReleased }, nil
}

func (a *App) listPhaseStates() []health.Phase {
	var states []health.Phase
	for _, name := range Phases {
		check, hasRun := a.GetCheck(name)
		state := health.Phase{Name: string(name), State: health.Passed, Detail: check.Detail, Warnings: check.Warnings}
		if !hasRun || errors.Is(check.Err, ErrNotRun) {
			state.State = health.Waiting
		} else if check.Err != nil {
			state.State, state.Detail = health.Failed, a.Redactor.Redact(check.Err.Error())
		}
		states = append(states, state)
	}
	return states
}
