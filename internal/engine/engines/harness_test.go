//go:build !unit

package engines_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/engine"
	"samovar/internal/engine/engines"
	"samovar/internal/sandbox"
	"samovar/internal/session"
	"samovar/internal/testkit/enginetest"
	"samovar/internal/testkit/sandboxtest"
	"samovar/internal/testkit/scripted"
)

// engineVariant is an engine on one API, with the names that it gives its tools.
type engineVariant struct {
	engine, provider     string
	shellName, mcpPrefix string
}

func (variant engineVariant) newShellReply(command string) scripted.Reply {
	return scripted.CallTool(variant.shellName, scripted.Args{"command": command, "description": "Run it"})
}

func (variant engineVariant) newSubmitReply(tool string, args any) scripted.Reply {
	return scripted.CallTool(variant.mcpPrefix+tool, args)
}

func (variant engineVariant) newChangeReply() scripted.Reply {
	return variant.newSubmitReply(session.SubmitChange, change)
}

var change = session.Change{Title: "Fix the greeting", Summary: "It was misspelt."}

type fixture struct {
	*testing.T
	engine.Task
	model *scripted.Server
	files map[string]string
}

func (variant engineVariant) newFixture(t *testing.T, script scripted.Script) *fixture {
	f := &fixture{T: t, files: map[string]string{"greeting.txt": "helo\n"}}
	f.Task, f.model = enginetest.NewTask(t, variant.provider, script)
	f.Settings.Engine = variant.engine
	if variant.engine == "command" {
		testExecutable, err := os.Executable()
		require.NoError(t, err)
		f.Settings.Command = []string{testExecutable, agentCommand}
	}
	return f
}

func (f *fixture) run() (engine.Outcome, error) { return f.runUntil(f.Context()) }

// runUntil runs the task in a new sandbox, as after a restart.
func (f *fixture) runUntil(ctx context.Context) (engine.Outcome, error) {
	f.Helper()
	spec := sandbox.Spec{
		Mounts: []sandbox.Mount{
			{Source: sandboxtest.CreateDirectory(f, f.files), Target: sandbox.Workdir, Mode: sandbox.Scratch},
		},
	}
	var err error
	spec.Settings.Mounts, err = engines.ListMounts(f.Settings)
	require.NoError(f, err)
	f.Sandbox = sandboxtest.Open(f, sandboxtest.NewBackend(f), spec)
	return engines.Run(ctx, f.Task)
}

func (f *fixture) requireSuccess() engine.Outcome {
	f.Helper()
	outcome, err := f.run()
	require.NoError(f, err)
	return outcome
}

func (f *fixture) requireFailure(cause string) engine.Failure {
	f.Helper()
	_, err := f.run()
	return enginetest.RequireFailure(f, err, cause)
}

func (f *fixture) runShell(script string) string {
	return sandboxtest.RequireOutput(f, f.Sandbox, script)
}

func (f *fixture) getLastRequest() scripted.Request {
	requests := f.model.Requests()
	require.NotEmpty(f, requests)
	return requests[len(requests)-1]
}

// fakeBudget allows a number of calls.
type fakeBudget struct {
	maxCalls int
	spent    session.Usage
}

func (f *fakeBudget) CheckRemaining(context.Context) error {
	if f.spent.Turns >= f.maxCalls {
		return errBudgetExhausted
	}
	return nil
}

func (f *fakeBudget) RecordUsage(_ context.Context, u session.Usage) error {
	f.spent = f.spent.Add(u)
	return nil
}
