package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// reloadWithFile loads another file in c's environment.
func reloadWithFile(t *testing.T, config *Config, file string) *Config {
	t.Helper()
	require.NoError(t, os.WriteFile(config.Path, []byte(file), 0o600))
	source := Source{File: config.Path}
	for name, value := range config.env {
		source.Environ = append(source.Environ, name+"="+value)
	}
	reloadedConfig, err := Load(source)
	require.NoError(t, err, file)
	return reloadedConfig
}

func renderConfig(t *testing.T, config *Config) string {
	t.Helper()
	renderedYAML, err := config.RenderYAML()
	require.NoError(t, err)
	return string(renderedYAML)
}

//nolint:lll // The lines of a multi-line fixture cannot be wrapped.
func TestRenderYAML_RoundTripsThroughLoad(t *testing.T) {
	for _, file := range []string{"", `
forge: {lookback: 0, base_branch: "1.10", priority_labels: ["null", "true", "1e3", "a: b", "~"], poll_interval: 1m30s}
personalities:
  implementer: {token_file: token, instructions: "Æ\n  \"two\" # \\ $${X}\ttab", model: {images: false}}
  reviewer: {token: "${REVIEWER}", engine: command, command: [agent, --yes]}
approval: {required: false, labels: []}
model: {provider: anthropic, name: m, price: {input: 0.00000025, output: 0, cache_read: 0}, vision: {name: v}}
project: {setup: none, checks: ["! grep x", "echo $${A}"], protected_paths: ["*.lock"]}
backlogs: [{repo: a/b, pull_request: false, schedule: "* * * * *", push: {tea_config: one.yml}, project: {checks: none}}]
overrides: {a/*: {review: {max_rounds: 0}, approval: {required: false}}, a/b: {}}
telegram: {allowed_users: {123: author}}
database_url: ${DB}
`} {
		config := mustLoad(t, file, "REVIEWER=reviewer-token", "ANTHROPIC_API_KEY=model-key",
			"DB=postgres://u:db-password@h/d")
		renderedYAML := renderConfig(t, config)
		for _, secret := range config.ListSecrets() {
			require.NotContains(t, renderedYAML, secret)
		}
		require.Equal(t, config, reloadWithFile(t, config, renderedYAML), renderedYAML)
	}
}

func TestRenderYAML_HidesEverySecret(t *testing.T) {
	config := mustLoad(t, `
forge: {url: "http://h", webhook_secret: hush-a}
personalities: {implementer: {token: hush-b}, reviewer: {token: hush-c, model: {api_key: hush-d}}}
push: {token: hush-e}
model: {oauth_token: hush-f, vision: {api_key: hush-g}}
overrides: {a/b: {model: {api_key: hush-h}}}
backlogs: [{repo: a/b, push: {token: hush-i}, model: {api_key: hush-j}}]
telegram: {token: hush-k}
database_url: postgres://u:hush-l@h/d?password=hush-m
`, "OPENAI_API_KEY=hush-n")
	require.Equal(t, "abcdefghijklmn", strings.ReplaceAll(strings.Join(config.ListSecrets(), ""), "hush-", ""))
	require.NotContains(t, renderConfig(t, config), "hush")
	require.ErrorContains(t, reloadWithFile(t, config, renderConfig(t, config)).ValidateForge(),
		"put the real one back")
	require.Empty(t, mustLoad(t, "database_url: postgres://postgres:postgres@h/d").ListSecrets())
}

func TestWriteTemplate_MatchesDefaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "config.yaml")
	require.NoError(t, WriteTemplate(path))
	fileInfo, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), fileInfo.Mode().Perm())
	require.ErrorContains(t, WriteTemplate(path), "exists already")
	writtenTemplate, err := os.ReadFile(path)
	require.NoError(t, err)

	// With everything but the examples uncommented, the template must still equal the defaults.
	examples := regexp.MustCompile(`(?m)^ *# \w+: +# example.*\n( *#   .*\n)+`)
	comments := regexp.MustCompile(`(?m)^( *)# ( *([a-z_/]+:|- ))`)
	config := mustLoad(t, "")
	for _, file := range []string{
		string(writtenTemplate),
		comments.ReplaceAllString(examples.ReplaceAllString(string(writtenTemplate), ""), "$1$2"),
	} {
		reloadedConfig := reloadWithFile(t, config, file)
		require.Nil(t, reloadedConfig.Project.Checks)
		require.Equal(t, withoutEmptyLists(renderConfig(t, config)), withoutEmptyLists(renderConfig(t, reloadedConfig)))
	}
	withExamples := mustLoad(t, strings.Replace(comments.ReplaceAllString(string(writtenTemplate), "$1$2"),
		".config/samovar/reviewer.token", "token", 1))
	require.NotEmpty(t, withExamples.Backlogs)
}

func withoutEmptyLists(renderedYAML string) string {
	return regexp.MustCompile(`(?m)^ *\w+: \[\]\n|^permissions:\n`).ReplaceAllString(renderedYAML, "")
}

// A row of the manual is: | `key` | `default` | meaning |
func TestDocs_ListEveryConfigKeyWithItsDefault(t *testing.T) {
	manualText, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	defaults := mustLoad(t, "backlogs: [{repo: a/b}]")
	var documentedKeys []string
	tables := regexp.MustCompile(`(?m)^\| Key .*\n(\|.*\n)+`).FindAllString(string(manualText), -1)
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|(?: `([^`]*)`)?").
		FindAllStringSubmatch(strings.Join(tables, ""), -1) {
		key, value := row[1], row[2]
		documentedKeys = append(documentedKeys, key)
		if value == "" {
			continue
		}
		file := "backlogs: [{repo: a/b}]\n"
		if override, ok := strings.CutPrefix(key, "backlogs[]."); ok {
			file = "backlogs: [{repo: a/b, " + override + ": " + value + "}]"
		} else {
			file += strings.ReplaceAll(key, ".", ": {") + ": " + value + strings.Repeat("}", strings.Count(key, "."))
		}
		require.Equal(t, defaults, reloadWithFile(t, defaults, file), "the default of %s", key)
	}

	keys := slices.Concat(listKeyPaths(reflect.TypeFor[Config](), ""),
		listKeyPaths(reflect.TypeFor[Backlog](), "backlogs[]."))
	// The keys of a model, a project and a push are listed once.
	repeatedKeyPattern := regexp.MustCompile(`\.(model|project|push)\.|^backlogs$`)
	var expected []string
	for _, key := range keys {
		isSection := slices.ContainsFunc(keys, func(k string) bool {
			return strings.HasPrefix(k, key+".") && !repeatedKeyPattern.MatchString(k)
		})
		if !isSection && !repeatedKeyPattern.MatchString(key) {
			expected = append(expected, regexp.MustCompile(`implementer|reviewer`).ReplaceAllString(key, "ROLE"))
		}
	}
	slices.Sort(expected)
	require.ElementsMatch(t, slices.Compact(expected), documentedKeys)

	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manualText), -1) {
		if strings.HasPrefix(example[1], "# "+RepoFile) {
			_, err = defaults.Project.WithRepoFile([]byte(example[1]))
		} else {
			_, err = tryLoad(t, example[1], "REVIEWER_TOKEN=token")
		}
		require.NoError(t, err, example[1])
	}
}
