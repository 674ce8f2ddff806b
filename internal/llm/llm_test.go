package llm_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/llm"
	"samovar/internal/session"
	"samovar/internal/testkit/scripted"
)

var (
	shellTool    = session.Tool{Name: "shell", Schema: []byte(`{"type":"object"}`)}
	helloRequest = llm.Request{Tools: []session.Tool{shellTool}, Turns: []llm.Turn{{Role: session.User, Text: "Hello"}}}
	// providers holds a value for scripted.Server.Model for each API that signs reasoning.
	providers = []string{"anthropic", "responses", "openai"}
)

func joinEvents(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// fixedServer gives one response to every request, and keeps the last request's body.
type fixedServer struct {
	client      *llm.Client
	lastRequest string
}

func startFixedServer(t *testing.T, provider, name string, status int, body string) *fixedServer {
	stubServer := &fixedServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		stubServer.lastRequest = string(request)
		if strings.Contains(body, "data: ") {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	settings := (&scripted.Server{URL: server.URL}).Model(provider)
	settings.Name, settings.Headers = name, map[string]string{"x-gateway-key": "the-gateway-key"}
	stubServer.client = openClient(t, settings)
	return stubServer
}

func completeWithResponse(t *testing.T, provider string, status int, body string) (llm.Reply, error) {
	return startFixedServer(t, provider, "m", status, body).client.Complete(t.Context(), helloRequest)
}

func startScripted(t *testing.T, script scripted.Script) *scripted.Server {
	server := scripted.Start(script)
	t.Cleanup(func() {
		server.Close()
		require.Empty(t, server.TakeViolations())
	})
	return server
}

func openClient(t *testing.T, settings config.Model) *llm.Client {
	client, err := llm.Open(t.Context(), settings)
	require.NoError(t, err)
	return client
}

// appendReply returns request with the reply and a result for each of its calls.
func appendReply(request llm.Request, reply llm.Reply) llm.Request {
	turn := llm.Turn{Message: reply.Message}
	for _, call := range reply.Calls {
		turn.Results = append(turn.Results, session.ToolResult{ID: call.ID, Name: call.Name, Text: "done"})
	}
	request.Turns = append(request.Turns[:len(request.Turns):len(request.Turns)], turn)
	return request
}
