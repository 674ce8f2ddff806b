//go:build !unit

package builtin_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/engine/builtin"
	"samovar/internal/session"
	"samovar/internal/testkit/enginetest"
	"samovar/internal/testkit/scripted"
	"samovar/internal/tool"
)

var (
	submitReply      = scripted.CallTool(session.SubmitChange, session.Change{Title: "Fix", Summary: "Fixed."})
	unknownToolReply = scripted.CallTool("search", scripted.Args{})
)

func requireOutcome(t *testing.T, task engine.Task) engine.Outcome {
	t.Helper()
	outcome, err := builtin.Run(t.Context(), task)
	require.NoError(t, err)
	return outcome
}

func TestRun_RecoversFromMalformedReplies(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"anthropic", "responses", "openai"} {
		task, server := enginetest.NewTask(t, provider, scripted.Steps(
			scripted.Reply{
				Calls: []scripted.Call{{Name: "a", ID: scripted.NoID}, {Name: "b", ID: "x"}, {Name: "c", ID: "x"}},
			},
			scripted.CallTool("shell", `{"command": ls}`),
			scripted.Reply{
				Truncated: true, Calls: []scripted.Call{{Name: "write_file", Args: `{"path":"a","content":"unfini`}},
			},
			scripted.Reply{Truncated: true, Text: "Let me"},
			scripted.Reply{Text: "I am done."},
			scripted.Reply{
				Text: "<function=submit_change><parameter=title>1</parameter><parameter=summary>b</parameter></" +
					"function>",
			},
		))
		require.Equal(t, session.Change{Title: "1", Summary: "b"}, *requireOutcome(t, task).Result.Change)
		r := server.Requests()
		require.Contains(t, r[1].LastResult(), "the tools are shell, read_file")
		require.Contains(t, r[2].LastResult(), "not valid JSON")
		require.Contains(t, r[3].LastResult(), "cut off")
		require.Contains(t, r[4].Prompt, "cut off")
		require.Contains(t, r[5].Prompt, "finish by calling submit_change")
	}
}

func TestRun_UsesOllamaAPI(t *testing.T) {
	t.Parallel()
	task, server := enginetest.NewTask(t, "ollama", func(r scripted.Request) scripted.Reply {
		if !strings.Contains(r.Prompt, "could not be parsed") {
			return scripted.CallTool("shell", "{broken")
		}
		return submitReply
	})
	task.Images = []session.Image{enginetest.NewScreenshot(t)}
	requireOutcome(t, task)
	lastRequest := server.Requests()[1]
	require.Equal(t, "[65536,false,false]", gjson.GetBytes(lastRequest.Body, "[options.num_ctx,truncate,shift]").Raw)
	require.Len(t, lastRequest.Images, 1)
}

func TestRun_StopsOnRepeatedToolCalls(t *testing.T) {
	t.Parallel()
	task, server := enginetest.NewTask(t, "openai", func(r scripted.Request) scripted.Reply {
		return scripted.CallTool("search", scripted.Args{"page": r.Turn % 3})
	})
	_, err := builtin.Run(t.Context(), task)
	enginetest.RequireFailure(t, err, engine.CauseToolCallLoop)
	require.Contains(t, server.Requests()[5].LastResult(), "You are repeating")
}

func TestRun_SendsSmallStableCachedPrefix(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"anthropic", "openai"} {
		for _, submitTools := range [][]string{
			{session.SubmitProposal, session.SubmitReply}, {session.SubmitChange, session.SubmitReply},
			{session.SubmitReview},
		} {
			task, server := enginetest.NewTask(t, provider, scripted.Steps(unknownToolReply))
			task.SubmitTools, task.Limits.SessionTurns = submitTools, 2
			_, err := builtin.Run(t.Context(), task)
			enginetest.RequireFailure(t, err, engine.CauseTurns)
			firstBody, secondBody := gjson.ParseBytes(server.Requests()[0].Body),
				gjson.ParseBytes(server.Requests()[1].Body)
			t.Log(provider, submitTools, len(firstBody.Get("tools").Raw))
			require.Less(t, len(firstBody.Get("tools").Raw), 2700)
			require.Equal(t, firstBody.Get("[tools,system,messages.0.content.0.text]").Raw,
				secondBody.Get("[tools,system,messages.0.content.0.text]").Raw)
			if provider == "anthropic" {
				require.Equal(t, `["ephemeral","ephemeral"]`,
					secondBody.Get("[system.0.cache_control.type,messages.2.content.1.cache_control.type]").Raw)
			}
		}
	}
}

func TestRun_FailsIfTaskExceedsContext(t *testing.T) {
	t.Parallel()
	task, server := enginetest.NewTask(t, "ollama", scripted.Steps(submitReply))
	task.Prompt = strings.Repeat("long ", 80_000)
	_, err := builtin.Run(t.Context(), task)
	require.Contains(t, enginetest.RequireFailure(t, err, engine.CauseContext).Reason, "model.context_tokens")
	require.Empty(t, server.Requests())
}

func TestRun_UsesVisionModelForScreenshots(t *testing.T) {
	t.Parallel()
	visionServer := scripted.Start(scripted.Steps(scripted.Reply{Text: "A red button."}))
	defer visionServer.Close()
	task, server := enginetest.NewTask(t, "openai", scripted.Steps(unknownToolReply, submitReply))
	task.Images = []session.Image{enginetest.NewScreenshot(t)}
	task.Settings.Model.Images, task.Settings.Model.Vision = new(false), new(visionServer.Model("anthropic"))
	outcome := requireOutcome(t, task)
	require.Empty(t, outcome.SkippedImages)
	require.Equal(t, 3, outcome.Usage.Turns)
	require.Len(t, visionServer.Requests(), 1)
	require.Empty(t, server.Requests()[0].Images)
	require.Contains(t, server.Requests()[1].Prompt, "A red button.")
}

func TestRun_CountsEarlierRunsButNotBackoffAsSessionTime(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	task, _ := enginetest.NewTask(t, "openai", func(scripted.Request) scripted.Reply {
		if calls.Add(1) == 1 {
			return scripted.Reply{Status: http.StatusTooManyRequests, RetryAfter: "5"}
		}
		return submitReply
	})
	task.Limits.SessionTime = 4 * time.Second
	requireOutcome(t, task)

	task.ID = "resumed"
	require.NoError(t,
		task.Transcripts.Append(t.Context(), task.ID, session.Entry{Type: session.TypeNote, Elapsed: time.Minute}))
	_, err := builtin.Run(t.Context(), task)
	enginetest.RequireFailure(t, err, engine.CauseTime)
}

func TestConverse_KeepsHistory(t *testing.T) {
	t.Parallel()
	tools := tool.NewRegistry(config.Permissions{}, tool.Define("status", "",
		func(context.Context, struct{}) (any, error) { return map[string]int{"open": 2}, nil }))
	task, server := enginetest.NewTask(t, "anthropic", scripted.Steps(scripted.CallTool("status", nil),
		scripted.Reply{Text: "Two are open."}, scripted.Reply{Text: "You are welcome."}))
	task.Prompt, task.Limits.SessionTurns = "How many?", 6
	text, _, err := builtin.Converse(t.Context(), task, tools)
	require.NoError(t, err)
	require.Equal(t, "Two are open.", text)

	task.Prompt = "Thanks."
	text, usage, err := builtin.Converse(t.Context(), task, tools)
	require.NoError(t, err)
	require.Equal(t, "You are welcome.", text)
	require.Equal(t, 1, usage.Turns)
	require.Equal(t, "How many?\nThanks.", server.Requests()[2].Prompt)
	require.JSONEq(t, `{"open":2}`, server.Requests()[2].LastResult())
}
