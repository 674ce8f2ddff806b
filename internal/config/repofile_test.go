package config

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestWithRepoFile_FillsUnsetValues(t *testing.T) {
	const keys = "{dir: web/, setup: [], checks: ['echo ${HOME}'], allowed_paths: [web/**], " +
		"max_changed_lines: 10, command_time: 1m}"
	expected := Default().Project
	expected.Dir, expected.Checks, expected.RepoAllowedPaths, expected.MaxChangedLines, expected.CommandTime = "web",
		[]string{"echo ${HOME}"}, []string{"web/**"}, 10, time.Minute
	for file, expected := range map[string]Project{
		keys: expected, "project: " + keys: expected, "": Default().Project, "project:": Default().Project,
	} {
		actual, err := Default().Project.WithRepoFile([]byte(file))
		require.NoError(t, err)
		require.Equal(t, expected, actual, file)
	}
}

func TestWithRepoFile_CannotLoosenRestrictions(t *testing.T) {
	operator := Default().Project
	operator.Dir, operator.Checks, operator.AllowedPaths, operator.ProtectedPaths = "app", []string{"audit"},
		[]string{"app/**"}, []string{"a"}
	actual, err := operator.WithRepoFile([]byte(
		"{dir: ., checks: none, allowed_paths: [], protected_paths: [], " +
			"max_changed_lines: 9999, max_binary_bytes: 99999999, command_time: 9h}"))
	require.NoError(t, err)
	require.Equal(t, operator, actual)

	actual, err = operator.WithRepoFile([]byte("{checks: [test, audit], allowed_paths: ['**'], protected_paths: [b]}"))
	require.NoError(t, err)
	require.Equal(t, [][]string{{"audit", "test"}, {"app/**"}, {"a", "b"}}, [][]string{
		actual.Checks, actual.AllowedPaths, actual.ProtectedPaths,
	})
}

func TestWithRepoFile_RejectsInvalidFiles(t *testing.T) {
	for file, expected := range map[string]string{
		"\nunprotected_paths: ['**']":     ".samovar.yaml:2: unprotected_paths: only the operator",
		"project: {unprotected_paths: x}": "only the operator",
		"dir: ../other":                   "not a path inside",
		"dir: /etc":                       "not a path inside",
		"max_changed_lines: 0":            "more than zero",
		"check: [make]":                   `did you mean "checks"?`,
		"sandbox: {allow_hosts: [x]}":     `unknown key "sandbox"`,
		"project: {}\nchecks: [make]":     `keys beside "project"`,
		"checks: &loop [*loop]":           "alias",
		strings.Repeat("- ", 100_000):     "not valid YAML",
		strings.Repeat("a: b\n", 50_000):  "more than 20000",
	} {
		_, err := Default().Project.WithRepoFile([]byte(file))
		require.IsType(t, &Error{}, err, expected)
		require.ErrorContains(t, err, expected)
	}
}

func TestWithRepoFile_NeverPanicsAndHasOneLineErrors(t *testing.T) {
	yamlFragments := strings.Split(
		"checks|dir|project|a|1|:|: |\n|\n  |- |[|]|{|}|, |&x |*x|<<: |? |!|!!str |\"|'|#|>|\t|---\n|...\n|%YAML|~| ",
		"|")
	files := rapid.SliceOfN(rapid.SampledFrom(append(yamlFragments, "|")), 1, 14)
	for seed := range 1000 {
		file := strings.Join(files.Example(seed), "")
		require.NotPanics(t, func() {
			if _, err := Default().Project.WithRepoFile([]byte(file)); err != nil {
				require.NotContains(t, err.Error(), "\n", "%q", file)
			}
		}, "%q", file)
	}
}
