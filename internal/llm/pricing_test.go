package llm_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/llm"
	"samovar/internal/testkit/scripted"
)

func TestComplete_PricesUsage(t *testing.T) {
	// With this many tokens of each type, the cost in thousandths of a dollar is the sum of the four prices.
	const tokens = 1000
	for _, c := range []struct {
		provider, name string
		price          *config.Price
		factor         int
		expected       float64
	}{
		{"anthropic", "claude-sonnet-4-5", nil, 1, 3 + 15 + 0.3 + 3.75},
		{"anthropic", "claude-opus-5-6", nil, 1, 4 + 20 + 0.2 + 5},
		{"anthropic", "claude-haiku-5-5", nil, 1, 0.1 + 0.5 + 0.01 + 0.125},
		{"anthropic", "claude-haiku-5-5", nil, 40, 5 * (0.1 + 0.5 + 0.01 + 0.125)},
		{"responses", "gpt-6.3-astra", nil, 1, 8 + 40 + 0.4 + 10},
		{"responses", "gpt-6.2-sol", nil, 100, 2*(2+0.1+2.5) + 1.5*10},
		{"openai", "gpt-5.5-2026-04-23", nil, 1, 5 + 30 + 0.5 + 5},
		{"openai", "models/gemini-4-argon", nil, 1, 2 + 10 + 0.1 + 2},
		{"anthropic", "claude-opus-5-6", &config.Price{Input: 1, Output: 2}, 1, 3*1 + 2},
		{"anthropic", "claude-opus-5-6", &config.Price{Input: 1, Output: 2, CacheRead: new(0.0)}, 1, 2*1 + 2},
		{"openai", "unknown", &config.Price{}, 1, 0},
		{"openai", "unknown", nil, 1, 10 + 50 + 1 + 12.5},
	} {
		count := tokens * c.factor
		usage := scripted.Usage{Input: count, Output: count, CacheRead: count, CacheWrite: count}
		settings := startScripted(t, scripted.Steps(scripted.Reply{Text: "Hi", Usage: usage})).Model(c.provider)
		settings.Name, settings.Price = c.name, c.price
		reply, err := openClient(t, settings).Complete(t.Context(), helloRequest)
		require.NoError(t, err)
		require.InDelta(t, c.expected, reply.Usage.USD*tokens/float64(c.factor), 1e-9, c.name)
		require.Equal(t, c.name == "unknown" && c.price == nil, reply.Usage.Estimated, c.name)
	}
}

func TestComplete_TakesCostFromProvider(t *testing.T) {
	for fields, expected := range map[string]float64{
		`"cost":0.25`: 0.25, `"cost":0`: 0, `"cost_in_usd_ticks":5000000000`: 0.5,
		`"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":5}`: 5.25,
	} {
		reply, err := completeWithResponse(t, "openai", http.StatusOK,
			`{"choices":[{"message":{"content":"Hi"}}],"usage":{"prompt_tokens":10,"completion_tokens":5,`+
				`"total_tokens":40,`+fields+`}}`)
		require.NoError(t, err)
		require.InDelta(t, expected, reply.Usage.USD, 1e-9, fields)
		require.True(t, reply.Usage.Priced && !reply.Usage.Estimated)
		require.EqualValues(t, 30, reply.Usage.Output, "the total includes reasoning that completion_tokens omits")
	}
}

func TestComplete_PricesOneHourCacheWrites(t *testing.T) {
	reply, err := startFixedServer(t, "anthropic", "claude-opus-5-6", http.StatusOK, `{"content":[],"usage":{
		"cache_creation_input_tokens":3000,"cache_creation":{"ephemeral_1h_input_tokens":1000}}}`).
		client.Complete(t.Context(), helloRequest)
	require.NoError(t, err)
	require.InDelta(t, 2*0.005+0.008, reply.Usage.USD, 1e-9)
}

func TestIsBilled_DependsOnModelSettings(t *testing.T) {
	const address = "http://127.0.0.1:8000/v1"
	modelWithKey := config.Model{Provider: "openai", BaseURL: address, Name: "unknown", APIKey: "key"}
	for _, c := range []struct {
		settings config.Model
		expected bool
	}{
		{modelWithKey, true},
		{
			config.Model{
				Provider: "openai", BaseURL: address, Name: "unknown", Headers: map[string]string{"api-key": "key"},
			}, true,
		},
		{config.Model{Provider: "ollama", Name: "gpt-5.1", Vision: &modelWithKey}, true},
		{config.Model{Provider: "ollama", Name: "gpt-5.1"}, false},
		{config.Model{Provider: "openai", BaseURL: address, Name: "unknown", APIKey: config.PlaceholderKey}, false},
		{config.Model{Provider: "openai", Name: "gpt-5.1", APIKey: "key", Price: &config.Price{}}, false},
		{config.Model{Provider: "anthropic", Name: "claude-opus-5-6", OAuthToken: "token"}, false},
	} {
		require.Equal(t, c.expected, llm.IsBilled(c.settings), c.settings)
	}
}

//nolint:lll // The lines of a multi-line fixture cannot be wrapped.
func TestComplete_CountsTokensThatUsageOmits(t *testing.T) {
	request := helloRequest
	request.System = strings.Repeat("rule", 2000)
	for _, usage := range []string{
		`{"output_tokens":5}`,
		`{"input_tokens":-9000,"output_tokens":5}`,
		`{"input_tokens":100,"output_tokens":2,"iterations":[{"type":"compaction","input_tokens":1900,"output_tokens":3},
			{"type":"message","input_tokens":100,"output_tokens":2}]}`,
	} {
		server := startFixedServer(t, "anthropic", "m", http.StatusOK, `{"content":[],"usage":`+usage+`}`)
		reply, err := server.client.Complete(t.Context(), request)
		require.NoError(t, err)
		require.InDelta(t, 2000, reply.Usage.Input, 100, usage)
		require.EqualValues(t, 5, reply.Usage.Output, usage)
	}
}
