package llm_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/llm"
	"samovar/internal/session"
	"samovar/internal/testkit/scripted"
)

var twoCallsReply = scripted.Reply{Reasoning: "Hmm.", Text: "Looking.", Calls: []scripted.Call{
	{Name: "shell", Args: `{"b":1,"a":"<x>"}`}, {Name: "shell", Args: `{}`},
}}

func TestComplete_ReplaysSignedReasoningInOrder(t *testing.T) {
	for provider, signaturesPerTurn := range map[string]int{"anthropic": 3, "responses": 1, "openai": 1} {
		server := startScripted(t, scripted.Steps(twoCallsReply))
		client, request := openClient(t, server.Model(provider)), helloRequest
		for turn := range 3 {
			reply, err := client.Complete(t.Context(), request)
			require.NoError(t, err)
			require.Equal(t, "Looking.", reply.Text)
			require.Equal(t, "Hmm.", reply.Thoughts[0].Text)
			require.Equal(t, turn*signaturesPerTurn, server.Requests()[turn].SignatureCount, provider)
			request = appendReply(request, reply)
		}

		request.System = "An edit."
		_, err := client.Complete(t.Context(), request)
		require.ErrorIs(t, err, llm.ErrSignature, provider)
		require.Len(t, server.TakeViolations(), 1)
	}
}

func TestComplete_ContinuesOnAnotherAPIWithoutSignatures(t *testing.T) {
	for _, firstProvider := range providers {
		reply, err := openClient(t, startScripted(t, scripted.Steps(twoCallsReply)).Model(firstProvider)).
			Complete(t.Context(),
				helloRequest)
		require.NoError(t, err)
		for _, secondProvider := range append(providers, "ollama") {
			if secondProvider != firstProvider {
				server := startScripted(t, scripted.Steps(scripted.Reply{Text: "Done."}))
				_, err = openClient(t, server.Model(secondProvider)).Complete(t.Context(),
					appendReply(helloRequest, reply))
				require.NoError(t, err, "%s to %s", firstProvider, secondProvider)
				require.Len(t, server.Requests()[0].Results, 2)
			}
		}
	}
}

func TestDecodeChat_AcceptsCompatibleServersVariants(t *testing.T) {
	chunk := func(call string) string { return `{"choices":[{"delta":{"tool_calls":[` + call + `]}}]}` }
	a, b := `{"function":{"name":"a","arguments":"{\"x\":1}"}}`, `{"function":{"name":"a","arguments":{"x":2}}}`
	for name, body := range map[string]string{
		"no index or id": joinEvents(chunk(a), chunk(b), "[DONE]"),
		"not streamed":   `{"choices":[{"message":{"tool_calls":[` + a + `,` + b + `]}}]}`,
		"interleaved, name repeated": joinEvents(
			chunk(`{"index":0,"function":{"name":"a","arguments":"{\"x\""}}`),
			chunk(`{"index":1,"function":{"name":"a","arguments":"{\"x\":2}"}}`),
			chunk(`{"index":0,"function":{"name":"a","arguments":":1}"}}`), `{"choices":[{"finish_reason":"stop"}]}`),
	} {
		reply, err := completeWithResponse(t, "openai", http.StatusOK, body)
		require.NoError(t, err, name)
		require.Equal(t, []session.ToolCall{{Name: "a", Arguments: `{"x":1}`}, {Name: "a", Arguments: `{"x":2}`}},
			reply.Calls, name)
		require.Positive(t, reply.Usage.Output, "tokens that the server does not count are estimated")
	}
}

func TestDecodeChat_ReadsContentParts(t *testing.T) {
	reply, err := completeWithResponse(t, "openai", http.StatusOK, joinEvents(
		`{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hmm."}]}]}}]}`,
		`{"choices":[{"delta":{"content":[{"type":"text","text":"Hi "}]}}]}`,
		`{"choices":[{"delta":{"content":"there"}}]}`, "[DONE]"))
	require.NoError(t, err)
	require.Equal(t, "Hi there", reply.Text)
	require.Equal(t, "Hmm.", reply.Thoughts[0].Text)
}

func TestDecodeChat_MergesReasoningDetails(t *testing.T) {
	var chunks []string
	for _, detail := range []string{
		`"type":"reasoning.text","text":"On"`, `"type":"reasoning.text","text":"e"`,
		`"type":"reasoning.text","signature":"s1"`,
		`"type":"reasoning.text","text":"Two","signature":"s2"`,
		`"type":"reasoning.encrypted","data":"a"`, `"type":"reasoning.encrypted","data":"b"`,
	} {
		chunks = append(chunks, `{"choices":[{"delta":{"reasoning_details":[{"index":0,`+detail+`}]}}]}`)
	}
	reply, err := completeWithResponse(t, "openai", http.StatusOK, joinEvents(append(chunks, "[DONE]")...))
	require.NoError(t, err)
	require.Equal(t, `[["One","s1"],["Two","s2"],["a"],["b"]]`,
		gjson.GetBytes(reply.Native.Content, "reasoning_details.#.[text,signature,data]").Raw)
}

func TestDecode_DropsReasoningThatWasCutOff(t *testing.T) {
	for provider, body := range map[string]string{
		"anthropic": `{"stop_reason":"max_tokens","content":[{"type":"thinking","thinking":"Hm","signature":""}]}`,
		"responses": `{"incomplete_details":{"reason":"max_output_tokens"},"output":[{"type":"reasoning",` +
			`"id":"rs_1"}]}`,
	} {
		reply, err := completeWithResponse(t, provider, http.StatusOK, body)
		require.NoError(t, err)
		require.True(t, reply.Truncated)
		require.JSONEq(t, "[]", string(reply.Native.Content))
	}
}

func TestDecodeResponses_TakesEncryptedContentFromFinalResponse(t *testing.T) {
	const call = `{"type":"function_call","call_id":"c","name":"shell","arguments":"{}"}`
	server := startFixedServer(t, "responses", "m", http.StatusOK, joinEvents(
		`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1"}}`,
		`{"type":"response.output_item.done","item":`+call+`}`,
		`{"type":"response.completed","response":{"output":[{"type":"reasoning","id":"rs_1",`+
			`"encrypted_content":"late"}]}}`))
	reply, err := server.client.Complete(t.Context(), helloRequest)
	require.NoError(t, err)
	_, err = server.client.Complete(t.Context(), appendReply(helloRequest, reply))
	require.NoError(t, err)
	require.Equal(t, `["late","c","c"]`,
		gjson.Get(server.lastRequest, "[input.1.encrypted_content,input.2.call_id,input.3.call_id]").Raw)
}
