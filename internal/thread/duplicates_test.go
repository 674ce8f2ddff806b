package thread_test

import (
	"testing"
	"time"

	"samovar/internal/thread"
)

func TestNext_ClosesDuplicatePullUnlessDiscussedOrReopened(t *testing.T) {
	duplicate := func() *snapshotBuilder {
		s, issue := newOwnPull(t)
		s.Number, s.Body = 3,
			thread.Marker{
				Kind: thread.MarkerPull, Key: thread.FindLastBotComment(issue.Snapshot, thread.MarkerPRReady).Key,
				Issue: 1,
			}.FormatComment("Output.")
		return s
	}
	duplicate().requirePending(thread.StepCloseDuplicatePull)

	reopenedPull := duplicate()
	reopenedPull.addEvent(thread.Event{Kind: thread.EventClosed, Actor: bot})
	reopenedPull.requirePending(thread.StepReview)

	discussedPull := duplicate()
	discussedPull.addComment(author, "I prefer this one.")
	discussedPull.requirePending(thread.StepReview)
}

func TestNext_WaitForAnnouncementTimesOut(t *testing.T) {
	s, issue := newOwnPull(t)
	readyComment := thread.FindLastBotComment(issue.Snapshot, thread.MarkerPRReady)
	s.Body = thread.Marker{Kind: thread.MarkerPull, Key: readyComment.Key, Issue: 1}.FormatComment("Output.")
	issue.deleteComment(readyComment.ID)
	issue.Facts, issue.Linked, issue.Usage.AttemptKey = nil, nil, readyComment.Key
	s.requireWaiting("waits for its link")
	s.Now = s.Now.Add(time.Hour)
	s.requirePending(thread.StepReview)
}
