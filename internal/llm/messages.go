package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"samovar/internal/session"
)

// CacheRefreshInterval is the time from the start of a request until its five-minute cache entry must be read again.
const CacheRefreshInterval = 270 * time.Second

// CanRefreshCache reports whether the model supports RefreshCache.
func (c *Client) CanRefreshCache() bool { return c.api == APIMessages && c.hasAdaptiveThinking() }

// RefreshCache repeats r without output, which renews its cache entry for the price of a cache read.
// That costs less than writing every turn to the one-hour cache.
func (c *Client) RefreshCache(ctx context.Context, r Request) (session.Usage, error) {
	reply, err := c.complete(ctx, r, object{"max_tokens": 0, "stream": false})
	reply.Usage.Turns = 0
	return reply.Usage, err
}

// encodeMessages sets two cache breakpoints: after the tools and the system text, which sessions share,
// and at the end of the conversation, which the next turn extends.
func (c *Client) encodeMessages(r Request) object {
	breakpoint := object{"type": "ephemeral"}
	if c.info.vendor == "claude" && !c.CanRefreshCache() {
		breakpoint["ttl"] = "1h" // outlasts a slow test run
	}
	body := object{"max_tokens": cmp.Or(r.MaxOutput, c.OutputTokens)}
	if r.System != "" {
		body["system"] = []object{{"type": "text", "text": r.System, "cache_control": breakpoint}}
	}
	type message struct {
		Role    session.Role `json:"role"`
		Content []any        `json:"content"`
	}
	var messages []message
	var lastBlock any
	addBlock := func(role session.Role, block any) {
		if len(messages) == 0 || messages[len(messages)-1].Role != role {
			messages = append(messages, message{Role: role})
		}
		lastMessage := &messages[len(messages)-1]
		lastMessage.Content, lastBlock = append(lastMessage.Content, block), block
	}
	for _, turn := range r.Turns {
		for _, block := range encodeBlocks(turn.Message) {
			addBlock(turn.Role, block)
		}
		for _, result := range turn.Results {
			addBlock(session.User, object{
				"type": "tool_result", "tool_use_id": result.ID, "content": result.Text, "is_error": result.IsError,
			})
		}
	}
	body["messages"] = messages
	if len(r.Tools) == 0 {
		return body
	}
	var tools []object
	for _, tool := range r.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Schema})
	}
	body["tools"] = tools
	if block, ok := lastBlock.(object); ok {
		block["cache_control"] = breakpoint
	}
	return body
}

func encodeBlocks(m session.Message) []any {
	blocks, found := getNativeItems(APIMessages, m)
	if found {
		return blocks
	}
	for _, image := range m.Images {
		source := object{"type": "base64", "media_type": image.MIME, "data": image.Data}
		blocks = append(blocks, object{"type": "image", "source": source})
	}
	if strings.TrimSpace(m.Text) != "" {
		blocks = append(blocks, object{"type": "text", "text": m.Text})
	}
	for _, call := range m.Calls {
		blocks = append(blocks, json.RawMessage(callSchemas[APIMessages].setCall(`{"type":"tool_use"}`, call)))
	}
	return blocks
}

// contentBlock is a block's start event, and the text of its deltas by field.
type contentBlock struct {
	start  gjson.Result
	deltas map[string]*strings.Builder
}

func (b contentBlock) getField(name string) string {
	if delta := b.deltas[name]; delta != nil {
		return b.start.Get(name).Str + delta.String()
	}
	return b.start.Get(name).Str
}

func (b contentBlock) addDelta(delta gjson.Result) {
	for _, name := range []string{"text", "thinking", "signature", "partial_json"} {
		if deltaField := delta.Get(name); deltaField.Exists() {
			b.deltas[name] = cmp.Or(b.deltas[name], &strings.Builder{})
			b.deltas[name].WriteString(deltaField.Str)
		}
	}
}

// messagesDecoder assembles a reply from events.
type messagesDecoder struct {
	reply  Reply
	blocks []contentBlock
}

func decodeMessages(raw RawResponse) (Reply, error) {
	var d messagesDecoder
	if !raw.IsStream() {
		message, err := parseWholeBody(raw, "content")
		if err != nil {
			return Reply{}, err
		}
		for _, block := range message.Get("content").Array() {
			d.blocks = append(d.blocks, contentBlock{start: block})
		}
		d.update(message.Get("usage"), message.Get("stop_reason").Str)
		return d.buildReply(), nil
	}
	for event := range raw.readEvents() {
		switch data := gjson.Parse(event.Data); cmp.Or(data.Get("type").Str, event.Type) {
		case "message_start":
			d.update(data.Get("message.usage"), "")
		case "content_block_start":
			if json.Valid([]byte(event.Data)) {
				d.blocks = append(d.blocks, contentBlock{data.Get("content_block"), map[string]*strings.Builder{}})
			}
		case "content_block_delta":
			if index := int(data.Get("index").Int()); index >= 0 && index < len(d.blocks) {
				d.blocks[index].addDelta(data.Get("delta"))
			}
		case "message_delta":
			d.update(data.Get("usage"), data.Get("delta.stop_reason").Str)
		case "message_stop":
			return d.buildReply(), nil
		case "error":
			return d.buildReply(), &reportedError{event.Data}
		}
	}
	return d.buildReply(), errIncomplete
}

// update takes in token counts, which are cumulative.
func (d *messagesDecoder) update(usage gjson.Result, stopReason string) {
	u := &d.reply.Usage
	for path, count := range map[string]*int64{
		"input_tokens": &u.Input, "output_tokens": &u.Output,
		"cache_read_input_tokens": &u.CacheRead, "cache_creation_input_tokens": &u.CacheWrite,
		"cache_creation.ephemeral_1h_input_tokens": &d.reply.oneHourCacheWriteTokens,
	} {
		// The top-level counts leave out a compaction at the provider, which is billed as an iteration of its own.
		var total int64
		for _, iteration := range usage.Get("iterations").Array() {
			total += iteration.Get(path).Int()
		}
		*count = cmp.Or(max(usage.Get(path).Int(), total, 0), *count)
	}
	d.reply.reportedUSD = cmp.Or(parseReportedCost(usage), d.reply.reportedUSD)
	d.reply.Truncated = d.reply.Truncated || stopReason == "max_tokens" || stopReason == "model_context_window_exceeded"
	d.reply.Refused = d.reply.Refused || stopReason == "refusal"
}

func (d *messagesDecoder) buildReply() Reply {
	reply, nativeBlocks := d.reply, []json.RawMessage{}
	for _, b := range d.blocks {
		block := b.start.Raw
		switch b.start.Get("type").Str {
		case "text":
			reply.Text += b.getField("text")
			if strings.TrimSpace(b.getField("text")) == "" {
				continue // The API rejects its own blank blocks.
			}
			block = setField(block, "text", b.getField("text"))
		case "thinking":
			reply.Thoughts = append(reply.Thoughts, session.Thought{Field: "thinking", Text: b.getField("thinking")})
			if reply.Truncated && b.getField("signature") == "" {
				continue
			}
			block = setField(setField(block, "thinking", b.getField("thinking")), "signature", b.getField("signature"))
		case "tool_use":
			call := session.ToolCall{
				ID: b.getField("id"), Name: b.getField("name"),
				Arguments: cmp.Or(b.getField("partial_json"), b.start.Get("input").Raw),
			}
			reply.Calls, block = append(reply.Calls, call), callSchemas[APIMessages].setCall(block, call)
		case "":
			continue
		}
		nativeBlocks = append(nativeBlocks, json.RawMessage(block))
	}
	reply.Native = &session.Native{API: string(APIMessages), Content: encodeJSON(nativeBlocks)}
	return reply
}
