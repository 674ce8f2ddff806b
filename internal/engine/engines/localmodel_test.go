//go:build localmodel

package engines_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/engine/engines"
	"samovar/internal/llm"
	"samovar/internal/session"
	"samovar/internal/testkit/enginetest"
)

// These tests check the wire format. The quality of the model's work is logged, not asserted.

func getLocalModel(t *testing.T) config.Model {
	name, ok := strings.CutPrefix(os.Getenv("SAMOVAR_MODEL"), "ollama/")
	require.True(t, ok, "run make local-model")
	return config.Model{
		Provider: "ollama", BaseURL: "http://" + os.Getenv("OLLAMA_HOST"), Name: name, OutputTokens: 100,
	}
}

func TestLocalModel_ReportsErrors(t *testing.T) {
	m := getLocalModel(t)
	m.Name = "no-such-model"
	_, err := llm.Probe(t.Context(), m)
	t.Log(err)
	require.ErrorIs(t, err, llm.ErrSettings)

	m = getLocalModel(t)
	m.ContextTokens = 2048
	client, err := llm.Open(t.Context(), m)
	require.NoError(t, err)
	require.True(t, client.TextOnly)
	_, err = client.Complete(t.Context(), llm.Request{
		Turns: []llm.Turn{{Message: session.Message{Role: session.User, Text: strings.Repeat("long ", 3000)}}},
	})
	t.Log(err)
	require.ErrorIs(t, err, llm.ErrTooLong, "an overlong prompt must not be cut silently")

	m.ContextTokens = 1 << 20
	_, err = new(engines.Checker).Check(t.Context(), config.Settings{
		Engine: "command", Command: []string{"true"}, Model: m,
	})
	t.Log(err)
	require.ErrorContains(t, err, "OLLAMA_CONTEXT_LENGTH")
}

func TestLocalModel_CompletesSession(t *testing.T) {
	for _, provider := range []string{"ollama", "openai"} {
		t.Run(provider, func(t *testing.T) {
			f := engineVariant{engine: "builtin", provider: provider}.newFixture(t, nil)
			f.Settings.Model = getLocalModel(t)
			f.Settings.Model.ContextTokens = 4096
			if provider == "openai" {
				f.Settings.Model.Provider, f.Settings.Model.BaseURL = provider, f.Settings.Model.BaseURL+"/v1"
			}
			f.Limits = config.Limits{SessionTurns: 4, SessionTime: 10 * time.Minute}
			f.System, f.Instructions = "You fix bugs by calling functions, one at a time.", ""
			f.Prompt = `greeting.txt says "helo" but should say "hello". Edit the file, then call submit_change.`
			_, err := new(engines.Checker).Check(t.Context(), f.Settings)
			require.NoError(t, err)

			outcome, err := f.run()
			for _, e := range enginetest.ListEntries(t, f.Task, session.TypeMessage) {
				t.Logf("%s: %q %v", e.Message.Role, e.Message.Text, e.Message.Calls)
			}
			for _, e := range enginetest.ListEntries(t, f.Task, session.TypeTool) {
				t.Logf("%s: %q", e.Tool.ID, e.Tool.Text)
			}
			t.Logf("usage %+v, error %v, greeting.txt %q", outcome.Usage, err, f.runShell("cat greeting.txt"))
			if failure, ok := errors.AsType[*engine.Failure](err); ok {
				require.Contains(t, []string{engine.CauseTurns, engine.CauseNoResult}, failure.Cause)
			} else {
				require.NoError(t, err)
			}
			require.Positive(t, outcome.Usage.Output)
			require.False(t, outcome.Usage.Priced)
		})
	}
}
