package forge

import (
	"cmp"
	"context"
	"slices"
)

// NewReview is a review to be posted. The forge merges any pending review of the same account into it.
type NewReview struct {
	State    ReviewState        `json:"event"`
	Body     string             `json:"body"`
	CommitID string             `json:"commit_id"`
	Comments []NewReviewComment `json:"comments"`
}

// NewReviewComment is an inline comment on Line of the new file, or on OldLine of the old one.
// The server accepts a line outside the diff, and then does not show the comment there.
type NewReviewComment struct {
	Path    string `json:"path"`
	Line    int    `json:"new_position,omitempty"`
	OldLine int    `json:"old_position,omitempty"`
	Body    string `json:"body"`
}

// ListReviews lists a pull request's reviews and open review requests, oldest first.
func (c *Reader) ListReviews(ctx context.Context, repo string, number int64) ([]Review, error) {
	reviews, err := c.listAll[Review](ctx, buildRepoPath(repo, "pulls", number, "reviews"), nil)
	slices.SortFunc(reviews, func(a, b Review) int { return cmp.Compare(a.ID, b.ID) })
	return reviews, err
}

// ListReviewComments lists a review's inline comments and the replies to them, oldest first.
func (c *Reader) ListReviewComments(ctx context.Context, repo string, number, reviewID int64) ([]ReviewComment, error) {
	comments, err := c.get[[]ReviewComment](ctx, buildRepoPath(repo, "pulls", number, "reviews", reviewID, "comments"),
		nil)
	slices.SortFunc(comments, func(a, b ReviewComment) int { return cmp.Compare(a.ID, b.ID) })
	return comments, err
}

// BuildReviewCopy returns a NewReview equal to an existing review, without its duplicate inline comments.
func (c *Reader) BuildReviewCopy(ctx context.Context, repo string, number, reviewID int64) (NewReview, error) {
	review, err := c.get[Review](ctx, buildRepoPath(repo, "pulls", number, "reviews", reviewID), nil)
	if err != nil {
		return NewReview{}, err
	}
	reviewCopy := NewReview{State: review.State, Body: review.Body, CommitID: review.CommitID}
	comments, err := c.ListReviewComments(ctx, repo, number, reviewID)
	for _, oldComment := range comments {
		if comment := (NewReviewComment{
			Path: oldComment.Path, Line: oldComment.Line, OldLine: oldComment.OldLine, Body: oldComment.Body,
		}); !slices.Contains(reviewCopy.Comments, comment) {
			reviewCopy.Comments = append(reviewCopy.Comments, comment)
		}
	}
	return reviewCopy, err
}
