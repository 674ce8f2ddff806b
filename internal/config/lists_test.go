package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// listSettingKeys returns the dotted keys of the lists of strings in a settings struct.
func listSettingKeys(settings reflect.Value, prefix string) (keys []string) {
	for _, field := range listFields(settings) {
		if field.value.Kind() == reflect.Struct {
			keys = append(keys, listSettingKeys(field.value, prefix+field.key+".")...)
		} else if field.value.Type() == reflect.TypeFor[[]string]() {
			keys = append(keys, prefix+field.key)
		}
	}
	return keys
}

func formatSetting(key, value string) string {
	var file strings.Builder
	for depth, name := range strings.Split(key, ".") {
		file.WriteString("\n" + strings.Repeat(" ", depth) + name + ": ")
	}
	return file.String() + strings.ReplaceAll(value, "\n", "\n        ")
}

func TestLoad_RejectsSeveralItemsWrittenAsOne(t *testing.T) {
	keys := slices.Concat(
		listSettingKeys(reflect.ValueOf(Default()).Elem(), ""),
		listSettingKeys(reflect.ValueOf(&Override{}).Elem(), "overrides.acme/shop."),
	)
	require.Contains(t, keys, "project.protected_paths")
	for _, key := range keys {
		values := []string{
			"\none\ntwo", "one, two", "one,two", "one; two", `"one, two"`, "${BOTH}", "|\none\ntwo", "\n- one, two",
		}
		switch key[strings.LastIndex(key, ".")+1:] {
		case "setup", "checks", "services":
			values = values[:1] // the others are valid shell
		case "command", "mounts":
			continue // a program or path that does not exist is an error when it is used
		default:
			values = append(values, "one two")
		}
		for _, value := range values {
			_, err := tryLoad(t, formatSetting(key, value), "BOTH=one, two")
			require.ErrorContains(t, err, key, "%q", value)
		}
	}
}

func TestWithRepoFile_RejectsGlobsThatMatchNothing(t *testing.T) {
	for value, expectedMessage := range map[string]string{
		"price.sh, README.md":     "several globs",
		`["price.sh, README.md"]`: "several globs",
		`["{a, b}.go"]`:           "several globs",
		"[price.sh README.md]":    "several items",
		"\n  -price.sh":           "several items",
		`["!docs"]`:               "negated",
		`src\generated`:           "forward slashes",
		"../other":                "outside the repository",
	} {
		_, err := Default().Project.WithRepoFile([]byte("protected_paths: " + value))
		require.ErrorContains(t, err, expectedMessage, value)
	}
}

func TestLoad_KeepsSingleItemsWithSeparators(t *testing.T) {
	loadedConfig := mustLoad(t, `
forge: {priority_labels: [Very urgent, "a, b"]}
permissions: {deny_commands: [git push]}
project:
  protected_paths: ["My Documents/**", "**/*.{pem,key}", 'a\,b', 'app/\[id\]']
  checks: |
    make lint
    make test
`)
	require.Equal(t, []string{"Very urgent", "a, b"}, loadedConfig.Forge.PriorityLabels)
	require.Equal(t, []string{"git push"}, loadedConfig.Permissions.DenyCommands)
	require.Equal(t, []string{"My Documents/**", "**/*.{pem,key}", `a\,b`, `app/\[id\]`},
		loadedConfig.Project.ProtectedPaths)
	require.Equal(t, []string{"make lint\nmake test"}, loadedConfig.Project.Checks)

	renderedYAML, err := loadedConfig.RenderYAML()
	require.NoError(t, err)
	reloadedConfig := mustLoad(t, string(renderedYAML))
	require.Equal(t, loadedConfig.Project, reloadedConfig.Project)
	require.Equal(t, loadedConfig.Forge, reloadedConfig.Forge)
}

func TestLoad_RejectsListVariableWithoutItems(t *testing.T) {
	_, err := tryLoad(t, "forge: {repos: [acme/shop]}", "GITEA_REPOS=,")
	require.ErrorContains(t, err, "GITEA_REPOS")
}
