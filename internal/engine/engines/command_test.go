//go:build !unit

package engines_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/engine/engines"
	"samovar/internal/testkit/scripted"
)

func newScriptFixture(t *testing.T, text string) *fixture {
	f := engineVariant{engine: "command"}.newFixture(t, nil)
	f.Settings.Model, f.Settings.Command = config.Model{}, []string{"sh", "-c", text}
	return f
}

func TestCommand_RunsScriptAsAgent(t *testing.T) {
	t.Parallel()
	f := newScriptFixture(t, `grep Fix > greeting.txt
		echo '{"tool": "submit_change", "arguments": {"title": "'$SAMOVAR_KIND'", "summary": ""}}' > "$SAMOVAR_RESULT"`)
	_, err := new(engines.Checker).Check(t.Context(), f.Settings)
	require.NoError(t, err)
	require.Equal(t, "implement", f.requireSuccess().Result.Change.Title)
	require.Equal(t, f.Prompt+"\n", f.runShell("cat greeting.txt"))
}

func TestCommand_FailsWithoutValidResult(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		`echo no luck >&2; exit 3`: `status 3 without submitting a result: "no luck"`,
		`echo '{"tool": "submit_reply", "arguments": {"text": ""}}' > "$SAMOVAR_RESULT"`: "the tools are submit_change",
	} {
		require.Contains(t, newScriptFixture(t, text).requireFailure(engine.CauseNoResult).Reason, expected)
	}
}

func TestCheck_NamesMissingProgram(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for expected, settings := range map[string]config.Settings{
		"put it on PATH":         {Engine: "opencode"},
		"only the Anthropic API": {Engine: "claude-code", Model: config.Model{Provider: "openai"}},
		"an executable file":     {Engine: "command", Command: []string{t.TempDir()}},
	} {
		_, err := new(engines.Checker).Check(t.Context(), settings)
		require.ErrorContains(t, err, expected)
	}
}

func TestCheck_ProbesEachModelOnce(t *testing.T) {
	var probeCount atomic.Int64
	workingServer, refusingServer := scripted.Start(nil), scripted.Start(nil)
	defer workingServer.Close()
	defer refusingServer.Close()
	workingServer.SetProbe(func(scripted.Request) scripted.Reply {
		probeCount.Add(1)
		return scripted.Reply{Text: "Hi"}
	})
	refusingServer.SetProbe(scripted.Steps(scripted.Reply{Status: 401}))
	settings := config.Settings{Engine: "builtin", Model: workingServer.Model("openai")}
	settings.Model.Vision = new(refusingServer.Model("openai"))
	var checker engines.Checker
	for range 2 {
		_, err := checker.Check(t.Context(), settings)
		require.ErrorContains(t, err, "model.vision")
	}
	require.EqualValues(t, 1, probeCount.Load())
}

func TestCommand_GetsThinkingOnlyWithEffort(t *testing.T) {
	t.Parallel()
	for effort, expected := range map[string]bool{"": false, "low": true} {
		reply := scripted.CallTool("submit_change", scripted.Args{"title": "Fix", "summary": "Fixed."})
		f := engineVariant{engine: "command", provider: "anthropic"}.newFixture(t, scripted.Steps(reply))
		f.Settings.Model.Name, f.Settings.Model.Effort = "claude-opus-4-8", effort
		f.requireSuccess()
		require.Equal(t, expected, gjson.GetBytes(f.model.Requests()[0].Body, "thinking").Exists(), effort)
	}
}
