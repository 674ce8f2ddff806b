package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Source locates the operator's settings.
type Source struct {
	// File is --config and EnvFile is --env-file; either may be empty.
	File, EnvFile string
	// Environ is the environment, as from os.Environ.
	Environ []string
}

// DefaultPath is the file that is read without --config.
func DefaultPath(environ []string) string {
	env := newEnvironment(environ)
	file := cmp.Or(env["SAMOVAR_CONFIG"], defaultFile)
	path, _ := env.resolveHostPath(file, "")
	return cmp.Or(path, file)
}

// Load reads the defaults, then the file, then the environment. Its errors are *Error. It requires neither a forge nor
// a model: see ValidateForge and ValidateModel.
func Load(source Source) (*Config, error) {
	config := Default()
	config.env = newEnvironment(source.Environ)
	if source.EnvFile != "" {
		if err := config.env.addFile(source.EnvFile); err != nil {
			return nil, err
		}
	}
	decoder := &decoder{env: config.env}
	if err := config.readFile(decoder, cmp.Or(source.File, config.env["SAMOVAR_CONFIG"])); err != nil {
		return nil, err
	}
	if err := config.applyEnvironment(); err != nil {
		return nil, err
	}
	var err error
	if config.StateDir, err = config.env.resolveHostPath(cmp.Or(config.StateDir, defaultStateDir), ""); err != nil {
		return nil, errorf("", "state_dir: %v", err)
	}
	for _, step := range []func() (key string, err error){
		config.resolveCredentials, config.checkBacklogs, config.checkAgents, config.checkCommandsForSecrets,
	} {
		if key, err := step(); err != nil {
			return nil, decoder.newError(&yamlNode{line: decoder.keyLines[key]}, key, err)
		}
	}
	return config, nil
}

// readFile reads the named file, or else the default one if it exists.
func (c *Config) readFile(decoder *decoder, explicitPath string) error {
	path, err := c.env.resolveHostPath(cmp.Or(explicitPath, defaultFile), "")
	if err == nil {
		_, err = os.Stat(path)
	}
	if explicitPath == "" && (path == "" || errors.Is(err, fs.ErrNotExist)) {
		return nil
	}
	text, err := readTextFile(cmp.Or(path, explicitPath), "--config or SAMOVAR_CONFIG")
	if err != nil {
		return err
	}
	root, err := parseYAML(path, text)
	if err != nil {
		return err
	}
	c.Path, decoder.file, decoder.baseDir = path, path, filepath.Dir(path)
	return decoder.decodeRoot(root, c)
}

func (c *Config) resolveCredentials() (string, error) {
	teaURL, err := c.Personalities.Implementer.resolveToken("personalities.implementer")
	if err == nil && c.Forge.URL == "" && teaURL != "" {
		c.Forge.URL, err = normalizeWebURL(teaURL)
	}
	if err != nil {
		return "personalities.implementer", err
	}
	if reviewer := c.Personalities.Reviewer; reviewer != nil {
		if _, err = reviewer.resolveToken("personalities.reviewer"); err == nil && reviewer.Token == "" {
			err = errors.New("the reviewer has no token: set token, token_file or tea_config, or remove the reviewer")
		}
		if err != nil {
			return "personalities.reviewer", err
		}
	}
	pushes := map[string]*Push{"push": &c.Push}
	for i, backlog := range c.Backlogs {
		if backlog.Push != nil {
			pushes[fmt.Sprintf("backlogs[%d].push", i)] = backlog.Push
		}
	}
	for _, key := range slices.Sorted(maps.Keys(pushes)) {
		teaURL, err := pushes[key].resolveToken(key)
		if err == nil && c.Forge.URL == "" && teaURL != "" {
			c.Forge.URL, err = normalizeWebURL(teaURL)
		}
		if err = cmp.Or(err, pushes[key].validate()); err != nil {
			return key, err
		}
	}
	return "", nil
}

func (c *Config) checkBacklogs() (string, error) {
	for i, backlog := range c.Backlogs {
		key := fmt.Sprintf("backlogs[%d]", i)
		sameBranch := func(otherBacklog Backlog) bool {
			return strings.EqualFold(otherBacklog.Repo, backlog.Repo) && otherBacklog.Branch == backlog.Branch
		}
		switch {
		case backlog.Repo == "":
			return key, errors.New("the entry has no repository: add repo: owner/name")
		case backlog.Branch == cmp.Or(backlog.Base, c.Forge.BaseBranch):
			return key, errors.New("branch is the base branch, which Samovar never pushes to: choose another")
		case slices.ContainsFunc(c.Backlogs[:i], sameBranch):
			return key, fmt.Errorf("an earlier backlog of %s has the branch %s too: give each its own", backlog.Repo,
				backlog.Branch)
		}
	}
	return "", nil
}

// agentSettings is the effective settings of some sessions, and the config key that defines them.
type agentSettings struct {
	key string
	Settings
}

func (c *Config) listAgentSettings() []agentSettings {
	implementer, reviewer := &c.Personalities.Implementer, c.Personalities.Reviewer
	agents := []agentSettings{{"personalities.implementer", c.ResolveSettings("", implementer)}}
	if implementer.Model == nil && implementer.Engine == "" {
		agents[0].key = ""
	}
	if reviewer != nil {
		agents = append(agents, agentSettings{"personalities.reviewer", c.ResolveSettings("", reviewer)})
	}
	for _, repo := range slices.Sorted(maps.Keys(c.Overrides)) {
		agents = append(agents, agentSettings{"overrides." + repo, c.ResolveSettings(repo, implementer)})
		if reviewer != nil {
			agents = append(agents, agentSettings{"overrides." + repo, c.ResolveSettings(repo, reviewer)})
		}
	}
	for i, backlog := range c.Backlogs {
		agents = append(agents, agentSettings{fmt.Sprintf("backlogs[%d]", i), c.ResolveBacklogSettings(backlog)})
	}
	return agents
}

func (c *Config) checkAgents() (string, error) {
	for _, agent := range c.listAgentSettings() {
		if agent.Engine == "command" && len(agent.Command) == 0 {
			return cmp.Or(agent.key,
				"engine"), errors.New("the command engine needs a command: add command: [program, argument, …]")
		}
		if agent.Model.API != "" && agent.Model.Provider != "openai" {
			return joinKey(agent.key,
				"model.api"), errors.New("only provider openai has a choice of API: remove this setting")
		}
		if agent.Model.Provider == "ollama" && agent.Model.BaseURL != "" {
			if _, err := normalizeWebURL(agent.Model.BaseURL); err != nil {
				return "OLLAMA_HOST", err
			}
		}
	}
	return "", nil
}

// ValidateForge returns an error if a setting for calling the forge as the implementer is missing.
func (c *Config) ValidateForge() error {
	switch {
	case c.Forge.URL == "":
		return errorf(c.Path,
			"no forge is set: set GITEA_BASE_URL, or forge.url in the file that `samovar config init` writes")
	case c.Personalities.Implementer.Token == "":
		return errorf(c.Path, "the bot has no token: set GITEA_TOKEN, or token, "+
			"token_file or tea_config under personalities.implementer")
	case slices.Contains(c.ListSecrets(), hiddenSecret):
		return errorf(c.Path, "a secret reads %s, as `samovar config show` prints it: put the real one back",
			hiddenSecret)
	}
	return nil
}

// ValidateModel returns an error if a setting for running a session is missing.
func (c *Config) ValidateModel() error {
	for _, agent := range c.listAgentSettings() {
		key := joinKey(agent.key, "model")
		if problem := agent.describeMissingModel(); problem != "" {
			return errorf(c.Path, "%s: %s", key, problem)
		}
		if agent.Model.Vision != nil {
			if problem := (Settings{Model: *agent.Model.Vision}).describeMissingModel(); problem != "" {
				return errorf(c.Path, "%s.vision: %s", key, problem)
			}
		}
	}
	return nil
}

func (s Settings) describeMissingModel() string {
	model, claudeCode := s.Model, s.Engine == "claude-code"
	needsKey := model.BaseURL == "" && model.APIKey == ""
	switch {
	case s.Engine == "command" && model.Provider == "" && model.Name == "":
		return ""
	case model.Provider == "" || (model.Name == "" && !claudeCode):
		return "a provider and a name are needed: set model.provider and model.name, or SAMOVAR_MODEL=provider/name"
	case needsKey && model.Provider == "openai":
		return "there is no key: set OPENAI_API_KEY or api_key, or base_url (SAMOVAR_MODEL_URL) for a server of " +
			"your own"
	case needsKey && model.Provider == "anthropic" && model.OAuthToken == "":
		return "there is no key: set ANTHROPIC_API_KEY or api_key, or CLAUDE_CODE_OAUTH_TOKEN with the " +
			"claude-code engine"
	case needsKey && model.Provider == "anthropic" && !claudeCode:
		return "a subscription's token works only with engine: claude-code: choose that, or set ANTHROPIC_API_KEY"
	}
	return ""
}
