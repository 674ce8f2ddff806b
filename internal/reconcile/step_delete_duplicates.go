package reconcile

import (
	"context"

	"samovar/internal/snapshot"
	"samovar/internal/thread"
)

// deleteDuplicatesStep deletes the comments and reviews that a delayed write has duplicated. It is recorded only if
// the forge refuses: after a success the duplicates are gone, so it is no longer pending.
var deleteDuplicatesStep = stepDefinition{run: func(ctx context.Context, c *stepContext) error {
	if err := deleteDuplicates(ctx, c); err != nil {
		return c.markDoneUnlessTransient(ctx, err)
	}
	return nil
}}

func deleteDuplicates(ctx context.Context, c *stepContext) error {
	if review := c.step.MixedReview; review != nil {
		writer := c.newThreadWriter()
		writer.Account = getReviewAuthor(c.Loader, *review)
		return writer.RepostReview(ctx, review.ReviewID)
	}
	for _, id := range c.step.DuplicateCommentIDs {
		if err := c.newWriter(c.Loader.Implementer).DeleteComment(ctx, c.snap.Repo, id); err != nil {
			return err
		}
	}
	for _, review := range c.step.DuplicateReviews {
		writer := c.newWriter(getReviewAuthor(c.Loader, review))
		if err := writer.DeleteReview(ctx, c.snap.Repo, c.snap.Number, review.ReviewID); err != nil {
			return err
		}
	}
	return nil
}

// getReviewAuthor returns the account that posted review, which is the only one that may delete it.
func getReviewAuthor(loader *snapshot.Loader, review thread.Event) *snapshot.Account {
	if review.Actor.ID == loader.Implementer.ID {
		return loader.Implementer
	}
	return loader.Reviewer
}
