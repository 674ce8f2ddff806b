package e2e

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/scripted"
)

// runFailingIssue takes the bug through a run that must push nothing, and returns the failure comment.
func (env *testEnv) runFailingIssue() string {
	env.t.Helper()
	env.Set("approval.required", false)
	issue := env.createBugIssue()
	env.runOnce()
	env.requireCommentKinds(issue, "failure")
	env.requireNothingPushed()
	return env.getLastBotComment(issue).Body
}

func TestChange_NormalizesLineEndingsByAttributes(t *testing.T) {
	env := newTestEnv(t, map[string]string{".gitattributes": "*.txt text eol=lf\n"})
	env.model.SetScript(replyAlways(newChangeReply("Add notes", map[string]string{
		"notes.txt": "a\r\nb\r\n", "notes.raw": "a\r\nb\r\n",
	})))
	env.deliverPull()
	require.Equal(t, "a\nb", env.runGit("show", bugBranch+":notes.txt"))
	require.Equal(t, "a\r\nb", env.runGit("show", bugBranch+":notes.raw"))
}

func TestChange_IsRefusedUnderFilterAttribute(t *testing.T) {
	env := newTestEnv(t, map[string]string{".gitattributes": "secrets/** filter=git-crypt\n"})
	env.model.SetScript(
		replyAlways(newChangeReply("Add settings", map[string]string{"secrets/settings": "plain text\n"})))
	comment := env.runFailingIssue()
	require.Contains(t, comment, "`gitattributes`")
	require.Contains(t, comment, "filter=git-crypt")
	require.Contains(t, env.getLastPrompt(""), "filter=git-crypt")
}

func TestChange_PushesOrNamesEveryWrittenFile(t *testing.T) {
	env := newTestEnv(t, map[string]string{".gitignore": "*.log\n"})
	const script = "mkdir testdata; echo 1 >testdata/merge.orig; echo 2 >forced.log; echo 3 >other.log; " +
		"git add -f forced.log"
	env.model.SetScript(scripted.Steps(scripted.CallTool("shell", object{"command": script}), fixReply))
	_, pull := env.deliverPull()
	require.Equal(t, "1", env.runGit("show", bugBranch+":testdata/merge.orig"))
	require.Equal(t, "2", env.runGit("show", bugBranch+":forced.log"))
	require.NotContains(t, env.runGit("ls-tree", bugBranch), "other.log")
	require.Contains(t, env.model.Requests()[1].LastResult(), `["other.log"]`)
	require.Regexp(t, "not pushed.*: `other.log`\n", env.getPull(pull).Body)
}

func TestChange_NamesOmittedFilesAfterAResumeAndARebase(t *testing.T) {
	env := newTestEnv(t, map[string]string{".gitignore": "*.log\n"})
	env.Set("approval.required", false)
	leakedCommit, issue := env.commitLeakedFile(), env.createBugIssue()
	const script = "echo 1 >forced.log; echo 2 >other.log; echo 3 >late.log; git add -f forced.log"
	blockedScript, releaseScript := blockUntilReleased(replyAlways(fixReply))
	defer releaseScript()
	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		if r.Turn == 0 {
			return scripted.CallTool("shell", object{"command": script})
		}
		return blockedScript(r)
	})
	daemon := env.startDaemon()
	env.waitUntil("the second turn", func() bool { return len(env.model.Requests()) > 1 })
	daemon.Signal(syscall.SIGTERM)
	daemon.Wait()

	env.forcePushMain(leakedCommit, nil)
	addLate := scripted.CallTool("shell", object{"command": "echo 3 >late.log; git add -f late.log"})
	env.model.SetScript(replyInSequence(addLate, fixReply))
	env.runOnce()
	env.requireCommentKinds(issue, "pr_ready")
	env.requireRebased(bugBranch, "Add the prices")
	require.Equal(t, "1\n3", env.runGit("show", bugBranch+":forced.log", bugBranch+":late.log"))
	require.Regexp(t, "not pushed.*: `other.log`\n", env.getPull(env.getLastBotComment(issue).Pull).Body)
}

func TestChange_NamesFilesThatTheFirstSessionOmitted(t *testing.T) {
	env := newTestEnv(t, map[string]string{".gitignore": "*.log\n"})
	env.model.SetScript(replyInSequence(newChangeReply("Break it",
		map[string]string{"total.sh": "echo 7\n", "other.log": "1\n"}), fixReply))
	_, pull := env.deliverPull()
	require.Len(t, env.listFirstRequests(""), 2)
	require.Regexp(t, "not pushed.*: `other.log`\n", env.getPull(pull).Body)
}

func TestChecks_FailIfAnEarlierLineFails(t *testing.T) {
	env := newTestEnv(t, map[string]string{".samovar.yaml": "checks: |\n  sh tests/zero.sh\n  echo finished\n"})
	env.model.SetScript(replyAlways(newChangeReply("Break it", map[string]string{"total.sh": "echo 7\n"})))
	require.Contains(t, env.runFailingIssue(), "`checks`")
}

func TestChecks_FailAtDiskLimit(t *testing.T) {
	env := newTestEnv(t)
	env.Set("sandbox.disk_mb", 8)
	env.model.SetScript(replyAlways(newChangeReply("Add a test", map[string]string{
		"tests/large.sh": "head -c 16M /dev/zero >/tmp/large; sleep 60\n",
	})))
	require.Regexp(t, `limit of 8 MiB of disk space \(sandbox.disk\\?_mb\)`, env.runFailingIssue())
}

func TestChecks_DoNotFillSmallDisk(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	env.model.SetScript(replyAlways(newChangeReply("Add a test", map[string]string{
		"total.sh":       fixedTotal,
		"tests/large.sh": "for i in $(seq 300); do head -c 2M /dev/zero >>/tmp/large; sleep 0.01; done\n",
	})))
	issue := env.createBugIssue()
	// state_dir is a tmpfs far smaller than sandbox.disk_mb, in a mount namespace that ends with the process.
	require.NoError(t, os.MkdirAll(env.StateDir(), 0o700))
	var err error
	env.Binary, err = exec.LookPath("unshare")
	require.NoError(t, err)
	const script = `mount -t tmpfs -o size=400m tmpfs "$1" && exec "$0" run --once`
	output := env.runCommand(0, "--map-root-user", "--mount", "sh", "-c", script, binary, env.StateDir())
	require.NotContains(t, output, "will try again")
	env.requireCommentKinds(issue, "failure")
	require.Contains(t, env.getLastBotComment(issue).Body, "MiB left")
}

func TestRepoFile_ReportsCommaSeparatedGlobs(t *testing.T) {
	env := newTestEnv(t, map[string]string{".samovar.yaml": "protected_paths: total.sh, README.md\n"})
	require.Contains(t, env.runFailingIssue(), "several globs")
}
