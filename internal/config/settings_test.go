package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestResolveSettings_AppliesOverridesPerKey(t *testing.T) {
	config := mustLoad(t, `
approval: {approvers: [maintainer]}
sandbox: {allow_hosts: [a.example.com], memory_mb: 100}
project: {checks: [make], allowed_paths: [src/**]}
overrides:
  Acme/Shop: {review: {max_rounds: 0}, approval: {required: true}, project: {checks: [], allowed_paths: []}}
  acme/*: {approval: {required: false}, sandbox: {memory_mb: 200}}
`)
	expected := config.Settings
	require.Equal(t, expected, config.ResolveSettings("other/shop", nil))
	expected.Approval.Required, expected.Sandbox.MemoryMB = false, 200
	require.Equal(t, expected, config.ResolveSettings("ACME/web", nil))
	expected.Approval.Required, expected.Review.MaxRounds, expected.Project.AllowedPaths = true, 0, []string{}
	require.Equal(t, expected, config.ResolveSettings("acme/SHOP", nil))
	require.Equal(t, 100, config.Sandbox.MemoryMB)
}

func TestResolveSettings_RepositoryOverridesImplementerButNotReviewer(t *testing.T) {
	config := mustLoad(t, `
model: {provider: anthropic, name: global, api_key: key}
personalities:
  implementer: {token: a, engine: opencode, model: {name: implementer}}
  reviewer: {token: b, model: {name: reviewer}}
overrides:
  a/b: {engine: builtin, model: {provider: ollama, name: local}}
  a/c: {engine: claude-code}
`)
	implementer, reviewer := &config.Personalities.Implementer, *config.Personalities.Reviewer
	agent := func(repo string, personality *Personality) string {
		settings := config.ResolveSettings(repo, personality)
		return settings.Engine + " " + settings.Model.Provider + "/" + settings.Model.Name + " " + settings.Model.APIKey
	}
	require.Equal(t, "opencode anthropic/implementer key", agent("x/y", implementer))
	require.Equal(t, "builtin ollama/local ", agent("a/b", implementer))
	require.Equal(t, "builtin anthropic/reviewer key", agent("a/b", &reviewer))
	require.Equal(t, "claude-code anthropic/reviewer key", agent("a/c", &reviewer))
}

func TestResolveSettings_KeepsAPIKeyWithItsServer(t *testing.T) {
	const globalYAML = "model: {provider: openai, base_url: 'http://one', name: m, api_key: own, context_tokens: 9}\n"
	environ := []string{"OPENAI_API_KEY=openai", "ANTHROPIC_API_KEY=anthropic", "CLAUDE_CODE_OAUTH_TOKEN=oauth"}
	for override, expected := range map[string]Model{
		"{output_tokens: 5}": {
			Provider: "openai", BaseURL: "http://one", Name: "m", APIKey: "own", ContextTokens: 9, OutputTokens: 5,
		},
		"{name: n}": {
			Provider: "openai", BaseURL: "http://one", Name: "n", APIKey: "own",
		},
		"{base_url: 'http://two'}":    {Provider: "openai", BaseURL: "http://two", Name: "m"},
		"{provider: ollama, name: n}": {Provider: "ollama", Name: "n"},
		"{provider: anthropic, name: n}": {
			Provider: "anthropic", Name: "n", APIKey: "anthropic", OAuthToken: "oauth",
		},
		"{provider: anthropic, oauth_token: mine}":      {Provider: "anthropic", OAuthToken: "mine"},
		"{provider: anthropic, base_url: 'http://two'}": {Provider: "anthropic", BaseURL: "http://two"},
	} {
		require.Equal(t, expected,
			mustLoad(t, globalYAML+"overrides: {a/b: {model: "+override+"}}", environ...).ResolveSettings("a/b", nil).
				Model, override)
	}
	require.Equal(t, Model{Provider: "ollama", Name: "n"}, mustLoad(t, globalYAML, "SAMOVAR_MODEL=ollama/n").Model)
	require.Empty(t, mustLoad(t, globalYAML, "SAMOVAR_MODEL_URL=http://two").Model.APIKey)
	require.Equal(t, Model{Provider: "openai", Name: "n", APIKey: "own", ContextTokens: 9},
		mustLoad(t, "model: {api_key: own, context_tokens: 9}", "SAMOVAR_MODEL=openai/n").Model)

	for vision, key := range map[string]string{
		"{name: v}": "own", "{name: v, base_url: 'http://two'}": "", "{provider: anthropic}": "anthropic",
	} {
		config := mustLoad(t, "model: {provider: openai, name: m, api_key: own, vision: "+vision+"}", environ...)
		require.Equal(t, key, config.ResolveSettings("a/b", nil).Model.Vision.APIKey, vision)
		require.Nil(t, config.ResolveSettings("a/b", nil).Model.Vision.Vision)
	}
}

func TestResolveSettings_ParsesOllamaHost(t *testing.T) {
	for host, expected := range map[string]string{
		"": "", "box": "http://box:11434", "box:1": "http://box:1", ":1": "http://127.0.0.1:1",
		"0.0.0.0": "http://127.0.0.1:11434",
		"::1":     "http://[::1]:11434", "box/ollama/": "http://box:11434/ollama", "https://box/": "https://box",
	} {
		require.Equal(t, expected,
			mustLoad(t, "", "SAMOVAR_MODEL=ollama/m", "OLLAMA_HOST="+host).ResolveSettings("a/b", nil).Model.BaseURL,
			host)
	}
}

func TestResolveBacklogSettings_AppliesDefaultsAndOverrides(t *testing.T) {
	config := mustLoad(t, `
project: {checks: [make], max_changed_lines: 100}
backlogs:
  - {repo: a/b, file: apps/shop/TODO.md, pull_request: false, engine: opencode, project: {checks: [mix test]}}
  - {repo: a/b, file: docs/TODO.md, branch: agent/docs, project: {dir: .}}
`)
	require.Equal(t, []Backlog{
		{
			Repo: "x/y", File: "BACKLOG.md", Branch: "agent/daily", MaxTasks: 3, MaxTime: 3 * time.Hour,
			PullRequest: true,
		},
	}, config.ListBacklogs("x/y"))
	listedBacklogs := config.ListBacklogs("A/B")
	require.Equal(t, []bool{false, true}, []bool{listedBacklogs[0].PullRequest, listedBacklogs[1].PullRequest})
	expected := config.Settings
	require.Equal(t, expected, config.ResolveBacklogSettings(listedBacklogs[1]))
	expected.Engine, expected.Project.Dir, expected.Project.Checks = "opencode", "apps/shop", []string{"mix test"}
	require.Equal(t, expected, config.ResolveBacklogSettings(listedBacklogs[0]))
}

func TestIncludesRepository_MatchesPatternsIgnoringCase(t *testing.T) {
	require.True(t, mustLoad(t, "").IncludesRepository("any/thing"))
	config := mustLoad(t, "forge: {repos: [Acme/*, other/Shop]}")
	for repo, expected := range map[string]bool{
		"acme/x": true, "OTHER/shop": true, "other/shop2": false, "acme2/x": false,
	} {
		require.Equal(t, expected, config.IncludesRepository(repo), repo)
	}
}

func TestResolveURL_ExpandsPlaceholdersAndRejectsOtherRepository(t *testing.T) {
	for pattern, expected := range map[string]string{
		"":                                    "https://forge/git/acme/shop.git",
		"ssh://git@h:2222/{owner}/{repo}.git": "ssh://git@h:2222/acme/shop.git",
		"git@h:Acme/Shop.git":                 "git@h:Acme/Shop.git",
		"git@h:acme/another.git":              "",
	} {
		actual, err := Push{URL: pattern}.ResolveURL("https://forge/git", "acme/shop")
		require.Equal(t, expected, actual)
		require.Equal(t, expected == "", err != nil, err)
	}
}
