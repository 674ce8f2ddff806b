package e2e

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/faults"
)

func TestTelegramTask_ClosesIssueThatLandsAfterItsRetry(t *testing.T) {
	env := newTestEnv(t)
	_, maintainer, _ := env.withTelegram()
	writeReleased := make(chan struct{})
	releaseWrite := sync.OnceFunc(func() { close(writeReleased) })
	var hasDelayed atomic.Bool
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		if classifyWrite(c) == "issues" && !hasDelayed.Swap(true) {
			faults.ForwardAfterTimeout(func() { <-writeReleased })(c)
			return
		}
		faults.PassThrough(c)
	})
	t.Cleanup(releaseWrite)
	env.startDaemon()
	maintainer.sendAndWait("/task "+env.repo+" The total is wrong", "Filed "+env.repo+"#1")
	env.waitForCommentKinds(1, "proposal")

	releaseWrite()
	env.waitUntil("the duplicate to be closed", func() bool {
		issue, err := env.Maintainer.GetIssue(env.ctx, env.repo, 2)
		return err == nil && issue.State == forge.Closed
	})
	require.Contains(t, env.listIssues()[0].Body, "continues in #1")
	require.Len(t, env.listFirstRequests(""), 1)
}

func TestBacklogPull_ClosesDuplicate(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write one.txt\n- [ ] Write two.txt\n")
	env.readOutput("backlog", env.repo, "--max-tasks", "1")
	// The forge admits a duplicate only in a race, so this one is opened while the first is closed.
	env.callAPI(env.Maintainer, "PATCH", "/pulls/1", object{"state": "closed"}, nil)
	_, err := env.Bot.CreatePull(env.ctx, env.repo, forge.NewPull{
		Head: backlogBranch, Base: "main", Title: "Duplicate",
	})
	require.NoError(t, err)
	env.callAPI(env.Maintainer, "PATCH", "/issues/1", object{"state": "open"}, nil)

	env.readOutput("backlog", env.repo)
	require.Equal(t, []forge.State{forge.Open, forge.Closed}, []forge.State{env.getPull(1).State, env.getPull(2).State})
	require.Contains(t, env.getPull(1).Body, "two.txt")
}
