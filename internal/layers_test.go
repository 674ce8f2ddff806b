package internal_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// layers is the table in docs/architecture.md. A package is in the layer of its top directory under internal.
var layers = [][]string{
	{"thread", "intent", "text", "tool", "session", "config", "evidence", "clock"},
	{"forge", "git", "sandbox", "proxy", "llm", "store", "project"},
	{"snapshot", "workspace", "attachment", "engine", "gate", "prompt", "agent", "publish"},
	{"reconcile", "backlog"},
	{"api", "health"},
	{"web", "chat", "install"},
	{"cli", "app"},
}

// listDependencies returns the import paths in each line of `go list -deps`: a package, then its imports.
func listDependencies(t *testing.T, packages ...string) (lines [][]string) {
	args := append([]string{"list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`}, packages...)
	output, err := exec.CommandContext(t.Context(), "go", args...).Output()
	require.NoError(t, err)
	require.Contains(t, string(output), "samovar/internal/text ")
	for line := range strings.Lines(string(output)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

func parseTopDirectory(importPath string) (name string, isInternal bool) {
	relativePath, isInternal := strings.CutPrefix(importPath, "samovar/internal/")
	name, _, _ = strings.Cut(relativePath, "/")
	return name, isInternal
}

func TestImports_NeverReachHigherLayer(t *testing.T) {
	layerOf := map[string]int{}
	for layer, names := range layers {
		for _, name := range names {
			layerOf[name] = layer
		}
	}
	for _, paths := range listDependencies(t, "samovar/cmd/samovar") {
		importer, isInternal := parseTopDirectory(paths[0])
		if !isInternal {
			continue
		}
		require.Contains(t, layerOf, importer, "the program links %s, which is in no layer", paths[0])
		for _, path := range paths[1:] {
			if importedDirectory, isInternal := parseTopDirectory(path); isInternal {
				require.LessOrEqual(t, layerOf[importedDirectory], layerOf[importer], "%s imports %s", paths[0], path)
			}
			if importer == "thread" {
				require.NotRegexp(t, `^(os|net|net/http|io|database/sql)$`, path, "the state machine does no I/O")
			}
		}
	}
}

func TestImports_AgentPromptAndGatesNeedNoForge(t *testing.T) {
	for _, paths := range listDependencies(t, "samovar/internal/agent", "samovar/internal/prompt",
		"samovar/internal/gate") {
		require.NotContains(t, paths[1:], "samovar/internal/forge", "imports of %s", paths[0])
	}
}

func TestForgeWriter_IsCreatedOnlyByPublish(t *testing.T) {
	var packages []string
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		if strings.Contains(string(source), "forge.NewWriter") {
			packages = append(packages, filepath.Dir(path))
		}
		return err
	}))
	require.Equal(t, []string{"publish", "testkit/gitea"}, slices.Compact(packages))
}
