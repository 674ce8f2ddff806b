package app

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"

	"samovar/internal/backlog"
)

// RunBacklogs runs each of repo's backlogs now. A maxTasks of 0 selects the configured limit.
func (a *App) RunBacklogs(ctx context.Context, repo string, maxTasks int, progressWriter io.Writer) error {
	if err := a.Start(ctx, PhaseConfig); err != nil {
		return err
	}
	backlogs := a.Config.ListBacklogs(repo)
	for _, b := range backlogs {
		if err := cmp.Or(a.Config.ValidateBacklog(b), a.Config.ValidateModel()); err != nil {
			return err
		}
	}
	// A run checks its own model and git access. With only a deploy key, the forge API is unavailable.
	phases := []Phase{PhaseSandbox}
	if a.Config.Personalities.Implementer.Token != "" {
		phases = append(phases, PhaseIdentities)
	}
	if err := a.Start(ctx, phases...); err != nil {
		return err
	}
	// The backlogs may be configured under a former name of repo.
	currentName, err := a.Loader.ResolveCurrentName(ctx, repo)
	if err != nil {
		return err
	}
	backlogs = a.Config.ListBacklogs(currentName)
	// The progress output replaces the sessions' log.
	a.Agent.Log = slog.New(slog.DiscardHandler)
	runner := &backlog.Runner{
		Config: a.Config, Store: a.Store, Loader: a.Loader, Agent: a.Agent, Progress: progressWriter,
	}
	var failures error
	for _, b := range backlogs {
		if ctx.Err() == nil {
			b.MaxTasks = cmp.Or(maxTasks, a.Config.MaxTasks, b.MaxTasks)
			failures = errors.Join(failures, runner.Run(ctx, b))
		}
	}
	return failures
}

func (d *daemon) scheduleBacklogs(ctx context.Context) {
	runner := &backlog.Runner{Config: d.Config, Store: d.Store, Loader: d.Loader, Agent: d.Agent, Progress: io.Discard}
	runner.Serve(ctx)
}
