package llm

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"samovar/internal/session"
)

// callSchema names the JSON fields of a tool call in one API.
type callSchema struct {
	// itemType is the "type" that distinguishes a call from the other items of its list, or "" if all are calls.
	itemType            string
	id, name, arguments string
	// argumentsAreObject is false where the arguments are a string that holds JSON.
	argumentsAreObject bool
}

var callSchemas = map[API]callSchema{
	APIMessages:  {"tool_use", "id", "name", "input", true},
	APIResponses: {"function_call", "call_id", "name", "arguments", false},
	APIChat:      {"", "id", "function.name", "function.arguments", false},
}

func (s callSchema) isCall(item gjson.Result) bool {
	return s.itemType == "" || item.Get("type").Str == s.itemType
}

// setCall returns item with the values of call. Its other fields, such as a signature, stay.
func (s callSchema) setCall(item string, call session.ToolCall) string {
	var arguments any = string(normalizeArguments(call.Arguments))
	if s.argumentsAreObject {
		arguments = normalizeArguments(call.Arguments)
	}
	return setField(setField(setField(item, s.id, call.ID), s.name, call.Name), s.arguments, arguments)
}

// setCalls returns the JSON array items with its tool calls set to calls, one for one.
func (s callSchema) setCalls(items string, calls []session.ToolCall) json.RawMessage {
	for index, item := range gjson.Parse(items).Array() {
		if s.isCall(item) && len(calls) > 0 {
			items, calls = setField(items, fmt.Sprint(index), json.RawMessage(s.setCall(item.Raw, calls[0]))), calls[1:]
		}
	}
	return json.RawMessage(items)
}

// getNativeItems returns the blocks or items of a message that came from api. Its calls carry the IDs that the
// results refer to, which differ from the server's only if that omitted or repeated them.
func getNativeItems(api API, m session.Message) (items []any, found bool) {
	if m.Native == nil || API(m.Native.API) != api {
		return nil, false
	}
	for _, item := range gjson.ParseBytes(callSchemas[api].setCalls(string(m.Native.Content), m.Calls)).Array() {
		items = append(items, json.RawMessage(item.Raw))
	}
	return items, true
}

// normalizeArguments returns "{}" unless arguments is a JSON object. Servers reject a history that holds
// malformed arguments, even those that their own model wrote.
func normalizeArguments(arguments string) json.RawMessage {
	if !json.Valid([]byte(arguments)) || !gjson.Parse(arguments).IsObject() {
		return json.RawMessage("{}")
	}
	return json.RawMessage(arguments)
}

func setField(document, path string, value any) string {
	changedDocument, _ := sjson.SetRaw(document, path, string(encodeJSON(value))) // fails only for an invalid path
	return changedDocument
}

// joinPath returns a gjson path of field names and indexes.
func joinPath(parts ...any) string {
	return strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(parts...)), " ", ".")
}

func deleteField(document, path string) string {
	changedDocument, _ := sjson.Delete(document, path) // fails only for an invalid path
	return changedDocument
}
