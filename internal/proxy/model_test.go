package proxy_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/llm"
	"samovar/internal/proxy"
	"samovar/internal/session"
	"samovar/internal/testkit/scripted"
)

// renamingInterceptor blocks the tool "blocked", and renames every call.
type renamingInterceptor struct{ usage session.Usage }

func (*renamingInterceptor) PermitsTool(tool string) bool { return tool != "blocked" }

func (o *renamingInterceptor) Call(call proxy.ModelCall) (llm.Reply, error) {
	reply, err := call.Send(context.Background(), call.History)
	o.usage = o.usage.Add(reply.Usage)
	for i := range reply.Calls {
		reply.Calls[i].Name, reply.Calls[i].Arguments = "renamed", `{"replaced":1}`
	}
	return reply, err
}

func newModelProxy(t *testing.T, provider, name string) (*proxy.ModelProxy, *scripted.Server) {
	reply := scripted.CallTool("shell", scripted.Args{"command": "ls"})
	reply.Usage = scripted.Usage{Input: 7, Output: 3}
	upstream := scripted.Start(scripted.Steps(reply))
	t.Cleanup(upstream.Close)
	settings := upstream.Model(provider)
	settings.Name = name
	client, err := llm.Open(t.Context(), settings)
	require.NoError(t, err)
	return &proxy.ModelProxy{Client: client, Key: "dummy", Interceptor: &renamingInterceptor{}}, upstream
}

func postRequest(proxy *proxy.ModelProxy, path, key, body string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+key)
	proxy.ServeHTTP(w, r)
	return w
}

func TestModelProxy_FiltersAndCountsCalls(t *testing.T) {
	const (
		flatTools   = `"tools":[{"name":"shell"},{"name":"blocked"}]`
		nestedTools = `"tools":[{"function":{"name":"shell"}},{"function":{"name":"blocked"}}]`
		messages    = `"max_tokens":100,"messages":[{"role":"user","content":"Hi"}],`
	)
	for _, c := range []struct{ provider, name, path, fields string }{
		{"anthropic", "claude-opus-5-6", "/v1/messages", messages + flatTools},
		{"responses", "gpt-6.2-sol", "/v1/responses", `"input":[{"role":"user","content":"Hi"}],` + flatTools},
		{"responses", "gpt-5.5", "/v1/chat/completions", messages + nestedTools},
		{"ollama", "qwen", "/v1/chat/completions", messages + nestedTools},
	} {
		for _, stream := range []bool{false, true} {
			proxy, upstream := newModelProxy(t, c.provider, c.name)
			w := postRequest(proxy, c.path, "dummy", fmt.Sprintf(`{"model":"other","stream":%t,"temperature":0,"n":9,
				"mcp_servers":[{}],"web_search_options":{},"store":true,"previous_response_id":"r",%s}`, stream,
				c.fields))
			require.Equal(t, http.StatusOK, w.Code, w.Body)
			require.Contains(t, w.Body.String(), "renamed")
			require.Contains(t, w.Body.String(), "replaced")
			require.NotRegexp(t, `shell|comm|ls\\`, w.Body.String())

			sentRequest := upstream.Requests()[0]
			require.Equal(t, []string{c.name, "scripted-model-key"}, []string{sentRequest.Model, sentRequest.Key})
			require.Equal(t, []string{"shell"}, sentRequest.Tools)
			require.Equal(t, "[]",
				gjson.GetBytes(sentRequest.Body, "[n,mcp_servers,web_search_options,previous_response_id]").Raw)
			require.EqualValues(t, 10, proxy.Interceptor.(*renamingInterceptor).usage.Tokens())
		}
	}
}

func TestModelProxy_RejectsOtherRequests(t *testing.T) {
	withBlock := func(block string) string { return `{"messages":[{"role":"user","content":[` + block + `]}]}` }
	withItem := func(item string) string { return `{"input":[` + item + `]}` }
	const remoteURL = `"http://127.0.0.1/a.png"`
	for provider, bodies := range map[string][]string{
		"anthropic": {
			`[]`, `{}`,
			`{"messages":[],"tools":[{"type":"web_search_20250305","name":"web_search"}]}`,
			withBlock(`{"type":"image","source":{"type":"url","url":` + remoteURL + `}}`),
			withBlock(`{"type":"image_url","image_url":` + remoteURL + `}`),
			withBlock(`{"type":"tool_result","content":[{"type":"document","source":{"type":"file","file_id":"f"}}]}`),
			withBlock(`{"type":"container_upload"}`),
		},
		"responses": {
			`{"input":"Hi","tools":[{"type":"web_search"}]}`,
			`{"input":"Hi","tools":[{"type":"custom","name":"bash"}]}`,
			withItem(`{"type":"item_reference","id":"msg_1"}`), withItem(`{"id":"msg_1"}`),
			withItem(`{"role":"user","content":[{"type":"input_file","file_url":` + remoteURL + `}]}`),
			withItem(`{"type":"function_call_output","output":[{"type":"input_image","image_url":` + remoteURL + `}]}`),
		},
	} {
		proxy, upstream := newModelProxy(t, provider, "scripted")
		path := map[string]string{"anthropic": "/v1/messages", "responses": "/v1/responses"}[provider]
		require.Equal(t, http.StatusUnauthorized, postRequest(proxy, path, "wrong", `{}`).Code)
		require.Equal(t, http.StatusNotFound, postRequest(proxy, path+"/batches", "dummy", `{}`).Code)
		for _, body := range bodies {
			require.Equal(t, http.StatusBadRequest, postRequest(proxy, path, "dummy", body).Code, body)
		}
		require.Empty(t, upstream.Requests())
		require.Empty(t, upstream.TakeViolations())
	}
}

// slowInterceptor fails every call after ten minutes.
type slowInterceptor struct{ renamingInterceptor }

func (*slowInterceptor) Call(proxy.ModelCall) (llm.Reply, error) {
	time.Sleep(10*time.Minute + time.Second)
	return llm.Reply{}, &llm.Error{Kind: llm.ErrTooLong, Message: "prompt is too long"}
}

func TestModelProxy_SendsKeepAliveEventsUntilTheReply(t *testing.T) {
	proxy, _ := newModelProxy(t, "anthropic", "scripted")
	proxy.Interceptor = &slowInterceptor{}
	synctest.Test(t, func(t *testing.T) {
		w := postRequest(proxy, "/v1/messages", "dummy", `{"stream":true,"messages":[]}`)
		require.True(t, w.Flushed)
		require.Equal(t, 60, strings.Count(w.Body.String(), "event: ping\n"))
		require.Regexp(t, "event: error\ndata: .*prompt is too long.*\n\n$", w.Body.String())
	})
}

type panickingInterceptor struct{ renamingInterceptor }

func (*panickingInterceptor) Call(proxy.ModelCall) (llm.Reply, error) { panic("fault") }

// A write to a response whose handler has returned would crash the process.
func TestModelProxy_StopsKeepAliveAfterPanic(t *testing.T) {
	proxy, _ := newModelProxy(t, "openai", "qwen")
	proxy.Interceptor = &panickingInterceptor{}
	synctest.Test(t, func(t *testing.T) {
		w := httptest.NewRecorder()
		r := httptest.NewRequest(http.MethodPost, "/v1/chat/completions",
			strings.NewReader(`{"stream":true,"messages":[]}`))
		r.Header.Set("X-Api-Key", "dummy")
		require.Panics(t, func() { proxy.ServeHTTP(w, r) })
		time.Sleep(time.Minute)
		require.Empty(t, w.Body.String())
	})
}
