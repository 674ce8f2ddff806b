package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"samovar/internal/config"
)

// defaultContextTokens is the context window in tokens, unless SetWindow changes it.
const defaultContextTokens = 200_000

// protocol is the part of the server that depends on the API.
type protocol struct {
	// parse fills in the request, and returns an error if it breaks a rule of the API.
	parse func(*Server, *Request) error
	// write sends a reply.
	write func(*Server, *responseWriter, Request, Reply)
	// overflowMessage is the provider's error for a prompt that is too long, with verbs for its size and the window.
	overflowMessage string
}

// Server is a running model server.
type Server struct {
	// URL is the server's root. OpenAI-compatible clients need URL + "/v1".
	URL string

	http *httptest.Server
	mux  *http.ServeMux

	mu            sync.Mutex
	script, probe Script
	window        int
	requests      []Request
	violations    []string
	idCount       int
	// signedCalls holds the IDs of the tool calls that were sent with a thought signature.
	signedCalls map[string]bool
	cache       promptCache
}

// New returns a server that does not listen, for use as an [http.Handler].
func New(script Script) *Server {
	s := &Server{
		mux: http.NewServeMux(), script: script, probe: answerProbe, window: defaultContextTokens,
		signedCalls: map[string]bool{}, cache: promptCache{},
	}
	s.handle("/v1/messages", "messages", protocol{(*Server).parseMessages, (*Server).writeMessages,
		"prompt is too long: %d tokens > %d maximum"})
	s.handle("/v1/responses", "responses", protocol{(*Server).parseResponses, (*Server).writeResponses,
		"Your input of %d tokens exceeds the context window of this model (%d)."})
	s.handle("/v1/chat/completions", "chat", protocol{(*Server).parseChat, (*Server).writeChat,
		"The input token count (%d) exceeds the maximum number of tokens allowed (%d)."})
	s.handle("/api/chat", "ollama", protocol{(*Server).parseOllama, (*Server).writeOllama,
		"the input length %d exceeds the context length %d"})
	return s
}

// Start serves the script on a loopback port. Probes, which offer only the ping tool, or neither tools
// nor images, are answered without it and are not recorded.
func Start(script Script) *Server {
	s := New(script)
	s.http = httptest.NewServer(s)
	s.URL = s.http.URL
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Close stops the server, and cancels the requests that are blocked.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Model returns the settings that reach this server. provider is a value of model.provider,
// or "responses" for provider openai on that API.
func (s *Server) Model(provider string) config.Model {
	m := config.Model{Provider: provider, BaseURL: s.URL, Name: "scripted", APIKey: "scripted-model-key"}
	if provider == "responses" {
		m.Provider, m.API = "openai", provider
	}
	if m.Provider == "openai" {
		m.BaseURL += "/v1"
	}
	return m
}

// SetScript replaces the script.
func (s *Server) SetScript(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// SetProbe replaces the answer to probes.
func (s *Server) SetProbe(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.probe = script
}

// SetContextWindow sets the context window in tokens.
func (s *Server) SetContextWindow(tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window = tokens
}

// Requests returns the requests that have reached the script, answered or not.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// TakeViolations returns and clears the errors of the requests that broke a rule of their API. A client may
// recover from such an error, so tests require that there are none. A prompt that is too long is not one.
func (s *Server) TakeViolations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	violations := s.violations
	s.violations = nil
	return violations
}

func answerProbe(r Request) Reply {
	if r.HasTool("ping") && r.Turn == 0 {
		return CallTool("ping", Args{})
	}
	return Reply{Text: "pong"}
}

func (s *Server) handle(path, api string, p protocol) {
	s.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, httpRequest *http.Request) {
		body, err := io.ReadAll(httpRequest.Body)
		if err != nil {
			return
		}
		header := httpRequest.Header
		r := Request{
			Context: httpRequest.Context(), API: api, Header: header, Body: body,
			Key: header.Get("X-Api-Key") + strings.TrimPrefix(header.Get("Authorization"), "Bearer "),
		}
		script, usage, err := s.admit(&r, p)
		if err != nil {
			writeError(w, api, Reply{Status: http.StatusBadRequest, Text: err.Error()})
			return
		}
		reply := script(r)
		if reply.Status != 0 {
			writeError(w, api, reply)
			return
		}
		reply.Usage = cmp.Or(reply.Usage, usage)
		p.write(s, &responseWriter{ResponseWriter: w, abortsStream: reply.AbortStream}, r, s.completeCalls(reply))
	})
}

// admit checks a request, and returns the script that answers it and its default usage.
func (s *Server) admit(r *Request, p protocol) (Script, Usage, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := errors.New("the body is not JSON")
	if json.Valid(r.Body) {
		err = cmp.Or(p.parse(s, r), r.checkCommonRules())
	}
	if err != nil {
		s.violations = append(s.violations, r.API+": "+err.Error())
		return nil, Usage{}, err
	}
	if tokens := r.prefix.getTokens(); tokens > s.window {
		return nil, Usage{}, fmt.Errorf(p.overflowMessage, tokens, s.window)
	}
	usage := s.cache.computeUsage(r.prefix)
	if r.isCacheRefresh {
		usage.Output = 0
		return Steps(Reply{Truncated: true}), usage, nil
	}
	if slices.Equal(r.Tools, []string{"ping"}) || len(r.Tools) == 0 && len(r.Images) == 0 {
		return s.probe, usage, nil
	}
	s.requests = append(s.requests, *r)
	return s.script, usage, nil
}

// completeCalls gives each call an ID, and turns its arguments into a string.
func (s *Server) completeCalls(reply Reply) Reply {
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		call := &reply.Calls[i]
		switch call.ID {
		case "":
			call.ID = s.newID("toolu")
		case NoID:
			call.ID = ""
		}
		if _, ok := call.Args.(string); !ok {
			call.Args = encode(call.Args)
		}
	}
	return reply
}

func (s *Server) newID(prefix string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idCount++
	return fmt.Sprintf("%s_%d", prefix, s.idCount)
}
