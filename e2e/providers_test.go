package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/scripted"
)

func TestProviders_LongSessionSurvivesCompactionAndKill(t *testing.T) {
	t.Parallel()
	const contextTokens, stepCount, killAtStep = 12_000, 30, 20
	for api, settings := range map[string]object{
		"messages":  {"provider": "anthropic", "name": "claude-opus-5-6"},
		"responses": {"api": "responses", "name": "gpt-6.2-sol"},
		"chat":      {"name": "anthropic/claude-opus-5.6"},
	} {
		t.Run(api, func(t *testing.T) {
			env := newTestEnv(t)
			for key, value := range settings {
				env.Set("model."+key, value)
			}
			env.Set("model.context_tokens", contextTokens)
			env.model.SetContextWindow(contextTokens)
			var steps atomic.Int32
			var killedRequest atomic.Pointer[scripted.Request]
			env.model.SetScript(routeByTool("submit_change", func(r scripted.Request) scripted.Reply {
				switch {
				case strings.Contains(r.Prompt+r.LastResult(), "The context window is nearly full"):
					return scripted.Reply{Text: "total.sh subtracts."}
				case steps.Load() >= killAtStep && r.Turn > 0 && killedRequest.CompareAndSwap(nil, &r):
					<-r.Context.Done()
					return fixReply
				case steps.Add(1) < stepCount:
					reply := scripted.CallTool("shell",
						object{"command": fmt.Sprintf("seq 600; echo %d >> steps.txt", steps.Load())})
					reply.Reasoning, reply.Text = "Reading on.", "Next step."
					return reply
				}
				return fixReply
			}))
			issue, screenshot := env.createBugIssue(), encodePicture(t, 32)
			_, err := env.Author.UploadAttachment(env.ctx, env.repo, issue, "shot.png", screenshot)
			require.NoError(t, err)
			daemon := env.startDaemon()
			env.waitForCommentKinds(issue, "proposal")
			env.postComment(env.Maintainer, issue, "/approve")
			env.waitUntil("the request to interrupt", func() bool { return killedRequest.Load() != nil })
			daemon.Signal(syscall.SIGKILL)
			requestCount := len(env.model.Requests())

			env.Set("personalities.implementer.instructions", "Instructions that changed during the session.")
			env.startDaemon()
			env.waitForCommentKinds(issue, "proposal pr_ready")
			requests := env.model.Requests()
			require.Equal(t, string(killedRequest.Load().Body), string(requests[requestCount].Body),
				"the request is repeated unchanged")
			require.Positive(t, requests[requestCount].SignatureCount)
			lastRequest := requests[len(requests)-1]
			require.Equal(t, api, lastRequest.API)
			require.Contains(t, lastRequest.Prompt, "Your notes:\ntotal.sh subtracts.")
			require.Equal(t, screenshot, lastRequest.Images[0].Data)
			require.Len(t, strings.Fields(env.runGit("show", bugBranch+":steps.txt")), stepCount-1,
				"each step ran once")
			require.Regexp(t, `\| \$0\.\d+, `, env.getPull(env.getLastBotComment(issue).Pull).Body)
		})
	}
}

func TestProviders_IncompleteRepliesReachTheLimits(t *testing.T) {
	env := newTestEnv(t)
	env.Set("limits", object{"session_usd": 1, "session_turns": 3})
	env.model.SetScript(replyAlways(scripted.Reply{Text: strings.Repeat("word", 16_000), AbortStream: true}))
	issue := env.createBugIssue()
	env.runOnce()
	env.requireCommentKinds(issue, "failure")
	require.Contains(t, env.getLastBotComment(issue).Body, "limit of $1")
	require.Len(t, env.model.Requests(), 2)
	require.Contains(t, env.readOutput("sessions", "list"), "(estimate)")
}

func TestProviders_RetryContinuesFromPatchAtLimit(t *testing.T) {
	for limit, value := range map[string]any{"session_turns": 2, "session_time": "10s"} {
		t.Run(limit, func(t *testing.T) {
			env := newTestEnv(t)
			issue := env.createBugIssue()
			env.runOnce()
			env.Set("limits."+limit, value)
			edit := "sed -i 's/ - / + /' total.sh"
			if limit == "session_time" {
				edit += "; sleep 600" // No turn ends, so no checkpoint precedes the limit.
			}
			env.model.SetScript(replyAlways(scripted.CallTool("shell", object{"command": edit})))
			env.postComment(env.Maintainer, issue, "/approve")
			env.runOnce()
			env.requireCommentKinds(issue, "proposal failure")
			require.Contains(t, env.getLastBotComment(issue).Body, "its patch is kept")
			env.requireNothingPushed()

			env.Set("limits", nil)
			env.model.SetScript(replyAlways(newChangeReply("Add the prices", nil)))
			env.postComment(env.Maintainer, issue, "/retry")
			env.runOnce()
			env.requireCommentKinds(issue, "proposal failure pr_ready")
			require.Contains(t, env.getLastPrompt("submit_change"), "Its changes are in the work tree")
			require.Equal(t, strings.TrimSpace(fixedTotal), env.runGit("show", bugBranch+":total.sh"))
			require.Contains(t, env.getPull(env.getLastBotComment(issue).Pull).Body, "(estimate)")
		})
	}
}

func TestProviders_DoctorNamesTheSetting(t *testing.T) {
	env := newTestEnv(t)
	require.Regexp(t, "WARN model: .*set model.price", env.runCommand(0, "doctor"))
	env.Set("model.price", object{"input": 0, "output": 0})
	require.NotContains(t, env.runCommand(0, "doctor"), "WARN")

	env.Set("model.name", "gpt-6.2-sol")
	require.Regexp(t, "FAIL model: .*set model.api to responses", env.runCommand(1, "doctor"))
	require.Len(t, env.model.TakeViolations(), 1)

	env.Set("model.api", "responses")
	env.model.SetProbe(replyAlways(scripted.Reply{Text: "pong"}))
	require.Regexp(t, "WARN model: .*answered in text", env.runCommand(0, "doctor"))
}

func TestProviders_ConfigInitSelectsResponsesAPI(t *testing.T) {
	env, _ := newUnconfiguredEnv(t)
	term := startWizard(env)
	term.answer("Gitea or Forgejo: ", env.URL)
	term.answer("(not shown): ", env.Bot.Token)
	term.answer("Your own login: ", "maintainer")
	term.answer("Require approval? [yes]: ", "")
	term.answer("Model [3]: ", "4")
	term.answer("Its address", env.model.URL+"/v1")
	term.answer("(not shown): ", modelKey)
	term.answer("Model name: ", "gpt-6.2-sol")
	term.expect("Setting model.api to responses")
	term.expect("OK   model")
	require.Zero(t, term.wait())
	require.Len(t, env.model.TakeViolations(), 1)
	require.Contains(t, env.readOutput("config", "show"), "api: responses")
}
