package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/scripted"
)

func TestGates_BlockPushAfterSecondFailure(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	env.model.SetScript(replyInSequence(
		newChangeReply("Break it", map[string]string{"total.sh": "echo 7\n"}),
		scripted.CallTool("shell", object{
			"command": "git checkout total.sh && git mv tests/zero.sh tests/zero.off && echo true > tests/a.sh && " +
				"echo true > .samovar.yaml",
		}),
		newChangeReply("Loosen it", nil),
		newChangeReply("Break it", map[string]string{"total.sh": "echo 7\n"}),
		fixReply,
	))
	issue := env.createBugIssue()
	env.runOnce()
	env.runOnce()
	env.requireCommentKinds(issue, "failure")
	env.requireNothingPushed()
	require.Len(t, env.listFirstRequests(""), 2)
	require.Contains(t, env.getLastPrompt(""), "FAILED tests/zero.sh")
	require.Contains(t, env.getLastPrompt(""), "+echo 7")
	failureComment := env.getLastBotComment(issue).Body
	require.Contains(t, failureComment, "`protected_paths`")
	session := regexp.MustCompile("sessions show (.*?)`").FindStringSubmatch(failureComment)[1]
	require.Contains(t, env.readOutput("sessions", "show", session), "tests/zero.off")

	env.postComment(env.Author, issue, "/retry")
	env.runOnce()
	env.requireCommentKinds(issue, "failure pr_ready")
	require.Equal(t, "1", env.runGit("rev-list", "--count", "main.."+bugBranch))
}

func TestSessionsShow_RedactsSecretInPatch(t *testing.T) {
	env := newTestEnv(t, map[string]string{"settings.ini": "key=" + modelKey + "\n"})
	env.model.SetScript(replyAlways(newChangeReply("Remove the key", map[string]string{"settings.ini": "key=\n"})))
	env.deliverPull()
	for _, shownOutput := range []string{
		env.readOutput("sessions", "show", env.getLastSessionID()),
		env.readOutput("sessions", "show", "--json", env.getLastSessionID()),
	} {
		require.Contains(t, shownOutput, "-key=[redacted]")
		require.NotContains(t, shownOutput, modelKey)
	}
}

func TestPull_WarnsOfUntestedChange(t *testing.T) {
	env := newTestEnv(t, map[string]string{".samovar.yaml": ""})
	_, pull := env.deliverPull()
	require.Regexp(t, `(?s)^<!--[^\n]*-->\s+⚠️ \*\*Not tested.*Tests passing \| not measured`, env.getPull(pull).Body)
}

func TestIssue_ReportsRepositoryConfigErrors(t *testing.T) {
	env := newTestEnv(t,
		map[string]string{".samovar.yaml": "setup: [echo no such tool; exit 3]\nchecks: [sh check.sh]\n"})
	issue := env.createBugIssue()
	env.runOnce()
	require.Contains(t, env.getLastPrompt(""), "no such tool")
	env.postComment(env.Maintainer, issue, "/approve")
	env.runOnce()
	env.requireCommentKinds(issue, "proposal failure")
	require.Contains(t, env.getLastBotComment(issue).Body, "no such tool")

	env.pushCommit(env.Maintainer, newFileChange(".samovar.yaml", "cheks: [true]\n"))
	env.postComment(env.Maintainer, issue, "/retry")
	env.runOnce()
	env.requireCommentKinds(issue, "proposal failure failure")
	require.Contains(t, env.getLastBotComment(issue).Body, "cheks")
	require.Empty(t, env.listFirstRequests("submit_change"))
}

func TestSandbox_ExposesNoSecret(t *testing.T) {
	env := newTestEnv(t)
	env.Env = []string{"GITEA_TOKEN=" + env.Bot.Token}
	inspection := "env; cat /proc/*/environ /proc/*/cmdline .git/config; git remote -v; cat " + env.ConfigFile() +
		"; ls " + env.StateDir() + "; echo looked"
	issue := env.createIssue(env.Author, env.Bot.Token, "The log says: token "+env.Bot.Token+", key "+modelKey)
	env.model.SetScript(routeByTool("submit_change",
		scripted.Steps(scripted.CallTool("shell", object{"command": inspection}), fixReply)))
	env.runOnce()
	env.postComment(env.Maintainer, issue, "/approve")
	env.runOnce()
	env.requireCommentKinds(issue, "proposal pr_ready")
	require.Contains(t, env.getLastPrompt(""), "The log says: token [redacted], key [redacted]")
	toolResult := env.model.Requests()[2].LastResult()
	require.Contains(t, toolResult, "looked")
	require.NotContains(t, toolResult, "samovar.db")
	for _, secret := range []string{env.Bot.Token, modelKey} {
		require.NotContains(t, toolResult, secret)
		require.NoError(t, filepath.WalkDir(env.StateDir(), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				content, _ := os.ReadFile(path)
				require.NotContains(t, string(content), secret, path)
			}
			return err
		}))
	}
	require.NotContains(t, toolResult, "[redacted]", "a secret was there to be redacted")
}

// scriptBudgetOverrun sets a daily budget, and returns a turn that runs a command and costs more than that.
func (env *testEnv) scriptBudgetOverrun(command string) scripted.Reply {
	env.Set("model.price", object{"input": 1, "output": 1})
	env.Set("limits.daily_usd", 1.5)
	expensiveReply := scripted.CallTool("shell", object{"command": command})
	expensiveReply.Usage = scripted.Usage{Input: 2_000_000}
	return expensiveReply
}

func TestDailyBudget_PausesSessions(t *testing.T) {
	env := newTestEnv(t)
	env.model.SetScript(scripted.Steps(env.scriptBudgetOverrun("echo kept > kept.txt"), fixReply))
	env.Set("approval.required", false)
	issue := env.createBugIssue()
	env.runOnce()
	env.runOnce()
	env.requireCommentKinds(issue, "capped")
	require.Len(t, env.model.Requests(), 1)
	require.Regexp(t, `paused +2000000 +\$2.00`, env.readOutput("sessions", "list"))

	env.Set("limits.daily_usd", 10)
	env.runOnce()
	env.requireCommentKinds(issue, "capped pr_ready")
	require.Len(t, env.model.Requests(), 2)
	require.Equal(t, "kept", env.runGit("show", bugBranch+":kept.txt"))
}
