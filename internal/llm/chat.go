package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"samovar/internal/session"
)

// emptyContent replaces the content of an empty assistant message, which Kimi rejects.
const emptyContent = "…"

func (c *Client) encodeChat(r Request) object {
	var messages []any
	if r.System != "" {
		messages = append(messages, object{"role": "system", "content": r.System})
	}
	for _, turn := range foldNotices(r.Turns) {
		if turn.Role == session.User {
			messages = append(messages, encodeChatUser(turn.Message))
			continue
		}
		messages = append(messages, encodeChatAssistant(turn.Message))
		for _, result := range turn.Results {
			messages = append(messages, object{"role": "tool", "tool_call_id": result.ID, "content": result.Text})
		}
	}
	body := object{"messages": messages, "max_tokens": cmp.Or(r.MaxOutput, c.OutputTokens)}
	if len(r.Tools) > 0 {
		body["tools"] = encodeChatTools(r.Tools)
	}
	if r.CacheKey != "" && c.isHostInDomains("api.openai.com") {
		body["prompt_cache_key"] = r.CacheKey
	}
	return body
}

// foldNotices appends each notice to the tool result before it. Some chat templates reject a user message
// after a tool result, and others discard the reasoning before one.
func foldNotices(turns []Turn) []Turn {
	var foldedTurns []Turn
	for _, turn := range turns {
		if turn.Notice == "" || len(foldedTurns) == 0 || len(foldedTurns[len(foldedTurns)-1].Results) == 0 {
			foldedTurns = append(foldedTurns, turn)
			continue
		}
		previousTurn := &foldedTurns[len(foldedTurns)-1]
		previousTurn.Results = slices.Clone(previousTurn.Results)
		previousTurn.Results[len(previousTurn.Results)-1].Text += "\n\n" + turn.Text
	}
	return foldedTurns
}

func encodeChatTools(tools []session.Tool) []object {
	var encodedTools []object
	for _, tool := range tools {
		function := object{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}
		encodedTools = append(encodedTools, object{"type": "function", "function": function})
	}
	return encodedTools
}

func encodeChatUser(m session.Message) object {
	if len(m.Images) == 0 {
		return object{"role": "user", "content": m.Text}
	}
	parts := []object{{"type": "text", "text": m.Text}}
	for _, image := range m.Images {
		parts = append(parts, object{"type": "image_url", "image_url": object{"url": encodeDataURL(image)}})
	}
	return object{"role": "user", "content": parts}
}

func encodeChatAssistant(m session.Message) json.RawMessage {
	message := string(buildChatMessage(m))
	if m.Native != nil && API(m.Native.API) == APIChat {
		message = string(m.Native.Content)
	}
	if len(m.Calls) > 0 {
		message = setField(message, "tool_calls",
			callSchemas[APIChat].setCalls(gjson.Get(message, "tool_calls").Raw, m.Calls))
	}
	return json.RawMessage(message)
}

// buildChatMessage returns the unsigned parts of an assistant message.
func buildChatMessage(m session.Message) json.RawMessage {
	message := object{"role": "assistant"}
	if m.Text != "" || len(m.Calls) == 0 {
		message["content"] = cmp.Or(m.Text, emptyContent)
	}
	var calls []json.RawMessage
	for _, call := range m.Calls {
		calls = append(calls, json.RawMessage(callSchemas[APIChat].setCall(`{"type":"function"}`, call)))
		message["tool_calls"] = calls
	}
	for _, thought := range m.Thoughts {
		if strings.HasPrefix(thought.Field, "reasoning") {
			message[thought.Field] = thought.Text
		}
	}
	return encodeJSON(message)
}

// addChatCacheBreakpoints marks the system message and the last one, without which gateways do not cache for
// Claude. It asks for the one-hour cache, because a cache entry cannot be refreshed over this API.
func addChatCacheBreakpoints(encodedMessages json.RawMessage) json.RawMessage {
	if bytes.Contains(encodedMessages, []byte(`"cache_control":`)) {
		return encodedMessages // A relayed request has its own.
	}
	var markedMessages []json.RawMessage
	messages := gjson.ParseBytes(encodedMessages).Array()
	for index, message := range messages {
		text, role := message.Raw, message.Get("role").Str
		// Every message gets the list form, so that it stays the same when the breakpoint moves on.
		if content := message.Get("content"); role != "assistant" && content.Str != "" {
			text = setField(text, "content", []object{{"type": "text", "text": content.Str}})
		}
		parts := gjson.Get(text, "content").Array()
		isBoundary := index == len(messages)-1 || index == 0 && role == "system"
		if lastIndex := len(parts) - 1; isBoundary && lastIndex >= 0 && parts[lastIndex].IsObject() {
			text = setField(text, joinPath("content", lastIndex, "cache_control"),
				object{"type": "ephemeral", "ttl": "1h"})
		}
		markedMessages = append(markedMessages, json.RawMessage(text))
	}
	return encodeJSON(markedMessages)
}
