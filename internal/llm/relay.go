package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"samovar/internal/session"
)

// ListRelayAPIs returns the APIs that Relay accepts, the configured one first.
func (c *Client) ListRelayAPIs() []API {
	return map[API][]API{
		APIMessages: {APIMessages}, APIResponses: {APIResponses, APIChat}, APIChat: {APIChat, APIResponses},
		APIOllama: {APIChat},
	}[c.api]
}

// inlineData matches the start of a base64 image or document.
var inlineData = regexp.MustCompile(`;base64,|"data":"`)

// Relay sends a request that another program wrote, with this client's key and settings.
func (c *Client) Relay(
	ctx context.Context, api API, header http.Header, fields map[string]json.RawMessage,
) (Reply, RawResponse, error) {
	body, size := object{}, 0
	for name, value := range fields {
		body[name] = value
		size += len(value)
		for _, match := range inlineData.FindAllIndex(value, -1) {
			size -= max(bytes.IndexByte(value[match[1]:], '"')-tokensPerImage*BytesPerToken, 0)
		}
	}
	c.limitOutput(api, body)
	c.applySettings(api, body)
	return c.exchange(ctx, api, header, body, size/BytesPerToken)
}

// limitOutput lowers a program's limit on output tokens to model.output_tokens, if that is set.
func (c *Client) limitOutput(api API, body object) {
	limit, field := int64(c.settings.OutputTokens), "max_tokens"
	switch {
	case limit == 0:
		return
	case api == APIResponses:
		field = "max_output_tokens"
	case api == APIChat && body["max_completion_tokens"] != nil:
		field = "max_completion_tokens"
		delete(body, "max_tokens")
	}
	if requestedTokens := gjson.ParseBytes(encodeJSON(body[field])).Int(); requestedTokens <= 0 ||
		requestedTokens > limit {
		body[field] = limit
	}
}

// ReplaceCalls returns the body with its tool calls, original, replaced one for one. All else stays as it was.
func (r RawResponse) ReplaceCalls(api API, originalCalls, calls []session.ToolCall) []byte {
	schema := callSchemas[api]
	switch {
	case slices.Equal(originalCalls, calls):
		return r.Body
	case !r.IsStream():
		path := map[API]string{
			APIMessages: "content", APIResponses: "output", APIChat: "choices.0.message.tool_calls",
		}[api]
		return []byte(setField(string(r.Body), path, schema.setCalls(gjson.GetBytes(r.Body, path).Raw, calls)))
	}
	mapEvent := map[API]func([]session.ToolCall) eventMapper{
		APIMessages: replaceMessagesCalls, APIResponses: replaceResponsesCalls, APIChat: replaceChatCalls,
	}[api](calls)
	var stream []byte
	for event := range r.readEvents() {
		if event.Type != "" {
			stream = fmt.Appendf(stream, "event: %s\n", event.Type)
		}
		stream = fmt.Appendf(stream, "data: %s\n\n",
			bytes.ReplaceAll([]byte(mapEvent(gjson.Parse(event.Data), event.Data)), []byte("\n"), nil))
	}
	return stream
}

// eventMapper returns the new data of a server-sent event. Each call's arguments go into its first delta.
type eventMapper func(event gjson.Result, data string) string

func replaceChatCalls(calls []session.ToolCall) eventMapper {
	return func(event gjson.Result, data string) string {
		const path = "choices.0.delta.tool_calls"
		if len(event.Get(path).Array()) == 0 {
			return data
		}
		parts := []json.RawMessage{}
		for index, call := range calls {
			parts = append(parts,
				json.RawMessage(callSchemas[APIChat].setCall(fmt.Sprintf(`{"index":%d,"type":"function"}`, index),
					call)))
		}
		calls = nil
		return setField(data, path, parts)
	}
}

func replaceMessagesCalls(calls []session.ToolCall) eventMapper {
	pendingArguments := map[int64]json.RawMessage{}
	return func(event gjson.Result, data string) string {
		index, block := event.Get("index").Int(), event.Get("content_block")
		switch {
		case callSchemas[APIMessages].isCall(block) && len(calls) > 0:
			call := calls[0]
			calls = calls[1:]
			if len(block.Get("input").Map()) == 0 {
				pendingArguments[index], call.Arguments = normalizeArguments(call.Arguments), "{}"
			}
			return setField(data, "content_block", json.RawMessage(callSchemas[APIMessages].setCall(block.Raw, call)))
		case event.Get("delta.type").Str == "input_json_delta":
			defer delete(pendingArguments, index)
			return setField(data, "delta.partial_json", string(pendingArguments[index]))
		}
		return data
	}
}

func replaceResponsesCalls(calls []session.ToolCall) eventMapper {
	schema := callSchemas[APIResponses]
	byIndex, argumentsSent := map[int64]session.ToolCall{}, map[int64]bool{}
	return func(event gjson.Result, data string) string {
		index, item := event.Get("output_index").Int(), event.Get("item")
		if _, isKnown := byIndex[index]; !isKnown && schema.isCall(item) && len(byIndex) < len(calls) {
			byIndex[index] = calls[len(byIndex)]
		}
		call, isCall := byIndex[index]
		arguments := string(normalizeArguments(call.Arguments))
		switch eventType := event.Get("type").Str; {
		case event.Get("response.output").IsArray():
			return setField(data, "response.output", schema.setCalls(event.Get("response.output").Raw, calls))
		case !isCall:
		case eventType == "response.output_item.added":
			return setField(data, "item", json.RawMessage(setField(schema.setCall(item.Raw, call), "arguments", "")))
		case eventType == "response.output_item.done":
			return setField(data, "item", json.RawMessage(schema.setCall(item.Raw, call)))
		case eventType == "response.function_call_arguments.done":
			return setField(setField(data, "arguments", arguments), "name", call.Name)
		case eventType == "response.function_call_arguments.delta":
			if argumentsSent[index] {
				arguments = ""
			}
			argumentsSent[index] = true
			return setField(data, "delta", arguments)
		}
		return data
	}
}
