//go:build !unit

package builtin_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/engine/builtin"
	"samovar/internal/session"
	"samovar/internal/testkit/enginetest"
	"samovar/internal/testkit/sandboxtest"
	"samovar/internal/testkit/scripted"
	"samovar/internal/text"
	"samovar/internal/tool"
)

var (
	signingProviders  = []string{"anthropic", "responses", "openai"}
	unauthorizedReply = scripted.Reply{Status: http.StatusUnauthorized}
)

// interruptAfter runs the task until the model has given reply, and makes the model submit in the next run.
func interruptAfter(t *testing.T, task engine.Task, server *scripted.Server, reply scripted.Reply) {
	t.Helper()
	server.SetScript(scripted.Steps(reply, unauthorizedReply))
	_, err := builtin.Run(t.Context(), task)
	require.ErrorContains(t, err, "api_key")
	server.SetScript(scripted.Steps(submitReply))
}

func TestRun_ResumesWithTheStoredRequest(t *testing.T) {
	t.Parallel()
	for _, provider := range append(signingProviders, "ollama") {
		task, server := enginetest.NewTask(t, provider, nil)
		task.Images = []session.Image{enginetest.NewScreenshot(t)}
		reasoningReply := unknownToolReply
		reasoningReply.Reasoning = "Is a < b?"
		interruptAfter(t, task, server, reasoningReply)

		task.System, task.Instructions, task.Prompt, task.Images = "New brief.", "New rules.", "New prompt.", nil
		task.Settings.Permissions.DenyTools = []string{"shell"}
		requireOutcome(t, task)
		requests := server.Requests()
		require.Contains(t, string(requests[2].Body), `Is a \u003c b?`, provider)
		require.Equal(t, string(requests[1].Body), string(requests[2].Body), provider)
	}
}

func TestRun_ResumesFromSummaryAfterRedaction(t *testing.T) {
	t.Parallel()
	const secret = `a-"quoted"-secret`
	for _, provider := range signingProviders {
		task, server := enginetest.NewTask(t, provider, nil)
		directory := t.TempDir()
		task.Transcripts = session.NewFileTranscripts(directory, text.NewRedactor([]string{secret}))
		interruptAfter(t, task, server, scripted.CallTool("search", scripted.Args{"query": secret}))
		requireOutcome(t, task)
		require.Contains(t, server.Requests()[2].Prompt, `search {"query":"[redacted]"}`)
		storedTranscript, err := os.ReadFile(filepath.Join(directory, task.ID+".jsonl"))
		require.NoError(t, err)
		require.NotContains(t, string(storedTranscript), "quoted")
	}
}

//nolint:lll // The lines of a multi-line fixture cannot be wrapped.
func TestRun_ResumesTranscriptWithoutStoredPrefix(t *testing.T) {
	t.Parallel()
	const transcript = `{"v":1,"type":"start","start":{"kind":"implement","system":"Stored brief.","prompt":"Stored task."}}
{"v":1,"type":"message","message":{"role":"assistant","thoughts":[{"text":"Hmm.","field":"thinking","signature":"old"}],"calls":[{"id":"a","name":"shell","arguments":"{}"}]}}
{"v":1,"type":"tool","tool":{"id":"a","name":"shell","text":"Stored result."}}
`
	for _, provider := range signingProviders {
		task, server := enginetest.NewTask(t, provider, scripted.Steps(unknownToolReply, unknownToolReply, submitReply))
		directory := t.TempDir()
		task.Transcripts = session.NewFileTranscripts(directory, nil)
		require.NoError(t, os.WriteFile(filepath.Join(directory, task.ID+".jsonl"), []byte(transcript), 0o600))
		requireOutcome(t, task)
		firstRequest := server.Requests()[0]
		require.Equal(t, []string{"Stored brief.", "Stored task.", "Stored result."},
			[]string{firstRequest.System, firstRequest.Prompt, firstRequest.LastResult()})
	}
}

func TestRun_RestartsFromSummaryWhenSignatureIsRejected(t *testing.T) {
	t.Parallel()
	task, server := enginetest.NewTask(t, "anthropic", func(r scripted.Request) scripted.Reply {
		switch {
		case r.Turn > 0:
			return scripted.Reply{Status: http.StatusBadRequest, Text: "Invalid signature in thinking block."}
		case strings.Contains(r.Prompt, "Earlier turns were removed"):
			return submitReply
		}
		return unknownToolReply
	})
	requireOutcome(t, task)
	require.Contains(t, server.Requests()[2].Prompt, "no such tool")
}

func TestRun_CompactsWhenContextIsFull(t *testing.T) {
	t.Parallel()
	const window, stepCount = 8000, 35
	for _, provider := range signingProviders {
		// With a configured window that is too large, only the server's rejection starts a compaction.
		for _, configuredWindow := range []int{window, 4 * window} {
			var steps atomic.Int32
			task, server := enginetest.NewTask(t, provider, func(r scripted.Request) scripted.Reply {
				if strings.Contains(r.Prompt+r.LastResult(), "The context window is nearly full") {
					return scripted.Reply{Text: "The bug is in greeting.txt."}
				}
				if step := steps.Add(1); step < stepCount {
					return newShellReply(fmt.Sprintf("seq 500; echo result-$((%d))", step))
				}
				return submitReply
			})
			server.SetContextWindow(window)
			task.Sandbox, task.Settings.Model.ContextTokens = sandboxtest.OpenWithFiles(t, nil), configuredWindow
			requireOutcome(t, task)
			requests := server.Requests()
			lastRequest := requests[len(requests)-1]
			require.True(t, strings.HasPrefix(lastRequest.Prompt, task.Prompt+"\n\nEarlier turns were removed"),
				lastRequest.Prompt)
			require.Contains(t, lastRequest.Prompt, "Your notes:\nThe bug is in greeting.txt.", provider)
			require.Contains(t, string(lastRequest.Body), fmt.Sprintf("result-$((%d))", stepCount-1))
		}
	}
}

func TestRun_CompactsWhenModelIgnoresSummaryRequest(t *testing.T) {
	t.Parallel()
	var steps atomic.Int32
	task, server := enginetest.NewTask(t, "anthropic", func(scripted.Request) scripted.Reply {
		if step := steps.Add(1); step < 25 {
			return newShellReply(fmt.Sprintf("seq 500; echo result-$((%d))", step))
		}
		return submitReply
	})
	task.Sandbox, task.Settings.Model.ContextTokens = sandboxtest.OpenWithFiles(t, nil), 8000
	server.SetContextWindow(8000)
	requireOutcome(t, task)
	for step, request := range server.Requests()[1:] {
		require.Contains(t, string(request.Body), fmt.Sprint("result-", step+1), "the model sees every result")
	}
	require.Len(t, server.Requests(), 25)
}

// handlerTransport serves requests without a network, which a synctest bubble cannot wait on.
type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Result(), nil
}

func TestConverse_KeepsCacheAliveDuringSlowTool(t *testing.T) {
	originalTransport := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = originalTransport })
	for name, expectedCalls := range map[string]int{"claude-opus-5-6": 4, "claude-haiku-4-5": 2} {
		synctest.Test(t, func(t *testing.T) {
			server := scripted.New(scripted.Steps(scripted.CallTool("test", scripted.Args{}),
				scripted.Reply{Text: "They pass."}))
			http.DefaultTransport = handlerTransport{server}
			task := engine.Task{
				ID: "one", System: strings.Repeat("rule", 5000), Prompt: "Run the tests.",
				Transcripts: session.NewFileTranscripts(t.TempDir(), nil),
			}
			task.Settings.Model = config.Model{
				Provider: "anthropic", BaseURL: "http://127.0.0.1", Name: name, APIKey: "key",
			}
			slowTool := tool.Define("test", "", func(context.Context, struct{}) (any, error) {
				time.Sleep(12 * time.Minute)
				return "ok", nil
			})
			_, usage, err := builtin.Converse(t.Context(), task, tool.NewRegistry(config.Permissions{}, slowTool))
			require.NoError(t, err)
			require.Empty(t, server.TakeViolations())
			require.Equal(t, 2, usage.Turns)
			require.InDelta(t, 5000, usage.CacheWrite, 100, "the prefix is written once")
			require.Len(t, enginetest.ListEntries(t, task, session.TypeUsage), expectedCalls)
		})
	}
}

func TestConverse_SendsQuestionAfterLimitNoticeAsUserMessage(t *testing.T) {
	t.Parallel()
	task, server := enginetest.NewTask(t, "openai", scripted.Steps(unknownToolReply, unauthorizedReply))
	task.Limits.SessionTurns = 2
	tools := tool.NewRegistry(config.Permissions{},
		tool.Define("search", "", func(context.Context, struct{}) (any, error) {
			return "found", nil
		}))
	_, _, err := builtin.Converse(t.Context(), task, tools)
	require.ErrorContains(t, err, "api_key")

	server.SetScript(scripted.Steps(scripted.Reply{Text: "Yes."}))
	task.Prompt = "Is it merged?"
	_, _, err = builtin.Converse(t.Context(), task, tools)
	require.NoError(t, err)
	require.Contains(t, server.Requests()[2].Prompt, task.Prompt)
}
