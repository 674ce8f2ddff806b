package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/faults"
	"samovar/internal/testkit/gitea"
	"samovar/internal/thread"
)

// loseLastComment restores the forge's state from just before Samovar's last comment on a thread.
func (env *testEnv) loseLastComment(number int64) {
	env.t.Helper()
	require.NoError(env.t, env.Maintainer.DeleteComment(env.ctx, env.repo, env.getLastBotComment(number).ID))
	require.NoError(env.t, os.RemoveAll(env.StateDir()))
}

// replaceTipWithForgery has a writer replace the tip of branch by another tree with the same parent and message.
func (env *testEnv) replaceTipWithForgery(branch string, files map[string]string) string {
	env.t.Helper()
	message := env.runGit("log", "-1", "--format=%B", branch)
	require.Contains(env.t, message, "Samovar-Key: ")
	return env.pushCommit(env.Reviewer, gitea.Change{
		Branch: branch, From: branch + "^", Message: message, Files: files,
	})
}

func TestRecovery_IgnoresForgedCommitOfIssue(t *testing.T) {
	env := newTestEnv(t)
	issue, pull := env.deliverPull()
	env.callAPI(env.Maintainer, "DELETE", fmt.Sprint("/issues/", pull), nil, nil)
	forgedCommit := env.replaceTipWithForgery(bugBranch, map[string]string{"forged.txt": "By a writer.\n"})
	env.loseLastComment(issue)
	env.runOnce()

	require.Len(t, env.listFirstRequests("submit_change"), 2)
	require.Equal(t, bugBranch+"-2", env.getPull(env.getLastBotComment(issue).Pull).Head.Ref)
	require.Equal(t, "tests/sum.sh\ntotal.sh", env.runGit("diff", "--name-only", "main", bugBranch+"-2"))
	require.Equal(t, forgedCommit, env.runGit("rev-parse", bugBranch))
}

func TestRecovery_AcceptsOnlySignedCommitOfFollowUp(t *testing.T) {
	env := newTestEnv(t)
	_, pull := env.deliverPull()
	env.model.SetScript(replyAlways(newChangeReply("Document the total", map[string]string{"README.md": "It adds.\n"})))
	env.postComment(env.Author, pull, "Please document it.")
	env.runOnce()
	ownCommit := env.runGit("rev-parse", bugBranch)

	env.pushCommit(env.Author, gitea.Change{Branch: bugBranch, Files: map[string]string{"NOTES.md": "Mine.\n"}})
	env.loseLastComment(pull)
	env.runOnce()
	env.requireCommentKinds(pull, "update")
	require.Contains(t, env.getLastBotComment(pull).Body, ownCommit, "the commit is recovered below a person's")
	require.Len(t, env.listFirstRequests("submit_reply"), 1)

	forgedCommit := env.pushCommit(env.Reviewer, gitea.Change{
		Branch: bugBranch, From: ownCommit + "^", Message: env.runGit("log", "-1", "--format=%B", ownCommit),
		Files: map[string]string{"forged.txt": "By a writer.\n"},
	})
	env.loseLastComment(pull)
	env.runOnce()
	require.Len(t, env.listFirstRequests("submit_reply"), 2)
	require.NotContains(t, env.getLastBotComment(pull).Body, forgedCommit)
}

func TestBacklogPull_ListsOnlyOwnCommits(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write one.txt\n- [ ] Write two.txt\n- [ ] Write three.txt\n- [ ] Write four.txt\n")
	env.readOutput("backlog", env.repo, "--max-tasks", "2")
	firstCommit := env.runGit("rev-parse", backlogBranch+"^")
	forgedCommit := env.replaceTipWithForgery(backlogBranch, map[string]string{
		"BACKLOG.md": env.readBacklogFile(backlogBranch), "forged.txt": "By a writer.\n",
	})

	// Under a new token the stored run proves the first commit.
	rotatedAccount, err := env.Bot.WithScopes(env.ctx, gitea.BotScopes)
	require.NoError(t, err)
	env.Set("personalities.implementer.token", rotatedAccount.Token)
	env.readOutput("backlog", env.repo, "--max-tasks", "1")
	require.Contains(t, env.getPull(1).Body, firstCommit)
	require.NotContains(t, env.getPull(1).Body, forgedCommit)
	require.NotContains(t, env.getPull(1).Body, "two.txt")

	// Without the database the signature proves the third.
	thirdCommit := env.runGit("rev-parse", backlogBranch)
	require.NoError(t, os.RemoveAll(env.StateDir()))
	env.readOutput("backlog", env.repo)
	require.Contains(t, env.getPull(1).Body, thirdCommit)
	require.NotContains(t, env.getPull(1).Body, forgedCommit)
	require.NotContains(t, env.getPull(1).Body, "Samovar-Signature")
	require.Len(t, env.listPulls(), 1)
	require.Len(t, env.listFirstRequests(""), 4)
}

func TestCreatePullTool_IgnoresEditedMarker(t *testing.T) {
	env := newToolsEnv(t, "GITEA_APPROVER_LOGIN=maintainer", "SAMOVAR_ALLOWED_AUTHORS=author")
	client := env.newToolsClient()
	firstIssue, secondIssue := env.createBugIssue(), env.createBugIssue()
	for _, issue := range []int64{firstIssue, secondIssue} {
		client.requireSuccess("gitea_comment_issue", object{
			"repo": env.repo, "number": issue, "marker": "proposal", "body": "Add.",
		})
		env.postComment(env.Maintainer, issue, "/approve")
	}
	env.pushCommit(env.Bot, gitea.Change{Branch: "fix", Files: map[string]string{"total.sh": fixedTotal}})
	createArgs := object{"repo": env.repo, "head": "fix", "title": "Add", "body": "Adds.", "issue": firstIssue}
	pull := client.requireSuccess("gitea_create_pull_request", createArgs).Get("number").Int()
	originalBody := env.getPull(pull).Body
	setBody := func(body string) {
		env.callAPI(env.Reviewer, "PATCH", fmt.Sprint("/pulls/", pull), object{"body": body}, nil)
	}
	newAnnouncement := func(issue int64) object {
		return object{"repo": env.repo, "number": issue, "marker": "pr_ready", "body": "Done."}
	}

	setBody(strings.Replace(originalBody, fmt.Sprint(" issue=", firstIssue), fmt.Sprint(" issue=", secondIssue), 1))
	client.requireError("gitea_comment_issue", newAnnouncement(secondIssue), "has no open pull request")
	createArgs["issue"] = secondIssue
	client.requireError("gitea_create_pull_request", createArgs, "did not open for this issue")

	setBody(originalBody)
	client.requireSuccess("gitea_comment_issue", newAnnouncement(firstIssue))
	require.Equal(t, thread.MarkerPRReady, env.getLastBotComment(firstIssue).Kind)
	require.Equal(t, pull, env.getLastBotComment(firstIssue).Pull)
}

func TestBacklogPull_OpensOnceAfterStateLoss(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write one.txt\n")
	env.Set("backlogs", []object{{"repo": env.repo, "pull_request": false}})
	env.readOutput("backlog", env.repo)
	env.Set("backlogs", []object{{"repo": env.repo}})
	require.NoError(t, os.RemoveAll(env.StateDir()))
	env.readOutput("backlog", env.repo)
	require.Contains(t, env.getPull(1).Body, "one.txt")

	env.callAPI(env.Maintainer, "PATCH", "/pulls/1", object{"state": "closed"}, nil)
	require.NoError(t, os.RemoveAll(env.StateDir()))
	env.readOutput("backlog", env.repo)
	require.Len(t, env.listPulls(), 1)
}

func TestOpenPull_DoesNotLinkAnotherAccountsPull(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		if classifyWrite(c) == "pulls" {
			// Only the first of these succeeds.
			_, _ = env.Reviewer.CreatePull(env.ctx, env.repo,
				forge.NewPull{Head: bugBranch, Base: "main", Title: "Theirs"})
		}
		faults.PassThrough(c)
	})
	issue := env.createBugIssue()
	env.runOnce()
	env.requireCommentKinds(issue, "failure")
	require.Contains(t, env.getLastBotComment(issue).Body, "has already opened pull request")
}
