package reconcile

import (
	"context"
	"slices"

	"samovar/internal/forge"
	"samovar/internal/thread"
)

// withdrawApprovalStep keeps the reviewer's approval from counting for a base branch that it was not given for.
var withdrawApprovalStep = stepDefinition{byReviewer: true, run: withdrawApproval}

func withdrawApproval(ctx context.Context, c *stepContext) error {
	if _, err := withdrawVerdict(ctx, c, forge.ReviewApproved); err != nil {
		return err
	}
	body := c.newRenderer().RenderNotice(c.step, c.snap.Policy)
	review := forge.NewReview{State: forge.ReviewCommented, CommitID: c.snap.Pull.Head, Body: body}
	return c.newThreadWriter().PostReview(ctx, c.newMarker(thread.MarkerNotice), review)
}

// withdrawVerdict makes the reviewer's verdict of this state stop counting, which a comment alone would not.
// It reports whether there was one.
func withdrawVerdict(ctx context.Context, c *stepContext, state forge.ReviewState) (bool, error) {
	if _, isPosted := thread.FindPosted(c.snap, c.step.Key()); isPosted {
		return false, nil
	}
	reviewer := c.selectAccount()
	reviews, err := reviewer.ListReviews(ctx, c.snap.Repo, c.snap.Number)
	for _, review := range slices.Backward(reviews) {
		isInEffect := review.State == state && review.Official && !review.Dismissed
		if review.User.ID == reviewer.ID && (isInEffect || review.State == forge.ReviewRequested) {
			return true, c.newWriter(reviewer).WithdrawVerdict(ctx, c.snap.Repo, c.snap.Number, review.ID)
		}
	}
	return false, err
}
