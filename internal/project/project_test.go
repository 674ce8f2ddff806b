package project_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/git"
	"samovar/internal/project"
	"samovar/internal/testkit/projects"
)

type fileContents = map[string]string

func newMirror(t *testing.T) *git.Mirror {
	t.Helper()
	mirror, err := git.OpenMirror(t.TempDir())
	require.NoError(t, err)
	return mirror
}

func TestResolve_DetectsSetupAndChecksFromFiles(t *testing.T) {
	mirror := newMirror(t)
	for name, test := range map[string]struct {
		files fileContents
		// setup is a part of the commands; "" means that there are none.
		image, setup, check string
	}{
		"nothing": {fileContents{"README": "x"}, "buildpack-deps:stable", "", ""},
		"go":      {projects.NewGoProject().Files, "golang:1", "go mod download", "go test -v ./..."},
		"go alone": {
			fileContents{"go.mod": "module m\n", "Makefile": "test:\n"}, "golang:1", "go test -exec=true",
			"go test -v ./...",
		},
		"rust": {
			projects.NewRustProject().Files, "rust:1", "cargo fetch", "cargo test --workspace --no-fail-fast",
		},
		"rust alone": {
			fileContents{"Cargo.toml": "[package]\n[dependencies]\n# none\n\n[features]\n"}, "rust:1", "",
			"cargo test --workspace --no-fail-fast",
		},
		"rust with a dotted key": {
			fileContents{"Cargo.toml": "dependencies.a = '1'\n[package]\n"}, "rust:1", "cargo fetch",
			"cargo test --workspace --no-fail-fast",
		},
		"python with inline groups": {
			fileContents{"pyproject.toml": "dependency-groups = {dev = ['a']}"}, "python:3", "--group dev", "",
		},
		"python with make": {
			fileContents{"requirements.txt": "a", "Makefile": "test:\n"}, "python:3", "-r requirements.txt",
			"make test",
		},
		"elixir": {
			fileContents{"mix.exs": `[{:jason, "~> 1.4"}]`}, "elixir:latest", "mix deps.get", "mix test",
		},
		"python": {
			projects.NewPythonProject().Files, "python:3", "pip install -r requirements.txt", "python3 -m pytest -v",
		},
		"python alone": {
			fileContents{"test_a.py": "", ".python-version": "3.12.1\r\n"}, "python:3.12", "import pytest",
			"python3 -m pytest -v",
		},
		"python package": {
			fileContents{
				"pyproject.toml": "[project]\r\n[project.optional-dependencies]\r\ntest = []\r\ndocs = []\r\n",
				"p/t/test_a.py":  "",
			}, "python:3", "-e '.[test]'", "python3 -m pytest -v",
		},
		"python with uv": {
			fileContents{"pyproject.toml": "[project]", "uv.lock": ""}, "python:3", "uv sync", "",
		},
		"node": {projects.NewNodeProject().Files, "node:lts", "npm ci", "npm test"},
		"node with a BOM": {
			fileContents{"package.json": "\ufeff" + `{"scripts": {"test": "node --test"}}`, ".nvmrc": "v22"},
			"node:22", "", "npm test",
		},
		"node without test": {
			fileContents{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`},
			"node:lts", "", "",
		},
		"node, python docs": {
			fileContents{
				"package.json": `{"scripts": {"test": "jest"}}`, "pnpm-lock.yaml": "", "requirements.txt": "mkdocs",
			}, "node:lts", "pnpm install", "pnpm test",
		},
		"make": {
			fileContents{"Makefile": "test := 1\nall check: a\n\ttrue\n"}, "buildpack-deps:stable", "", "make check",
		},
	} {
		t.Run(name, func(t *testing.T) {
			resolvedProject, err := project.Resolve(t.Context(), mirror,
				projects.CreateCommit(t, mirror, "", test.files),
				config.Project{})
			require.NoError(t, err)
			require.Equal(t, test.image, resolvedProject.Image)
			require.Equal(t, test.check, strings.Join(resolvedProject.Checks, "\n"))
			require.Contains(t, strings.Join(resolvedProject.Setup, "\n"), test.setup)
			require.Equal(t, test.setup == "", len(resolvedProject.Setup) == 0, resolvedProject.Setup)
		})
	}
}

func TestResolve_ReadsRepositorySettingsAndInstructions(t *testing.T) {
	mirror, ctx := newMirror(t), t.Context()
	base := projects.CreateCommit(t, mirror, "", fileContents{
		".samovar.yaml": "dir: api/v1\nsetup: [\"true\"]\n", "api/v1/go.mod": "module m\nrequire a v1\n",
		"api/v1/CLAUDE.md": "claude", "AGENTS.md": "root", "docs/rules.md": "\xff\xfen\x00e\x00a\x00r\x00",
		".gitmodules": "[submodule \"a\"]\n", ".gitattributes": "*.png filter=lfs\n",
	})
	base, err := mirror.WriteFiles(ctx, base,
		[]git.File{{Path: "api/AGENTS.md", Mode: git.ModeSymlink, Data: []byte("../docs/rules.md")}})
	require.NoError(t, err)
	resolvedProject, err := project.Resolve(ctx, mirror, base, config.Project{Dir: "."})
	require.NoError(t, err)
	require.Equal(t, "near", resolvedProject.Instructions)
	require.Empty(t, resolvedProject.Setup)
	require.Equal(t, []string{"go test -v ./..."}, resolvedProject.Checks)
	require.Len(t, resolvedProject.Notices, 2)

	for expected, invalidFiles := range map[string]fileContents{
		"no such directory": {".samovar.yaml": "dir: gone\n"},
		"chekcs":            {".samovar.yaml": "chekcs: []\n"},
		"rename":            {".samovar.yml": "checks: []\n"},
	} {
		_, err := project.Resolve(ctx, mirror, projects.CreateCommit(t, mirror, "", invalidFiles), config.Project{})
		require.ErrorAs(t, err, new(*project.Error))
		require.ErrorContains(t, err, expected)
	}
}

func TestBuildRecipe_DetectsSetupThatReadsSources(t *testing.T) {
	mirror := newMirror(t)
	for name, test := range map[string]struct {
		files   fileContents
		setup   []string
		sources bool
	}{
		"chosen":            {projects.NewNodeProject().Files, nil, false},
		"a known command":   {projects.NewNodeProject().Files, []string{"npm ci"}, false},
		"any other command": {projects.NewNodeProject().Files, []string{"npm ci && npm run build"}, true},
		"an install script": {
			fileContents{"package.json": `{"scripts": {"postinstall": "node gen.js"}, "dependencies": {"a": "1"}}`},
			nil, true,
		},
		"requirements":     {projects.NewPythonProject().Files, nil, false},
		"a local package":  {fileContents{"requirements.txt": "./vendor/a\n"}, nil, true},
		"an included file": {fileContents{"requirements.txt": "-r pins.in\n"}, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			base := projects.CreateCommit(t, mirror, "", test.files)
			resolvedProject, err := project.Resolve(t.Context(), mirror, base, config.Project{Setup: test.setup})
			require.NoError(t, err)
			recipe, err := resolvedProject.BuildRecipe(t.Context(), mirror, base)
			require.NoError(t, err)
			require.True(t, recipe.DependsOn("web/package.json"))
			require.Equal(t, test.sources, recipe.DependsOn("src/main.js"))
		})
	}
}
