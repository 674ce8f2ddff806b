//go:build !unit

package sandbox_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/backends"
	"samovar/internal/testkit/sandboxtest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "daemon" {
		fmt.Fprintln(os.Stderr, runDaemon(os.Args[2], config.Sandbox{Kind: os.Args[3], Image: os.Args[4]}, os.Args[5]))
		os.Exit(1)
	}
	sandboxtest.Main(m)
}

// runDaemon runs script in a sandbox, so that a test can kill this process meanwhile.
func runDaemon(stateDir string, settings config.Sandbox, script string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	backend, err := backends.New(backends.Options{StateDir: stateDir}).Select(ctx, settings)
	if err != nil {
		return err
	}
	output, err := os.MkdirTemp(stateDir, "output")
	if err != nil {
		return err
	}
	instance, err := sandbox.Open(ctx, backend, sandbox.Spec{
		Settings: settings, Mounts: []sandbox.Mount{{Source: output, Target: "/out", Mode: sandbox.Writable}},
	})
	if err != nil {
		return err
	}
	_, err = instance.Run(ctx, sandbox.Command{Args: sandbox.ShellArgs(script)})
	return err
}

// conformanceSuite is the conformance suite that every backend must pass.
type conformanceSuite struct {
	settings  config.Sandbox
	stateDir  string
	sharedDir string // a host directory that holds the state, the config and a public file
	set       *backends.Set
	backend   sandbox.Backend
	tlsServer *httptest.Server
}

func newSuite(t *testing.T, settings config.Sandbox) *conformanceSuite {
	t.Setenv("GITEA_TOKEN", "daemon-secret")
	s := &conformanceSuite{
		settings: settings, tlsServer: startPrivateCAServer(t),
		sharedDir: sandboxtest.CreateDirectory(t, map[string]string{
			"public": "for all\n", "config.yaml": "daemon-secret\n", "state/database": "daemon-secret\n",
		}),
	}
	s.stateDir = filepath.Join(s.sharedDir, "state")
	s.set = backends.New(backends.Options{
		StateDir: s.stateDir, HiddenPaths: []string{filepath.Join(s.sharedDir, "config.yaml")},
	})
	var err error
	s.backend, err = s.set.Select(t.Context(), settings)
	require.NoError(t, err)
	return s
}

func (s *conformanceSuite) runAll(t *testing.T) {
	t.Run("commands", s.testCommands)
	t.Run("files", s.testFiles)
	t.Run("changes", s.testChanges)
	t.Run("omitted", s.testOmitted)
	t.Run("apply", s.testApplyChanges)
	t.Run("isolation", s.testIsolation)
	t.Run("mounts", s.testMounts)
	t.Run("network", s.testNetwork)
	t.Run("egress", s.testEgress)
	t.Run("memory limit", s.testMemoryLimit)
	t.Run("disk limit", s.testDiskLimit)
	t.Run("process limit", s.testProcessLimit)
	t.Run("close", s.testClose)
	t.Run("killed daemon", s.testKilledDaemon)
	require.Empty(t, s.listSandboxDirs(t))
}

func (s *conformanceSuite) openSandbox(t *testing.T, spec sandbox.Spec) *sandbox.Instance {
	spec.Settings.Kind, spec.Settings.Image = s.settings.Kind, s.settings.Image
	return sandboxtest.Open(t, s.backend, spec)
}

func (s *conformanceSuite) openCheckout(t *testing.T, dir string) *sandbox.Instance {
	return s.openSandbox(t,
		sandbox.Spec{Mounts: []sandbox.Mount{{Source: dir, Target: sandbox.Workdir, Mode: sandbox.Scratch}}})
}

func (s *conformanceSuite) listSandboxDirs(t *testing.T) []os.DirEntry {
	entries, err := os.ReadDir(filepath.Join(s.stateDir, "sandboxes"))
	require.NoError(t, err)
	return entries
}

func TestBubblewrap_Conformance(t *testing.T) {
	s := newSuite(t, config.Sandbox{Kind: "bubblewrap"})
	detail, err := s.set.Check(t.Context(), s.settings)
	require.NoError(t, err)
	require.Regexp(t, `^bubblewrap, .*; tools: .*\bgit\b`, detail)
	s.runAll(t)
}

// The script simulates an old bwrap by rejecting the newer options.
func TestBubblewrap_ConformanceWithoutOverlays(t *testing.T) {
	bwrap, err := exec.LookPath("bwrap")
	require.NoError(t, err)
	bin := sandboxtest.CreateDirectory(t, map[string]string{"bwrap": fmt.Sprintf(`#!/bin/sh
case "$*" in *--overlay-src*|*--disable-userns*) echo "bwrap: Unknown option" >&2; exit 1;; esac
exec %q "$@"`, bwrap)})
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	s := newSuite(t, config.Sandbox{Kind: "bubblewrap"})
	detail, err := s.set.Check(t.Context(), s.settings)
	require.NoError(t, err)
	require.Contains(t, detail, "copying each checkout")
	t.Run("changes", s.testChanges)
	t.Run("omitted", s.testOmitted)
	t.Run("disk limit", s.testDiskLimit)
	t.Run("apply", s.testApplyChanges)
	t.Run("mounts", s.testMounts)
}

func TestBubblewrap_ConformanceAsUnprivilegedUser(t *testing.T) {
	dir, err := os.MkdirTemp("", "unprivileged")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o777))
	testExecutable, err := os.Executable()
	require.NoError(t, err)
	bwrap, err := exec.LookPath("bwrap")
	require.NoError(t, err)
	// Both programs may be in a directory that only root can read.
	require.NoError(t, exec.CommandContext(t.Context(), "cp", testExecutable, bwrap, dir).Run())

	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, filepath.Base(testExecutable)),
		"-test.run=^TestBubblewrap_Conformance$", "-test.v")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":/usr/bin:/bin", "HOME=" + dir, "GORACE=atexit_sleep_ms=0"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: TestBubblewrap_Conformance/isolation")
}
