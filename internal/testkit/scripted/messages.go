package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

func checkMessagesFields(r *Request, body gjson.Result) error {
	thinking, maxTokens := body.Get("thinking.type").Str, body.Get("max_tokens").Int()
	budget := body.Get("thinking.budget_tokens").Int()
	isAdaptiveOnly, isBudgetOnly := adaptiveOnlyClaude.MatchString(r.Model), budgetOnlyClaude.MatchString(r.Model)
	switch {
	case r.Header.Get("Anthropic-Version") == "":
		return errors.New("anthropic-version: header is required")
	case maxTokens > 128_000, maxTokens > 64_000 && isBudgetOnly:
		return fmt.Errorf("max_tokens: %d is more than the maximum allowed number of output tokens", maxTokens)
	case maxTokens == 0 && (r.isStream() || thinking == "enabled"):
		return errors.New("max_tokens: 0 cannot be combined with stream or a thinking budget")
	case thinking == "enabled" && isAdaptiveOnly, thinking == "adaptive" && isBudgetOnly:
		return fmt.Errorf("thinking.type.%s is not supported for this model", thinking)
	case thinking == "enabled" && (budget < 1024 || budget >= maxTokens):
		return errors.New("thinking.budget_tokens must be at least 1024 and less than max_tokens")
	case isAdaptiveOnly && checkSampling(body) != nil:
		return checkSampling(body)
	}
	return checkFields(body, "model max_tokens messages",
		`system tools tool_choice stream thinking output_config metadata
		temperature top_p top_k stop_sequences context_management cache_control service_tier`)
}

func (s *Server) parseMessages(r *Request) error {
	body := gjson.ParseBytes(r.Body)
	r.Model, r.isCacheRefresh = body.Get("model").Str, body.Get("max_tokens").Raw == "0"
	err := checkMessagesFields(r, body)
	for _, tool := range body.Get("tools").Array() {
		err = cmp.Or(err,
			r.addTool(tool.Get("name").Str, tool.Get("description").Str, canonicalize(tool.Get("input_schema").Raw)))
		r.prefix.markCache(tool.Get("cache_control"))
	}
	err = cmp.Or(err, r.addMessage("system", body.Get("system")))
	role := ""
	for _, message := range body.Get("messages").Array() {
		role = message.Get("role").Str
		if role == "assistant" {
			r.Turn++
			err = cmp.Or(err, r.checkCallsAnswered())
		}
		blocks := message.Get("content").Array()
		if len(blocks) == 0 {
			err = cmp.Or(err, errors.New("all messages must have non-empty content"))
		}
		for _, block := range blocks {
			err = cmp.Or(err, r.addBlock(role, block))
		}
	}
	if role == "assistant" {
		err = cmp.Or(err, errors.New("the conversation must end with a user message"))
	}
	r.prefix.markCache(body.Get("cache_control"))
	return err
}

func (r *Request) addBlock(role string, block gjson.Result) (err error) {
	switch blockType := block.Get("type").Str; {
	case blockType == "thinking":
		return r.checkThinking(block)
	case blockType == "tool_use":
		err = r.addCall(block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw)
	case blockType == "tool_result":
		err = r.addResult(block.Get("tool_use_id").Str, block.Get("content"))
	case role == "assistant":
		_, err = r.addContent(role, block)
	default:
		err = r.addMessage(role, block)
	}
	r.prefix.markCache(block.Get("cache_control"))
	return err
}

// checkThinking requires that nothing before a thinking block has changed, in its own message too. Thinking blocks
// may be dropped from the start and the end of a conversation, so each signature also holds its sequence number.
func (r *Request) checkThinking(block gjson.Result) error {
	number, _, _ := strings.Cut(block.Get("signature").Str, ".")
	sequence, _ := strconv.Atoi(number)
	if block.Get("signature").Str != signThinking(r.prefix, sequence, block.Get("thinking").Str) ||
		r.SignatureCount > 0 && sequence != r.lastSequence+1 {
		//nolint:staticcheck // The provider's text.
		return errors.New("Invalid signature in thinking block. The block is bound to a different conversation.")
	}
	r.SignatureCount, r.lastSequence = r.SignatureCount+1, sequence
	return nil
}

func signThinking(promptPrefix prefix, sequence int, thinking string) string {
	return fmt.Sprintf("%d.%s", sequence, promptPrefix.sign(fmt.Sprint(sequence, thinking)))
}

// buildBlocks puts a signed thinking block before the text and before each call, as current models do.
func buildBlocks(r Request, reply Reply) (blocks []object) {
	promptPrefix, sequence, thinking := r.prefix, r.lastSequence, reply.Reasoning
	addThinking := func() {
		sequence++
		blocks = append(blocks, object{
			"type": "thinking", "thinking": thinking, "signature": signThinking(promptPrefix, sequence, thinking),
		})
		thinking = ""
	}
	if reply.Text != "" {
		addThinking()
		blocks = append(blocks, object{"type": "text", "text": reply.Text})
		promptPrefix.add("assistant", reply.Text)
	}
	for _, call := range reply.Calls {
		addThinking()
		blocks = append(blocks, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": call.Args})
		promptPrefix.addCall(call.Name, call.Args.(string))
	}
	return blocks
}

func (s *Server) writeMessages(w *responseWriter, r Request, reply Reply) {
	stopReason := reply.chooseStopReason("max_tokens", "tool_use", "end_turn")
	usage := object{
		"input_tokens": reply.Usage.Input, "output_tokens": reply.Usage.Output,
		"cache_read_input_tokens": reply.Usage.CacheRead, "cache_creation_input_tokens": reply.Usage.CacheWrite,
	}
	message := object{
		"id": s.newID("msg"), "type": "message", "role": "assistant", "model": r.Model, "content": []object{},
		"usage": usage,
	}
	blocks := buildBlocks(r, reply)
	if !r.isStream() {
		for _, block := range blocks {
			if arguments, isCall := block["input"].(string); isCall {
				block["input"] = json.RawMessage(canonicalize(arguments))
			}
		}
		message["content"], message["stop_reason"] = append([]object{}, blocks...), stopReason
		writeJSON(w, http.StatusOK, message)
		return
	}
	usage["output_tokens"] = 1
	w.writeEvent("message_start", object{"message": message})
	for index, block := range blocks {
		writeBlock(w, index, block)
	}
	w.abortIfScripted()
	w.writeEvent("message_delta", object{
		"delta": object{"stop_reason": stopReason}, "usage": object{"output_tokens": reply.Usage.Output},
	})
	w.writeEvent("message_stop", object{})
}

func writeBlock(w *responseWriter, index int, block object) {
	start := maps.Clone(block)
	var deltas []object
	for _, field := range []string{"text", "thinking", "signature", "input"} {
		value, isPresent := block[field].(string)
		if !isPresent {
			continue
		}
		deltaType, deltaField, parts := field+"_delta", field, splitInHalves(value)
		start[field] = ""
		switch field {
		case "input":
			start[field], deltaType, deltaField = object{}, "input_json_delta", "partial_json"
		case "signature":
			parts = []string{value}
		}
		for _, textPart := range parts {
			deltas = append(deltas, object{"type": deltaType, deltaField: textPart})
		}
	}
	w.writeEvent("content_block_start", object{"index": index, "content_block": start})
	for _, delta := range deltas {
		w.writeEvent("content_block_delta", object{"index": index, "delta": delta})
	}
	w.writeEvent("content_block_stop", object{"index": index})
}
