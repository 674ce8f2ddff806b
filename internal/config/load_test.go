package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// createHome creates a home directory that contains files.
func createHome(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

const singleTeaLogin = "logins:\n    - {name: bot, url: 'https://tea.example.com/', token: tea-token, user: bot}\n" +
	"preferences: {editor: false}\n"

func tryLoad(t *testing.T, file string, environ ...string) (*Config, error) {
	t.Helper()
	dir := createHome(t, map[string]string{
		"config.yaml": file,
		"token":       "\ufefffile-token\r\n",
		"assignment":  "GITEA_TOKEN=hunter2\n",
		"one.yml":     singleTeaLogin,
		"two.yml": "logins: [{name: me, token: hunter2, default: true}, {name: rev, token: rev-token}, " +
			"{name: ssh}]",
	})
	return Load(Source{File: filepath.Join(dir, "config.yaml"), Environ: append([]string{"HOME=" + dir}, environ...)})
}

func mustLoad(t *testing.T, file string, environ ...string) *Config {
	t.Helper()
	config, err := tryLoad(t, file, environ...)
	require.NoError(t, err)
	return config
}

func TestLoad_WorksWithOnlyEnvironment(t *testing.T) {
	dir := t.TempDir()
	config, err := Load(Source{Environ: []string{
		"HOME=" + dir, "GITEA_BASE_URL=https://git.example.com/git/api/v1/", "GITEA_TOKEN= secret\n",
		"GITEA_REPOS=acme/shop, other/*,",
		"GITEA_DEFAULT_BASE_BRANCH=1.10", "SAMOVAR_ALLOWED_AUTHORS=@author,maintainer",
		"GITEA_APPROVER_LOGIN=maintainer",
		"SAMOVAR_MODEL=openai/qwen/qwen3", "SAMOVAR_MODEL_URL=http://127.0.0.1:8000/v1/", "OPENAI_API_KEY=open",
		"ANTHROPIC_API_KEY=other",
		"GITEA_AGENT_REPO_LIMIT=7", "GITEA_AGENT_ISSUE_LIMIT_PER_REPO=8", "MAX_TASKS=9",
	}})
	require.NoError(t, err)
	require.NoError(t, config.ValidateForge())
	require.NoError(t, config.ValidateModel())
	expected := Default()
	expected.Forge.URL, expected.Forge.Repos, expected.Forge.BaseBranch = "https://git.example.com/git",
		[]string{"acme/shop", "other/*"}, "1.10"
	expected.Personalities.Implementer.Token = "secret"
	expected.AllowedAuthors, expected.Approval.Approvers = []string{"author", "maintainer"}, []string{"maintainer"}
	expected.Model = Model{Provider: "openai", Name: "qwen/qwen3", BaseURL: "http://127.0.0.1:8000/v1", APIKey: "open"}
	expected.Tools, expected.MaxTasks, expected.StateDir, expected.env = Tools{7, 8}, 9, dir+"/.local/state/samovar",
		config.env
	require.Equal(t, expected, config)
}

func TestLoad_AppliesSourcePrecedence(t *testing.T) {
	dir := createHome(t, map[string]string{
		".config/samovar/config.yaml": "workers: 3\nforge: {url: 'https://file.example.com'}\npersonalities: " +
			"{implementer: {token: own}}",
		"named.yaml": "workers: 4",
		"flag.yaml":  "workers: 5",
		"bot.env": "\ufeff# comment\r\nexport SAMOVAR_CONFIG=~/named.yaml\r\n" +
			"GITEA_TOKEN='a$b'\r\nMAX_TASKS=1",
		"bad.env": "A=1\nhunter2\nB=2",
	})
	loadFrom := func(source Source, environ ...string) *Config {
		source.Environ = append(environ, "HOME="+dir)
		config, err := Load(source)
		require.NoError(t, err)
		return config
	}
	config := loadFrom(Source{}, "GITEA_BASE_URL=https://env.example.com", "GITEA_TOKEN=env", "GITEA_REPOS=")
	require.Equal(t, []any{3, "https://env.example.com", "own"}, []any{
		config.Workers, config.Forge.URL, config.Personalities.Implementer.Token,
	})
	require.Equal(t, config.Path, DefaultPath([]string{"HOME=" + dir}))
	config = loadFrom(Source{EnvFile: dir + "/bot.env"}, "MAX_TASKS=2")
	require.Equal(t, []any{4, "a$b", 2}, []any{config.Workers, config.Personalities.Implementer.Token, config.MaxTasks})
	require.Equal(t, 5, loadFrom(Source{File: dir + "/flag.yaml"}, "SAMOVAR_CONFIG=~/named.yaml").Workers)

	_, err := Load(Source{File: dir + "/missing.yaml"})
	require.ErrorContains(t, err, "missing.yaml: no such file")
	_, err = Load(Source{EnvFile: dir + "/bad.env"})
	require.EqualError(t, err, dir+"/bad.env:2: expected NAME=value, with any quote closed")
}

func TestLoad_KeepsScalarsAsText(t *testing.T) {
	config := mustLoad(t, `
forge: {base_branch: 1.10, lookback: 7d, priority_labels: [01, true]}
workers: ${N}
language: ${TRICKY}
approval: {required: no}
project:
  checks: echo $HOME $${LITERAL} ${A:-b}
  setup: none
  protected_paths: [./mix.exs, /docs/**]
sandbox: {mounts: [~/sdk, beside]}
`, "N=3", "TRICKY=a: [b]\nworkers: ${N}")
	require.Equal(t, []any{"1.10", 168 * time.Hour, []string{"01", "true"}}, []any{
		config.Forge.BaseBranch, config.Forge.Lookback, config.Forge.PriorityLabels,
	})
	require.Equal(t, []any{3, "a: [b]\nworkers: ${N}", false}, []any{
		config.Workers, config.Language, config.Approval.Required,
	})
	require.Equal(t, []string{"echo $HOME ${LITERAL} ${A:-b}"}, config.Project.Checks)
	require.Equal(t, []string{}, config.Project.Setup)
	require.Equal(t, []string{"mix.exs", "docs/**"}, config.Project.ProtectedPaths)
	require.Equal(t, []string{config.env["HOME"] + "/sdk", filepath.Dir(config.Path) + "/beside"},
		config.Sandbox.Mounts)
}

func TestLoad_AcceptsColonsInFlowStyle(t *testing.T) {
	config := mustLoad(t, `
forge: {url: http://127.0.0.1:3000/git, repos: [acme/*]}
model: {provider: ollama, name: qwen3:8b}
sandbox: {allow_hosts: [host:443], image: golang:1.26}
project: {checks: [npm run test:unit, "true"]}
telegram: {token: 123:abc, allowed_users: {1: author}}
`)
	require.Equal(t, []string{
		"http://127.0.0.1:3000/git", "acme/*", "qwen3:8b", "host:443", "golang:1.26", "npm run test:unit", "123:abc",
	},
		[]string{
			config.Forge.URL, config.Forge.Repos[0], config.Model.Name, config.Sandbox.AllowHosts[0],
			config.Sandbox.Image, config.Project.Checks[0], config.Telegram.Token,
		})
}

func TestLoad_AcceptsCommonEncodingsAndYAMLForms(t *testing.T) {
	const plainYAML = "# Søren\nlanguage: \"dæ\"\nworkers: 3\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainYAML)
	require.NoError(t, err)
	for _, file := range []string{
		"\ufeff" + plainYAML, strings.ReplaceAll(plainYAML, "\n", "\r\n"), utf16, "---\n" + plainYAML + "...\n",
		"%YAML 1.1\n---\n" + plainYAML,
		`{"language": "dæ", "workers": 3}`,
		"limits: &l {session_turns: &n 3}\nworkers: *n\n<<: {language: dæ, workers: 9}\nreview:\n",
	} {
		config := mustLoad(t, file)
		require.Equal(t, []any{"dæ", 3, 2}, []any{config.Language, config.Workers, config.Review.MaxRounds}, "%q", file)
	}
	require.Equal(t, 2, mustLoad(t, "# nothing yet\n").Workers)
}

func TestLoad_ResolvesCredentials(t *testing.T) {
	config := mustLoad(t, `
personalities:
  implementer: {tea_config: ~/one.yml}
  reviewer: {tea_config: two.yml, tea_login: rev}
push: {token_file: token}
`, "GITEA_TOKEN=unused")
	require.Equal(t, []string{"https://tea.example.com", "tea-token", "rev-token", "file-token"},
		[]string{
			config.Forge.URL, config.Personalities.Implementer.Token, config.Personalities.Reviewer.Token,
			config.Push.Token,
		})
	require.Equal(t, "http://own",
		mustLoad(t, "{forge: {url: 'http://own'}, personalities: {implementer: {tea_config: one.yml}}}").Forge.URL)
}

func TestLoad_ErrorsHaveLocationAndFixOnOneLine(t *testing.T) {
	for _, test := range []struct{ file, env, expected string }{
		{
			file:     "\nforge:\n  pol_interval: 1s",
			expected: `:3: forge: unknown key "pol_interval": did you mean "poll_interval"?`,
		},
		{file: "forge:\n  url: http://a\n  repos: [a/b]\n workers: 3\n", expected: ":4: not valid YAML"},
		{file: "workers: 2\nlanguage: \"en\nengine: builtin\n", expected: "in what begins on line 2"},
		{file: "model: {price: {input: , output: 2}}", expected: "model.price: give both input and output"},
		{file: "approvers: [a]", expected: `did you mean "approvers", indented under "approval"?`},
		{file: "forge:\n  allowed_authors: [a]", expected: "it belongs at the top level"},
		{file: "review: {zzz: 1}", expected: "the keys here are max_rounds, counts_as_approval"},
		{file: "overrides:\n  a/b:\n    limits: {}", expected: `:3: overrides.a/b: unknown key "limits"`},
		{file: "overrides: {shop: {}}", expected: "write owner/name or owner/*"},
		{file: "overrides: {a/b: {}, A/b: {}}", expected: "given twice"},
		{file: "workers: 1\nworkers: 2", expected: `:2: the key "workers" is given twice`},
		{file: "workers: 1\n---\nworkers: 2", expected: ":3: a second YAML document"},
		{file: "forge:\n\turl: x", expected: "not tabs"},
		{file: "forge:\n  url:\u00a0x\n  repos: []", expected: "non-breaking"},
		{file: "```yaml\nworkers: 1\n```", expected: "remove the ```"},
		{file: "\n# S\xf8ren", expected: ":2: this is not UTF-8"},
		{file: "language: “da”", expected: "typographic quote"},
		{file: "telegram: {token:hunter2}", expected: `space after the colon of "token"`},
		{file: "telegram:\n  token:hunter2", expected: "a space after each colon"},
		{file: "telegram: {allowed_users: {name: author}}", expected: "not a whole number"},
		{file: "\nmodel: {api_key: '${MODEL_KEY}'}", expected: ":2: model.api_key: the variable MODEL_KEY is not set"},
		{file: "model: {vision: {vision: {}}}", expected: "cannot have one of its own"},
		{file: "forge: {repos: ['${EMPTY}']}", env: "EMPTY=", expected: "an item is empty"},
		{file: "forge: {url: git.example.com}", expected: "like https://host"},
		{file: "forge: {url: 'https://bot:hunter2@host'}", expected: "user name or password"},
		{file: "forge: {poll_interval: 5}", expected: "give a unit"},
		{file: "forge: {poll_interval: 10ms}", expected: "at least 100ms"},
		{file: "forge: {lookback: -1h}", expected: "negative"},
		{file: "workers: 0", expected: "more than zero"},
		{file: "limits: {daily_usd: '2,5'}", expected: "like 2.5"},
		{file: "limits: {daily_usd: NaN}", expected: "not a number"},
		{file: "approval: {required: maybe}", expected: "neither true nor false"},
		{file: "allowed_authors: author, maintainer", expected: "as in [one, two]"},
		{file: "engine: claude", expected: "use one of builtin, claude-code"},
		{file: "\nengine: command", expected: ":2: engine: the command engine needs a command"},
		{file: "command: agent --yes", expected: "[program, argument"},
		{file: "branch_prefix: my bot/", expected: "git does not allow"},
		{file: "listen: 8731", expected: "host:port"},
		{file: "database_url: mysql://u:hunter2@h/d", expected: "not a PostgreSQL URL"},
		{file: "sandbox: {allow_hosts: ['https://host']}", expected: "only the host"},
		{file: "project: {dir: a/../..}", expected: "not a path inside"},
		{file: "project: {allowed_paths: ['[a']}", expected: "not a valid glob"},
		{file: "project:\n  protected_paths:\n    - *.lock", expected: "quotes"},
		{file: "project:\n  checks:\n    - echo a: b", expected: ":3: project.checks: expected a single value"},
		{file: "project:\n  checks:\n    - ! grep TODO x", expected: "quotes"},
		{file: "backlogs:\n  - file: TODO.md", expected: ":2: backlogs[0]: the entry has no repository"},
		{file: "backlogs: [{repo: a/b, base: main, branch: main}]", expected: "never pushes"},
		{file: "backlogs: [{repo: a/b}, {repo: A/b, file: x.md}]", expected: "give each its own"},
		{file: "backlogs: [{repo: a/b, schedule: daily}]", expected: "five fields"},
		{file: "telegram: {digest: TZ=UTC}", expected: "must follow the time zone"},
		{
			file:     "personalities:\n  reviewer: {engine: opencode}",
			expected: ":2: personalities.reviewer: the reviewer has no token",
		},
		{file: "personalities: {reviewer: {tea_config: two.yml}}", expected: "set tea_login to one of"},
		{file: "personalities: {reviewer: {tea_config: two.yml, tea_login: ssh}}", expected: "has no token"},
		{file: "personalities: {reviewer: {tea_config: token}}", expected: "has no tea logins"},
		{file: "push: {token: hunter2, token_file: token}", expected: "keep one"},
		{file: "push: {token_file: assignment}", expected: "the token and nothing else"},
		{file: "push: {token_file: missing}", expected: "check push.token_file"},
		{file: "push: {url: 'git@host:{owner}/{repo}.git'}", expected: "needs ssh_key and known_hosts"},
		{file: "push: {ssh_key: key}", expected: "need an SSH url"},
		{file: "push: {url: 'https://host/{name}'}", expected: "{owner} and {repo}"},
		{file: "push: {url: 'ext::sh -c x'}", expected: "not a git address"},
		{file: "push: {author: bot}", expected: "Name <mail"},
		{file: "a: " + strings.Repeat("[", 100_000), expected: "not valid YAML"},
		{file: strings.Repeat("#", maxFileBytes+1), expected: "larger than 256 KiB"},
		{env: "SAMOVAR_MODEL=gpt-5", expected: "SAMOVAR_MODEL: \"gpt-5\" is not provider/name"},
		{env: "GITEA_REPOS=shop", expected: "GITEA_REPOS: \"shop\" is not a repository"},
		{env: "GITEA_TOKEN=hunter2\nmore", expected: "GITEA_TOKEN: the secret has a line break"},
	} {
		t.Run(test.expected, func(t *testing.T) {
			_, err := tryLoad(t, test.file, test.env)
			require.IsType(t, &Error{}, err)
			require.ErrorContains(t, err, test.expected)
			require.NotContains(t, err.Error(), "\n")
			require.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestValidate_ReportsMissingForgeAndModelSettings(t *testing.T) {
	require.ErrorContains(t, mustLoad(t, "").ValidateForge(), "GITEA_BASE_URL")
	require.ErrorContains(t,
		mustLoad(t, "personalities: {implementer: {token: '${GITEA_TOKEN}'}}", "GITEA_BASE_URL=http://h").
			ValidateForge(), "GITEA_TOKEN")
	for _, test := range []struct{ file, env, expected string }{
		{"", "", "SAMOVAR_MODEL"},
		{"model: {provider: ollama, name: m}", "", ""},
		{"model: {provider: openai, name: m}", "ANTHROPIC_API_KEY=k", "OPENAI_API_KEY"},
		{"model: {provider: openai, name: m, base_url: 'http://h'}", "", ""},
		{"model: {provider: anthropic, name: m}", "CLAUDE_CODE_OAUTH_TOKEN=k", "only with engine: claude-code"},
		{"engine: claude-code", "CLAUDE_CODE_OAUTH_TOKEN=k", ""},
		{"engine: claude-code", "", "ANTHROPIC_API_KEY"},
		{"{engine: command, command: agent}", "", ""},
		{
			"overrides: {a/b: {model: {provider: openai}}}", "SAMOVAR_MODEL=ollama/m",
			"overrides.a/b.model: a provider and a name",
		},
		{"model: {vision: {provider: anthropic, name: v}}", "SAMOVAR_MODEL=ollama/m", "model.vision: there is no key"},
	} {
		if err := mustLoad(t, test.file, test.env).ValidateModel(); test.expected == "" {
			require.NoError(t, err, test.file)
		} else {
			require.ErrorContains(t, err, test.expected, test.file)
		}
	}
}
