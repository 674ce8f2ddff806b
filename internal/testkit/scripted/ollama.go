package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"
)

func (s *Server) parseOllama(r *Request) error {
	fields := checkFields(gjson.ParseBytes(r.Body), "model messages",
		"tools stream think truncate shift options keep_alive")
	return cmp.Or(fields, s.parseChatMessages(r))
}

func (s *Server) writeOllama(w *responseWriter, _ Request, reply Reply) {
	var calls []object
	for _, call := range reply.Calls {
		arguments := call.Args.(string)
		if !gjson.Valid(arguments) { // Ollama parses them itself.
			writeError(w, "ollama", Reply{
				Status: http.StatusInternalServerError, Text: "error parsing tool call: raw=" + arguments,
			})
			return
		}
		calls = append(calls, object{
			"id": call.ID, "function": object{"name": call.Name, "arguments": json.RawMessage(arguments)},
		})
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	writeLine := func(line object) { _, _ = fmt.Fprintln(w, encode(line)) }
	parts, u := splitInHalves(reply.Text), reply.Usage
	writeLine(object{"message": object{"role": "assistant", "content": parts[0], "thinking": reply.Reasoning}})
	writeLine(object{"message": object{"role": "assistant", "content": parts[1], "tool_calls": calls}})
	w.abortIfScripted()
	writeLine(object{
		"done": true, "done_reason": reply.chooseStopReason("length", "stop", "stop"),
		"prompt_eval_count": u.Input + u.CacheRead + u.CacheWrite, "eval_count": u.Output,
	})
}
