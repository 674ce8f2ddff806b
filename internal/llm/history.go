package llm

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"samovar/internal/session"
)

// HistoryField returns the request field that holds the conversation.
func (api API) HistoryField() string {
	if api == APIResponses {
		return "input"
	}
	return "messages"
}

// resultSchema names the JSON fields of a tool result in one API.
type resultSchema struct{ id, content, textType string }

var resultSchemas = map[API]resultSchema{
	APIMessages:  {"tool_use_id", "content", "text"},
	APIResponses: {"call_id", "output", "input_text"},
	APIChat:      {"tool_call_id", "content", "text"},
}

func (s resultSchema) isResult(item gjson.Result) bool {
	return item.Get(s.id).Exists() && item.Get("type").Str != "function_call"
}

// History keeps the conversation of another program append-only from the provider's point of view. The program
// does not know the notices that Samovar adds, receives blocked calls in altered form, and may drop signatures.
// The zero value is ready to use.
type History struct {
	// messages maps the ID of a tool call to the message that made it.
	messages map[string]session.Message
	// notices maps the ID of a tool call to the text that is appended to its result.
	notices map[string]string
	// dropped holds the signatures that the provider has rejected.
	dropped map[string]bool
}

// AddReply records a message as the model sent it.
func (h *History) AddReply(m session.Message) {
	if h.messages == nil {
		h.messages = map[string]session.Message{}
	}
	for _, call := range m.Calls {
		h.messages[call.ID] = m
	}
}

// AddNotice appends text to the result of a call in this and every later request.
func (h *History) AddNotice(callID, text string) {
	if h.notices == nil {
		h.notices = map[string]string{}
	}
	h.notices[callID] = text
}

// DropSignatures leaves the signed reasoning in history out of every later request, which providers allow
// after the program has edited its conversation. It reports whether there was any.
func (h *History) DropSignatures(api API, history json.RawMessage) bool {
	if h.dropped == nil {
		h.dropped = map[string]bool{}
	}
	countBefore := len(h.dropped)
	mapItems(api, h.Restore(api, history), func(item gjson.Result) string {
		if signature := getSignature(item); signature != "" {
			h.dropped[signature] = true
		}
		return item.Raw
	})
	return len(h.dropped) > countBefore
}

func getSignature(item gjson.Result) string {
	if item.Get("type").Str == "redacted_thinking" {
		return item.Get("data").Str
	}
	return item.Get("signature").Str + item.Get("encrypted_content").Str + item.Get("reasoning_details|@ugly").Raw
}

// Restore returns the history of a request as the provider must receive it.
func (h *History) Restore(api API, history json.RawMessage) json.RawMessage {
	calls, results := callSchemas[api], resultSchemas[api]
	return mapItems(api, history, func(item gjson.Result) string {
		if results.isResult(item) {
			return appendText(item, results, h.notices[item.Get(results.id).Str])
		}
		if api == APIChat {
			if message, found := h.messages[item.Get("tool_calls.0.id").Str]; found {
				item = gjson.ParseBytes(encodeChatAssistant(message))
			}
			if h.dropped[getSignature(item)] {
				return deleteField(item.Raw, "reasoning_details")
			}
			return item.Raw
		}
		id := item.Get(calls.id).Str
		originalCalls := h.messages[id].Calls
		index := slices.IndexFunc(originalCalls, func(call session.ToolCall) bool { return call.ID == id })
		switch {
		case h.dropped[getSignature(item)]:
			return ""
		case calls.isCall(item) && index >= 0:
			item = gjson.Parse(calls.setCall(item.Raw, originalCalls[index]))
		}
		if api == APIResponses && len(h.dropped) > 0 && item.Get("type").Str != "reasoning" {
			return deleteField(item.Raw, "id") // An item with an ID needs its reasoning item.
		}
		return item.Raw
	})
}

func appendText(result gjson.Result, schema resultSchema, text string) string {
	switch content := result.Get(schema.content); {
	case text == "":
		return result.Raw
	case content.IsArray():
		return setField(result.Raw, schema.content+".-1", object{"type": schema.textType, "text": text})
	default:
		return setField(result.Raw, schema.content, content.Str+"\n\n"+text)
	}
}

// mapItems passes each item of history through convert, which returns "" to remove it.
// In the Messages API the items are the messages' blocks.
func mapItems(api API, history json.RawMessage, convertItem func(gjson.Result) string) json.RawMessage {
	if api != APIMessages {
		return mapArray(gjson.ParseBytes(history), convertItem)
	}
	return mapArray(gjson.ParseBytes(history), func(message gjson.Result) string {
		if !message.Get("content").IsArray() {
			return message.Raw
		}
		blocks := mapArray(message.Get("content"), convertItem)
		if string(blocks) == "[]" {
			return ""
		}
		return setField(message.Raw, "content", blocks)
	})
}

func mapArray(array gjson.Result, convertItem func(gjson.Result) string) json.RawMessage {
	if !array.IsArray() {
		return json.RawMessage(array.Raw)
	}
	var items []string
	for _, item := range array.Array() {
		if convertedItem := convertItem(item); convertedItem != "" {
			items = append(items, convertedItem)
		}
	}
	return json.RawMessage("[" + strings.Join(items, ",") + "]")
}

// FindToolResults returns the tool results in the history of a request.
func FindToolResults(api API, history json.RawMessage) []session.ToolResult {
	var results []session.ToolResult
	schema := resultSchemas[api]
	mapItems(api, history, func(item gjson.Result) string {
		if schema.isResult(item) {
			var texts []string
			for _, contentPart := range item.Get(schema.content).Array() { // A string is a list of one.
				if text := contentPart.Str + contentPart.Get("text").Str; text != "" {
					texts = append(texts, text)
				}
			}
			results = append(results, session.ToolResult{
				ID: item.Get(schema.id).Str, Text: strings.Join(texts, "\n"), IsError: item.Get("is_error").Bool(),
			})
		}
		return ""
	})
	return results
}
