package llm

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"samovar/internal/session"
)

// encodeResponses writes a stateless request: the input holds the whole conversation.
func (c *Client) encodeResponses(r Request) object {
	var input []any
	if r.System != "" {
		// GPT-6.2 and later put "instructions" after the conversation, where it is never cached.
		input = append(input, object{"role": "developer", "content": r.System})
	}
	for _, turn := range r.Turns {
		input = append(input, encodeItems(turn.Message)...)
		for _, result := range turn.Results {
			input = append(input, object{"type": "function_call_output", "call_id": result.ID, "output": result.Text})
		}
	}
	body := object{"input": input, "max_output_tokens": cmp.Or(r.MaxOutput, c.OutputTokens)}
	var tools []object
	for _, tool := range r.Tools {
		// Strict mode is the default here, and would make every optional argument required.
		tools = append(tools, object{
			"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.Schema,
			"strict": false,
		})
	}
	if tools != nil {
		body["tools"] = tools
	}
	if r.CacheKey != "" {
		body["prompt_cache_key"] = r.CacheKey
	}
	return body
}

func encodeItems(m session.Message) []any {
	items, found := getNativeItems(APIResponses, m)
	switch {
	case found:
		return items
	case m.Role == session.User:
		parts := []object{{"type": "input_text", "text": m.Text}}
		for _, image := range m.Images {
			parts = append(parts, object{"type": "input_image", "image_url": encodeDataURL(image), "detail": "auto"})
		}
		return []any{object{"role": "user", "content": parts}}
	case m.Text != "":
		items = append(items, object{"role": "assistant", "content": m.Text})
	}
	for _, call := range m.Calls {
		items = append(items, json.RawMessage(callSchemas[APIResponses].setCall(`{"type":"function_call"}`, call)))
	}
	return items
}

func decodeResponses(raw RawResponse) (Reply, error) {
	if !raw.IsStream() {
		response, err := parseWholeBody(raw, "output")
		return buildResponsesReply(response, nil), err
	}
	var items []gjson.Result
	var streamedText strings.Builder
	for event := range raw.readEvents() {
		if !json.Valid([]byte(event.Data)) {
			continue
		}
		switch data := gjson.Parse(event.Data); cmp.Or(data.Get("type").Str, event.Type) {
		case "response.output_item.done":
			items = append(items, data.Get("item"))
		case "response.completed", "response.incomplete":
			return buildResponsesReply(data.Get("response"), items), nil
		case "response.failed":
			reply := buildResponsesReply(data.Get("response"), nil)
			reply.Text = streamedText.String()
			return reply, &reportedError{`{"error":` + cmp.Or(data.Get("response.error").Raw, "null") + `}`}
		case "error":
			return Reply{Text: streamedText.String()}, &reportedError{event.Data}
		default:
			streamedText.WriteString(data.Get("delta").Str)
		}
	}
	return Reply{Text: streamedText.String()}, errIncomplete
}

// buildResponsesReply prefers the streamed items, because some servers leave the final response's output empty.
func buildResponsesReply(response gjson.Result, streamedItems []gjson.Result) Reply {
	reason := response.Get("incomplete_details.reason").Str
	reply := Reply{
		Usage:     parseOpenAIUsage(response.Get("usage"), "input", "output"),
		Truncated: reason == "max_output_tokens", Refused: reason == "content_filter",
		reportedUSD: parseReportedCost(response.Get("usage")),
	}
	items := response.Get("output").Array()
	for index, item := range streamedItems {
		// Azure may send encrypted_content only in the final response.
		if index >= len(items) {
			items = append(items, item)
		} else if item.Get("encrypted_content").Str != "" {
			items[index] = item
		}
	}
	items = slices.DeleteFunc(items, func(item gjson.Result) bool { return !item.IsObject() })
	nativeItems := []json.RawMessage{}
	for _, item := range items {
		nativeItems = append(nativeItems, json.RawMessage(item.Raw))
		switch item.Get("type").Str {
		case "reasoning":
			for _, contentPart := range slices.Concat(item.Get("summary").Array(), item.Get("content").Array()) {
				reply.Thoughts = append(reply.Thoughts, session.Thought{
					Field: "summary", Text: contentPart.Get("text").Str,
				})
			}
		case "message":
			for _, contentPart := range item.Get("content").Array() {
				reply.Text += contentPart.Get("text").Str + contentPart.Get("refusal").Str
				reply.Refused = reply.Refused || contentPart.Get("type").Str == "refusal"
			}
		case "function_call":
			reply.Calls = append(reply.Calls, session.ToolCall{
				ID: item.Get("call_id").Str, Name: item.Get("name").Str, Arguments: item.Get("arguments").String(),
			})
		}
	}
	// The API rejects a reasoning item without the item that it led to, as after a cut-off.
	for len(nativeItems) > 0 && items[len(nativeItems)-1].Get("type").Str == "reasoning" {
		nativeItems = nativeItems[:len(nativeItems)-1]
	}
	reply.Native = &session.Native{API: string(APIResponses), Content: encodeJSON(nativeItems)}
	return reply
}
