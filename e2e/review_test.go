package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
)

func (env *testEnv) openPull(by *gitea.Account, head, title string) int64 {
	env.t.Helper()
	pull, err := by.CreatePull(env.ctx, env.repo, forge.NewPull{Head: head, Base: "main", Title: title})
	require.NoError(env.t, err)
	return pull.Number
}

// listReviewsBy omits review requests.
func (env *testEnv) listReviewsBy(user *gitea.Account, pull int64) []forge.Review {
	env.t.Helper()
	reviews, err := env.Maintainer.ListReviews(env.ctx, env.repo, pull)
	require.NoError(env.t, err)
	return slices.DeleteFunc(reviews, func(r forge.Review) bool {
		return r.User.ID != user.ID || r.State == forge.ReviewRequested
	})
}

func (env *testEnv) listInlineComments(pull int64, r forge.Review) []string {
	env.t.Helper()
	comments, err := env.Maintainer.ListReviewComments(env.ctx, env.repo, pull, r.ID)
	require.NoError(env.t, err)
	var inlineComments []string
	for _, c := range comments {
		inlineComments = append(inlineComments, fmt.Sprintf("%s:%d %s", c.Path, c.Line, c.Body))
	}
	return inlineComments
}

// waitForHead waits until the forge has processed a push.
func (env *testEnv) waitForHead(pull int64, commit string) {
	env.t.Helper()
	env.waitUntil("the new head", func() bool {
		return env.runGit("rev-parse", fmt.Sprintf("refs/pull/%d/head", pull)) == commit
	})
}

func TestReview_RepeatsAfterEachPush(t *testing.T) {
	env := newTestEnv(t, map[string]string{"AGENTS.md": "Rule of the base.", "old.txt": strings.Repeat("moved\n", 20)}).
		withReviewer()
	env.Set("personalities.reviewer.instructions", "Mind the cents.")
	env.Set("personalities.reviewer.model.name", "careful")
	env.callAPI(env.Maintainer, "POST", "/branch_protections",
		object{"rule_name": "main", "required_approvals": 1, "block_on_rejected_reviews": true}, nil)
	const branch = "topic/-æ#1+x"
	head := env.pushCommit(env.Author,
		gitea.Change{Branch: branch, Delete: []string{"README.md", "old.txt"}, Files: map[string]string{
			"total.sh":     "# Prints the total of two prices.\necho $(($1 * $2))\n",
			"new name.txt": strings.Repeat("moved\n", 20),
			"logo.bin":     "\x00\x01\x02", "AGENTS.md": "Rule of the head.",
			"huge.txt": strings.Repeat("a line of a very large file\n", 5000),
		}})
	pull := env.openPull(env.Author, branch, "WIP: Multiply")
	multiplyComment := object{"path": "total.sh", "line": 2, "body": "This multiplies, so totals are wrong."}
	env.model.SetScript(scripted.Steps(
		scripted.CallTool("shell", object{"command": "sh total.sh 6 7"}),
		newReviewReply("request_changes", multiplyComment, object{
			"path": "check.sh", "line": 1, "body": "No test covers it.",
		}),
	))
	env.runOnce()
	require.Empty(t, env.model.Requests(), "a draft waits")

	env.callAPI(env.Author, "PATCH", fmt.Sprint("/pulls/", pull), object{"title": "Multiply"}, nil)
	env.runOnce()
	firstRequest := env.model.Requests()[0]
	require.Equal(t, "careful", firstRequest.Model)
	require.Contains(t, firstRequest.System, "Rule of the base.")
	require.Contains(t, firstRequest.System, "Mind the cents.")
	require.NotContains(t, firstRequest.System, "Rule of the head.")
	for _, expectedText := range []string{
		`D "README.md"`, `R "old.txt" -> "new name.txt"`, `A "logo.bin" binary`, `A "huge.txt" +5000`,
	} {
		require.Contains(t, firstRequest.Prompt, expectedText)
	}
	require.Contains(t, env.model.Requests()[1].LastResult(), "42")
	reviews := env.listReviewsBy(env.Reviewer, pull)
	require.Len(t, reviews, 1)
	require.Equal(t, forge.ReviewChangesRequested, reviews[0].State)
	require.Equal(t, head, reviews[0].CommitID)
	require.Equal(t, []string{"total.sh:2 This multiplies, so totals are wrong."},
		env.listInlineComments(pull, reviews[0]))
	require.Regexp(t, "(?s)`check.sh:1`.*No test covers it.*Not reviewed.*huge.txt", reviews[0].Body)

	env.model.SetScript(replyAlways(newTextReply("Try 2 and 3.")))
	_, err := env.Author.CreateReview(env.ctx, env.repo, pull, forge.NewReview{
		State: forge.ReviewCommented, Comments: []forge.NewReviewComment{{Path: "total.sh", Line: 2, Body: "How so?"}},
	})
	require.NoError(t, err)
	env.runOnce()
	require.False(t, env.listFirstRequests("submit_reply")[0].HasTool("submit_change"))
	require.Equal(t, []string{"total.sh:2 Try 2 and 3."},
		env.listInlineComments(pull, env.listReviewsBy(env.Reviewer, pull)[1]))

	head = env.pushCommit(env.Author, gitea.Change{
		Branch: branch, From: "main", Files: map[string]string{"total.sh": fixedTotal},
	})
	env.waitForHead(pull, head)
	env.model.SetScript(replyAlways(scripted.CallTool("submit_review", object{
		"verdict": "approve", "summary": "It adds now.", "comments": []object{multiplyComment},
		"settled": []string{"The multiplication"},
	})))
	env.runOnce()
	require.Regexp(t, `(?s)This multiplies.*since your review.*-echo \$\(\(\$1 \* \$2`,
		env.getLastPrompt("submit_review"))
	reviews = env.listReviewsBy(env.Reviewer, pull)
	require.Len(t, reviews, 3)
	require.Equal(t, forge.ReviewCommented, reviews[2].State, "its approval must not satisfy the protection")
	require.Contains(t, reviews[2].Body, "The multiplication")
	require.NotContains(t, reviews[2].Body, "This multiplies")
	require.Empty(t, env.listInlineComments(pull, reviews[2]))

	merge := func() error {
		return env.Author.CallAPI(env.ctx, "POST", fmt.Sprint("/repos/", env.repo, "/pulls/", pull, "/merge"),
			object{"Do": "merge"}, nil)
	}
	require.Error(t, merge())
	_, err = env.Maintainer.CreateReview(env.ctx, env.repo, pull, forge.NewReview{State: forge.ReviewApproved})
	require.NoError(t, err)
	env.waitUntil("the earlier request for changes to let the merge pass", func() bool { return merge() == nil })
}

func TestReview_OfUntrustedUserNeedsRequest(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	require.NoError(t, env.GrantAccess(env.ctx, env.repo, env.Untrusted, "read"))
	var fork forge.Repo
	env.callAPI(env.Untrusted, "POST", "/forks", object{}, &fork)
	head, err := env.Untrusted.PushCommit(env.ctx, fork.FullName, gitea.Change{
		Branch: "sum", Files: map[string]string{"total.sh": fixedTotal},
	})
	require.NoError(t, err)
	forkPull := env.openPull(env.Untrusted, "outsider:sum", "From a fork")
	_, err = env.RunGit(env.ctx, fork.FullName, "push", env.Untrusted.CloneURL(env.repo), "sum:refs/for/main/topic")
	require.NoError(t, err)
	agit := forkPull + 1
	env.postComment(env.Untrusted, forkPull, "/review")
	env.runOnce()
	require.Empty(t, env.model.Requests())

	env.postComment(env.Author, forkPull, "/review")
	require.NoError(t, env.Maintainer.RequestReviewers(env.ctx, env.repo, agit, env.Reviewer.Login))
	env.runOnce()
	for _, pull := range []int64{forkPull, agit} {
		reviews := env.listReviewsBy(env.Reviewer, pull)
		require.Len(t, reviews, 1)
		require.Equal(t, forge.ReviewApproved, reviews[0].State)
		require.Equal(t, head, reviews[0].CommitID)
	}
}

func TestOwnPull_AddressesReviewAndRequestsHumanReview(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	reviewer := replyInSequence(newReviewReply("request_changes", object{
		"path": "total.sh", "line": 2, "body": "Say so in the README.",
	}), newReviewReply("approve"))
	implementer := replyInSequence(fixReply,
		newChangeReply("Document the total", map[string]string{"README.md": "# Shop\nIt adds.\n"}))
	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		if r.HasTool("submit_review") {
			return reviewer(r)
		}
		return implementer(r)
	})
	_, pull := env.deliverPull()
	require.Contains(t, env.getLastPrompt("submit_change"), "Say so in the README.")
	env.requireCommentKinds(pull, "update")
	require.Equal(t, "Add the prices", env.getPull(pull).Title)
	require.Len(t, env.listReviewsBy(env.Reviewer, pull), 2)
	isReviewRequested := func() bool {
		return slices.ContainsFunc(env.getPull(pull).RequestedReviewers,
			func(u forge.User) bool { return u.ID == env.Author.ID })
	}
	require.True(t, isReviewRequested())

	require.NoError(t, env.Author.RemoveReviewRequest(env.ctx, env.repo, pull, env.Author.Login))
	require.NoError(t, os.RemoveAll(env.StateDir()))
	env.runOnce()
	require.False(t, isReviewRequested(), "it asks once")
	require.Len(t, env.listFirstRequests(""), 4)
}

func TestOwnPull_StopsAtMaxReviewRounds(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		if r.HasTool("submit_review") {
			return newReviewReply("request_changes")
		}
		return newChangeReply("Try again", map[string]string{"README.md": fmt.Sprintln(len(env.model.Requests()))})
	})
	_, pull := env.deliverPull()
	env.runOnce()
	env.requireCommentKinds(pull, "update update deadlock")
	require.Len(t, env.listReviewsBy(env.Reviewer, pull), 3)
	require.Contains(t, env.getLastBotComment(pull).Body, "@author")
	require.True(t, env.getPull(pull).Draft)
}

func TestReview_CountsAsApprovalOnlyWhenConfigured(t *testing.T) {
	env := newTestEnv(t)
	tea, tokenFile := filepath.Join(env.Home, "tea.yml"), filepath.Join(env.Home, "token")
	require.NoError(t, os.WriteFile(tea,
		fmt.Appendf(nil, "logins:\n- {name: bot, url: %q, token: %q}\n", env.URL, env.Bot.Token), 0o600))
	require.NoError(t, os.WriteFile(tokenFile, []byte(env.Reviewer.Token+"\r\n"), 0o600))
	env.Set("personalities", object{
		"implementer": object{"tea_config": tea, "tea_login": "bot"}, "reviewer": object{"token_file": tokenFile},
	})
	env.callAPI(env.Maintainer, "POST", "/branch_protections", object{"rule_name": "main", "required_approvals": 1},
		nil)
	_, pull := env.deliverPull()
	require.Equal(t, forge.ReviewCommented, env.listReviewsBy(env.Reviewer, pull)[0].State)

	env.Set("review.counts_as_approval", true)
	env.postComment(env.Maintainer, pull, "/review")
	env.runOnce()
	secondReview := env.listReviewsBy(env.Reviewer, pull)[1]
	require.Equal(t, []any{forge.ReviewApproved, true}, []any{secondReview.State, secondReview.Official})
}
