package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/faults"
	"samovar/internal/testkit/gitea"
)

func (env *testEnv) renameRepository() {
	env.t.Helper()
	_, name, _ := strings.Cut(env.repo, "/")
	env.callAPI(env.Maintainer, "PATCH", "", object{"name": name + "-renamed"}, nil)
	env.repo += "-renamed"
}

func (env *testEnv) renameDefaultBranch() error {
	return env.Maintainer.CallAPI(env.ctx, "PATCH", "/repos/"+env.repo+"/branches/main", object{"name": "trunk"}, nil)
}

func TestRenamedDefaultBranch_PullTargetsNewName(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	issue := env.createBugIssue()
	env.runWithPausedSession(defaultScript, func() { require.NoError(t, env.renameDefaultBranch()) }, "run", "--once")
	env.requireCommentKinds(issue, "pr_ready")
	require.Equal(t, "trunk", env.getPull(env.getLastBotComment(issue).Pull).Base.Ref)
	require.Len(t, env.listFirstRequests(""), 1)
}

func TestRenamedDefaultBranch_BacklogContinues(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write one.txt\n- [ ] Write two.txt\n")
	env.runWithPausedSession(backlogScript, func() { require.NoError(t, env.renameDefaultBranch()) }, "backlog",
		env.repo)
	require.Equal(t, "- [x] Write one.txt\n- [x] Write two.txt\n", env.readBacklogFile(backlogBranch))
	require.Equal(t, "trunk", env.getPull(1).Base.Ref)
	require.Len(t, env.listFirstRequests(""), 2)
}

func TestFailureAfterPush_NamesPushedBranch(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		if classifyWrite(c) == "pulls" {
			c.Content = []byte("{}") // The forge answers 422.
		}
		faults.PassThrough(c)
	})
	issue := env.createBugIssue()
	env.runOnce()
	env.requireCommentKinds(issue, "failure")
	require.Contains(t, env.getLastBotComment(issue).Body, "was pushed to `"+bugBranch+"`")
}

func TestRenamedRepository_ResumesSessionWithItsSettings(t *testing.T) {
	env := newTestEnv(t)
	env.Set("overrides", object{env.repo: object{"model": object{"name": "override-model"}}})
	_, maintainer, _ := env.withTelegram()
	secondTurns, releaseScript := env.scriptTwoTurnFix()
	daemon := env.startDaemon()
	maintainer.sendAndWait("/task "+env.repo+" The total is wrong", "Filed")
	maintainer.pressButton(maintainer.waitForMessage("Add the prices."), "Approve", "Now: implementing")
	env.waitUntil("the second turn", func() bool { return secondTurns() == 1 })

	env.renameRepository()
	env.waitUntil("the session to resume", func() bool { return secondTurns() == 2 })
	releaseScript()
	env.waitForCommentKinds(1, "proposal relay pr_ready")
	require.Equal(t, strings.TrimSpace(fixedTotal), env.runGit("show", bugBranch+":total.sh"))
	require.Len(t, env.listFirstRequests(""), 2)
	require.Contains(t, daemon.Output(), "was renamed to "+env.repo)

	// A rename while nothing is running is noticed by the poll.
	env.renameRepository()
	env.waitForCommentKinds(env.createBugIssue(), "proposal")
	for _, request := range env.model.Requests() {
		require.Contains(t, string(request.Body), `"override-model"`)
	}
}

func TestRenamedRepository_KeepsOverridesAfterRestart(t *testing.T) {
	env := newTestEnv(t)
	env.Set("overrides", object{env.repo: object{"approval": object{"required": false}}})
	env.renameRepository()
	env.Set("forge.repos", []string{env.repo})
	issue := env.createBugIssue()
	env.runOnce()
	env.requireCommentKinds(issue, "pr_ready")
}

func TestRenamedOwner_KeepsWildcardSettings(t *testing.T) {
	env := newTestEnv(t)
	owner := fmt.Sprint("team", repoCount.Add(1))
	require.NoError(t, env.Maintainer.CallAPI(env.ctx, "POST", "/orgs", object{"username": owner}, nil))
	env.repo = env.createRepo(gitea.Repo{Owner: owner, Files: shopFiles})
	env.Set("forge.repos", []string{owner + "/*"})
	env.Set("overrides", object{owner + "/*": object{"approval": object{"required": false}}})
	renameBody := object{"new_name": "new-" + owner}
	require.NoError(t, env.Maintainer.CallAPI(env.ctx, "POST", "/orgs/"+owner+"/rename", renameBody, nil))
	env.repo = "new-" + env.repo
	issue := env.createBugIssue()
	env.runOnce()
	env.requireCommentKinds(issue, "pr_ready")
}

func TestRenamedRepository_BacklogContinues(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write one.txt\n- [ ] Write two.txt\n- [ ] Write three.txt\n")
	env.Set("backlogs", []object{{"repo": env.repo, "max_tasks": 2}})
	env.runWithPausedSession(backlogScript, env.renameRepository, "backlog", env.repo)
	require.Equal(t, []string{"Add one.txt", "Add two.txt"}, env.listBacklogSubjects())
	require.Len(t, env.listFirstRequests(""), 2)
	require.Len(t, env.listPulls(), 1)
}
