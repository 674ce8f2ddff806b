package llm_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/llm"
	"samovar/internal/testkit/scripted"
)

func TestProbe_CallsPingAndReturnsItsResult(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "from-the-environment")
	t.Setenv("ANTHROPIC_API_KEY", "from-the-environment")
	for _, provider := range append(providers, "ollama") {
		server := startScripted(t, nil)
		var requests []scripted.Request
		server.SetProbe(func(r scripted.Request) scripted.Reply {
			requests = append(requests, r)
			return scripted.Steps(scripted.CallTool("ping", scripted.Args{}), scripted.Reply{Text: "Done"})(r)
		})
		settings := server.Model(provider)
		settings.APIKey = ""
		warnings, err := llm.Probe(t.Context(), settings)
		require.NoError(t, err)
		require.Empty(t, warnings)
		require.Len(t, requests, 2)
		require.Equal(t, []string{"ping"}, requests[1].Tools)
		require.Equal(t, "pong", requests[1].LastResult())
		require.Empty(t, requests[1].Key)
	}
}

func TestProbe_NamesTheSettingToChange(t *testing.T) {
	ping := scripted.CallTool("ping", scripted.Args{})
	newRejection := func(status int, message string) scripted.Reply {
		return scripted.Reply{Status: status, Text: message}
	}
	for expected, c := range map[string]struct {
		provider string
		script   scripted.Script
	}{
		"check model.api_key":   {"openai", scripted.Steps(newRejection(http.StatusUnauthorized, ""))},
		"set model.api to chat": {"responses", scripted.Steps(newRejection(http.StatusNotFound, ""))},
		"change or remove model.effort": {
			"anthropic", scripted.Steps(newRejection(400, "This model does not support effort")),
		},
		"check model.output_tokens": {"openai", scripted.Steps(newRejection(400, "max_tokens is too large"))},
		"model.name to a model":     {"ollama", scripted.Steps(newRejection(400, "m does not support tools"))},
		"change model.api from chat": {
			"openai", scripted.Steps(ping, newRejection(400, "The state of the last turn is missing")),
		},
	} {
		server := startScripted(t, nil)
		server.SetProbe(c.script)
		settings := server.Model(c.provider)
		settings.Effort = "high"
		_, err := llm.Probe(t.Context(), settings)
		require.ErrorContains(t, err, expected)
	}
}

func TestProbe_FindsModelThatNeedsResponsesAPI(t *testing.T) {
	server := startScripted(t, nil)
	settings := server.Model("openai")
	settings.Name = "gpt-6.2-sol"
	_, err := llm.Probe(t.Context(), settings)
	require.ErrorContains(t, err, "set model.api to responses")
	require.Len(t, server.TakeViolations(), 1)

	settings.API = "responses"
	warnings, err := llm.Probe(t.Context(), settings)
	require.NoError(t, err)
	require.Empty(t, warnings)
}

func TestProbe_WarnsOfTextAnswerAndUnknownPrice(t *testing.T) {
	server := startScripted(t, nil)
	server.SetProbe(scripted.Steps(scripted.Reply{Text: "pong"}))
	settings := server.Model("openai")
	warnings, err := llm.Probe(t.Context(), settings)
	require.NoError(t, err)
	require.Len(t, warnings, 2)
	require.Contains(t, warnings[0], "set model.price")
	require.Contains(t, warnings[1], "answered in text")

	settings.Price = &config.Price{}
	warnings, err = llm.Probe(t.Context(), settings)
	require.NoError(t, err)
	require.Len(t, warnings, 1)

	server.Close()
	_, err = llm.Probe(t.Context(), settings)
	require.ErrorIs(t, err, llm.ErrUnavailable)
}
