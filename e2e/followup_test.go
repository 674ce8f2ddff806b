package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/faults"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
)

func TestFollowUp_KeepsUserCommitsAndAnswersEveryComment(t *testing.T) {
	env := newTestEnv(t)
	issue, pull := env.deliverPull()
	env.postComment(env.Author, pull, "Shall we have lunch?")
	env.postComment(env.Maintainer, pull, "At noon.")
	env.runOnce()
	env.runOnce()
	env.requireCommentKinds(pull, "")
	require.Len(t, env.listFirstRequests("submit_reply"), 1, "comments that arrive together make one session")
	require.Regexp(t, `(?s)shop shows -1.*lunch.*At noon.*\+echo \$\(\(\$1 \+ \$2`, env.getLastPrompt(""))

	blockedScript, releaseScript := blockUntilReleased(replyInSequence(newChangeReply("Document the total",
		map[string]string{"README.md": "It adds.\n"}), newTextReply("Yes, it is tested.")))
	env.model.SetScript(blockedScript)
	env.postComment(env.Author, issue, "Please document it.")
	runProcess := env.startCommand("run", "--once")
	env.waitUntil("the session", func() bool { return len(env.listFirstRequests("submit_reply")) == 2 })
	userCommit := env.pushCommit(env.Author, gitea.Change{
		Branch: bugBranch, Message: "Add notes", Files: map[string]string{"NOTES.md": "Mine.\n"},
	})
	env.postComment(env.Author, issue, "Is it tested?")
	releaseScript()
	require.Zero(t, runProcess.Wait())
	env.requireCommentKinds(issue, "pr_ready update reply")
	env.requireCommentKinds(pull, "update")
	require.Equal(t, "Document the total\nAdd notes\nAdd the prices",
		env.runGit("log", "--format=%s", "main.."+bugBranch))
	require.Equal(t, userCommit, env.runGit("rev-parse", bugBranch+"^"))
	require.Contains(t, env.getLastPrompt(""), "new>\nIs it tested?")
	require.NotContains(t, env.getLastPrompt(""), "new>\nPlease document it.")

	env.callAPI(env.Maintainer, "PATCH", fmt.Sprint("/pulls/", pull), object{"state": "closed"}, nil)
	env.postComment(env.Author, issue, "A pity.")
	env.runOnce()
	require.Len(t, env.listFirstRequests(""), 4)
	env.model.SetScript(defaultScript)
	env.postComment(env.Author, issue, "/retry")
	env.runOnce()
	require.Equal(t, bugBranch+"-2", env.getPull(env.getLastBotComment(issue).Pull).Head.Ref)
}

func TestPull_GetsCIFixesAndConflictResolution(t *testing.T) {
	env := newTestEnv(t)
	_, pull := env.deliverPull()
	status := func(ref, state string) {
		env.callAPI(env.Maintainer, "POST", "/statuses/"+env.runGit("rev-parse", ref),
			object{"context": "lint", "state": state, "description": "line too long"}, nil)
	}
	status("main", "failure")
	status(bugBranch, "failure")
	env.runOnce()
	env.requireCommentKinds(pull, "base_red")

	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		if strings.Contains(r.Prompt, "in conflict") {
			if r.Turn == 0 {
				return scripted.CallTool("read_file", object{"path": "total.sh"})
			}
			return newChangeReply("Merge main", map[string]string{"total.sh": "# Totals.\necho $(($1 + $2))\n"})
		}
		return newChangeReply("Shorten a line", map[string]string{"README.md": fmt.Sprintln(len(env.model.Requests()))})
	})
	status("main", "success")
	env.startDaemon()
	for _, expectedKinds := range []string{"base_red update", "base_red update update"} {
		env.waitForCommentKinds(pull, expectedKinds)
		status(bugBranch, "failure")
	}
	env.waitForCommentKinds(pull, "base_red update update still_red")
	require.Contains(t, env.getLastPrompt(""), `"lint" "line too long"`)

	head := env.runGit("rev-parse", bugBranch)
	base := env.pushCommit(env.Maintainer, gitea.Change{
		Files: map[string]string{"total.sh": "# Totals.\necho $(($2 - $1))\n", "AGENTS.md": "New on the base.\n"},
	})
	env.waitForCommentKinds(pull, "base_red update update still_red update")
	require.Equal(t, head+" "+base, env.runGit("log", "-1", "--format=%P", bugBranch))
	require.Equal(t, "New on the base.", env.runGit("show", bugBranch+":AGENTS.md"))
	requests := env.model.Requests()
	require.Contains(t, requests[len(requests)-1].LastResult(), "<<<<<<<")
}

func TestFixCI_GetsRedactedJobLog(t *testing.T) {
	workflow := "on: pull_request\njobs:\n  lint: {runs-on: " + gitea.RunnerLabel + ", steps: [{run: 'false'}]}\n"
	env := newTestEnv(t, map[string]string{".gitea/workflows/ci.yml": workflow})
	_, pull := env.deliverPull()
	require.NoError(t, env.FailNextJob(env.ctx, env.repo, "\x1b[31mtotal.sh:2: line too long\x1b[0m", "KEY="+modelKey))
	env.model.SetScript(replyInSequence(newChangeReply("Shorten a line", map[string]string{"README.md": "Short.\n"})))
	env.runOnce()
	env.requireCommentKinds(pull, "update")
	require.Contains(t, env.getLastPrompt(""), " total.sh:2: line too long\n")
	require.Contains(t, env.getLastPrompt(""), "KEY=")
	require.NotContains(t, env.getLastPrompt(""), modelKey)
}

func TestFollowUp_StopsAtThreadSessionLimit(t *testing.T) {
	env := newTestEnv(t)
	env.Set("limits.thread_daily_sessions", 2)
	env.model.SetScript(replyAlways(newTextReply("Could you say more?")))
	issue := env.createBugIssue()
	for range 4 {
		env.runOnce()
		env.postComment(env.Author, issue, "Thank you for your message.")
	}
	env.requireCommentKinds(issue, "reply reply capped")
	require.Len(t, env.listFirstRequests(""), 2)
}

func TestStateLoss_DuplicatesNoWrite(t *testing.T) {
	env := newTestEnv(t)
	issue, pull := env.deliverPull()
	head := env.runGit("rev-parse", bugBranch)
	// As if the machine had been lost between the pull request and the comment.
	require.NoError(t, env.Maintainer.DeleteComment(env.ctx, env.repo, env.getLastBotComment(issue).ID))
	require.NoError(t, os.RemoveAll(env.StateDir()))
	env.runOnce()
	env.requireCommentKinds(issue, "pr_ready")
	require.Equal(t, pull, env.getLastBotComment(issue).Pull)
	require.Len(t, env.listPulls(), 1)
	require.Equal(t, head, env.runGit("rev-parse", bugBranch))
	require.Len(t, env.listFirstRequests(""), 1)
}

func TestRequestReview_CausesNoEvaluationUntilNextComment(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	env.Set("forge.poll_interval", "1s")
	var reviewRequested atomic.Bool
	var polls, pullReads atomic.Int64
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		switch {
		case classifyWrite(c) == "requested_reviewers":
			defer reviewRequested.Store(true)
		case !reviewRequested.Load():
		case strings.HasSuffix(c.URL.Path, "/search"):
			polls.Add(1)
		case strings.HasSuffix(c.URL.Path, "/pulls/2"):
			pullReads.Add(1)
		}
		faults.PassThrough(c)
	})
	env.createBugIssue()
	env.startDaemon()
	env.waitUntil("four polls after the review request", func() bool { return polls.Load() >= 4 })
	require.LessOrEqual(t, pullReads.Load(), int64(1), "only an evaluation that was already running")
	env.model.SetScript(replyAlways(newTextReply("It adds.")))
	env.postComment(env.Author, 2, "What does it do?")
	env.waitForCommentKinds(2, "reply")
}
