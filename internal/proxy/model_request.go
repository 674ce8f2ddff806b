package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"samovar/internal/llm"
)

// allowedFields shape a reply and nothing else. Other fields are dropped: they
// can make the provider search, fetch, store, run code or charge more.
var allowedFields = strings.Fields(`messages input system instructions stream max_tokens max_completion_tokens
	max_output_tokens temperature top_p top_k min_p seed stop stop_sequences frequency_penalty presence_penalty tools
	tool_choice parallel_tool_calls response_format text output_config thinking reasoning reasoning_effort verbosity
	context_management cache_control prompt_cache_key metadata`)

// allowedTypes lists, by field, the types of item that carry their own data.
var allowedTypes = map[string][]string{
	"content": strings.Fields(`text image image_url document tool_use tool_result thinking redacted_thinking
		input_text input_image input_file output_text refusal reasoning_text`),
	"input":  {"", "message", "reasoning", "function_call", "function_call_output"},
	"output": {"input_text", "input_image", "input_file"},
}

// filterRequest returns the fields that are sent in place of the program's. They are encoded
// again, so that the provider cannot read them differently than they were checked.
func (m *ModelProxy) filterRequest(api llm.API, body []byte) (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil || fields == nil {
		return nil, errors.New("the request is not a JSON object")
	}
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return !slices.Contains(allowedFields, name) })
	for name, raw := range fields {
		var value any
		var err error
		switch name {
		case "tools":
			value, err = m.filterTools(api, raw)
		case "messages", "input", "system", "instructions":
			value, err = parseContent(name, raw)
		default:
			continue
		}
		if err == nil {
			fields[name], err = json.Marshal(value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(gjson.ParseBytes(fields["tools"]).Array()) == 0 {
		delete(fields, "tools")
		delete(fields, "tool_choice")
	}
	if fields[api.HistoryField()] == nil {
		return nil, fmt.Errorf("the request has no %s", api.HistoryField())
	}
	return fields, nil
}

// isProviderTool reports whether a tool of this type runs at the provider, or is called in a form that is not checked.
func isProviderTool(api llm.API, toolType string) bool {
	return toolType != "" && toolType != "function" && (toolType != "custom" || api == llm.APIResponses)
}

// filterTools leaves out blocked tools, and refuses those that the provider would run.
func (m *ModelProxy) filterTools(api llm.API, raw []byte) ([]map[string]json.RawMessage, error) {
	var tools, keptTools []map[string]json.RawMessage
	if err := json.Unmarshal(raw, &tools); err != nil {
		return nil, err
	}
	for _, tool := range tools {
		for field, value := range tool {
			if kind := gjson.ParseBytes(value).String(); strings.EqualFold(field, "type") && isProviderTool(api, kind) {
				return nil, fmt.Errorf("a tool of type %.40q would run at the provider", kind)
			}
		}
		if m.Interceptor.PermitsTool(cmp.Or(gjson.GetBytes(tool["function"], "name").Str,
			gjson.ParseBytes(tool["name"]).Str)) {
			keptTools = append(keptTools, tool)
		}
	}
	return keptTools, nil
}

func parseContent(field string, raw []byte) (any, error) {
	var content any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&content); err != nil {
		return nil, err
	}
	return content, checkInline(field, content)
}

// checkInline refuses content that the provider would have to fetch. value lies under the given field.
func checkInline(field string, value any) error {
	switch v := value.(type) {
	case string:
		if field == "file_id" || strings.HasSuffix(field, "url") && !strings.HasPrefix(v, "data:") {
			return fmt.Errorf("%.40s points at something remote; send the data itself", field)
		}
	case []any:
		for _, item := range v {
			if err := checkInline(field, item); err != nil {
				return err
			}
		}
	case map[string]any:
		kind, _ := v["type"].(string)
		// In the Responses API, an item with nothing but an ID refers to stored data.
		isReference := field == "input" && kind == "" && v["role"] == nil
		if allowedKinds := allowedTypes[field]; isReference ||
			allowedKinds != nil && !slices.Contains(allowedKinds, kind) {
			return fmt.Errorf("%s of type %.40q is not allowed", field, kind)
		}
		for name, nestedValue := range v {
			if kind == "tool_use" && name == "input" {
				continue // a tool's arguments mean nothing to the provider
			}
			if err := checkInline(strings.ToLower(name), nestedValue); err != nil {
				return err
			}
		}
	}
	return nil
}
