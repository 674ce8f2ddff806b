package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
)

func TestRequestReview_WaitsUntilEveryCommitStatusPasses(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	setStatus := func(ref, state, description string) {
		status := object{"context": "test", "state": state, "description": description}
		env.callAPI(env.Maintainer, "POST", "/statuses/"+env.runGit("rev-parse", ref), status, nil)
	}
	setStatus("main", "success", "")
	_, pull := env.deliverPull()
	sessionCount := len(env.listFirstRequests(""))
	for _, status := range [][2]string{{"running", ""}, {"queued", ""}, {"failure", "Has been cancelled"}} {
		setStatus(bugBranch, status[0], status[1])
		env.runOnce()
		require.True(t, env.getPull(pull).Draft, status)
		require.Len(t, env.listFirstRequests(""), sessionCount, status)
	}

	env.model.SetScript(routeByTool("submit_change",
		replyAlways(newChangeReply("Shorten a line", map[string]string{"README.md": "Short.\n"}))))
	setStatus(bugBranch, "warning", "line too long")
	env.runOnce()
	env.requireCommentKinds(pull, "update")
	require.True(t, env.getPull(pull).Draft)

	env.waitForHead(pull, env.runGit("rev-parse", bugBranch))
	setStatus(bugBranch, "skipped", "")
	env.runOnce()
	require.False(t, env.getPull(pull).Draft)
}

func TestReview_RetargetWithdrawsTheApprovalAndReviewsTheWholeDiff(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	writer := env.addWriter()
	env.callAPI(env.Maintainer, "POST", "/branch_protections", object{"rule_name": "main", "required_approvals": 1},
		nil)
	env.pushCommit(env.Author, gitea.Change{
		Branch: "lower", Files: map[string]string{"lower.txt": "Never reviewed.\n"},
	})
	openStackedPull := func(branch string) int64 {
		env.pushCommit(env.Author, gitea.Change{
			Branch: branch, From: "lower", Files: map[string]string{branch + ".txt": "Upper.\n"},
		})
		pull, err := env.Author.CreatePull(env.ctx, env.repo, forge.NewPull{Head: branch, Base: "lower", Title: branch})
		require.NoError(t, err)
		return pull.Number
	}
	isApproved := func(pull int64) bool {
		return slices.ContainsFunc(env.listReviewsBy(env.Reviewer, pull), func(r forge.Review) bool {
			return r.State == forge.ReviewApproved && r.Official && !r.Dismissed
		})
	}
	retargeters := map[int64]*gitea.Account{openStackedPull("first"): env.Author, openStackedPull("second"): writer}
	env.runOnce()
	require.NotContains(t, env.getLastPrompt(""), "Never reviewed.")
	for pull, account := range retargeters {
		require.True(t, isApproved(pull))
		env.callAPI(account, "PATCH", fmt.Sprint("/pulls/", pull), object{"base": "main"}, nil)
	}

	env.runOnce()
	env.runOnce()
	require.Len(t, env.listFirstRequests(""), 3, "only the allowed author's retarget starts a review")
	require.Contains(t, env.getLastPrompt(""), "+Never reviewed.")
	for pull := range retargeters {
		require.False(t, isApproved(pull))
		require.Contains(t, env.listReviewsBy(env.Reviewer, pull)[1].Body, "approval is withdrawn")
		mergePath := fmt.Sprint("/repos/", env.repo, "/pulls/", pull, "/merge")
		require.ErrorContains(t, env.Author.CallAPI(env.ctx, "POST", mergePath, object{"Do": "merge"}, nil),
			"approvals")
	}
}

func TestFollowUp_TakesNoInstructionsFromABaseThatAWriterChose(t *testing.T) {
	env := newTestEnv(t)
	writer := env.addWriter()
	_, pull := env.deliverPull()
	env.pushCommit(writer, gitea.Change{Branch: "other", Files: map[string]string{"AGENTS.md": injectedText}})
	env.callAPI(writer, "PATCH", fmt.Sprint("/pulls/", pull), object{"base": "other"}, nil)
	env.postComment(env.Author, pull, "Thanks")
	env.runOnce()
	env.requireCommentKinds(pull, "retargeted")
	require.Len(t, env.listFirstRequests(""), 1)

	env.callAPI(env.Author, "PATCH", fmt.Sprint("/pulls/", pull), object{"base": "main"}, nil)
	env.runOnce()
	require.Len(t, env.listFirstRequests(""), 2)
	require.NotContains(t, env.listFirstRequests("")[1].System, injectedText)
}

func TestReview_ForcePushToTheBaseReviewsTheWholeDiff(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	env.pushCommit(env.Author, gitea.Change{
		Branch: "lower", Files: map[string]string{"lower.txt": "Never reviewed.\n"},
	})
	env.pushCommit(env.Author, gitea.Change{
		Branch: "upper", From: "lower", Files: map[string]string{"upper.txt": "Upper.\n"},
	})
	pull, err := env.Author.CreatePull(env.ctx, env.repo, forge.NewPull{Head: "upper", Base: "lower", Title: "Upper"})
	require.NoError(t, err)
	env.runOnce()
	env.pushCommit(env.Author, gitea.Change{Branch: "lower", Files: map[string]string{"more.txt": "More.\n"}})
	env.runOnce()
	require.Len(t, env.listFirstRequests(""), 1, "a commit on top of the base changes no diff")

	env.pushCommit(env.Author, gitea.Change{
		Branch: "lower", From: "main", Files: map[string]string{"other.txt": "Other.\n"},
	})
	mainCommit := env.runGit("rev-parse", "main")
	env.waitUntil("the new merge base", func() bool { return env.getPull(pull.Number).MergeBase == mainCommit })
	env.runOnce()
	env.runOnce()
	require.Len(t, env.listFirstRequests(""), 2)
	require.Contains(t, env.getLastPrompt(""), "+Never reviewed.")
	require.Contains(t, env.listReviewsBy(env.Reviewer, pull.Number)[1].Body, "approval is withdrawn")
}

func TestFollowUp_OnTheIssueUsesThePullRequestsConfirmedBase(t *testing.T) {
	env := newTestEnv(t)
	writer := env.addWriter()
	issue, pull := env.deliverPull()
	env.pushCommit(writer, gitea.Change{Branch: "release", Files: map[string]string{"AGENTS.md": "Release rules."}})
	env.callAPI(writer, "PATCH", fmt.Sprint("/pulls/", pull), object{"base": "release"}, nil)
	env.postComment(env.Author, issue, "Thanks")
	env.runOnce()
	require.Len(t, env.listFirstRequests(""), 1, "a writer's retarget suspends the work")

	env.postComment(env.Author, pull, "/retry")
	env.runOnce()
	require.Len(t, env.listFirstRequests(""), 2)
	require.Contains(t, env.listFirstRequests("")[1].System, "Release rules.")
}
