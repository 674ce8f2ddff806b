//go:build interop

package workspace_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/testkit/projects"
	"samovar/internal/testkit/sandboxtest"
	"samovar/internal/workspace"
)

// Without any settings, each project installs its dependency, fails its new test, passes it with the fix, and adds
// another dependency.
func TestInteropOpen_SetsUpRealProjects(t *testing.T) {
	for name, c := range map[string]struct {
		projects.Project
		passed string
	}{
		"Go": {projects.NewGoProject(), "--- PASS: TestAdd"}, "Python": {projects.NewPythonProject(), "2 passed"},
		"Node": {projects.NewNodeProject(), "pass 2"}, "Rust": {projects.NewRustProject(), "test adds ... ok"},
	} {
		t.Run(name, func(t *testing.T) {
			registry := projects.NewRegistry(t)
			for _, variable := range registry.Env() {
				key, value, _ := strings.Cut(variable, "=")
				t.Setenv(key, value)
			}
			f := newFixture(t)
			f.sandbox.AllowHosts = []string{registry.Host}
			firstCommit := f.createCommit("", c.Files)
			require.NoError(t, f.openWorkspace(f.newRequest(firstCommit, config.Project{})).Close())
			require.NotZero(t, registry.RequestCount())

			// After the base moves, the cached setup is reused without the registry.
			base := f.createCommit(firstCommit, c.Test)
			req := f.newRequest(base, config.Project{})
			req.Sandbox.AllowHosts = nil
			runChecks := func(w *workspace.Workspace) (int, string) {
				return sandboxtest.RunShell(t, w.Sandbox, strings.Join(req.Project.Checks, " && "))
			}
			w := f.openWorkspace(req)
			require.Len(t, f.listLayerDirs(), 1)
			exitCode, output := runChecks(w)
			require.NotZero(t, exitCode, output)
			var expectedChanges []string
			for path, content := range c.Fix {
				require.NoError(t, w.Sandbox.WriteFile(t.Context(), path, []byte(content+"\n")))
				expectedChanges = append(expectedChanges, "M "+path)
			}
			exitCode, output = runChecks(w)
			require.Zero(t, exitCode, output)
			require.Contains(t, output, c.passed)
			require.Equal(t, expectedChanges, f.listChanges(w, base))

			req.Tree = f.createCommit(base, c.Fix, c.AddDependency)
			exitCode, output = runChecks(f.openWorkspace(req))
			require.NotZero(t, exitCode, output)
			req.Sandbox, req.NewDependencies = f.sandbox, true
			var err error
			req.Tree, err = f.UpdateLocks(t.Context(), req)
			require.NoError(t, err)
			w = f.openWorkspace(req)
			requestCountBefore := registry.RequestCount()
			exitCode, output = runChecks(w)
			require.Zero(t, exitCode, output)
			require.Equal(t, requestCountBefore, registry.RequestCount(), "the checks fetched nothing")
			require.Empty(t, f.listChanges(w, req.Tree))
		})
	}
}
