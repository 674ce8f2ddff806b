package llm_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/config"
	"samovar/internal/testkit/scripted"
)

// relayRequest relays a request with the given fields, and returns the body that the provider received.
func relayRequest(t *testing.T, provider, fields string, configureModel func(*config.Model)) gjson.Result {
	server := startScripted(t, nil)
	var receivedBody []byte
	server.SetProbe(func(r scripted.Request) scripted.Reply {
		receivedBody = r.Body
		return scripted.Reply{Text: "Hi"}
	})
	settings := server.Model(provider)
	configureModel(&settings)
	client := openClient(t, settings)
	api := client.ListRelayAPIs()[0]
	body := map[string]json.RawMessage{api.HistoryField(): []byte(`[{"role":"user","content":"Hi"}]`)}
	require.NoError(t, json.Unmarshal([]byte("{"+fields+"}"), &body))
	_, _, err := client.Relay(t.Context(), api, nil, body)
	require.NoError(t, err)
	return gjson.ParseBytes(receivedBody)
}

func TestRelay_EnforcesOutputTokens(t *testing.T) {
	const path = "[max_tokens,max_completion_tokens,max_output_tokens,thinking.budget_tokens]"
	for _, c := range []struct{ provider, name, fields, expected string }{
		{"anthropic", "claude-opus-5-6", `"max_tokens":128000`, `[8000]`},
		{"anthropic", "claude-opus-5-6", `"max_tokens":100`, `[100]`},
		{
			"anthropic", "claude-haiku-4-5", `"max_tokens":32000,"thinking":{"type":"enabled","budget_tokens":31999}`,
			`[8000,4000]`,
		},
		{"responses", "gpt-6.2-sol", ``, `[8000]`},
		{"openai", "qwen", ``, `[8000]`},
		{"openai", "qwen", `"max_completion_tokens":90000`, `[8000]`},
	} {
		body := relayRequest(t, c.provider, c.fields, func(m *config.Model) { m.Name, m.OutputTokens = c.name, 8000 })
		require.Equal(t, c.expected, body.Get(path).Raw, c)
	}
}

func TestRelay_AddsNoThinkingToForcedToolChoice(t *testing.T) {
	const fields = `"max_tokens":8000,"tools":[{"name":"ping","input_schema":{"type":"object"}}],` +
		`"tool_choice":{"type":"any"}`
	body := relayRequest(t, "anthropic", fields, func(m *config.Model) {
		m.Name, m.Effort = "claude-sonnet-4-5", "low"
	})
	require.False(t, body.Get("thinking").Exists())
}
