package snapshot

import (
	"context"
	"slices"
	"time"

	"samovar/internal/forge"
)

// EchoWindow far exceeds the time from loading a pull request to requesting its review.
const EchoWindow = time.Minute

// IsReviewRequestEcho reports whether Samovar's own review request is the only change to the pull request listed.
// It makes one request, where an evaluation makes seven. An edit or an inline reply has no timeline event and shows
// as a later timestamp; one in the same second as the review request waits for the next evaluation.
func (l *Loader) IsReviewRequestEcho(ctx context.Context, listedIssue forge.Issue) bool {
	events, err := l.threads.ListTimeline(ctx, listedIssue.Repository.FullName, listedIssue.Number)
	request := slices.IndexFunc(events, func(e forge.Event) bool { return e.Type == forge.EventReviewRequest })
	if err != nil || request < 0 || request != len(events)-1 {
		return false
	}
	policy, at := l.BuildPolicy(Repository{}), events[request].Created
	return !listedIssue.Updated.After(at) && !slices.ContainsFunc(events, func(e forge.Event) bool {
		return !policy.IsBot(convertUser(e.User)) && at.Sub(e.Created) < EchoWindow
	})
}
