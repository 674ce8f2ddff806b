package config

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

const gatewayConfig = `
model:
  provider: openai
  base_url: https://gateway.example.com/v1
  name: first
  api: Responses
  effort: High
  headers: {X-Gateway-Key: "Bearer ${GATEWAY_KEY}"}
  extra_body: {topK: 5, ratio: 0.5, id: "5", store: false, max_tokens: null, provider: {order: [a, b]}}
overrides:
  a/name: {model: {name: second}}
  a/cleared: {model: {name: second, extra_body: {}}}
  a/server: {model: {base_url: "https://other.example.com/v1"}}
`

func TestLoad_ReadsGatewaySettings(t *testing.T) {
	config := mustLoad(t, gatewayConfig, "GATEWAY_KEY=the-gateway-key")
	require.Equal(t, []string{"responses", "high"}, []string{config.Model.API, config.Model.Effort})
	body, err := json.Marshal(config.Model.ExtraBody)
	require.NoError(t, err)
	require.JSONEq(t, `{"topK":5,"ratio":0.5,"id":"5","store":false,"max_tokens":null,"provider":{"order":["a","b"]}}`,
		string(body))

	require.Contains(t, config.ListSecrets(), "the-gateway-key")
	renderedYAML := renderConfig(t, config)
	require.NotContains(t, renderedYAML, "the-gateway-key")
	require.Equal(t, config.Model.ExtraBody, reloadWithFile(t, config, renderedYAML).Model.ExtraBody)
}

func TestResolveSettings_KeepsHeadersAndExtraBodyWithTheirServer(t *testing.T) {
	config := mustLoad(t, gatewayConfig, "GATEWAY_KEY=the-gateway-key")
	require.Equal(t, Model{
		Provider: "openai", BaseURL: config.Model.BaseURL, Name: "second", API: "responses",
		Headers:   config.Model.Headers,
		ExtraBody: config.Model.ExtraBody,
	}, config.ResolveSettings("a/name", nil).Model)
	require.Empty(t, config.ResolveSettings("a/server", nil).Model.Headers)
	require.Empty(t, config.ResolveSettings("a/server", nil).Model.ExtraBody)
	require.Empty(t, config.ResolveSettings("a/cleared", nil).Model.ExtraBody)
}

func TestLoad_RejectsInvalidModelSettings(t *testing.T) {
	for fields, expected := range map[string]string{
		"api: completions":               "use one of responses, chat",
		"provider: anthropic, api: chat": "only provider openai",
		"effort: very high":              "write one word",
		"extra_body: {model: other}":     `sets the field "model" itself`,
		"extra_body: {top_k:5}":          "space after the colon",
		`headers: {"X Key": value}`:      "header name is not valid",
		"headers: {X-Key:value}":         "Name: value",
	} {
		_, err := tryLoad(t, "model: {"+fields+"}")
		require.ErrorContains(t, err, expected)
	}
}

func TestResolveSettings_ResolvesClaudeCodeAliases(t *testing.T) {
	for name, expected := range map[string]string{
		"": "claude-opus-5-6", "Sonnet": "claude-sonnet-5-6", "opus[1m]": "claude-opus-5-6",
		"claude-opus-4-8": "claude-opus-4-8",
	} {
		require.Equal(t, expected,
			mustLoad(t, `{engine: claude-code, model: {name: "`+name+`"}}`).ResolveSettings("", nil).Model.Name)
	}
}
