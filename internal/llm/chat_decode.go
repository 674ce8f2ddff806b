package llm

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"samovar/internal/session"
)

// chatDecoder assembles a reply from chunks. It accepts the variants of compatible servers: calls without
// an index or an ID, arguments as an object, content as a list of parts, and usage inside the choice.
type chatDecoder struct {
	reply           Reply
	text, reasoning strings.Builder
	reasoningField  string
	details         []*reasoningDetail
	// signatures holds the message's other fields that must be returned, by name.
	signatures map[string]string
	calls      []*chatCall
	finished   bool
}

type chatCall struct {
	index     int64
	id, name  string
	arguments strings.Builder
	// extraContent holds Gemini's thought signature.
	extraContent string
}

// reasoningDetail is an entry of reasoning_details, which OpenRouter and Vercel stream in parts.
type reasoningDetail struct {
	fields map[string]gjson.Result
	text   strings.Builder
}

// detailTextFields maps the types of reasoning detail that come in parts to the field that is concatenated.
var detailTextFields = map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}

func decodeChat(raw RawResponse) (Reply, error) {
	d := chatDecoder{signatures: map[string]string{}}
	if !raw.IsStream() {
		completion, err := parseWholeBody(raw, "choices.0.message")
		d.addChunk(completion, "message")
		return d.buildReply(), err
	}
	for event := range raw.readEvents() {
		if strings.TrimSpace(event.Data) == "[DONE]" {
			d.finished = true
		}
		if !json.Valid([]byte(event.Data)) {
			continue
		}
		chunk := gjson.Parse(event.Data)
		d.addChunk(chunk, "delta")
		if chunk.Get("error").Type != gjson.Null {
			return d.buildReply(), &reportedError{event.Data}
		}
		if choice := chunk.Get("choices.0"); choice.Get("finish_reason").Str == "error" {
			return d.buildReply(), &reportedError{choice.Raw}
		}
	}
	if !d.finished {
		return d.buildReply(), errIncomplete
	}
	return d.buildReply(), nil
}

func (d *chatDecoder) addChunk(chunk gjson.Result, messageField string) {
	choice := chunk.Get("choices.0")
	for _, usage := range []gjson.Result{choice.Get("usage"), chunk.Get("usage")} {
		if usage.IsObject() {
			d.reply.Usage, d.reply.reportedUSD = parseOpenAIUsage(usage, "prompt", "completion"),
				parseReportedCost(usage)
		}
	}
	if reason := choice.Get("finish_reason").Str; reason != "" {
		d.finished, d.reply.Truncated = true, reason == "length" || reason == "model_context_window_exceeded"
		d.reply.Refused = d.reply.Refused || reason == "content_filter"
	}
	delta := choice.Get(messageField)
	refusal := delta.Get("refusal").Str
	d.reply.Refused = d.reply.Refused || refusal != ""
	d.addContent(delta.Get("content"))
	d.text.WriteString(refusal)
	for _, field := range []string{"reasoning_content", "reasoning", "reasoning_text"} {
		if thought := delta.Get(field); thought.Type == gjson.String {
			d.reasoningField = field
			d.reasoning.WriteString(thought.Str)
			break
		}
	}
	for _, detail := range delta.Get("reasoning_details").Array() {
		d.addDetail(detail)
	}
	for _, field := range []string{"extra_content", "reasoning_opaque"} {
		if value := delta.Get(field); value.Type != gjson.Null {
			d.signatures[field] = value.Raw
		}
	}
	for _, call := range delta.Get("tool_calls").Array() {
		d.addCall(call)
	}
}

func (d *chatDecoder) addContent(content gjson.Result) {
	for _, contentPart := range content.Array() { // A string is a list of one.
		d.text.WriteString(contentPart.Str + contentPart.Get("text").Str)
		for _, thought := range contentPart.Get("thinking").Array() {
			d.reasoning.WriteString(thought.Str + thought.Get("text").Str)
		}
	}
}

func (d *chatDecoder) addDetail(detailDelta gjson.Result) {
	if !detailDelta.IsObject() {
		return
	}
	textField := detailTextFields[detailDelta.Get("type").Str]
	if textField == "" || len(d.details) == 0 || !d.details[len(d.details)-1].isContinuedBy(detailDelta) {
		d.details = append(d.details, &reasoningDetail{fields: map[string]gjson.Result{}})
	}
	detail := d.details[len(d.details)-1]
	for name, value := range detailDelta.Map() {
		if name == textField {
			detail.text.WriteString(value.Str)
		} else if detail.fields[name].String() == "" {
			detail.fields[name] = value
		}
	}
}

// isContinuedBy reports whether part belongs to this entry. A signature ends an entry, since Vercel numbers them all 0.
func (d *reasoningDetail) isContinuedBy(detailDelta gjson.Result) bool {
	index := detailDelta.Get("index")
	return d.fields["type"].Str == detailDelta.Get("type").
		Str && (!index.Exists() || index.Int() == d.fields["index"].Int()) &&
		(d.fields["signature"].Str == "" || detailDelta.Get("text").Str == "" && detailDelta.Get("signature").Str == "")
}

func (d *chatDecoder) addCall(callDelta gjson.Result) {
	index, id, name := callDelta.Get("index").Int(), callDelta.Get("id").Str, callDelta.Get("function.name").Str
	arguments := callDelta.Get("function.arguments").String()
	var call *chatCall
	for _, openCall := range slices.Backward(d.calls) {
		if openCall.index == index {
			call = openCall
			break
		}
	}
	// Some servers number every call 0, and others repeat the name in every part.
	if call == nil || name != "" && call.name != "" &&
		(name != call.name || id != "" && id != call.id ||
			arguments != "" && json.Valid([]byte(call.arguments.String()))) {
		call = &chatCall{index: index}
		d.calls = append(d.calls, call)
	}
	call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
	call.arguments.WriteString(arguments)
	if extraContent := callDelta.Get("extra_content"); extraContent.IsObject() {
		call.extraContent = extraContent.Raw
	}
}

func (d *chatDecoder) buildReply() Reply {
	reply := d.reply
	reply.Text = d.text.String()
	if d.reasoningField != "" || d.reasoning.Len() > 0 {
		reply.Thoughts = []session.Thought{{Field: cmp.Or(d.reasoningField, "content"), Text: d.reasoning.String()}}
	}
	for index, call := range d.calls {
		reply.Calls = append(reply.Calls, session.ToolCall{
			ID: call.id, Name: call.name, Arguments: call.arguments.String(),
		})
		if call.extraContent != "" {
			d.signatures[joinPath("tool_calls", index, "extra_content")] = call.extraContent
		}
	}
	message := string(buildChatMessage(reply.Message))
	for path, value := range d.signatures {
		message = setField(message, path, json.RawMessage(value))
	}
	var details []object
	for _, detail := range d.details {
		fields := object{}
		for name, value := range detail.fields {
			fields[name] = json.RawMessage(value.Raw)
		}
		if textField := detailTextFields[detail.fields["type"].Str]; textField != "" {
			fields[textField] = detail.text.String()
		}
		details = append(details, fields)
	}
	if details != nil {
		message = setField(message, "reasoning_details", details)
	}
	reply.Native = &session.Native{API: string(APIChat), Content: json.RawMessage(message)}
	return reply
}
