package thread_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/thread"
)

func (s *snapshotBuilder) addRetarget(user thread.User) {
	s.addEvent(thread.Event{Kind: thread.EventRetargeted, Actor: user})
}

func TestNext_RetargetWithdrawsTheApprovalAndReviewsAgain(t *testing.T) {
	s := newPullBy(t, author)
	s.postReview(thread.VerdictApprove)
	require.Equal(t, "head", thread.GetReviewedCommit(s.Snapshot))
	s.addRetarget(author)
	require.Empty(t, thread.GetReviewedCommit(s.Snapshot))
	s.completeStep(thread.StepWithdrawApproval, thread.MarkerNotice)
	s.postReview(thread.VerdictApprove)
	s.requireWaiting("reviewed")
}

func TestNext_UntrustedRetargetStartsNoSession(t *testing.T) {
	for _, opener := range []thread.User{author, untrustedUser} {
		s := newPullBy(t, opener)
		s.addComment(author, "/review")
		s.postReview(thread.VerdictApprove)
		s.addRetarget(untrustedUser)
		s.completeStep(thread.StepWithdrawApproval, thread.MarkerNotice)
		s.requireWaiting("/review starts another")
		s.addComment(author, "/review")
		s.postReview(thread.VerdictApprove)
	}
}

func TestNext_UntrustedRetargetSuspendsOwnPullRequest(t *testing.T) {
	s, _ := newOwnPull(t)
	s.addRetarget(untrustedUser)
	s.Pull.Conflict = true
	s.completeStep(thread.StepNotifyRetargeted, thread.MarkerNotice)
	s.addRetarget(untrustedUser)
	s.addComment(author, "Thanks.")
	s.requireWaiting("not an allowed author")
	s.addComment(author, "/retry")
	s.completeStep(thread.StepFollowUp, thread.MarkerReply)
	s.requirePending(thread.StepResolveConflicts)
}

func TestNext_RetargetEndsWorkAgainstTheOldBase(t *testing.T) {
	s, _ := newOwnPull(t)
	s.Pull.Conflict = true
	s.Usage.AttemptKey = s.requirePending(thread.StepResolveConflicts).Key()
	s.addRetarget(author)
	require.True(t, s.evaluate().AbandonAttempt)
	s.Usage.AttemptKey = ""
	s.completeStep(thread.StepResolveConflicts, thread.MarkerFailure)
	s.addRetarget(author)
	s.requirePending(thread.StepResolveConflicts)

	s, _ = newOwnPull(t)
	s.postReview(thread.VerdictApprove)
	s.requirePending(thread.StepUndraft)
	s.addRetarget(author)
	s.completeStep(thread.StepWithdrawApproval, thread.MarkerNotice)
	s.completeStep(thread.StepReview, thread.MarkerFailure)
	s.requireWaiting("the review failed")
}

func TestNext_RewrittenBaseWithdrawsTheApprovalAndReviewsOnce(t *testing.T) {
	s := newPullBy(t, author)
	m := s.requirePending(thread.StepReview).Marker
	m.Verdict, m.MergeBase = thread.VerdictApprove, "dropped"
	s.postOutcome(m, thread.MarkerReview)
	s.requireWaiting("reviewed")
	s.Pull.DroppedMergeBase = "dropped"
	s.completeStep(thread.StepWithdrawApproval, thread.MarkerNotice)
	s.completeStep(thread.StepReview, thread.MarkerFailure)
	s.requireWaiting("the review failed")
}
