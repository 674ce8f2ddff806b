package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"samovar/internal/llm"
)

// keepAliveInterval is far below the five minutes after which Claude Code and opencode abandon a silent request.
const keepAliveInterval = 10 * time.Second

// replyWriter keeps a streaming client connected while its reply is held back.
type replyWriter struct {
	http.ResponseWriter
	api llm.API
	// started says that the status line has been sent, so an error must be an event.
	started bool
}

// startKeepAlive sends an empty event at each interval. w must not be used until stop returns.
func (w *replyWriter) startKeepAlive() (stopKeepAlive func()) {
	event := ": keep-alive\n\n"
	if w.api == llm.APIMessages {
		event = "event: ping\ndata: {\"type\": \"ping\"}\n\n"
	}
	stopRequested, keepAliveDone := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(keepAliveDone)
		for ticks := time.Tick(keepAliveInterval); ; {
			select {
			case <-stopRequested:
				return
			case <-ticks:
				w.started = true
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = fmt.Fprint(w, event)
				_ = http.NewResponseController(w.ResponseWriter).Flush()
			}
		}
	}()
	return func() { close(stopRequested); <-keepAliveDone }
}

// writeError answers in a shape that the clients of every API read.
func (w *replyWriter) writeError(status int, message string) {
	const errorType = "invalid_request_error"
	body, _ := json.Marshal(map[string]any{
		"type": "error", "sequence_number": 0, "message": message,
		"error": map[string]string{"type": errorType, "code": errorType, "message": message},
	})
	if w.started {
		_, _ = fmt.Fprintf(w, "event: error\ndata: %s\n\n", body)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
