//go:build !unit

package forge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
)

func TestClient_PullRequestLifecycle(t *testing.T) {
	t.Parallel()
	ctx, bot, reviewer, repo := t.Context(), server.Bot, server.Reviewer, createRepo(t, "pulls")
	const branch = "fix/æ#1%"
	pull := createPull(t, repo, branch)
	require.Equal(t, branch, pull.HeadBranch())
	require.Equal(t, pull.Head.SHA, must(bot.GetBranch(ctx, repo, branch)).Commit.ID)
	_, err := bot.CreatePull(ctx, repo, forge.NewPull{Head: branch, Base: "main", Title: "Again"})
	require.True(t, forge.IsConflict(err), err)

	require.True(t, must(bot.EditPull(ctx, repo, pull.Number, forge.DraftPrefix+"Change", "")).Draft)
	must(bot.EditPull(ctx, repo, pull.Number, "", "new body"))
	editedPull := must(bot.GetPull(ctx, repo, pull.Number))
	require.Equal(t, []string{"WIP: Change", "new body"}, []string{editedPull.Title, editedPull.Body})
	require.Len(t, must(bot.ListPulls(ctx, repo, forge.Open)), 1)
	require.Empty(t, must(bot.ListPulls(ctx, repo, forge.Closed)))
	require.True(t, must(bot.GetIssue(ctx, repo, pull.Number)).PullRequest.Draft)

	require.NoError(t, bot.RequestReviewers(ctx, repo, pull.Number, "maintainer", "author"))
	require.NoError(t, bot.RemoveReviewRequest(ctx, repo, pull.Number, "author"))
	review := must(reviewer.CreateReview(ctx, repo, pull.Number, forge.NewReview{
		State: forge.ReviewChangesRequested, Body: "no", CommitID: pull.Head.SHA,
		Comments: []forge.NewReviewComment{
			{Path: "a.txt", Line: 2, Body: "new"}, {Path: "a.txt", OldLine: 2, Body: "old"},
		},
	}))
	require.Equal(t, []string{"a.txt 2 0 new reviewer", "a.txt 0 2 old reviewer"},
		mapSlice(must(bot.ListReviewComments(ctx, repo, pull.Number, review.ID)), func(c forge.ReviewComment) string {
			return fmt.Sprintf("%s %d %d %s %s", c.Path, c.Line, c.OldLine, c.Body, c.User.Login)
		}))
	var lastReview forge.Review
	for range 3 {
		lastReview = must(reviewer.CreateReview(ctx, repo, pull.Number,
			forge.NewReview{State: forge.ReviewCommented, Body: "hm"}))
	}
	require.NoError(t, reviewer.DeleteReview(ctx, repo, pull.Number, lastReview.ID))
	dismissals := fmt.Sprint("/repos/", repo, "/pulls/", pull.Number, "/reviews/", review.ID, "/dismissals")
	require.NoError(t, server.Maintainer.CallAPI(ctx, "POST", dismissals, object{"message": "overruled"}, nil))
	require.Equal(t, []string{
		"maintainer REQUEST_REVIEW false", "reviewer REQUEST_CHANGES true", "reviewer COMMENT false",
		"reviewer COMMENT false",
	},
		mapSlice(must(bot.ListReviews(ctx, repo, pull.Number)), func(r forge.Review) string {
			return fmt.Sprintf("%s %s %t", r.User.Login, r.State, r.Dismissed)
		}))
}

func TestWithdrawVerdict_NeitherBlocksNorApproves(t *testing.T) {
	t.Parallel()
	ctx, reviewer, repo := t.Context(), server.Reviewer, createRepo(t, "verdicts")
	require.NoError(t, server.Maintainer.CallAPI(ctx, "POST", "/repos/"+repo+"/branch_protections", object{
		"rule_name": "main", "required_approvals": 1, "block_on_rejected_reviews": true,
		"block_on_official_review_requests": true,
	}, nil))
	mainBranch := must(reviewer.GetBranch(ctx, repo, "main"))
	require.Equal(t, []any{true, 1}, []any{mainBranch.Protected, mainBranch.RequiredApprovals})
	pull := createPull(t, repo, "fix")
	inlineComments := []forge.NewReviewComment{{Path: "a.txt", Line: 2, Body: "here"}}
	post := func(by *gitea.Client, state forge.ReviewState, comments []forge.NewReviewComment) forge.Review {
		return must(by.CreateReview(ctx, repo, pull.Number, forge.NewReview{
			State: state, Body: "body", CommitID: pull.Head.SHA, Comments: comments,
		}))
	}
	merge := func() (outcome string) {
		require.Eventually(t, func() bool {
			outcome = fmt.Sprint(server.Author.CallAPI(ctx, "POST",
				fmt.Sprintf("/repos/%s/pulls/%d/merge", repo, pull.Number), object{"Do": "merge"}, nil))
			return !strings.Contains(outcome, "try again later")
		}, time.Minute, 50*time.Millisecond)
		return strings.ToLower(outcome)
	}

	post(reviewer.Client, forge.ReviewChangesRequested, inlineComments)
	deletedReview := post(reviewer.Client, forge.ReviewChangesRequested, inlineComments)
	approval := post(server.Maintainer.Client, forge.ReviewApproved, nil)
	post(reviewer.Client, forge.ReviewCommented, nil)
	require.Contains(t, merge(), "requested changes", "a comment alone does not unblock the merge")
	require.NoError(t, reviewer.DeleteReview(ctx, repo, pull.Number, deletedReview.ID))
	require.Contains(t, merge(), "requested changes", "deleting restores the previous verdict")
	rejection := post(reviewer.Client, forge.ReviewChangesRequested, inlineComments)
	require.NoError(t, reviewer.WithdrawVerdict(ctx, repo, pull.Number, rejection.ID, reviewer.Login))
	require.NoError(t, reviewer.RemoveReviewRequest(ctx, repo, pull.Number, reviewer.Login))
	require.Contains(t, merge(), "requested changes", "so does removing the request")

	require.NoError(t, reviewer.WithdrawVerdict(ctx, repo, pull.Number, rejection.ID, reviewer.Login))
	post(reviewer.Client, forge.ReviewCommented, inlineComments)
	require.Contains(t, merge(), "official review requests", "inline comments leave the request open")
	post(reviewer.Client, forge.ReviewCommented, nil)
	require.NoError(t, reviewer.WithdrawVerdict(ctx, repo, pull.Number, rejection.ID, reviewer.Login), "repeated")
	require.Len(t, must(reviewer.ListReviewComments(ctx, repo, pull.Number, rejection.ID)), 1)

	require.NoError(t, server.Maintainer.DeleteReview(ctx, repo, pull.Number, approval.ID))
	require.Contains(t, merge(), "enough approvals")
	post(server.Maintainer.Client, forge.ReviewApproved, nil)
	merge()
	require.True(t, must(reviewer.GetPull(ctx, repo, pull.Number)).Merged)
}
