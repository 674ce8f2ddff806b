//go:build !unit

package sandbox_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"samovar/internal/sandbox"
	"samovar/internal/testkit/sandboxtest"
)

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }

func (s *conformanceSuite) testCommands(t *testing.T) {
	instance := s.openSandbox(t, sandbox.Spec{Env: []string{"A=spec", "B=spec", "C=spec"}})
	ctx := t.Context()

	t.Run("streams and status", func(t *testing.T) {
		var stdout, stderr bytes.Buffer
		input := bytes.Repeat([]byte("\x00\xff line\n"), 300_000)
		exitCode, err := instance.Run(ctx, sandbox.Command{
			Args: sandbox.ShellArgs("cat; echo oops >&2; exit 3"), Stdin: bytes.NewReader(input), Stdout: &stdout,
			Stderr: &stderr,
		})
		require.NoError(t, err)
		require.Equal(t, 3, exitCode)
		require.True(t, bytes.Equal(input, stdout.Bytes()))
		require.Equal(t, "oops\n", stderr.String())
		require.Equal(t, "1\n2\n3\n", sandboxtest.RequireOutput(t, instance, "echo 1; echo 2 >&2; cat; echo 3"))
		exitCode, _ = sandboxtest.RunShell(t, instance, "kill -9 $$")
		require.Equal(t, 137, exitCode)
	})

	t.Run("environment and directory", func(t *testing.T) {
		instance.Setenv("B=box", "C=box")
		require.NoError(t, instance.WriteFile(ctx, "sub/bin/show", []byte("#!/bin/sh\necho $A $B $C $PWD $HOME")))
		sandboxtest.RequireOutput(t, instance, "chmod +x sub/bin/show")
		var output strings.Builder
		_, err := instance.Run(ctx, sandbox.Command{
			Args: []string{"show"}, Dir: "sub", Env: []string{"C=command", "PATH=bin"}, Stdout: &output,
		})
		require.NoError(t, err)
		require.Equal(t, "spec box command /work/sub /home/agent\n", output.String())

		for _, cmd := range []sandbox.Command{{Args: []string{"show"}}, {Args: []string{"true"}, Dir: "missing"}} {
			_, err = instance.Run(ctx, cmd)
			require.ErrorIs(t, err, fs.ErrNotExist)
		}
	})

	t.Run("background processes and unread input do not block Run", func(t *testing.T) {
		blockedStdin, w := io.Pipe()
		defer w.Close()
		var output strings.Builder
		script := "mkfifo /tmp/go /tmp/alive; (read </tmp/go; echo late; echo yes >/tmp/alive) & echo done"
		_, err := instance.Run(ctx, sandbox.Command{
			Args: sandbox.ShellArgs(script), Stdin: blockedStdin, Stdout: &output,
		})
		require.NoError(t, err)
		require.Equal(t, "yes\n", sandboxtest.RequireOutput(t, instance, "echo >/tmp/go; cat /tmp/alive"))
		require.Equal(t, "done\n", output.String())
	})

	t.Run("cancelling kills the group", func(t *testing.T) {
		sleeper := newSleepCommand()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			defer cancel()
			sleeper.waitForProcessCount(t, 2)
		}()
		_, err := instance.Run(ctx,
			sandbox.Command{Args: sandbox.ShellArgs(fmt.Sprintf("trap '' TERM; %s & %[1]s", sleeper))})
		require.ErrorIs(t, err, context.Canceled)
		sleeper.waitForProcessCount(t, 0)
	})

	t.Run("a writer's error ends endless output", func(t *testing.T) {
		errFull := errors.New("full")
		_, err := instance.Run(ctx, sandbox.Command{
			Args: []string{"cat", "/dev/zero"}, Stdout: writerFunc(func([]byte) error { return errFull }),
		})
		require.ErrorIs(t, err, errFull)
	})

	t.Run("concurrent commands", func(t *testing.T) {
		var group errgroup.Group
		for i := range 20 {
			group.Go(func() error {
				var output strings.Builder
				exitCode, err := instance.Run(ctx, sandbox.Command{
					Args: sandbox.ShellArgs(fmt.Sprintf("echo %d; exit %[1]d", i)), Stdout: &output,
				})
				if err == nil && (exitCode != i || output.String() != fmt.Sprintln(i)) {
					err = fmt.Errorf("command %d gave %d and %q", i, exitCode, &output)
				}
				return err
			})
		}
		require.NoError(t, group.Wait())
	})

	t.Run("the guest outlives a command's signals", func(t *testing.T) {
		sandboxtest.RunShell(t, instance, "for s in HUP INT QUIT ABRT TERM STOP KILL; do kill -$s $PPID; done")
		require.Equal(t, "alive\n", sandboxtest.RequireOutput(t, instance, "echo alive"))
	})
}

func (s *conformanceSuite) testFiles(t *testing.T) {
	instance := s.openCheckout(t,
		sandboxtest.CreateDirectory(t, map[string]string{"run.sh": "#!/bin/sh\necho a long old text"}))
	ctx := t.Context()

	require.NoError(t, instance.WriteFile(ctx, "run.sh", []byte("#!/bin/sh\necho new")))
	require.Equal(t, "new\n", sandboxtest.RequireOutput(t, instance, "./run.sh"))

	largeContent := bytes.Repeat([]byte{0, 1, 255}, 400_000)
	require.NoError(t, instance.WriteFile(ctx, "a/b/big", largeContent))
	actual, err := instance.ReadFile(ctx, "/work/a/b/big", int64(len(largeContent)))
	require.NoError(t, err)
	require.True(t, bytes.Equal(largeContent, actual))
	_, err = instance.ReadFile(ctx, "a/b/big", int64(len(largeContent)-1))
	require.ErrorIs(t, err, sandbox.ErrTooLarge)
	_, err = instance.ReadFile(ctx, "missing", 10)
	require.ErrorIs(t, err, fs.ErrNotExist)

	sandboxtest.RequireOutput(t, instance, "mkfifo pipe; ln -s "+s.sharedDir+"/config.yaml link")
	for path, message := range map[string]string{
		"a": "is a directory", "pipe": "not a regular file", "/dev/zero": "not a regular file",
		"/proc/self/environ": "/proc/self/environ", "link": "no such file",
	} {
		_, err = instance.ReadFile(ctx, path, 1<<20)
		require.ErrorContains(t, err, message)
	}
	require.Error(t, instance.WriteFile(ctx, "pipe", nil))
	require.Error(t, instance.WriteFile(ctx, "link", nil))
}
