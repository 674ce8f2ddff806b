//go:build !unit

package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"samovar/internal/config"
	"samovar/internal/testkit/projects"
	"samovar/internal/workspace"
)

func (f *fixture) listLayerDirs() []string {
	dirs, err := filepath.Glob(f.cacheDir + "/*/layer*")
	require.NoError(f, err)
	return dirs
}

func TestOpen_RunsSetupOnceOnBaseAndKeepsLayerImmutable(t *testing.T) {
	f := newFixture(t)
	base := f.createCommit("", fileContents{"source": "base\n", "tracked": "t\n"})
	settings := config.Project{
		Setup: []string{`mkdir 'my [deps]'; cp source 'my [deps]/a'; cp source ~/cache; echo spoilt >tracked`},
	}
	req := f.newRequest(base, settings)
	req.Tree = f.createCommit(base, fileContents{"source": "change\n"})
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			w, err := f.Open(t.Context(), req)
			if err != nil {
				return err
			}
			return w.Close()
		})
	}
	require.NoError(t, group.Wait())
	for range 2 {
		w := f.openWorkspace(req)
		require.Equal(t, "change\nbase\nbase\nt\n", f.runShell(w, "cat source my*/a ~/cache tracked"))
		f.runShell(w, "echo agent | tee my*/a 'my [deps]/b' ~/cache")
		require.Empty(t, f.listChanges(w, req.Tree))
	}
	require.Equal(t, 1, f.countNotes("Setup:"))

	movedWorkspace := f.openWorkspace(f.newRequest(f.createCommit(base, fileContents{"source": "moved\n"}), settings))
	require.Equal(t, "moved\n", f.runShell(movedWorkspace, "cat ~/cache"),
		"a command of the project's own may read any file")
}

func TestOpen_ReusesSetupUntilManifestChanges(t *testing.T) {
	f := newFixture(t)
	manifest := "module example.test/m\n"
	settings := config.Project{Setup: []string{"go mod download"}}
	base := f.createCommit("", fileContents{"go.mod": manifest, "a.go": "package m\n"})
	f.openWorkspace(f.newRequest(base, settings))
	base = f.createCommit(base, fileContents{"a.go": "package moved\n"})
	require.Equal(t, "package moved\n",
		f.runShell(f.openWorkspace(f.newRequest(base, settings)), "cat a.go; git status --porcelain"))
	require.Equal(t, 1, f.countNotes("Setup:"))
	for i := range 5 {
		base = f.createCommit(base, fileContents{"go.mod": manifest + strings.Repeat("\n", i+1)})
		require.NoError(t, f.openWorkspace(f.newRequest(base, settings)).Close())
	}
	require.Equal(t, 6, f.countNotes("Setup:"))
	require.Len(t, f.listLayerDirs(), 5, "the four newest, and the one in use")
}

func TestOpen_NewDependenciesUseTemporaryLayerWithOnlyManifests(t *testing.T) {
	f := newFixture(t)
	base := f.createCommit("", fileContents{"requirements.txt": "old\n", "source": "base\n"})
	req := f.newRequest(base, config.Project{Setup: []string{"cat requirements.txt source >installed; (sleep 1000 &)"}})
	req.Tree = f.createCommit(base, fileContents{"requirements.txt": "new\n", "source": "change\n"})
	req.NewDependencies = true
	w := f.openWorkspace(req)
	require.Equal(t, "new\nbase\nchange\n", f.runShell(w, "cat installed source; ! grep -sx sleep /proc/*/comm"))
	require.False(t, w.ReachesPublicHosts())
	require.NoError(t, w.Close())
	require.Empty(t, f.listLayerDirs())

	req.NewDependencies = false
	require.Equal(t, "old\nbase\n", f.runShell(f.openWorkspace(req), "cat installed"))
}

// buildGetScript returns a script that sends a GET request for host through the sandbox's proxy, and prints the status
// line.
func buildGetScript(host string) string {
	return `proxy=${HTTP_PROXY#http://}; exec 3<>/dev/tcp/${proxy/://}; printf 'GET http://` + host +
		`/cargo/config.json HTTP/1.0\r\n\r\n' >&3; head -1 <&3`
}

func TestOpen_ReportsRefusedHosts(t *testing.T) {
	f, listedRegistry, otherRegistry := newFixture(t), projects.NewRegistry(t), projects.NewRegistry(t)
	f.sandbox.AllowHosts = []string{listedRegistry.Host}
	base := f.createCommit("", fileContents{"a": "a"})
	_, err := f.Open(t.Context(),
		f.newRequest(base, config.Project{Setup: []string{buildGetScript(otherRegistry.Host) + "; exit 1"}}))
	var setupErr *workspace.SetupError
	require.ErrorAs(t, err, &setupErr)
	require.Equal(t, []string{otherRegistry.Host}, setupErr.RefusedHosts)
	require.Contains(t, setupErr.Output, "403")
	require.Empty(t, f.listLayerDirs(), "a failed setup is not kept")

	w := f.openWorkspace(f.newRequest(base, config.Project{}))
	require.Contains(t, f.runShell(w, buildGetScript(listedRegistry.Host)), "200")
	require.Contains(t, f.runShell(w, buildGetScript(otherRegistry.Host)), "403")
	require.Equal(t, []string{otherRegistry.Host}, w.RefusedHosts())
	require.Equal(t, 2, f.countNotes(otherRegistry.Host+". To allow it"))
	require.Zero(t, otherRegistry.RequestCount())
}

func TestOpen_TimesOutSetup(t *testing.T) {
	f := newFixture(t)
	_, err := f.Open(t.Context(), f.newRequest(f.createCommit("", fileContents{"a": "a"}), config.Project{
		Setup: []string{"sleep 1000"}, CommandTime: 100 * time.Millisecond,
	}))
	var setupErr *workspace.SetupError
	require.ErrorAs(t, err, &setupErr)
	require.Contains(t, setupErr.Output, "project.command_time")
}

func TestOpen_WithholdsRegistryVariablesWithCredentials(t *testing.T) {
	t.Setenv("GOPROXY", "https://packages.example/go,direct")
	t.Setenv("PIP_INDEX_URL", "https://user:hidden@packages.example/simple")
	t.Setenv("npm_config_registry", "https://packages.example/hidden0123456789abcdef/npm")
	t.Setenv("HEX_MIRROR", "https://packages.example/?key=hidden")
	t.Setenv("CARGO_REGISTRIES_LOCAL_TOKEN", "hidden")
	f := newFixture(t)
	env := f.runShell(f.openWorkspace(f.newRequest(f.createCommit("", fileContents{"a": "a"}),
		config.Project{Setup: []string{"env >seen"}})), "cat seen; env")
	require.Contains(t, env, "GOPROXY=https://packages.example/go,direct")
	require.NotContains(t, env, "hidden")
	require.Equal(t, 1, f.countNotes("PIP_INDEX_URL is kept out"))
}

func TestPrune_RemovesOldOversizedAndIncompleteLayers(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	base := f.createCommit("", fileContents{"a": "a"})
	require.NoError(t,
		f.openWorkspace(f.newRequest(base,
			config.Project{Setup: []string{"mkdir ~/d; truncate -s 1M ~/d/f; chmod a-w ~/d"}})).Close())
	require.NoError(t, f.openWorkspace(f.newRequest(base, config.Project{})).Close())
	crashedLayerDir := filepath.Join(filepath.Dir(f.listLayerDirs()[0]), "layer-crashed")
	require.NoError(t, os.Mkdir(crashedLayerDir, 0o700))
	require.NoError(t, os.Chtimes(crashedLayerDir, time.Time{}, time.Now().Add(-time.Hour)))

	require.NoError(t, f.Prune(ctx, 24*time.Hour, 1<<30))
	require.Len(t, f.listLayerDirs(), 2)
	require.NoError(t, f.Prune(ctx, 24*time.Hour, 1<<19))
	require.Len(t, f.listLayerDirs(), 1)
	w := f.openWorkspace(f.newRequest(base, config.Project{}))
	require.NoError(t, f.Prune(ctx, 0, 0))
	require.Equal(t, "a", f.runShell(w, "cat a"), "a layer in use stays")
	require.NoError(t, w.Close())
	require.NoError(t, f.Prune(ctx, 0, 1<<30))
	require.Empty(t, f.listLayerDirs())
}

func TestOpen_FailsIfAnyLineOfSetupFails(t *testing.T) {
	f := newFixture(t)
	for _, command := range []string{"false\ntrue", "false; true", "false | cat", "false && true\ntrue"} {
		_, err := f.Open(t.Context(),
			f.newRequest(f.createCommit("", fileContents{"a": "a"}), config.Project{Setup: []string{command}}))
		require.ErrorAs(t, err, new(*workspace.SetupError), command)
	}
}

func TestOpen_FailsIfSetupExceedsDiskLimit(t *testing.T) {
	f := newFixture(t)
	f.sandbox.DiskMB = 4
	settings := config.Project{Setup: []string{"head -c 8M /dev/zero >~/download; sleep 60"}}
	_, err := f.Open(t.Context(), f.newRequest(f.createCommit("", fileContents{"a": "a"}), settings))
	var setupErr *workspace.SetupError
	require.ErrorAs(t, err, &setupErr)
	require.Contains(t, setupErr.Output, "sandbox.disk_mb")
	require.Empty(t, f.listLayerDirs())
}
