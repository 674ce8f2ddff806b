// Package app constructs Samovar's components and runs the daemon. Startup is a dependency graph of phases; each
// command runs those that it needs.
package app

import (
	"log/slog"
	"sync"
	"time"

	"samovar/internal/agent"
	"samovar/internal/api"
	"samovar/internal/config"
	"samovar/internal/engine/engines"
	"samovar/internal/sandbox/backends"
	"samovar/internal/session"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/workspace"
)

// closeTimeout bounds each of the two waits in Close, so that together with stopTimeout an exit takes under ten
// seconds.
const closeTimeout = 700 * time.Millisecond

// App holds the components that the phases have constructed.
type App struct {
	Source config.Source
	// ReadOnly is set by commands that change nothing.
	ReadOnly bool
	// Log redacts the configured secrets once the config phase has run.
	Log *slog.Logger

	// The config phase sets these.
	Config   *config.Config
	Redactor *text.Redactor
	// The store phase sets these.
	Store       *store.Store
	Transcripts session.Transcripts
	Loader      *snapshot.Loader
	// The repositories phase sets this.
	Repositories []snapshot.Repository
	// The sandbox phase sets these.
	Backends   *backends.Set
	Agent      *agent.Runner
	Workspaces *workspace.Factory

	engines engines.Checker

	mu     sync.Mutex
	checks map[Phase]Check
}

// New returns an app on which no phase has run.
func New(source config.Source) *App {
	return &App{Source: source, Log: newLogger(source.Environ, nil), checks: map[Phase]Check{}}
}

// Close releases what the phases have opened.
func (a *App) Close() {
	if a.Agent != nil {
		a.Workspaces.WaitForPendingCloses(closeTimeout)
	}
	if a.Store != nil {
		// An unresponsive database must not block the exit.
		closeDone := make(chan struct{})
		go func() { _ = a.Store.Close(); close(closeDone) }()
		select {
		case <-closeDone:
		case <-time.After(closeTimeout):
		}
	}
}

// NewService returns the API. The store must be open.
func (a *App) NewService() api.Service {
	return api.Service{Config: a.Config, Store: a.Store, Loader: a.Loader, Redactor: a.Redactor}
}
