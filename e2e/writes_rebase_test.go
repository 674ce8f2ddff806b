package e2e

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
)

// commitLeakedFile adds a commit to main that forcePushMain later removes, and returns its ID.
func (env *testEnv) commitLeakedFile() string {
	env.t.Helper()
	return env.pushCommit(env.Maintainer, newFileChange("leaked.txt", "Private.\n"))
}

// forcePushMain replaces the commit leaked by one that adds files.
func (env *testEnv) forcePushMain(leakedCommit string, files map[string]string) {
	env.t.Helper()
	content := map[string]string{"NEWS.md": "News.\n"}
	maps.Copy(content, files)
	env.pushCommit(env.Maintainer, gitea.Change{From: leakedCommit + "^", Files: content})
}

// requireRebased checks that branch builds on main, and has no trace of the leaked file.
func (env *testEnv) requireRebased(branch string, expectedSubjects ...string) {
	env.t.Helper()
	require.Equal(env.t, env.runGit("rev-parse", "main"), env.runGit("merge-base", "main", branch))
	require.Empty(env.t, env.runGit("log", "--format=%H", "--full-history", branch, "--", "leaked.txt"))
	require.Equal(env.t, expectedSubjects,
		strings.Split(env.runGit("log", "--reverse", "--format=%s", "main.."+branch), "\n"))
}

// runWithPausedSession runs a command, and calls action while the first session that it starts waits for script.
func (env *testEnv) runWithPausedSession(script scripted.Script, action func(), args ...string) string {
	env.t.Helper()
	pausedScript, releaseScript := blockUntilReleased(script)
	env.model.SetScript(pausedScript)
	sessionCount := len(env.listFirstRequests(""))
	process := env.startCommand(args...)
	env.waitUntil("the session", func() bool { return len(env.listFirstRequests("")) > sessionCount })
	action()
	releaseScript()
	require.Zero(env.t, process.Wait())
	return process.Output()
}

func TestForcePushedBase_RebasesNewChangeAndGatesAgain(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	leakedCommit, issue := env.commitLeakedFile(), env.createBugIssue()
	env.runWithPausedSession(defaultScript, func() {
		env.forcePushMain(leakedCommit, map[string]string{"tests/new.sh": "true\n"})
	}, "run", "--once")

	env.requireCommentKinds(issue, "pr_ready")
	env.requireRebased(bugBranch, "Add the prices")
	require.Contains(t, env.getPull(env.getLastBotComment(issue).Pull).Body, "2 before, 3 after")
	require.Len(t, env.listFirstRequests(""), 1)
}

func TestForcePushedBase_PushesNothingThatFailsOnNewBase(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	leakedCommit, issue := env.commitLeakedFile(), env.createBugIssue()
	env.runWithPausedSession(defaultScript, func() {
		env.forcePushMain(leakedCommit, map[string]string{"tests/minus.sh": "test \"$(sh total.sh 3 2)\" = 1\n"})
	}, "run", "--once")

	env.requireCommentKinds(issue, "failure")
	env.requireNothingPushed()
	require.Len(t, env.listFirstRequests(""), 3, "the step starts again on the new base, where it has its two sessions")
}

func TestForcePushedBase_RebasesBranchOfFollowUp(t *testing.T) {
	env := newTestEnv(t)
	leakedCommit := env.commitLeakedFile()
	_, pull := env.deliverPull()
	env.pushCommit(env.Author, gitea.Change{
		Branch: bugBranch, Message: "Add notes", Files: map[string]string{"NOTES.md": "Mine.\n"},
	})
	env.postComment(env.Author, pull, "Please document it.")
	followUp := replyAlways(newChangeReply("Document the total", map[string]string{"README.md": "It adds.\n"}))
	env.runWithPausedSession(followUp, func() { env.forcePushMain(leakedCommit, nil) }, "run", "--once")

	env.requireCommentKinds(pull, "update")
	require.Contains(t, env.getLastBotComment(pull).Body, "`main` was force-pushed")
	env.requireRebased(bugBranch, "Add the prices", "Add notes", "Document the total")
	require.Equal(t, env.Author.Login, env.runGit("log", "-1", "--format=%an", bugBranch+"^"))
	require.Len(t, env.listFirstRequests(""), 2)
}

func TestForcePushedBase_RebasesOpenPullWithoutSession(t *testing.T) {
	env := newTestEnv(t)
	leakedCommit := env.commitLeakedFile()
	_, pull := env.deliverPull()
	env.forcePushMain(leakedCommit, nil)
	env.runOnce()
	env.requireCommentKinds(pull, "update")
	env.requireRebased(bugBranch, "Add the prices")

	// The rebased commit is signed again, so a second force push is detected too.
	head := env.runGit("rev-parse", bugBranch)
	env.forcePushMain(env.runGit("rev-parse", "main"), map[string]string{"total.sh": "echo 0\n"})
	env.runOnce()
	env.runOnce()
	env.requireCommentKinds(pull, "update failure")
	require.Contains(t, env.getLastBotComment(pull).Body, "A rebase conflicts in total.sh")
	require.Equal(t, head, env.runGit("rev-parse", bugBranch))
	require.Len(t, env.listFirstRequests(""), 1)
}

func TestForcePushedBase_LeavesRetargetedPullUnchanged(t *testing.T) {
	env := newTestEnv(t)
	env.pushCommit(env.Maintainer, gitea.Change{Branch: "release", Files: map[string]string{"VERSION": "1\n"}})
	env.pushCommit(env.Maintainer, newFileChange("NEWS.md", "News.\n"))
	_, pull := env.deliverPull()
	head := env.runGit("rev-parse", bugBranch)
	env.callAPI(env.Maintainer, "PATCH", "/pulls/2", object{"base": "release"}, nil)
	env.runOnce()
	env.requireCommentKinds(pull, "")
	require.Equal(t, head, env.runGit("rev-parse", bugBranch))
}

func TestForcePushedBase_RebasesBacklogBranch(t *testing.T) {
	const list = "- [ ] Write one.txt\n- [ ] Write two.txt\n- [ ] Write three.txt\n"
	env := newBacklogEnv(t, list)
	leakedCommit := env.commitLeakedFile()
	env.runWithPausedSession(backlogScript, func() {
		env.forcePushMain(leakedCommit, nil)
		leakedCommit = env.commitLeakedFile()
	}, "backlog", env.repo, "--max-tasks", "1")
	require.Equal(t, env.runGit("rev-parse", "main"), env.runGit("rev-parse", backlogBranch+"^"))

	// During a task, with a commit already on the branch and an edit next to its mark.
	env.runWithPausedSession(backlogScript, func() {
		env.forcePushMain(leakedCommit, map[string]string{"BACKLOG.md": "# Tasks\n" + list})
	}, "backlog", env.repo, "--max-tasks", "1")
	env.requireRebased(backlogBranch, "Add one.txt", "Add two.txt")

	// Between two runs.
	env.forcePushMain(env.runGit("rev-parse", "main"), map[string]string{"NEWS.md": "Other news.\n"})
	env.readOutput("backlog", env.repo)
	env.requireRebased(backlogBranch, "Add one.txt", "Add two.txt", "Add three.txt")
	require.Equal(t, strings.ReplaceAll(list, "[ ]", "[x]"), env.readBacklogFile(backlogBranch))
	require.Equal(t, 3, strings.Count(env.getPull(1).Body, "| ✅ | "))
	require.Len(t, env.listFirstRequests(""), 3)
}
