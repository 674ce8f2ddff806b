package config

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"
)

// IncludesRepository reports whether forge.repos includes repo.
func (c *Config) IncludesRepository(repo string) bool {
	patterns := c.listMatchingPatterns(repo)
	return len(c.Forge.Repos) == 0 || slices.ContainsFunc(c.Forge.Repos, func(listedRepo string) bool {
		return slices.Contains(patterns, strings.ToLower(listedRepo))
	})
}

// listMatchingPatterns lists the patterns that match repo, the widest first.
func (c *Config) listMatchingPatterns(repo string) []string {
	owner, _, _ := strings.Cut(repo, "/")
	return slices.Concat(c.listAliases(owner+"/*"), c.listAliases(repo))
}

// ResolveSettings returns the effective settings in repo for personality, which may be nil. The repository's engine and
// model override the implementer's, but not the reviewer's own. The slices in the result are shared: copy one before
// changing it.
func (c *Config) ResolveSettings(repo string, personality *Personality) Settings {
	return c.fillDerivedSettings(c.applyOverrides(repo, personality))
}

// ListBacklogs returns a repository's listed backlogs, or one with the defaults.
func (c *Config) ListBacklogs(repo string) []Backlog {
	listedBacklogs := slices.DeleteFunc(slices.Clone(c.Backlogs), func(backlog Backlog) bool {
		return !c.isBacklogOf(backlog, repo)
	})
	if len(listedBacklogs) == 0 {
		return []Backlog{newDefaultBacklog(repo)}
	}
	return listedBacklogs
}

// ResolveBacklogSettings returns the implementer's settings, overridden by those of backlog.
func (c *Config) ResolveBacklogSettings(backlog Backlog) Settings {
	settings := c.applyOverrides(backlog.Repo, &c.Personalities.Implementer)
	if directory := path.Dir(backlog.File); directory != "." {
		settings.Project.Dir = directory
	}
	settings.applyOverride(Override{
		Engine: backlog.Engine, Command: backlog.Command, Model: backlog.Model, Project: backlog.Project,
	})
	return c.fillDerivedSettings(settings)
}

func (c *Config) applyOverrides(repo string, personality *Personality) Settings {
	var override Override
	if personality != nil {
		override = Override{Engine: personality.Engine, Command: personality.Command, Model: personality.Model}
	}
	settings := c.Settings
	settings.applyOverride(override)
	for _, pattern := range c.listMatchingPatterns(repo) {
		settings.applyOverride(c.Overrides[pattern])
	}
	if reviewer := c.Personalities.Reviewer; personality != nil && reviewer != nil &&
		personality.Credential == reviewer.Credential {
		if override.Model != nil {
			settings.Model = c.Model
		}
		settings.applyOverride(override)
	}
	return settings
}

func (s *Settings) applyOverride(override Override) {
	s.Model, override.Model = s.Model.withOverride(override.Model), nil
	copySetFields(reflect.ValueOf(s).Elem(), reflect.ValueOf(override))
}

// copySetFields copies the fields of src that are set to the fields of dst with the same names.
func copySetFields(dst, src reflect.Value) {
	for f, value := range src.Fields() {
		switch target := dst.FieldByName(f.Name); {
		case value.IsZero():
		case value.Kind() == reflect.Struct:
			copySetFields(target, value)
		case value.Type() != target.Type():
			target.Set(value.Elem())
		default:
			target.Set(value)
		}
	}
}

// withOverride returns m with the fields that override sets. Credentials are dropped if the server changes, and
// model-specific fields if the model does.
func (m Model) withOverride(override *Model) Model {
	isChanged := func(oldValue, newValue string) bool { return newValue != "" && newValue != oldValue }
	switch {
	case override == nil:
		return m
	case isChanged(m.Provider, override.Provider):
		m = Model{}
	case isChanged(m.BaseURL, override.BaseURL):
		m = Model{Provider: m.Provider, Name: m.Name}
	case isChanged(m.Name, override.Name):
		m = Model{
			Provider: m.Provider, BaseURL: m.BaseURL, API: m.API,
			APIKey: m.APIKey, OAuthToken: m.OAuthToken, Headers: m.Headers, ExtraBody: m.ExtraBody, Vision: m.Vision,
		}
	}
	if override.APIKey != "" || override.OAuthToken != "" {
		m.APIKey, m.OAuthToken = "", ""
	}
	copySetFields(reflect.ValueOf(&m).Elem(), reflect.ValueOf(*override))
	return m
}

// fillDerivedSettings fills in the values that follow from the engine, the environment and the main model.
func (c *Config) fillDerivedSettings(settings Settings) Settings {
	if settings.Engine == "claude-code" {
		settings.Model.Provider = cmp.Or(settings.Model.Provider, "anthropic")
		settings.Model.Name = resolveClaudeAlias(settings.Model.Name)
	}
	settings.Model = c.fillConnectionSettings(settings.Model)
	if settings.Model.Vision != nil {
		vision := c.fillConnectionSettings(settings.Model.withOverride(settings.Model.Vision))
		vision.Vision = nil
		settings.Model.Vision = &vision
	}
	return settings
}

// fillConnectionSettings fills in a missing URL or key from the environment. Except for the top-level model, a key is
// sent only to its provider's own service.
func (c *Config) fillConnectionSettings(model Model) Model {
	if model.BaseURL != "" {
		return model
	}
	if model.Provider == "ollama" {
		model.BaseURL = c.env.getOllamaURL()
	}
	return c.env.addProviderKeys(model)
}
