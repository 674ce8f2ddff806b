package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
)

func TestReadingTools_StoreCancelThatIsLaterDeleted(t *testing.T) {
	env := newToolsEnv(t, "GITEA_APPROVER_LOGIN=maintainer", "SAMOVAR_ALLOWED_AUTHORS=author")
	client, issue := env.newToolsClient(), env.createBugIssue()
	client.requireSuccess("gitea_comment_issue", object{
		"repo": env.repo, "number": issue, "marker": "proposal", "body": "Add.",
	})
	env.postComment(env.Maintainer, issue, "/approve")
	cancel := env.postComment(env.Maintainer, issue, "/cancel")
	client.requireSuccess("gitea_issue_agent_scan", nil)
	require.NoError(t, env.Reviewer.DeleteComment(env.ctx, env.repo, cancel))

	env.pushCommit(env.Bot, gitea.Change{Branch: bugBranch, Files: map[string]string{"total.sh": fixedTotal}})
	createArgs := object{"repo": env.repo, "head": bugBranch, "title": "Add", "body": "Adds."}
	client.requireError("gitea_create_pull_request", createArgs, "is not approved")
}

func TestConversation_HidesRepositoryOfAnotherModelServer(t *testing.T) {
	env := newTestEnv(t)
	privateEnv := *env
	privateEnv.repo = env.createRepo(gitea.Repo{Files: shopFiles})
	privateModel := scripted.Start(defaultScript)
	t.Cleanup(privateModel.Close)
	env.Set("forge.repos", []string{env.repo, privateEnv.repo})
	env.Set("overrides", object{privateEnv.repo: object{"model": object{"base_url": privateModel.URL + "/v1"}}})
	env.model.SetScript(routeByTool("offer_task", scripted.Steps(
		scripted.CallTool("samovar_overview", object{}),
		scripted.CallTool("gitea_issue_agent_scan", object{}),
		scripted.CallTool("gitea_get_issue", object{"repo": privateEnv.repo, "number": 1}),
		scripted.Reply{Text: "That is all."},
	)))
	_, maintainer, _ := env.withTelegram()
	env.startDaemon()
	privateEnv.waitForCommentKinds(privateEnv.createIssue(env.Author, "Confidential title", "Confidential text."),
		"proposal")
	env.waitForCommentKinds(env.createBugIssue(), "proposal")

	maintainer.sendAndWait("What is open?", "That is all.")
	requests := env.model.Requests()
	transcript := string(requests[len(requests)-1].Body)
	require.Contains(t, transcript, "The total is wrong")
	require.NotContains(t, transcript, "Confidential")
}
