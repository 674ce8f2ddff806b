package reconcile

import (
	"context"

	"samovar/internal/store"
)

// requestReviewStep requests a review of the finished pull request from the user who approved the proposal.
var requestReviewStep = stepDefinition{run: requestReview, isFinal: true}

func requestReview(ctx context.Context, c *stepContext) error {
	approver := c.step.Marker.Approver
	body := "The pull request is ready for " + approver + " to review."
	err := c.emitEvent(ctx, "", publication{eventKind: store.EventNeedsPerson, body: body})
	if err == nil {
		err = c.newWriter(c.selectAccount()).RequestReview(ctx, c.snap.Repo, c.snap.Number, approver)
	}
	return c.markDoneUnlessTransient(ctx, err)
}
