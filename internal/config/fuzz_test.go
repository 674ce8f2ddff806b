package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzWithRepoFile_CannotLoosenRestrictions(f *testing.F) {
	for _, seed := range []string{
		"checks: [make test]\n", "max_changed_lines: 0\n", "\ufeffprotected_paths: []\r\nmax_changed_lines: 9000\r\n",
		"setup: &a [*a]\n", "<<: {dir: app}\n---\n", "dir: ../..\n", "? [a]\n: b\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		operatorSettings := Default().Project
		operatorSettings.ProtectedPaths = []string{"deploy"}
		if project, err := operatorSettings.WithRepoFile(file); err == nil {
			require.Contains(t, project.ProtectedPaths, "deploy")
			require.Positive(t, project.MaxChangedLines)
			require.LessOrEqual(t, project.MaxChangedLines, operatorSettings.MaxChangedLines)
		}
	})
}
