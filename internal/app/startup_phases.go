package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"samovar/internal/agent"
	"samovar/internal/config"
	"samovar/internal/gate"
	"samovar/internal/git"
	"samovar/internal/install"
	"samovar/internal/sandbox/backends"
	"samovar/internal/session"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/workspace"
)

// maxPushChecks is how many repositories must reject a push before the credential is reported as invalid.
const maxPushChecks = 3

func (a *App) loadConfig(_ context.Context, c *Check) (err error) {
	if a.Config, err = config.Load(a.Source); err != nil {
		return err
	}
	a.Redactor = text.NewRedactor(a.Config.ListSecrets())
	a.Log = newLogger(a.Source.Environ, a.Redactor)
	c.Detail = cmp.Or(a.Config.Path, "from the environment")
	return nil
}

func (a *App) openStore(ctx context.Context, c *Check) (err error) {
	if a.Store, err = store.Open(ctx, a.Config.StateDir, a.Config.DatabaseURL); err != nil {
		return err
	}
	a.Transcripts = session.NewFileTranscripts(filepath.Join(a.Config.StateDir, "sessions"), a.Redactor)
	a.Loader = snapshot.NewLoader(a.Config, a.Store)
	a.Loader.ReadOnly, a.Loader.Log = a.ReadOnly, a.Log
	c.Detail = "SQLite in " + a.Config.StateDir
	if a.Config.DatabaseURL != "" {
		c.Detail, a.Transcripts = "PostgreSQL", a.Store.NewTranscripts(a.Redactor)
	}
	return nil
}

func (a *App) checkForge(ctx context.Context, c *Check) error {
	if err := a.Config.ValidateForge(); err != nil {
		return err
	}
	version, err := a.Loader.Implementer.GetVersion(ctx)
	c.Detail = fmt.Sprintf("%s, version %s", a.Config.Forge.URL, version)
	return err
}

func (a *App) resolveAccounts(ctx context.Context, c *Check) (err error) {
	c.Warnings, err = a.Loader.ResolveAccounts(ctx)
	c.Detail = "implementer " + a.Loader.Implementer.Login
	if a.Loader.Reviewer != nil {
		c.Detail += ", reviewer " + a.Loader.Reviewer.Login
	}
	return err
}

func (a *App) listRepositories(ctx context.Context, c *Check) (err error) {
	if a.Repositories, err = a.Loader.ListRepositories(ctx); err != nil {
		return err
	}
	for _, r := range a.Repositories {
		if skipMessage := (&snapshot.SkippedError{Repo: r.FullName, Reason: r.SkipReason}).Error(); r.Misconfigured {
			c.Warnings = append(c.Warnings, skipMessage)
		} else if r.SkipReason != "" {
			c.Notes = append(c.Notes, skipMessage)
		}
	}
	if len(a.Repositories) == 0 {
		c.Warnings = append(c.Warnings,
			fmt.Sprintf("there is no repository to process: give %s write access to one that forge.repos covers",
				a.Loader.Implementer.Login))
	}
	c.Detail = fmt.Sprintf("%d to process", len(a.listActiveRepositories()))
	return a.checkReviewer(ctx, c)
}

// checkReviewer warns of the private repositories that the reviewer cannot see.
func (a *App) checkReviewer(ctx context.Context, c *Check) error {
	if a.Loader.Reviewer == nil {
		return nil
	}
	listedRepos, err := a.Loader.Reviewer.ListRepos(ctx)
	if err != nil {
		return fmt.Errorf("reviewer: %w", err)
	}
	visibleRepoIDs := map[int64]bool{}
	for _, r := range listedRepos {
		visibleRepoIDs[r.ID] = true
	}
	hidden := slices.DeleteFunc(a.listActiveRepositories(), func(r snapshot.Repository) bool {
		return !r.Private || visibleRepoIDs[r.ID]
	})
	if len(hidden) > 0 {
		c.Warnings = append(c.Warnings,
			fmt.Sprintf("%d of them, such as %s, are hidden from the reviewer, so reviews fail there: "+
				"add %s as a collaborator",
				len(hidden), hidden[0].FullName, a.Loader.Reviewer.Login))
	}
	return nil
}

func (a *App) listActiveRepositories() []snapshot.Repository {
	return slices.DeleteFunc(slices.Clone(a.Repositories),
		func(r snapshot.Repository) bool { return r.SkipReason != "" })
}

func (a *App) checkGit(ctx context.Context, c *Check) (err error) {
	repos := a.listActiveRepositories()
	if len(repos) == 0 {
		c.Detail = "no repository to try"
		return nil
	}
	for _, r := range repos[:min(len(repos), maxPushChecks)] {
		var target git.Remote
		if _, target, err = a.Loader.ResolveRemotes(r.FullName, a.Config.Push); err != nil {
			continue
		}
		if err = git.CheckAccess(ctx, target); err == nil {
			c.Detail = "may push to " + r.FullName
			break
		}
	}
	if err != nil {
		return err
	}
	// Reading issues takes a scope of its own, which no phase so far has used.
	_, err = a.Loader.Implementer.ListLabels(ctx, repos[0].FullName)
	return err
}

// listEffectiveSettings lists every combination of personality and override that can be in effect.
func (a *App) listEffectiveSettings() []config.Settings {
	var group []config.Settings
	for _, pattern := range append([]string{""}, slices.Sorted(maps.Keys(a.Config.Overrides))...) {
		group = append(group, a.Config.ResolveSettings(pattern, &a.Config.Personalities.Implementer))
		if reviewer := a.Config.Personalities.Reviewer; reviewer != nil {
			group = append(group, a.Config.ResolveSettings(pattern, reviewer))
		}
	}
	return group
}

// deduplicateSettings deduplicates settings by getKey, keeping the first of each.
func deduplicateSettings(settings []config.Settings, getKey func(config.Settings) any) []config.Settings {
	var uniqueSettings []config.Settings
	for _, s := range settings {
		if !slices.ContainsFunc(uniqueSettings, func(k config.Settings) bool {
			return reflect.DeepEqual(getKey(k), getKey(s))
		}) {
			uniqueSettings = append(uniqueSettings, s)
		}
	}
	return uniqueSettings
}

func (a *App) checkSandbox(ctx context.Context, c *Check) error {
	a.Backends = backends.New(backends.Options{StateDir: a.Config.StateDir, HiddenPaths: a.listSecretPaths()})
	a.Backends.Reap(ctx)
	workspaces := workspace.New(filepath.Join(a.Config.StateDir, "cache"), a.Backends)
	a.Workspaces = workspaces
	a.Agent = &agent.Runner{
		Store: a.Store, Transcripts: a.Transcripts, Workspaces: agent.SandboxWorkspaces{Factory: workspaces},
		StateDir: a.Config.StateDir,
		Gates: gate.New(workspaces, agent.CheckCache{Cache: store.CheckCache{Store: a.Store}},
			a.Config.ListSecrets()),
		Redactor: a.Redactor, Log: a.Log,
		Slots: semaphore.NewWeighted(int64(a.Config.Workers)),
	}
	for _, s := range deduplicateSettings(a.listEffectiveSettings(), func(s config.Settings) any { return s.Sandbox }) {
		detail, err := a.Backends.Check(ctx, s.Sandbox)
		if err != nil {
			return err
		}
		c.Detail = cmp.Or(c.Detail, detail)
	}
	return nil
}

// listSecretPaths lists the configured files that hold secrets.
func (a *App) listSecretPaths() []string {
	cfg := a.Config
	paths := []string{cfg.Path, a.Source.EnvFile}
	if home, err := os.UserHomeDir(); err == nil {
		paths = append(paths, install.EnvFilePath(home))
	}
	credentials := []config.Credential{cfg.Personalities.Implementer.Credential}
	if cfg.Personalities.Reviewer != nil {
		credentials = append(credentials, cfg.Personalities.Reviewer.Credential)
	}
	pushes := []config.Push{cfg.Push}
	for _, backlog := range cfg.Backlogs {
		if backlog.Push != nil {
			pushes = append(pushes, *backlog.Push)
		}
	}
	for _, pushConfig := range pushes {
		paths, credentials = append(paths, pushConfig.SSHKey), append(credentials, pushConfig.Credential)
	}
	for _, credential := range credentials {
		paths = append(paths, credential.TokenFile, credential.TeaConfig)
	}
	var absolutePaths []string
	for _, path := range paths {
		if absolutePath, err := filepath.Abs(path); path != "" && err == nil {
			absolutePaths = append(absolutePaths, absolutePath)
		}
	}
	return absolutePaths
}

func (a *App) checkModel(ctx context.Context, c *Check) error {
	if err := a.Config.ValidateModel(); err != nil {
		return err
	}
	var names []string
	for _, s := range deduplicateSettings(a.listEffectiveSettings(), func(s config.Settings) any {
		return []any{s.Engine, s.Command, s.Model}
	}) {
		warnings, err := a.engines.Check(ctx, s)
		if err != nil {
			return err
		}
		c.Advisories = slices.Compact(append(c.Advisories, warnings...))
		names = append(names, fmt.Sprintf("%s/%s (%s)", s.Model.Provider, s.Model.Name, s.Engine))
	}
	c.Detail = strings.Join(names, ", ")
	return nil
}
