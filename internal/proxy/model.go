package proxy

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"samovar/internal/llm"
	"samovar/internal/session"
)

const maxModelRequestBytes = 32 << 20

// ModelProxy lets a program in a sandbox make plain calls to one model. The program
// holds a dummy key; the real one is added on the host.
type ModelProxy struct {
	Client *llm.Client
	// Key is the dummy key.
	Key         string
	Interceptor CallInterceptor

	// mu admits one request at a time, which bounds the memory that a program can take up here.
	mu sync.Mutex
}

// ModelCall is one request of the program.
type ModelCall struct {
	API llm.API
	// History is the request's conversation.
	History json.RawMessage
	// Send makes the request with history in place of History.
	Send func(ctx context.Context, history json.RawMessage) (llm.Reply, error)
}

// CallInterceptor meters the calls of a ModelProxy, and applies the session's permissions.
type CallInterceptor interface {
	// PermitsTool says whether the model may be offered a tool.
	PermitsTool(tool string) bool
	// Call sends a request, or refuses to. The program receives the calls in the returned reply,
	// which may differ from the model's.
	Call(ModelCall) (llm.Reply, error)
}

var apiPaths = map[string]llm.API{
	"/v1/messages": llm.APIMessages, "/v1/responses": llm.APIResponses, "/v1/chat/completions": llm.APIChat,
}

// ServeHTTP holds each reply back until it is whole, counted and checked against the permissions.
func (m *ModelProxy) ServeHTTP(response http.ResponseWriter, r *http.Request) {
	api := apiPaths[r.URL.Path]
	w := &replyWriter{ResponseWriter: response, api: api}
	if !IsAuthorized(r, m.Key) {
		w.writeError(http.StatusUnauthorized, "wrong key")
		return
	}
	if r.Method != http.MethodPost || !slices.Contains(m.Client.ListRelayAPIs(), api) {
		w.writeError(http.StatusNotFound,
			fmt.Sprintf("only calls of the %s API are served", m.Client.ListRelayAPIs()[0]))
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	body, err := io.ReadAll(http.MaxBytesReader(response, r.Body, maxModelRequestBytes))
	if err != nil {
		w.writeError(http.StatusRequestEntityTooLarge,
			fmt.Sprintf("a request may have at most %d MiB", maxModelRequestBytes>>20))
		return
	}
	fields, err := m.filterRequest(api, body)
	if err != nil {
		w.writeError(http.StatusBadRequest, err.Error())
		return
	}

	stopKeepAlive := func() {}
	if string(fields["stream"]) == "true" {
		stopKeepAlive = sync.OnceFunc(w.startKeepAlive())
	}
	defer stopKeepAlive() // After a panic, a write to the finished response would crash the process.
	var raw llm.RawResponse
	var originalCalls []session.ToolCall
	sendRequest := func(ctx context.Context, history json.RawMessage) (reply llm.Reply, err error) {
		fields[api.HistoryField()] = history
		reply, raw, err = m.Client.Relay(ctx, api, filterHeaders(r.Header), fields)
		originalCalls = slices.Clone(reply.Calls)
		return reply, err
	}
	reply, err := m.Interceptor.Call(ModelCall{API: api, History: fields[api.HistoryField()], Send: sendRequest})
	stopKeepAlive()
	if upstream, ok := errors.AsType[*llm.Error](err); ok {
		w.writeError(http.StatusBadRequest, upstream.Message)
	} else if err != nil {
		w.writeError(http.StatusBadRequest, "the session has ended")
	} else {
		w.Header().Set("Content-Type", raw.ContentType)
		_, _ = w.Write(raw.ReplaceCalls(api, originalCalls, reply.Calls))
	}
}

// IsAuthorized reports whether a request bears the key, in the manner of either API.
func IsAuthorized(r *http.Request, key string) bool {
	is := func(givenKey string) bool { return subtle.ConstantTimeCompare([]byte(givenKey), []byte(key)) == 1 }
	return is(r.Header.Get("X-Api-Key")) || is(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// filterHeaders keeps the headers that identify the client and its features to the provider.
func filterHeaders(allHeaders http.Header) http.Header {
	forwardedHeaders := http.Header{}
	for name, values := range allHeaders {
		if name == "Anthropic-Beta" || name == "User-Agent" || name == "X-App" ||
			strings.HasPrefix(name, "X-Stainless-") || strings.HasPrefix(name, "X-Claude-Code-") {
			forwardedHeaders[name] = values
		}
	}
	return forwardedHeaders
}
