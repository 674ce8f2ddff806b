package builtin

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"samovar/internal/session"
)

type callPatterns struct{ qwen, parameter, kimi, object, wrapperTags *regexp.Regexp }

var getCallPatterns = sync.OnceValue(func() callPatterns {
	return callPatterns{
		qwen:      regexp.MustCompile(`(?s)<function=([\w.-]+)>(.*?)</function>`),
		parameter: regexp.MustCompile(`<parameter=([\w-]+)>`),
		kimi: regexp.MustCompile(`(?s)<\|tool_call_begin\|>\s*(?:functions\.)?([\w-]+)(?::\d+)?\s*<\|` +
			`tool_call_argument_begin\|>(.*?)<\|tool_call_end\|>`),
		object: regexp.MustCompile(`\{\s*"(?:name|arguments|parameters)"\s*:`),
		// What models write around and between their calls.
		wrapperTags: regexp.MustCompile("(?:\\s|</?tool_calls?>|</?tools>|<\\|tool_calls_section_(?:begin|end)\\|>|" +
			"\\[TOOL_CALLS\\]|```(?:json|xml)?|[\\[\\],])*$"),
	}
})

// stripThinking returns a reply without the reasoning that some servers leave at its start.
func stripThinking(reply string) string {
	if strings.HasPrefix(strings.TrimSpace(reply), "<think>") {
		_, reply, _ = strings.Cut(reply, "</think>")
	}
	return strings.TrimSpace(reply)
}

// extractTextCalls splits a reply into prose and the tool calls that the server failed to parse.
func extractTextCalls(reply string, tools []string) (prose string, calls []session.ToolCall) {
	f, text := getCallPatterns(), stripThinking(reply)
	firstOffset := -1
	addCall := func(at int, name, arguments string) {
		if firstOffset < 0 {
			firstOffset = at
		}
		calls = append(calls, session.ToolCall{Name: name, Arguments: arguments})
	}
	for _, m := range f.qwen.FindAllStringSubmatchIndex(text, -1) {
		addCall(m[0], text[m[2]:m[3]], parseQwenArguments(text[m[4]:m[5]]))
	}
	if calls == nil {
		for _, m := range f.kimi.FindAllStringSubmatchIndex(text, -1) {
			addCall(m[0], text[m[2]:m[3]], text[m[4]:m[5]])
		}
	}
	if calls == nil {
		firstOffset, calls = extractJSONCalls(text, tools)
	}
	if calls == nil {
		return reply, nil
	}
	return f.wrapperTags.ReplaceAllString(text[:firstOffset], ""), calls
}

// parseQwenArguments returns every value as a string. The registry converts those that should not be.
func parseQwenArguments(body string) string {
	arguments := map[string]string{}
	tags := getCallPatterns().parameter.FindAllStringSubmatchIndex(body, -1)
	for i, tag := range tags {
		value := body[tag[1]:]
		if i+1 < len(tags) {
			value = body[tag[1]:tags[i+1][0]]
		}
		value, _, _ = strings.CutLast(value, "</parameter>")
		arguments[body[tag[2]:tag[3]]] = strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n")
	}
	encodedArguments, _ := json.Marshal(arguments)
	return string(encodedArguments)
}

// extractJSONCalls finds {"name": …, "arguments": …} objects for known tools. They count only at the end of a reply,
// since one that prose follows is a quotation.
func extractJSONCalls(text string, tools []string) (firstOffset int, calls []session.ToolCall) {
	const maxObjects = 64
	end := 0
	for _, m := range getCallPatterns().object.FindAllStringIndex(text, maxObjects) {
		var call struct {
			Name                  string
			Arguments, Parameters json.RawMessage
		}
		decoder := json.NewDecoder(strings.NewReader(text[m[0]:]))
		if m[0] < end || decoder.Decode(&call) != nil || !slices.Contains(tools, call.Name) {
			continue
		}
		if calls == nil {
			firstOffset = m[0]
		}
		calls = append(calls, session.ToolCall{
			Name: call.Name, Arguments: string(call.Arguments) + string(call.Parameters),
		})
		end = m[0] + int(decoder.InputOffset())
	}
	if calls == nil || getCallPatterns().wrapperTags.ReplaceAllString(text[end:], "") != "" {
		return 0, nil
	}
	return firstOffset, calls
}
