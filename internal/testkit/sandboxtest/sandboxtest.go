// Package sandboxtest gives tests real sandboxes.
package sandboxtest

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/backends"
	"samovar/internal/sandbox/bubblewrap"
	"samovar/internal/sandbox/guest"
)

// Main is the TestMain of a package whose tests open sandboxes: it lets the test
// binary act as its own guest. It does not return.
func Main(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == guest.Command {
		syscall.Exit(guest.Main(os.Args[2:])) // under the race detector, os.Exit lingers for a second
	}
	os.Exit(m.Run())
}

// NewBackend returns bubblewrap, and fails the test where it does not work.
func NewBackend(t testing.TB) sandbox.Backend {
	t.Helper()
	backend, err := backends.New(backends.Options{StateDir: t.TempDir()}).Select(t.Context(),
		config.Sandbox{Kind: bubblewrap.Name})
	require.NoError(t, err)
	return backend
}

// OpenWithFiles opens a sandbox whose work tree holds the files, until the test ends.
func OpenWithFiles(t testing.TB, files map[string]string) *sandbox.Instance {
	t.Helper()
	return Open(t, NewBackend(t), sandbox.Spec{
		Mounts: []sandbox.Mount{{Source: CreateDirectory(t, files), Target: sandbox.Workdir, Mode: sandbox.Scratch}},
	})
}

// Open opens a sandbox until the test ends.
func Open(t testing.TB, backend sandbox.Backend, spec sandbox.Spec) *sandbox.Instance {
	t.Helper()
	instance, err := sandbox.Open(t.Context(), backend, spec)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, instance.Close()) })
	return instance
}

// CreateDirectory makes a directory that holds the files. Those that begin with #! are executable.
func CreateDirectory(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path, mode := filepath.Join(dir, name), os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), mode))
	}
	return dir
}

// RunShell runs a script, and returns its exit status and all its output.
func RunShell(t testing.TB, instance *sandbox.Instance, script string) (exit int, output string) {
	t.Helper()
	var out strings.Builder
	exit, err := instance.Run(t.Context(), sandbox.Command{Args: sandbox.ShellArgs(script), Stdout: &out, Stderr: &out})
	require.NoError(t, err)
	return exit, out.String()
}

// RequireOutput runs a script that must succeed, and returns all its output.
func RequireOutput(t testing.TB, instance *sandbox.Instance, script string) string {
	t.Helper()
	exit, output := RunShell(t, instance, script)
	require.Zero(t, exit, "%s\n%s", script, output)
	return output
}
