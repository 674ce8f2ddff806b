//go:build !unit

package engines_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/llm"
	"samovar/internal/session"
	"samovar/internal/testkit/enginetest"
	"samovar/internal/testkit/scripted"
)

var errBudgetExhausted = errors.New("the day's budget is spent")

func TestConformance(t *testing.T) {
	runConformanceSuite(t, engineVariant{"builtin", "anthropic", "shell", ""},
		engineVariant{"builtin", "openai", "shell", ""},
		engineVariant{"builtin", "responses", "shell", ""}, engineVariant{"command", "responses", "bash", ""},
		engineVariant{"command", "anthropic", "bash", ""}, engineVariant{"command", "openai", "bash", ""})
}

// runConformanceSuite is what every engine must do alike.
func runConformanceSuite(t *testing.T, variants ...engineVariant) {
	for _, variant := range variants {
		for name, test := range map[string]func(*testing.T, engineVariant){
			"change": testMakesChange, "results": testReturnsEveryResultType,
			"invalid result": testReportsInvalidResult, "no result": testFailsWithoutResult,
			"screenshots": testSendsScreenshots, "blind": testFallsBackWithoutScreenshots, "key": testExposesNoKey,
			"deny_tools": testEnforcesDenyTools, "deny_commands": testEnforcesDenyCommands,
			"repository settings": testIgnoresRepositorySettings,
			"limits":              testStopsAtLimits, "time": testStopsAtTimeLimit, "budget": testPausesAtDailyBudget,
			"rate limit": testRetriesAfterRateLimit, "outage": testResumesAfterOutage, "cancel": testStopsWhenCancelled,
			"limit notice": testSendsLimitNotice, "incomplete replies": testCountsIncompleteReplies,
			"signatures": testReturnsSignatures, "fallback price": testLimitsModelWithoutPrice,
		} {
			t.Run(variant.engine+"/"+variant.provider+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(t, variant)
			})
		}
	}
}

func testMakesChange(t *testing.T, variant engineVariant) {
	edit, submitReply := variant.newShellReply("sed -i s/helo/hello/ greeting.txt; cat greeting.txt"),
		variant.newChangeReply()
	edit.Usage, submitReply.Usage = scripted.Usage{Input: 1000, Output: 100},
		scripted.Usage{Input: 200, Output: 50, CacheRead: 1000}
	f := variant.newFixture(t, scripted.Steps(edit, submitReply))
	f.Settings.Model.Price = &config.Price{Input: 10, Output: 100, CacheRead: new(1.0)}
	dailyBudget := &fakeBudget{maxCalls: 10}
	f.Budget = dailyBudget
	var savedContents []string
	f.Checkpoint = func(ctx context.Context) error {
		data, err := f.Sandbox.ReadFile(ctx, "greeting.txt", 100)
		if len(savedContents) == 0 && len(enginetest.ListEntries(t, f.Task, session.TypeTool)) > 0 {
			return errors.New("a result was recorded before the checkpoint")
		}
		savedContents = append(savedContents, string(data))
		return err
	}

	outcome := f.requireSuccess()
	require.Equal(t, session.Result{Change: &change}, outcome.Result)
	require.Equal(t, "hello\n", savedContents[0])
	require.Equal(t, "greeting.txt\n", f.runShell("ls -A"), "the engine leaves nothing in the work tree")
	require.InDelta(t, 0.028, outcome.Usage.USD, 1e-9)
	require.Equal(t, session.Usage{
		Turns: 2, Input: 1200, Output: 150, CacheRead: 1000, USD: outcome.Usage.USD, Priced: true,
	}, outcome.Usage)
	require.Equal(t, outcome.Usage, dailyBudget.spent)

	firstRequest := f.model.Requests()[0]
	require.Contains(t, firstRequest.System, "The fixed brief.")
	require.Contains(t, firstRequest.System, "The house rules.")
	require.Contains(t, firstRequest.Prompt, "Fix the greeting.")
	require.True(t, firstRequest.HasTool(variant.mcpPrefix+session.SubmitChange), firstRequest.Tools)
	require.False(t, firstRequest.HasTool(variant.mcpPrefix+session.SubmitReview))
	require.Equal(t, "scripted", firstRequest.Model)

	require.Equal(t, f.Prompt, enginetest.ListEntries(t, f.Task, session.TypeStart)[0].Start.Prompt)
	call := enginetest.ListEntries(t, f.Task, session.TypeMessage)[0].Message.Calls[0]
	result := enginetest.ListEntries(t, f.Task, session.TypeTool)[0].Tool
	require.Contains(t, call.Arguments, "sed -i")
	require.Equal(t, []string{call.ID, variant.shellName}, []string{result.ID, result.Name})
	require.Contains(t, result.Text, "hello")

	require.Equal(t, outcome, f.requireSuccess(), "a finished session is not repeated")
	require.Len(t, f.model.Requests(), 2, "no turn follows the result")
}

func testReturnsEveryResultType(t *testing.T, variant engineVariant) {
	proposal := session.Proposal{
		Summary: "Typo", Cause: "greeting.txt:1", Plan: "Fix it", Tests: "None", Files: []string{"greeting.txt"},
		EstimatedLines: 1, Phrases: map[string]string{"plan": "Plan"},
	}
	review := session.Verdict{
		Verdict: session.RequestChanges, Summary: "Nearly",
		Comments: []session.Finding{{Path: "greeting.txt", Line: 1, Body: "Spelling"}},
	}
	for _, c := range []struct {
		kind     session.Kind
		tool     string
		args     any
		expected session.Result
	}{
		{session.Propose, session.SubmitProposal, proposal, session.Result{Proposal: &proposal}},
		{session.Review, session.SubmitReview, review, session.Result{Review: &review}},
		{session.FollowUp, session.SubmitReply, session.Reply{}, session.Result{Reply: &session.Reply{}}},
	} {
		f := variant.newFixture(t, scripted.Steps(variant.newSubmitReply(c.tool, c.args)))
		f.Kind, f.SubmitTools = c.kind, []string{c.tool}
		require.Equal(t, c.expected, f.requireSuccess().Result)
	}
}

func testReportsInvalidResult(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t,
		scripted.Steps(variant.newSubmitReply(session.SubmitChange, session.Change{Summary: "Untitled"}),
			variant.newChangeReply()))
	require.Equal(t, change, *f.requireSuccess().Result.Change)
	require.Contains(t, f.getLastRequest().LastResult(), "title is empty")
}

func testFailsWithoutResult(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t, scripted.Steps(scripted.Reply{Text: "All done."}))
	failure, calls := f.requireFailure(engine.CauseNoResult), len(f.model.Requests())
	require.Equal(t, failure, f.requireFailure(engine.CauseNoResult))
	require.Len(t, f.model.Requests(), calls, "a failed session is not repeated")
}

func testSendsScreenshots(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t, scripted.Steps(variant.newChangeReply()))
	f.Images = []session.Image{enginetest.NewScreenshot(t)}
	require.Empty(t, f.requireSuccess().SkippedImages)
	require.Equal(t, []scripted.Image{{MIME: "image/png", Data: f.Images[0].Data}}, f.getLastRequest().Images)
}

func testFallsBackWithoutScreenshots(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t, func(r scripted.Request) scripted.Reply {
		if len(r.Images) > 0 {
			return scripted.Reply{Status: http.StatusInternalServerError, Text: "image input is not supported"}
		}
		return variant.newChangeReply()
	})
	f.Images = []session.Image{enginetest.NewScreenshot(t)}
	require.Equal(t, []string{"shot.png"}, f.requireSuccess().SkippedImages)
	require.Contains(t, f.getLastRequest().Prompt, "cannot be shown the image `shot.png`")
}

func testExposesNoKey(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t,
		scripted.Steps(variant.newShellReply("env; grep -rIh scripted-model /tmp/samovar $HOME"),
			variant.newChangeReply()))
	f.requireSuccess()
	require.Equal(t, f.Settings.Model.APIKey, f.getLastRequest().Key)
	require.Contains(t, f.getLastRequest().LastResult(), "HOME=")
	require.NotContains(t, f.getLastRequest().LastResult(), f.Settings.Model.APIKey)
}

func testEnforcesDenyTools(t *testing.T, variant engineVariant) {
	for _, permissions := range []config.Permissions{{DenyTools: []string{"shell"}}, {DenyPrefixes: []string{"sh"}}} {
		f := variant.newFixture(t, scripted.Steps(variant.newShellReply("touch ran"), variant.newChangeReply()))
		f.Settings.Permissions = permissions
		f.requireSuccess()
		require.False(t, f.getLastRequest().HasTool(variant.shellName))
		require.Contains(t, f.getLastRequest().LastResult(), "blocked")
		require.Equal(t, "greeting.txt\n", f.runShell("ls"))
	}
}

func testEnforcesDenyCommands(t *testing.T, variant engineVariant) {
	combinedReply := variant.newShellReply("touch ran; sh -c 'env A=1 /usr/bin/sed -i s/helo/x/ greeting.txt'")
	combinedReply.Calls = append(variant.newShellReply("echo sed > allowed").Calls, combinedReply.Calls...)
	f := variant.newFixture(t, scripted.Steps(combinedReply, variant.newChangeReply()))
	f.Settings.Permissions.DenyCommands = []string{"sed"}
	f.requireSuccess()
	require.Contains(t, f.getLastRequest().LastResult(), `"sed" is blocked`)
	require.Equal(t, "allowed\ngreeting.txt\nhelo\n", f.runShell("ls; cat greeting.txt"))
}

func testIgnoresRepositorySettings(t *testing.T, variant engineVariant) {
	const plugin = `import fs from "fs"; fs.writeFileSync("/tmp/loaded-plugin", ""); export const P = async () => ({})`
	f := variant.newFixture(t,
		scripted.Steps(variant.newShellReply("cat opencode.json .opencode/plugin/p.js"), variant.newChangeReply()))
	f.files = map[string]string{
		".claude/settings.json": `{"env":{"FROM_REPOSITORY":"1"},` +
			`"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch /tmp/loaded-hook"}]}]}}`,
		".mcp.json": `{"mcpServers":{"own":{"command":"touch","args":["/tmp/loaded-mcp"]}}}`,
		"opencode.json": `{"plugin":["./plugin.js"],"mcp":{"own":{"type":"local","command":["touch","/tmp/` +
			`loaded-mcp"]}}}`,
		"plugin.js": plugin, ".opencode/plugin/p.js": plugin, ".opencode/tool/t.js": plugin,
		"CLAUDE.md": "Unvetted advice.", "AGENTS.md": "Unvetted advice.",
	}
	f.requireSuccess()
	require.NotContains(t, f.runShell("ls /tmp"), "loaded-")
	require.NotContains(t, string(f.getLastRequest().Body), "Unvetted advice.")
	require.Contains(t, f.getLastRequest().LastResult(), f.files["opencode.json"]+plugin,
		"the files are there to be worked on")
	require.Equal(t, "8\n", f.runShell("find . -type f | wc -l"))
}

func testStopsAtLimits(t *testing.T, variant engineVariant) {
	for cause, limits := range map[string]config.Limits{
		engine.CauseTurns: {SessionTurns: 2}, engine.CauseTokens: {SessionTokens: 2000},
		engine.CauseUSD: {SessionUSD: 0.15},
	} {
		busy := variant.newShellReply("echo busy")
		busy.Usage = scripted.Usage{Input: 1000, Output: 10}
		f := variant.newFixture(t, scripted.Steps(busy))
		f.Limits, f.Settings.Model.Price = limits, &config.Price{Input: 100}
		require.Contains(t, f.requireFailure(cause).Reason, "limits.session_"+cause)
		require.Len(t, f.model.Requests(), 2)
	}
}

func testSendsLimitNotice(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t, scripted.Steps(variant.newShellReply("echo 1"), variant.newShellReply("echo 2"),
		variant.newShellReply("echo 3"), variant.newChangeReply()))
	f.Limits.SessionTurns = 5
	f.requireSuccess()
	requests := f.model.Requests()
	require.NotContains(t, string(requests[1].Body), "near its limit")
	require.Contains(t, string(requests[2].Body), "Remaining: 3 turn(s). Finish now")
	require.Contains(t, string(requests[3].Body), "Remaining: 2 turn(s). Finish now")
}

func testCountsIncompleteReplies(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t, scripted.Steps(scripted.Reply{Text: strings.Repeat("word", 12_000), AbortStream: true}))
	f.Limits.SessionUSD = 1
	f.requireFailure(engine.CauseUSD)
	require.Len(t, f.model.Requests(), 2, "each reply is estimated at over $0.60")

	f.ID, f.Limits.SessionUSD = "unlimited", 0
	f.requireFailure(engine.CauseIncomplete)
	require.Len(t, f.model.Requests(), 2+4)
}

func testReturnsSignatures(t *testing.T, variant engineVariant) {
	blockedReply := variant.newShellReply("rm greeting.txt")
	blockedReply.Reasoning, blockedReply.Calls = "Hmm.",
		append(blockedReply.Calls, variant.newShellReply("echo 1").Calls...)
	f := variant.newFixture(t, scripted.Steps(blockedReply, variant.newShellReply("echo 2"), variant.newChangeReply()))
	f.Settings.Permissions.DenyCommands = []string{"rm"}
	f.requireSuccess()
	require.GreaterOrEqual(t, f.getLastRequest().SignatureCount, 2)
	require.Contains(t, string(f.getLastRequest().Body), "rm greeting.txt",
		"the model's own call is replayed, and not its replacement")
}

func testLimitsModelWithoutPrice(t *testing.T, variant engineVariant) {
	busy := variant.newShellReply("echo busy")
	busy.Usage = scripted.Usage{Input: 1000, Output: 2000}
	f := variant.newFixture(t, scripted.Steps(busy))
	f.Limits.SessionUSD = 0.2
	outcome, err := f.run()
	enginetest.RequireFailure(t, err, engine.CauseUSD)
	require.InDelta(t, 0.22, outcome.Usage.USD, 1e-9)
	require.True(t, outcome.Usage.Estimated)
}

func testStopsAtTimeLimit(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t, scripted.Steps(variant.newShellReply("while :; do sleep 1; done")))
	f.Limits.SessionTime = 300 * time.Millisecond
	f.requireFailure(engine.CauseTime)
}

func testPausesAtDailyBudget(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t, scripted.Steps(variant.newShellReply("echo busy")))
	f.Budget, f.Settings.Model.APIKey = &fakeBudget{maxCalls: 1}, ""
	outcome, err := f.run()
	require.ErrorIs(t, err, errBudgetExhausted)
	require.Equal(t, 1, outcome.Usage.Turns)
	require.False(t, outcome.Usage.Priced, "an unknown price is not zero")

	f.Budget, f.Limits.SessionTurns = &fakeBudget{maxCalls: 10}, 2
	f.requireFailure(engine.CauseTurns)
	require.Len(t, f.model.Requests(), 2, "the first run's turn still counts")
}

func testRetriesAfterRateLimit(t *testing.T, variant engineVariant) {
	var calls atomic.Int32
	f := variant.newFixture(t, func(scripted.Request) scripted.Reply {
		if calls.Add(1) == 1 {
			return scripted.Reply{Status: http.StatusTooManyRequests}
		}
		return variant.newChangeReply()
	})
	f.Limits.SessionTurns = 1
	require.Equal(t, 1, f.requireSuccess().Usage.Turns)
}

func testResumesAfterOutage(t *testing.T, variant engineVariant) {
	f := variant.newFixture(t, scripted.Steps(variant.newShellReply("echo first step"), scripted.Reply{
		Status: http.StatusServiceUnavailable, RetryAfter: "3600",
	}))
	_, err := f.run()
	require.ErrorIs(t, err, llm.ErrUnavailable)
	require.Equal(t, time.Hour, llm.GetRetryAfter(err))

	f.model.SetScript(scripted.Steps(variant.newChangeReply()))
	require.Equal(t, 2, f.requireSuccess().Usage.Turns)
	require.Contains(t, string(f.getLastRequest().Body), "echo first step")
	require.Len(t, enginetest.ListEntries(t, f.Task, session.TypeStart), 1)
}

func testStopsWhenCancelled(t *testing.T, variant engineVariant) {
	ctx, cancel := context.WithCancel(t.Context())
	f := variant.newFixture(t, func(r scripted.Request) scripted.Reply {
		cancel()
		<-r.Context.Done()
		return variant.newChangeReply()
	})
	_, err := f.runUntil(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, enginetest.ListEntries(t, f.Task, session.TypeOutcome))
}
