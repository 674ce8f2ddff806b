package e2e

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/scripted"
	"samovar/internal/thread"
)

func (env *testEnv) getLastSessionID() string {
	env.t.Helper()
	var listedSessions []struct{ ID string }
	require.NoError(env.t, json.Unmarshal([]byte(env.readOutput("sessions", "list", "--json")), &listedSessions))
	require.NotEmpty(env.t, listedSessions)
	return listedSessions[0].ID
}

func TestCancel_JustBeforePushPushesNothing(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	blockedScript, releaseScript := blockUntilReleased(replyAlways(fixReply))
	env.model.SetScript(blockedScript)
	issue := env.createBugIssue()
	runProcess := env.startCommand("run", "--once")
	env.waitUntil("the session", func() bool { return len(env.listFirstRequests("")) == 1 })
	isStopped, err := env.openStore().StopSession(env.ctx, env.getLastSessionID())
	releaseScript()
	require.NoError(t, err)
	require.True(t, isStopped)
	require.Zero(t, runProcess.Wait())
	env.requireCommentKinds(issue, "failure")
	env.requireNothingPushed()
}

func TestCancel_EndsSessionPausedByDailyLimit(t *testing.T) {
	env := newTestEnv(t)
	env.model.SetScript(replyAlways(env.scriptBudgetOverrun("true")))
	issue := env.createBugIssue()
	env.startDaemon()
	env.waitForCommentKinds(issue, "capped")
	env.readOutput("sessions", "cancel", env.getLastSessionID())
	env.waitForCommentKinds(issue, "capped failure")
	require.Contains(t, env.getLastBotComment(issue).Body, "cancelled by an operator")
	require.Len(t, env.model.Requests(), 1)
}

func TestCancel_OnPullAppliesToItsIssue(t *testing.T) {
	env := newTestEnv(t)
	_, pull := env.deliverPull()
	env.postComment(env.Author, pull, "/cancel")
	env.runOnce()
	require.Contains(t, env.readOutput("scan"), "cancelled on pull request")
}

func TestRateLimit_BlocksNeitherExitNorCancel(t *testing.T) {
	env := newTestEnv(t)
	env.model.SetScript(replyAlways(scripted.Reply{Status: 429, RetryAfter: "18000"}))
	issue := env.createBugIssue()
	require.Contains(t, env.runCommand(1, "run", "--once"), "wait for the next run")

	db := env.openStore()
	env.startDaemon()
	env.waitUntil("the wait", func() bool {
		row, err := db.GetThread(env.ctx, thread.Ref{Repo: env.repo, Number: issue})
		return err == nil && len(env.model.Requests()) == 2 && row.Backoff > time.Hour && !row.Working
	})
	env.postComment(env.Author, issue, "/cancel")
	env.waitForCommentKinds(issue, "cancelled")
}
