package llm_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/config"
	"samovar/internal/llm"
	"samovar/internal/testkit/scripted"
)

func TestComplete_SendsFieldsThatSuitTheModel(t *testing.T) {
	const (
		messages  = "[max_tokens,thinking.type,thinking.budget_tokens,output_config.effort]"
		responses = "[max_output_tokens,include.0,reasoning.effort]"
		chat      = "[max_tokens,{max_completion_tokens},reasoning_effort]"
	)
	for _, c := range []struct{ provider, name, effort, path, expected string }{
		{"anthropic", "claude-opus-5-6", "", messages, `[64000,"adaptive"]`},
		{"anthropic", "claude-opus-4-8", "low", messages, `[64000,"adaptive","low"]`},
		{"anthropic", "claude-sonnet-7", "", messages, `[64000,"adaptive"]`},
		{"anthropic", "claude-haiku-4-5-20251001", "low", messages, `[64000,"enabled",4000]`},
		{"anthropic", "claude-haiku-4-5", "none", messages, `[64000]`},
		{"anthropic", "minimax", "", messages, `[16384]`},
		{"responses", "gpt-6.2-sol", "high", responses, `[64000,"reasoning.encrypted_content","high"]`},
		{"responses", "gpt-5.4", "", responses, `[64000,"reasoning.encrypted_content","medium"]`},
		{"responses", "gpt-4o", "", responses, `[8192]`},
		{"openai", "gpt-5.5", "low", chat, `[{"max_completion_tokens":64000},"low"]`},
		{"openai", "anthropic/claude-opus-5.6", "", chat, `[64000,{}]`},
		{"openai", "Qwen-Claude-4.6-distill", "", chat, `[16384,{}]`},
		{"ollama", "qwen", "", "[options.num_ctx,think]", `[65536]`},
		{"ollama", "qwen", "none", "think", `false`},
		{"ollama", "qwen", "high", "think", `"high"`},
	} {
		server := startScripted(t, scripted.Steps(scripted.Reply{Text: "Hi"}))
		settings := server.Model(c.provider)
		settings.Name, settings.Effort = c.name, c.effort
		_, err := openClient(t, settings).Complete(t.Context(), helloRequest)
		require.NoError(t, err, c.name)
		require.Equal(t, c.expected, gjson.GetBytes(server.Requests()[0].Body, c.path).Raw, c.name)
	}
}

func TestComplete_AppliesHeadersAndExtraBody(t *testing.T) {
	server := startScripted(t, scripted.Steps(scripted.Reply{Text: "Hi"}))
	settings := server.Model("responses")
	settings.Effort, settings.Headers = "low", map[string]string{"x-gateway-key": "key"}
	settings.ExtraBody = config.JSONObject{"reasoning": map[string]any{"summary": "auto"}, "max_output_tokens": nil}
	_, err := openClient(t, settings).Complete(t.Context(), helloRequest)
	require.NoError(t, err)
	request := server.Requests()[0]
	require.Equal(t, "key", request.Header.Get("X-Gateway-Key"))
	require.JSONEq(t, `[{"effort":"low","summary":"auto"}]`,
		gjson.GetBytes(request.Body, "[reasoning,max_output_tokens]").Raw)
}

func TestComplete_ReadsEarlierTurnsFromCache(t *testing.T) {
	for _, c := range [][2]string{
		{"anthropic", "claude-opus-5-6"}, {"anthropic", "claude-haiku-4-5"}, {"responses", "gpt-6.2-sol"},
		{"openai", "anthropic/claude-opus-5.6"},
	} {
		settings := startScripted(t, scripted.Steps(twoCallsReply)).Model(c[0])
		settings.Name = c[1]
		client, request := openClient(t, settings), helloRequest
		request.System = strings.Repeat("rule", 2000)
		var cachedTokenCount int64
		for range 3 {
			reply, err := client.Complete(t.Context(), request)
			require.NoError(t, err)
			require.Equal(t, cachedTokenCount, reply.Usage.CacheRead, c)
			require.Zero(t, reply.Usage.Input, c)
			cachedTokenCount, request = reply.Usage.PromptTokens(), appendReply(request, reply)
		}
	}
}

func TestOpen_ChoosesAPIByAddress(t *testing.T) {
	for address, expected := range map[string]llm.API{
		"": llm.APIResponses, "https://eu.api.openai.com/v1": llm.APIResponses,
		"https://shop.openai.azure.com/openai/v1": llm.APIResponses, "https://openrouter.ai/api/v1": llm.APIChat,
		"https://vllm.westeurope.cloudapp.azure.com/v1": llm.APIChat,
	} {
		settings := config.Model{Provider: "openai", BaseURL: address, Name: "m"}
		require.Equal(t, expected, openClient(t, settings).ListRelayAPIs()[0], address)
		settings.API = "chat"
		require.Equal(t, llm.APIChat, openClient(t, settings).ListRelayAPIs()[0], address)
	}
}

func startInfoServer(t *testing.T, bodies map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, bodies[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOpen_AsksAnthropicAboutUnknownModel(t *testing.T) {
	address := startInfoServer(t, map[string]string{"/v1/models/next": `{"max_input_tokens":1000000,"max_tokens":128000,
		"capabilities":{"thinking":{"types":{"adaptive":{"supported":true}}}}}`})
	client := openClient(t, config.Model{Provider: "anthropic", BaseURL: address, Name: "next"})
	require.Equal(t, []int{200_000, 150_000, 64_000}, []int{
		client.ContextTokens, client.MaxInputTokens, client.OutputTokens,
	})
}

func TestOpen_AsksOllamaWhatItServes(t *testing.T) {
	address := startInfoServer(t, map[string]string{
		"/api/show": `{"capabilities":["completion","tools"],"model_info":{"general.architecture":"llama",` +
			`"llama.context_length":8192}}`,
		"/api/ps": `{"models":[{"name":"m:latest","context_length":4096}]}`,
	})
	client := openClient(t, config.Model{Provider: "ollama", BaseURL: address, Name: "m", ContextTokens: 65536})
	require.True(t, client.TextOnly)
	require.ErrorContains(t, client.CheckRelay(t.Context()), "OLLAMA_CONTEXT_LENGTH=8192")
}

func TestComplete_NeverSendsSubscriptionToken(t *testing.T) {
	server := startScripted(t, scripted.Steps(scripted.Reply{Text: "Hi"}))
	client := openClient(t, config.Model{Provider: "anthropic", BaseURL: server.URL, Name: "m", OAuthToken: "token"})
	_, err := client.Complete(t.Context(), helloRequest)
	require.ErrorIs(t, err, llm.ErrSubscription)
	require.Empty(t, server.Requests())
}
