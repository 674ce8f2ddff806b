package thread_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/thread"
)

func TestNext_ReportsOversizeInputOnce(t *testing.T) {
	oversizeText := strings.Repeat("x", thread.MaxPostBytes+1)

	s := newProposedIssue(t)
	s.addComment(untrustedUser, oversizeText)
	s.requireWaiting("waits for /approve")
	s.addComment(maintainer, "/approve "+oversizeText)
	s.completeStep(thread.StepNotifyTooLarge, thread.MarkerNotice)
	s.requireWaiting("waits for /approve")
	s.addComment(maintainer, "/approve")
	s.requirePending(thread.StepImplement)

	s = newIssue(t)
	s.Body = oversizeText
	s.completeStep(thread.StepNotifyTooLarge, thread.MarkerNotice)
	s.requireWaiting("larger than 1 MiB")
	require.Empty(t, thread.ListTrustedPosts(s.Snapshot)[0].Text)
	s.Body = oversizeText[1:]
	s.requirePending(thread.StepPropose)

	s = newIssue(t)
	for range thread.MaxEvents {
		s.addComment(untrustedUser, "More.")
	}
	s.requirePending(thread.StepPropose)
	s.addComment(untrustedUser, "More.")
	s.completeStep(thread.StepNotifyTooLarge, thread.MarkerNotice)
	s.requireWaiting("more than 5000 comments")
}

func TestNext_DeletesDuplicateReview(t *testing.T) {
	newReviewedPull := func() (pull *snapshotBuilder, firstReview thread.Event) {
		pull, _ = newOwnPull(t)
		pull.postReview(thread.VerdictRequestChanges)
		pull.Events[0].ReviewID = 1
		pull.evaluate()
		return pull, pull.Events[0]
	}
	duplicate := func(pull *snapshotBuilder, e thread.Event) { e.ReviewID = 2; pull.addEvent(e) }
	duplicates := func(pull *snapshotBuilder) int64 {
		reviews := pull.requirePending(thread.StepDeleteDuplicates).DuplicateReviews
		require.Len(t, reviews, 1)
		return reviews[0].ReviewID
	}

	pull, firstReview := newReviewedPull()
	duplicate(pull, firstReview)
	require.EqualValues(t, 1, duplicates(pull), "the second has dismissed the first")
	pull.addEvent(thread.Event{Kind: thread.EventInlineComment, Actor: untrustedUser, ReviewID: 1})
	require.EqualValues(t, 2, duplicates(pull), "a reply would go with the first")
	pull.addEvent(thread.Event{Kind: thread.EventInlineComment, Actor: untrustedUser, ReviewID: 2})
	pull.requirePending(thread.StepAddressReview)

	pull, firstReview = newReviewedPull()
	pull.completeStep(thread.StepAddressReview, thread.MarkerUpdate)
	duplicate(pull, firstReview)
	require.EqualValues(t, 2, duplicates(pull), "the thread has moved on")
}

func TestNext_CIStartTimeoutUsesForgeClock(t *testing.T) {
	for _, skew := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		pull, _ := newOwnPull(t)
		pull.postReview(thread.VerdictApprove)
		pull.ClockSkew, pull.Pull.Pushed, pull.Pull.BaseCI = skew, startTime.Add(skew),
			[]thread.CIStatus{{Context: "test"}}
		pull.requireWaiting("waits for CI to start")
		pull.Now = pull.evaluate().RecheckAt
		require.Equal(t, startTime.Add(10*time.Minute), pull.Now)
		pull.requirePending(thread.StepUndraft)
	}
}

// BenchmarkNext decides on threads of a usual length and size, and of ten and a hundred times those.
func BenchmarkNext(b *testing.B) {
	const line = "The total of `2` and **3** is [wrong](https://example.com) here.\n"
	for _, size := range [][2]int{{30, 1}, {300, 1}, {3000, 1}, {30, 10}, {30, 100}} {
		b.Run(fmt.Sprintf("%d comments of %d KiB", size[0], size[1]), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				s := newIssue(b)
				for range size[0] {
					// The text is unique, so that it misses the cache of intent.Parse.
					s.addComment(author,
						fmt.Sprintln(time.Now().UnixNano())+strings.Repeat(line, size[1]<<10/len(line)))
				}
				b.StartTimer()
				thread.Next(s.Snapshot)
			}
		})
	}
}
