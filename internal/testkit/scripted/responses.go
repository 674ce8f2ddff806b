package scripted

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

func checkResponsesFields(r *Request, body gjson.Result) error {
	switch limit := body.Get("max_output_tokens"); {
	case body.Get("store").Raw != "false":
		return errors.New("this organization retains no data, so store must be false")
	case limit.Exists() && limit.Int() < 16:
		return errors.New("invalid 'max_output_tokens': expected a value >= 16")
	case strings.HasPrefix(r.Model, "gpt-4") && (body.Get("include").Exists() || body.Get("reasoning").Exists()):
		return errors.New("reasoning is not supported with this model")
	case reasoningGPT.MatchString(r.Model) && checkSampling(body) != nil:
		return checkSampling(body)
	}
	return checkFields(body, "model input", `instructions tools tool_choice parallel_tool_calls stream store include
		reasoning text max_output_tokens temperature top_p metadata prompt_cache_key prompt_cache_options service_tier`)
}

func (s *Server) parseResponses(r *Request) error {
	body := gjson.ParseBytes(r.Body)
	r.Model = body.Get("model").Str
	err := checkResponsesFields(r, body)
	for _, tool := range body.Get("tools").Array() {
		err = cmp.Or(err,
			r.addTool(tool.Get("name").Str, tool.Get("description").Str, canonicalize(tool.Get("parameters").Raw)))
	}
	err = cmp.Or(err, r.addMessage("system", body.Get("instructions")))
	wasOutput, previousType := false, ""
	for _, item := range body.Get("input").Array() {
		itemType := cmp.Or(item.Get("type").Str, "message")
		isOutput := itemType == "reasoning" || itemType == "function_call" || item.Get("role").Str == "assistant"
		if isOutput && !wasOutput {
			r.Turn++
			err = cmp.Or(err, r.checkCallsAnswered())
		}
		switch {
		case previousType == "reasoning" && !isOutput:
			err = cmp.Or(err,
				errors.New("an item of type 'reasoning' was provided without its required following item"))
		case isOutput && !wasOutput && itemType != "reasoning" && item.Get("id").Exists() &&
			!strings.HasPrefix(r.Model, "gpt-4"):
			err = cmp.Or(err, fmt.Errorf("item %s was provided without its required 'reasoning' item", item.Get("id")))
		}
		err = cmp.Or(err, r.addItem(itemType, item))
		wasOutput, previousType = isOutput, itemType
	}
	r.prefix.markAutomaticCache()
	return err
}

func (r *Request) addItem(itemType string, item gjson.Result) error {
	switch itemType {
	case "message":
		return r.addMessage(item.Get("role").Str, item.Get("content"))
	case "function_call":
		return r.addCall(item.Get("call_id").Str, item.Get("name").Str, item.Get("arguments").Str)
	case "function_call_output":
		return r.addResult(item.Get("call_id").Str, item.Get("output"))
	case "reasoning":
		// After an edit the provider drops the reasoning silently. An error makes that loss visible to tests.
		if item.Get("encrypted_content").Str != r.prefix.sign("reasoning") {
			return errors.New("the encrypted content of a reasoning item could not be verified")
		}
		r.SignatureCount++
		return nil
	}
	return fmt.Errorf("items are not persisted when store is false, so one of type %q cannot be used", itemType)
}

func (s *Server) buildItems(r Request, reply Reply) []object {
	items := []object{}
	if !strings.HasPrefix(r.Model, "gpt-4") {
		reasoning := object{"type": "reasoning", "id": s.newID("rs"), "summary": []object{}}
		if reply.Reasoning != "" {
			reasoning["summary"] = []object{{"type": "summary_text", "text": reply.Reasoning}}
		}
		if strings.Contains(gjson.GetBytes(r.Body, "include").Raw, `"reasoning.encrypted_content"`) {
			reasoning["encrypted_content"] = r.prefix.sign("reasoning")
		}
		items = append(items, reasoning)
	}
	if reply.Text != "" {
		content := []object{{"type": "output_text", "text": reply.Text, "annotations": []object{}}}
		items = append(items, object{
			"type": "message", "id": s.newID("msg"), "role": "assistant", "status": "completed", "content": content,
		})
	}
	for _, call := range reply.Calls {
		items = append(items, object{
			"type": "function_call", "id": s.newID("fc"), "status": "completed",
			"call_id": call.ID, "name": call.Name, "arguments": call.Args,
		})
	}
	return items
}

func (s *Server) writeResponses(w *responseWriter, r Request, reply Reply) {
	u, items := reply.Usage, s.buildItems(r, reply)
	input := u.Input + u.CacheRead + u.CacheWrite
	startedResponse := object{
		"id": s.newID("resp"), "object": "response", "created_at": 1, "model": r.Model, "status": "in_progress",
	}
	response, status := maps.Clone(startedResponse), reply.chooseStopReason("incomplete", "completed", "completed")
	response["status"], response["output"] = status, items
	response["usage"] = object{
		"input_tokens": input, "output_tokens": u.Output, "total_tokens": input + u.Output,
		"input_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
	}
	if reply.Truncated {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	if !r.isStream() {
		writeJSON(w, http.StatusOK, response)
		return
	}
	w.writeEvent("response.created", object{"response": startedResponse})
	for index, item := range items {
		addedItem, deltaEvent, text := maps.Clone(item), "", ""
		switch item["type"] {
		case "message":
			addedItem["content"], deltaEvent, text = []object{}, "response.output_text.delta", reply.Text
		case "function_call":
			addedItem["arguments"], deltaEvent, text = "", "response.function_call_arguments.delta",
				item["arguments"].(string)
		}
		w.writeEvent("response.output_item.added", object{"output_index": index, "item": addedItem})
		for _, textPart := range splitInHalves(text) {
			if textPart != "" {
				w.writeEvent(deltaEvent, object{"output_index": index, "item_id": item["id"], "delta": textPart})
			}
		}
		w.writeEvent("response.output_item.done", object{"output_index": index, "item": item})
	}
	w.abortIfScripted()
	w.writeEvent("response."+status, object{"response": response})
}
