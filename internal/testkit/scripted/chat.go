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

func checkChatFields(r *Request, body gjson.Result) error {
	switch {
	case responsesOnlyGPT.MatchString(r.Model) && body.Get("tools").Exists() && body.Get("reasoning_effort").
		Str != "none":
		return fmt.Errorf("function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
			"To use function tools, use /v1/responses", r.Model)
	case reasoningGPT.MatchString(r.Model) && body.Get("max_tokens").Exists():
		return errors.New("unsupported parameter: 'max_tokens' is not supported with this model. " +
			"Use 'max_completion_tokens' instead")
	case reasoningGPT.MatchString(r.Model) && checkSampling(body) != nil:
		return checkSampling(body)
	}
	return checkFields(body, "model messages", `tools tool_choice parallel_tool_calls stream stream_options max_tokens
		max_completion_tokens reasoning_effort verbosity temperature top_p top_k seed stop response_format
		prompt_cache_key service_tier`)
}

// parseChat applies the rules of OpenAI's API, and those of Gemini and OpenRouter for returning signatures.
func (s *Server) parseChat(r *Request) error {
	err := s.parseChatMessages(r)
	if !strings.Contains(r.Model, "claude") {
		r.prefix.markAutomaticCache()
	}
	return cmp.Or(checkChatFields(r, gjson.ParseBytes(r.Body)), err)
}

func (s *Server) parseChatMessages(r *Request) (err error) {
	body := gjson.ParseBytes(r.Body)
	r.Model = body.Get("model").Str
	for _, tool := range body.Get("tools.#.function").Array() {
		err = cmp.Or(err,
			r.addTool(tool.Get("name").Str, tool.Get("description").Str, canonicalize(tool.Get("parameters").Raw)))
	}
	for _, message := range body.Get("messages").Array() {
		role := message.Get("role").Str
		switch role {
		case "tool":
			err = cmp.Or(err, r.addResult(message.Get("tool_call_id").Str, message.Get("content")))
			continue
		case "assistant":
			r.Turn++
			err = cmp.Or(err, s.checkChatSignatures(r, message))
		}
		err = cmp.Or(err, r.addMessage(role, message.Get("content")))
		for _, image := range message.Get("images").Array() {
			r.addImage("", image.Str)
		}
		for _, call := range message.Get("tool_calls").Array() {
			err = cmp.Or(err,
				r.addCall(call.Get("id").Str, call.Get("function.name").Str, call.Get("function.arguments").String()))
		}
	}
	return err
}

func (s *Server) checkChatSignatures(r *Request, message gjson.Result) error {
	call, details := message.Get("tool_calls.0"), message.Get("reasoning_details").Array()
	id := call.Get("id").Str
	if s.signedCalls[id] && call.Get("extra_content.google.thought_signature").Str != "signed "+id {
		return errors.New("function call is missing a thought_signature in functionCall parts")
	}
	for _, detail := range details {
		if detail.Get("signature").Str != r.prefix.sign(detail.Get("text").Str) {
			return errors.New("invalid signature in thinking block: it is bound to a different conversation")
		}
		r.SignatureCount++
	}
	return nil
}

func (s *Server) buildChatCalls(reply Reply) (calls []object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for index, c := range reply.Calls {
		call := object{
			"index": index, "id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": c.Args},
		}
		if index == 0 && c.ID != "" {
			call["extra_content"], s.signedCalls[c.ID] = object{
				"google": object{"thought_signature": "signed " + c.ID},
			}, true
		}
		calls = append(calls, call)
	}
	return calls
}

func (s *Server) writeChat(w *responseWriter, r Request, reply Reply) {
	u, finishReason, id := reply.Usage, reply.chooseStopReason("length", "tool_calls", "stop"), s.newID("chatcmpl")
	input := u.Input + u.CacheRead + u.CacheWrite
	usage := object{
		"prompt_tokens": input, "completion_tokens": u.Output, "total_tokens": input + u.Output,
		"prompt_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
	}
	wrapFields := func(objectType string, fields object) object {
		maps.Copy(fields, object{"id": id, "object": objectType, "created": 1, "model": r.Model})
		return fields
	}
	buildDetails := func(text, signature string) []object {
		return []object{{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}}
	}
	message, calls, signature := object{"role": "assistant"}, s.buildChatCalls(reply), r.prefix.sign(reply.Reasoning)
	if reply.Reasoning != "" {
		message["reasoning_content"] = reply.Reasoning
	}
	if !r.isStream() {
		maps.Copy(message, object{
			"content": reply.Text, "tool_calls": calls, "reasoning_details": buildDetails(reply.Reasoning, signature),
		})
		choice := object{"index": 0, "message": message, "finish_reason": finishReason}
		writeJSON(w, http.StatusOK, wrapFields("chat.completion", object{"usage": usage, "choices": []object{choice}}))
		return
	}

	writeDelta := func(delta object, finishReason any) {
		choice := object{"index": 0, "delta": delta, "finish_reason": finishReason}
		w.writeEvent("", wrapFields("chat.completion.chunk", object{"choices": []object{choice}}))
	}
	writeDelta(message, nil)
	for _, textPart := range splitInHalves(reply.Reasoning) {
		writeDelta(object{"reasoning_details": buildDetails(textPart, "")}, nil)
	}
	writeDelta(object{"reasoning_details": buildDetails("", signature)}, nil)
	for _, textPart := range splitInHalves(reply.Text) {
		writeDelta(object{"content": textPart}, nil)
	}
	for index, call := range calls {
		parts := splitInHalves(reply.Calls[index].Args.(string))
		call["function"].(object)["arguments"] = parts[0]
		writeDelta(object{"tool_calls": []object{call}}, nil)
		writeDelta(object{"tool_calls": []object{{"index": index, "function": object{"arguments": parts[1]}}}}, nil)
	}
	w.abortIfScripted()
	writeDelta(object{}, finishReason)
	if gjson.GetBytes(r.Body, "stream_options.include_usage").Bool() {
		w.writeEvent("", wrapFields("chat.completion.chunk", object{"choices": []object{}, "usage": usage}))
	}
	_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
}
