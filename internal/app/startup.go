package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Phase names one step of startup.
type Phase string

// The phases.
const (
	PhaseConfig       Phase = "config"
	PhaseStore        Phase = "store"
	PhaseForge        Phase = "forge"
	PhaseIdentities   Phase = "identities"
	PhaseRepositories Phase = "repositories"
	PhaseGit          Phase = "git access"
	PhaseSandbox      Phase = "sandbox"
	PhaseModel        Phase = "model"
)

// Phases lists every phase, each after those that it needs.
var Phases = []Phase{
	PhaseConfig, PhaseStore, PhaseForge, PhaseIdentities, PhaseRepositories, PhaseGit, PhaseSandbox, PhaseModel,
}

type phase struct {
	dependencies Phase
	run          func(*App, context.Context, *Check) error
}

var phaseGraph = map[Phase]phase{
	PhaseConfig:       {"", (*App).loadConfig},
	PhaseStore:        {PhaseConfig, (*App).openStore},
	PhaseForge:        {PhaseStore, (*App).checkForge},
	PhaseIdentities:   {PhaseForge, (*App).resolveAccounts},
	PhaseRepositories: {PhaseIdentities, (*App).listRepositories},
	PhaseGit:          {PhaseRepositories, (*App).checkGit},
	PhaseSandbox:      {PhaseStore, (*App).checkSandbox},
	PhaseModel:        {PhaseConfig, (*App).checkModel},
}

// Check is the result of a phase.
type Check struct {
	Phase  Phase
	Detail string
	// Notes are informational. Warnings should be fixed, but do not stop the daemon.
	Notes, Warnings []string
	// Advisories are warnings that do not fail `doctor`.
	Advisories []string
	// Err is one line with the cause and the fix.
	Err error
}

// ErrNotRun is the error of a phase whose dependency failed.
var ErrNotRun = errors.New("not checked")

// Start runs phases and their dependencies, concurrently where the graph allows, and returns the first error in the
// order of [Phases]. A phase that has passed is not run again.
func (a *App) Start(ctx context.Context, phases ...Phase) error {
	phaseRunners := map[Phase]func() error{"": func() error { return nil }}
	for name, p := range phaseGraph {
		phaseRunners[name] = sync.OnceValue(func() error {
			if check, hasRun := a.GetCheck(name); hasRun && check.Err == nil {
				return nil
			}
			check := Check{Phase: name}
			if phaseRunners[p.dependencies]() != nil {
				check.Err = fmt.Errorf("%w: it needs %s", ErrNotRun, p.dependencies)
			} else {
				check.Err = p.run(a, ctx, &check)
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			a.checks[name] = check
			return check.Err
		})
	}
	var group sync.WaitGroup
	for _, name := range phases {
		group.Go(func() { _ = phaseRunners[name]() })
	}
	group.Wait()
	for _, name := range Phases {
		if check, _ := a.GetCheck(name); check.Err != nil && !errors.Is(check.Err, ErrNotRun) {
			return fmt.Errorf("%s: %w", name, check.Err)
		}
	}
	return nil
}

// GetCheck returns the result of a phase, and reports whether it has run.
func (a *App) GetCheck(name Phase) (Check, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	check, hasRun := a.checks[name]
	return check, hasRun
}

// LogCheckResults logs the notes and warnings of the phases that have run.
func (a *App) LogCheckResults() {
	for _, name := range Phases {
		check, _ := a.GetCheck(name)
		for _, note := range check.Notes {
			a.Log.Info(note)
		}
		for _, warning := range slices.Concat(check.Warnings, check.Advisories) {
			a.Log.Warn(warning)
		}
	}
}
