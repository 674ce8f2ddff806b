package llm_test

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/llm"
	"samovar/internal/testkit/scripted"
)

func TestComplete_ClassifiesErrors(t *testing.T) {
	withMessage := func(message string) string { return `{"error":{"message":"` + message + `"}}` }
	inStream := func(fields string) string { return "event: error\n" + joinEvents(`{"error":{`+fields+`}}`) }
	for _, c := range []struct {
		status   int
		body     string
		expected error
	}{
		{401, withMessage(`Incorrect key:\nscripted-model-key or the-gateway-key`), llm.ErrSettings},
		{404, `not found`, llm.ErrSettings},
		{307, ``, llm.ErrSettings},
		{200, `<html>a web page</html>`, llm.ErrSettings},
		{429, `{"error":{"code":"insufficient_quota"}}`, llm.ErrSettings},
		{429, withMessage("token limit per minute"), llm.ErrUnavailable},
		{500, ``, llm.ErrUnavailable},
		{529, withMessage("Overloaded"), llm.ErrUnavailable},
		{400, withMessage("You have reached your specified API usage limits."), llm.ErrUnavailable},
		{200, joinEvents(`{"choices":[{"delta":{"content":"Half"}}]}`), llm.ErrUnavailable},
		{200, inStream(`"type":"overloaded_error","message":"Overloaded"`), llm.ErrUnavailable},
		{200, inStream(`"code":502,"message":"Provider disconnected"`), llm.ErrUnavailable},
		{200, inStream(`"type":"invalid_request_error","message":"Output blocked"`), llm.ErrRejected},
		{200, inStream(`"code":400,"message":"Bad request"`), llm.ErrRejected},
		{200, inStream(`"code":"context_length_exceeded"`), llm.ErrTooLong},
		{
			429, withMessage("Request too large for m on tokens per min. The input or output tokens must be reduced"),
			llm.ErrTooLong,
		},
		{400, withMessage("prompt is too long: 210000 tokens"), llm.ErrTooLong},
		{400, withMessage("the request exceeds the available context size"), llm.ErrTooLong},
		{
			400, "[" + withMessage("The input token count (9) exceeds the maximum number of tokens allowed (8).") +
				"]", llm.ErrTooLong,
		},
		{400, withMessage("This model's maximum prompt length is 131072"), llm.ErrTooLong},
		{400, withMessage("Invalid `signature` in `thinking` block"), llm.ErrSignature},
		{400, withMessage("Function call is missing a thought_signature"), llm.ErrSignature},
		{500, withMessage("image input is not supported"), llm.ErrImages},
		{400, withMessage("bad"), llm.ErrRejected},
	} {
		for _, provider := range providers {
			_, err := completeWithResponse(t, provider, c.status, c.body)
			require.ErrorIs(t, err, c.expected, "%s %d %s", provider, c.status, c.body)
			require.NotRegexp(t, "model-key|gateway-key|\n", err.Error())
		}
	}
}

func TestComplete_BacksOffAtAccountUsageLimit(t *testing.T) {
	_, err := completeWithResponse(t, "anthropic", 400,
		`{"error":{"message":"You have reached your specified API usage limits."}}`)
	require.Equal(t, 10*time.Minute, llm.GetRetryAfter(err))
}

func TestComplete_EstimatesUsageOfIncompleteReply(t *testing.T) {
	server := startScripted(t, scripted.Steps(scripted.Reply{Text: strings.Repeat("word", 5000), AbortStream: true}))
	request := helloRequest
	request.System = strings.Repeat("rule", 2000)
	for _, provider := range append(providers, "ollama") {
		reply, err := openClient(t, server.Model(provider)).Complete(t.Context(), request)
		require.ErrorIs(t, err, llm.ErrUnavailable)
		require.True(t, reply.Incomplete && reply.Usage.Estimated, provider)
		require.InDelta(t, 2000, reply.Usage.PromptTokens(), 100, provider)
		require.InDelta(t, 5000, reply.Usage.Output, 200, provider)
	}
}

func TestComplete_CountsNothingForRejectedRequest(t *testing.T) {
	for status, body := range map[int]string{
		http.StatusServiceUnavailable: "",
		http.StatusOK:                 "event: error\n" + joinEvents(`{"error":{"type":"overloaded_error"}}`),
	} {
		reply, _ := completeWithResponse(t, "anthropic", status, body)
		require.False(t, reply.Incomplete)
		require.Zero(t, reply.Usage)
	}
}

func TestComplete_FailsSessionOnErrorsThatNoSettingFixes(t *testing.T) {
	for _, c := range []struct {
		status   int
		message  string
		expected error
	}{
		{
			400, "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified",
			llm.ErrSignature,
		},
		{400, "Expected `thinking` or `redacted_thinking`, but found `tool_use`", llm.ErrSignature},
		{400, "thinking is enabled but reasoning_content is missing in assistant tool call message", llm.ErrSignature},
		{400, "messages.3: the final block in an assistant message cannot be `thinking`", llm.ErrRejected},
		{403, "This model requires moderation. Your input was flagged for violence", llm.ErrRejected},
		{400, "decoded body exceeds 50331648 bytes", llm.ErrTooLong},
		{400, "output_config.effort: unknown value", llm.ErrSettings},
		{400, `"m" does not support thinking`, llm.ErrSettings},
	} {
		settings := startScripted(t, scripted.Steps(scripted.Reply{Status: c.status, Text: c.message})).Model("openai")
		settings.Effort = "high"
		_, err := openClient(t, settings).Complete(t.Context(), helloRequest)
		require.ErrorIs(t, err, c.expected, c.message)
	}
}

func TestComplete_RedactsHeaderCredentialWithoutItsScheme(t *testing.T) {
	server := startScripted(t, scripted.Steps(scripted.Reply{Status: 400, Text: "no quota for the-gateway-key"}))
	for _, scheme := range []string{"Bearer", "bearer", "Basic", "Token"} {
		settings := server.Model("anthropic")
		settings.Headers = map[string]string{"X-Gateway-Authorization": scheme + " the-gateway-key"}
		_, err := openClient(t, settings).Complete(t.Context(), helloRequest)
		require.ErrorContains(t, err, "no quota for [redacted]", scheme)
	}
}

// delayedTransport gives one response to every request after delay, without a network, for use with synctest.
type delayedTransport struct {
	delay  time.Duration
	status int
	body   string
}

func (d delayedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	httptrace.ContextClientTrace(r.Context()).WroteRequest(httptrace.WroteRequestInfo{})
	time.Sleep(d.delay)
	header := http.Header{"Content-Type": {"text/event-stream"}}
	return &http.Response{StatusCode: d.status, Header: header, Body: io.NopCloser(strings.NewReader(d.body))}, nil
}

func TestComplete_CountsErrorAfterHiddenReasoning(t *testing.T) {
	originalTransport := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = originalTransport })
	const delay = 200 * time.Second
	for _, transport := range []delayedTransport{
		{delay, 200, joinEvents(`{"type":"response.failed","response":{"error":{"code":"server_error"}}}`)},
		{delay, 200, joinEvents(`{"type":"error","code":"server_error"}`)},
		{delay, 408, "upstream timeout"},
		{delay, 500, "upstream connection closed"},
	} {
		synctest.Test(t, func(t *testing.T) {
			http.DefaultTransport = transport
			settings := (&scripted.Server{URL: "http://127.0.0.1"}).Model("responses")
			reply, err := openClient(t, settings).Complete(t.Context(), helloRequest)
			require.ErrorIs(t, err, llm.ErrUnavailable)
			require.True(t, reply.Incomplete, transport.body)
			require.EqualValues(t, 200*60, reply.Usage.Output, transport.body)
		})
	}
}

func TestComplete_IgnoresResponsesItemsThatAreNotObjects(t *testing.T) {
	reply, err := completeWithResponse(t, "responses", http.StatusOK, joinEvents(
		`{"type":"response.output_item.done","item":null}`, `{"type":"response.output_item.done"}`,
		`{"type":"response.completed","response":{}}`))
	require.NoError(t, err)
	require.JSONEq(t, `[]`, string(reply.Native.Content))
}
