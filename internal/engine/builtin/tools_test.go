//go:build !unit

package builtin_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/engine/builtin"
	"samovar/internal/sandbox"
	"samovar/internal/testkit/enginetest"
	"samovar/internal/testkit/sandboxtest"
	"samovar/internal/testkit/scripted"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func newShellReply(command string) scripted.Reply {
	return scripted.CallTool("shell", scripted.Args{"command": command})
}

func TestSandboxTools_ReturnExpectedResults(t *testing.T) {
	t.Parallel()
	steps := []struct {
		reply    scripted.Reply
		expected string
	}{
		{newShellReply("pwd; echo oops >&2; exit 3"), "/work/app\noops\n\n[exit status 3]"},
		{newShellReply("sleep 600 & echo left"), "left"},
		{newShellReply("echo head; seq 300000; echo tail"), `(?s)^head.*bytes cut.*tail`},
		{
			scripted.CallTool("shell", scripted.Args{"command": "echo begun; sleep 600", "timeout": 1}),
			"stopped after 1s",
		},
		{
			scripted.CallTool("edit_file", scripted.Args{"path": "app/run", "old": "echo a\n", "new": "echo b\n"}),
			"line 2",
		},
		{newShellReply("test -x run && cat run"), "#!/bin/sh\r\necho b\r\n"},
		{scripted.CallTool("write_file", scripted.Args{"path": "new/f", "content": "1\n2\n3\n"}), "6 bytes"},
		{
			scripted.CallTool("read_file", scripted.Args{"path": "new/f", "offset": 2, "limit": 1}),
			"^2\n.lines 2-2 of 3",
		},
		{scripted.CallTool("read_file", scripted.Args{"path": "long"}), "read on with offset"},
		{scripted.CallTool("read_file", scripted.Args{"path": "binary"}), "is binary"},
		{scripted.CallTool("read_file", scripted.Args{"path": "missing"}), "Error: .*missing"},
	}
	var replies []scripted.Reply
	for _, step := range steps {
		replies = append(replies, step.reply)
	}
	task, server := enginetest.NewTask(t, "openai", scripted.Steps(append(replies, submitReply)...))
	task.Settings.Project.Dir = "app"
	task.Sandbox = sandboxtest.OpenWithFiles(t, map[string]string{
		"app/run": "#!/bin/sh\r\necho a\r\n", "binary": "\x00", "long": strings.Repeat("line\n", 20000),
	})
	_, err := builtin.Run(t.Context(), task)
	require.NoError(t, err)
	for i, step := range steps {
		result := server.Requests()[i+1].LastResult()
		require.Regexp(t, strings.ReplaceAll(step.expected, "[", `\[`), result)
		require.LessOrEqual(t, len(result), 32_000)
	}
}

func TestRun_RepeatsTurnWithoutCheckpoint(t *testing.T) {
	t.Parallel()
	combinedReply := newShellReply("echo once >> log")
	combinedReply.Calls = append(combinedReply.Calls, submitReply.Calls[0], newShellReply("echo late >> log").Calls[0])
	task, server := enginetest.NewTask(t, "anthropic", scripted.Steps(combinedReply))
	crash := errors.New("crash")
	task.Sandbox, task.Checkpoint = sandboxtest.OpenWithFiles(t, nil), func(context.Context) error { return crash }
	_, err := builtin.Run(t.Context(), task)
	require.ErrorIs(t, err, crash)

	task.Sandbox, task.Checkpoint = sandboxtest.OpenWithFiles(t, nil), nil
	_, err = builtin.Run(t.Context(), task)
	require.NoError(t, err)
	require.Equal(t, "once\n", sandboxtest.RequireOutput(t, task.Sandbox, "cat log"))
	require.Len(t, server.Requests(), 1)
}

func TestRun_DoesNotRepeatCallThatKilledSandbox(t *testing.T) {
	t.Parallel()
	task, server := enginetest.NewTask(t, "openai", scripted.Steps(newShellReply("touch ran"), submitReply))
	task.Sandbox = sandboxtest.OpenWithFiles(t, nil)
	require.NoError(t, task.Sandbox.Close())
	_, err := builtin.Run(t.Context(), task)
	require.ErrorIs(t, err, sandbox.ErrClosed)

	task.Sandbox = sandboxtest.OpenWithFiles(t, nil)
	_, err = builtin.Run(t.Context(), task)
	require.NoError(t, err)
	require.Contains(t, server.Requests()[1].LastResult(), "The sandbox stopped")
}
