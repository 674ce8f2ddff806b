//go:build !unit

package sandbox_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/testkit/sandboxtest"
)

// sleepCommand is a sleep command with unique arguments, by which the host can count its processes.
type sleepCommand string

var sleepCommandCount atomic.Int32

func newSleepCommand() sleepCommand {
	return sleepCommand(fmt.Sprintf("sleep 100.%07d%03d", os.Getpid(), sleepCommandCount.Add(1)))
}

func (n sleepCommand) countProcesses() (count int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); string(line) == strings.ReplaceAll(string(n), " ", "\x00")+"\x00" {
			count++
		}
	}
	return count
}

func (n sleepCommand) waitForProcessCount(t *testing.T, count int) {
	assert.Eventually(t, func() bool { return n.countProcesses() == count }, time.Minute, 10*time.Millisecond,
		"%d of %s", count, n)
}

func (s *conformanceSuite) testMemoryLimit(t *testing.T) {
	instance := s.openSandbox(t, sandbox.Spec{Settings: config.Sandbox{MemoryMB: 40}})
	require.Equal(t, "1000\n", sandboxtest.RequireOutput(t, instance, "cat /proc/self/oom_score_adj"))
	allocateScript := `x=$(head -c %d /dev/zero | tr '\0' x); `

	// Together the forks seem to hold 80 MB, but they share it.
	sandboxtest.RequireOutput(t, instance, fmt.Sprintf(allocateScript,
		4_000_000)+`for i in {1..20}; do (sleep 0.4; :) & all+=" $!"; done; for i in $all; do wait $i || exit 1; done`)

	exitCode, output := sandboxtest.RunShell(t, instance,
		fmt.Sprintf(allocateScript, 80_000_000)+"sleep 30; echo survived")
	require.Equal(t, 137, exitCode, output)
	require.Contains(t, output, "limit of 40 MiB of memory (sandbox.memory_mb)")
	require.Equal(t, "alive\n", sandboxtest.RequireOutput(t, instance, "echo alive"))
}

func (s *conformanceSuite) testDiskLimit(t *testing.T) {
	checkout := sandboxtest.CreateDirectory(t, map[string]string{"existing": strings.Repeat("x", 12<<20)})
	instance := s.openSandbox(t, sandbox.Spec{
		Settings: config.Sandbox{DiskMB: 8},
		Mounts:   []sandbox.Mount{{Source: checkout, Target: sandbox.Workdir, Mode: sandbox.Scratch}},
	})
	// The checkout, sparse files and deleted files do not count.
	sandboxtest.RequireOutput(t, instance, `dd if=/dev/null of=sparse bs=1 seek=1G
		for i in 1 2 3 4; do head -c 4M /dev/zero >/tmp/f; sleep 0.1; rm /tmp/f; done`)

	for _, script := range []string{
		`for dir in /work /tmp ~; do head -c 4M /dev/zero >$dir/f; done`,
		`exec 3>/tmp/f; rm /tmp/f; head -c 12M /dev/zero >&3`,
		`mkdir -m 300 /tmp/d; for i in 1 2 3; do head -c 4M /dev/zero >/tmp/d/$i; done`,
	} {
		exitCode, output := sandboxtest.RunShell(t, instance, script+"; sleep 60")
		require.Equal(t, 137, exitCode, output)
		require.Contains(t, output, "limit of 8 MiB of disk space (sandbox.disk_mb)")
		require.Equal(t, "alive\n", sandboxtest.RequireOutput(t, instance, "rm -f /work/f /tmp/f ~/f; echo alive"))
	}
	require.Equal(t, "300\n", sandboxtest.RequireOutput(t, instance, "stat -c %a /tmp/d"))
}

func (s *conformanceSuite) testProcessLimit(t *testing.T) {
	instance := s.openSandbox(t, sandbox.Spec{Settings: config.Sandbox{Processes: 20}})
	sandboxtest.RequireOutput(t, instance, "for i in {1..10}; do sleep 0.2 & done; wait")

	if s.backend.Name() == "bubblewrap" {
		require.Equal(t, "164\n", sandboxtest.RequireOutput(t, instance, "ulimit -Hu"))
	}

	sleeper := newSleepCommand()
	exitCode, output := sandboxtest.RunShell(t, instance,
		fmt.Sprintf("for i in {1..40}; do setsid %s & done; sleep 30", sleeper))
	require.Equal(t, 137, exitCode, output)
	require.Contains(t, output, "limit of 20 processes or 80 threads (sandbox.processes)")
	sleeper.waitForProcessCount(t, 0)
	require.Equal(t, "alive\n", sandboxtest.RequireOutput(t, instance, "echo alive"))
}

func (s *conformanceSuite) testClose(t *testing.T) {
	instance, sleeper := s.openSandbox(t, sandbox.Spec{}), newSleepCommand()
	sandboxtest.RequireOutput(t, instance, fmt.Sprintf("mkdir -p locked/in && chmod 0 locked; setsid %s &", sleeper))
	runErr := make(chan error)
	go func() {
		_, err := instance.Run(t.Context(), sandbox.Command{Args: strings.Fields(string(sleeper))})
		runErr <- err
	}()
	sleeper.waitForProcessCount(t, 2)

	require.NoError(t, instance.Close())
	require.Zero(t, sleeper.countProcesses())
	require.ErrorIs(t, <-runErr, sandbox.ErrClosed)
	require.ErrorIs(t, instance.WriteFile(t.Context(), "late", nil), sandbox.ErrClosed)
	require.Empty(t, s.listSandboxDirs(t))
}

func (s *conformanceSuite) testKilledDaemon(t *testing.T) {
	testExecutable, err := os.Executable()
	require.NoError(t, err)
	sleeper := newSleepCommand()
	cmd := exec.CommandContext(t.Context(), testExecutable, "daemon", s.stateDir, s.settings.Kind, s.settings.Image,
		fmt.Sprintf("setsid %s & %[1]s", sleeper))
	cmd.Stderr = os.Stderr
	require.NoError(t, cmd.Start())
	sleeper.waitForProcessCount(t, 2)

	s.set.Reap(t.Context())
	require.Equal(t, 2, sleeper.countProcesses(), "a live process keeps its sandbox")
	require.Len(t, s.listSandboxDirs(t), 1)

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	sleeper.waitForProcessCount(t, 0)
	s.set.Reap(t.Context())
	require.Empty(t, s.listSandboxDirs(t))
}
