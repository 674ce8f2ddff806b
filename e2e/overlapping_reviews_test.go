package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/faults"
)

// overlapFirstReview simulates two overlapping writes of the first review: one has the inline comments `copies` times,
// and the other none.
func (env *testEnv) overlapFirstReview(pull int64, copies int) {
	var hasOverlapped atomic.Bool
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		if classifyWrite(c) != "reviews" || hasOverlapped.Swap(true) {
			faults.PassThrough(c)
			return
		}
		var post forge.NewReview
		assert.NoError(env.t, json.Unmarshal(c.Content, &post))
		for _, comments := range [][]forge.NewReviewComment{slices.Repeat(post.Comments, copies), nil} {
			post.Comments = comments
			_, err := env.Reviewer.CreateReview(env.ctx, env.repo, pull, post)
			assert.NoError(env.t, err)
		}
		faults.DropConnection(c)
	})
}

func TestReview_KeepsVerdictAndFindingsOfOverlappingWrites(t *testing.T) {
	// With one copy of the finding, the review that is kept stays dismissed by its duplicate.
	for _, copies := range []int{2, 1} {
		t.Run(fmt.Sprint(copies, " copies"), func(t *testing.T) {
			env := newTestEnv(t).withReviewer()
			env.Set("review.max_rounds", 0)
			env.model.SetScript(routeByTool("submit_review",
				replyAlways(newReviewReply("request_changes", object{"path": "total.sh", "line": 2, "body": "Why?"}))))
			env.overlapFirstReview(2, copies)
			_, pull := env.deliverPull()
			env.runOnce()
			env.requireCommentKinds(pull, "deadlock")
			reviews, err := env.Maintainer.ListReviews(env.ctx, env.repo, pull)
			require.NoError(t, err)
			require.Len(t, reviews, 1)
			require.Equal(t, []string{"total.sh:2 Why?"}, env.listInlineComments(pull, reviews[0]))
			require.Equal(t, copies == 1, reviews[0].Dismissed)
			require.Len(t, env.listFirstRequests("submit_review"), 1)

			require.Contains(t, env.readOutput("scan"), "do not agree")
			env.callAPI(env.Maintainer, "POST", fmt.Sprint("/pulls/", pull, "/reviews/", reviews[0].ID, "/dismissals"),
				object{"message": "Fine as it is."}, nil)
			require.NotContains(t, env.readOutput("scan"), "do not agree")
		})
	}
}
