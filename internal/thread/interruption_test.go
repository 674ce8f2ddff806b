package thread_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/thread"
)

func TestGetInterruptionReason_UntrustedPushStartsNoSecondReview(t *testing.T) {
	s := newPullBy(t, untrustedUser)
	s.addComment(author, "/review")
	step := s.requirePending(thread.StepReview)
	require.Empty(t, thread.GetInterruptionReason(s.Snapshot, step))
	s.Pull.Head = "pushed"
	require.Contains(t, thread.GetInterruptionReason(s.Snapshot, step), "new commits")
	s.postOutcome(step.Marker, thread.MarkerFailure)
	s.requireWaiting("the review failed")
	s.Pull.Head = "pushed again"
	s.requireWaiting("the review failed")
	s.addComment(author, "/retry")
	s.postReview(thread.VerdictApprove)
	s.requireWaiting("reviewed")

	s = newPullBy(t, author)
	step = s.requirePending(thread.StepReview)
	s.Pull.Head = "pushed"
	require.Empty(t, thread.GetInterruptionReason(s.Snapshot, step),
		"an allowed author's push just brings a new review")
}

func TestGetInterruptionReason_ReportsOnlyUntrustedClose(t *testing.T) {
	for closer, isMarked := range map[thread.User]bool{untrustedUser: true, maintainer: false} {
		s := newIssue(t)
		s.Author = untrustedUser
		s.addComment(author, "@bot have a look")
		step := s.requirePending(thread.StepPropose)
		s.Closed = true
		s.addEvent(thread.Event{Kind: thread.EventClosed, Actor: closer})
		require.Equal(t, isMarked, thread.GetInterruptionReason(s.Snapshot, step) != "", closer.Login)
	}
}
