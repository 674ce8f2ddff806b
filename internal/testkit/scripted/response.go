package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"
)

type object = map[string]any

func encode(v any) string {
	encodedValue, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(encodedValue)
}

// responseWriter writes a reply that may be scripted to break off.
type responseWriter struct {
	http.ResponseWriter
	abortsStream bool
}

// writeEvent sends a server-sent event. name is also the type in data, unless it is "".
func (w *responseWriter) writeEvent(name string, data object) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		data["type"] = name
		_, _ = fmt.Fprintf(w, "event: %s\n", name)
	}
	_, _ = fmt.Fprintf(w, "data: %s\n\n", encode(data))
}

// abortIfScripted closes the connection after the content, and before the usage and the end of the stream.
func (w *responseWriter) abortIfScripted() {
	if w.abortsStream {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintln(w, encode(body))
}

func writeError(w http.ResponseWriter, api string, reply Reply) {
	if reply.RetryAfter != "" {
		w.Header().Set("Retry-After", reply.RetryAfter)
	}
	message := cmp.Or(reply.Text, http.StatusText(reply.Status))
	if api == "ollama" {
		writeJSON(w, reply.Status, object{"error": message})
	} else {
		writeJSON(w, reply.Status, object{"type": "error", "error": object{"type": "api_error", "message": message}})
	}
}

// splitInHalves makes clients join the parts of a text.
func splitInHalves(s string) []string {
	runes := []rune(s)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func (r Request) isStream() bool { return gjson.GetBytes(r.Body, "stream").Bool() }

// chooseStopReason returns the API's name for how the reply ends.
func (r Reply) chooseStopReason(truncatedReason, calls, doneReason string) string {
	switch {
	case r.Truncated:
		return truncatedReason
	case len(r.Calls) > 0:
		return calls
	}
	return doneReason
}
