package thread_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/thread"
)

func TestNext_SelectsPullRequestsToReview(t *testing.T) {
	s := newPullBy(t, author)
	s.Pull.Draft = true
	s.requireWaiting("draft")
	s.Pull.Draft = false
	s.postReview(thread.VerdictApprove)
	s.requireWaiting("reviewed")
	s.Pull.Head = "pushed"
	s.postReview(thread.VerdictRequestChanges)
	s.requireWaiting("reviewed")

	s = newPullBy(t, untrustedUser)
	s.addComment(untrustedUser, "/review")
	s.addEvent(thread.Event{Kind: thread.EventReviewRequested, Actor: untrustedUser, Target: reviewer})
	s.requireWaiting("not in allowed_authors")
	s.addComment(author, "/review")
	s.postReview(thread.VerdictApprove)
	s.Pull.Head = "pushed"
	s.requireWaiting("reviewed")
	s.addEvent(thread.Event{Kind: thread.EventReviewRequested, Actor: author, Target: reviewer})
	s.postReview(thread.VerdictApprove)

	s = newPullBy(t, author)
	s.Policy.Reviewer = thread.User{}
	s.requireWaiting("no reviewer")
}

func TestNext_FollowUpChangesOnlyOwnBranch(t *testing.T) {
	foreignPull := newPullBy(t, author)
	foreignPull.Pull.Branch = "samovar/issue-1-total"
	foreignPull.addComment(author, "Before the review.")
	foreignPull.postReview(thread.VerdictApprove)
	foreignPull.requireWaiting("reviewed")
	foreignPull.addComment(author, "Why?")
	require.Empty(t, foreignPull.requirePending(thread.StepFollowUp).Branch)

	ownPull, issue := newOwnPull(t)
	for _, s := range []*snapshotBuilder{ownPull, issue} {
		s.addComment(author, "Rename it.")
		require.Equal(t, "samovar/issue-1-total", s.requirePending(thread.StepFollowUp).Branch)
		s.completeStep(thread.StepFollowUp, thread.MarkerFailure)
		s.addComment(author, "/retry")
		s.completeStep(thread.StepFollowUp, thread.MarkerUpdate)
	}
	issue.requireWaiting("pull request #2")
}

func TestNext_StopsAtMaxReviewRounds(t *testing.T) {
	s, _ := newOwnPull(t)
	for range 2 {
		s.postReview(thread.VerdictRequestChanges)
		s.completeStep(thread.StepAddressReview, thread.MarkerUpdate)
	}
	s.postReview(thread.VerdictRequestChanges)
	s.completeStep(thread.StepNotifyReviewLimit, thread.MarkerNotice)
	s.requireWaiting("a person has to decide")

	s.addComment(maintainer, "/retry")
	s.completeStep(thread.StepAddressReview, thread.MarkerReply)
	s.completeStep(thread.StepNotifyReviewLimit, thread.MarkerNotice)
	s.requireWaiting("a person has to decide")
}

func TestNext_FixesFailingCIAtMostTwice(t *testing.T) {
	s, _ := newOwnPull(t)
	s.Policy.Reviewer = thread.User{}
	s.Pull.CI = []thread.CIStatus{{Context: "CI / test (pull_request)", Failed: true}}
	firstComment := s.completeStep(thread.StepFixCI, thread.MarkerUpdate)
	s.completeStep(thread.StepFixCI, thread.MarkerUpdate)
	s.deleteComment(firstComment)
	s.completeStep(thread.StepNotifyCIFailing, thread.MarkerNotice)
	s.requireWaiting("still fails")

	s, _ = newOwnPull(t)
	s.Policy.Reviewer = thread.User{}
	s.Pull.CI = []thread.CIStatus{{Context: "CI / test (pull_request)", Failed: true}}
	s.Pull.BaseCI = []thread.CIStatus{{Context: "CI / test (push)", Failed: true}}
	s.completeStep(thread.StepNotifyBaseCIFailing, thread.MarkerNotice)
	s.requireWaiting("as it does on the base")
}

func TestNext_RequestsReviewOnceAfterCIAndReviewer(t *testing.T) {
	s, _ := newOwnPull(t)
	s.Pull.Conflict, s.Pull.BaseCI = true, []thread.CIStatus{{Context: "test"}}
	s.completeStep(thread.StepResolveConflicts, thread.MarkerUpdate)
	s.postReview(thread.VerdictApprove)
	s.requireWaiting("CI to start")
	require.Equal(t, startTime.Add(10*time.Minute), s.evaluate().RecheckAt)
	s.Pull.CI = []thread.CIStatus{{Context: "test", Pending: true}}
	s.requireWaiting("waits for CI")
	s.Pull.CI[0].Pending = false
	s.requirePending(thread.StepUndraft)
	s.addEvent(thread.Event{Kind: thread.EventTitleChanged, Actor: bot})
	require.Equal(t, "maintainer", s.requirePending(thread.StepRequestReview).Marker.Approver)
	s.addEvent(thread.Event{Kind: thread.EventReviewRequested, Actor: bot, Target: maintainer})
	s.requireWaiting("a person to review and merge")
}

func TestNext_CancelOnIssueStopsPullRequest(t *testing.T) {
	s, issue := newOwnPull(t)
	issue.addComment(author, "/cancel")
	s.requireWaiting("cancelled on issue #1")
	issue.addComment(author, "/retry")
	s.requirePending(thread.StepReview)
	issue.Closed = true
	issue.addEvent(thread.Event{Kind: thread.EventClosed})
	s.requireWaiting("issue #1 is closed")
	s.addComment(author, "/retry")
	s.requirePending(thread.StepReview)
	s.addComment(author, "/cancel")
	s.completeStep(thread.StepNotifyCancelled, thread.MarkerNotice)
	s.requireWaiting("cancelled")
}

func TestNext_CancelOnPullRequestStopsIssueFollowUps(t *testing.T) {
	s, issue := newOwnPull(t)
	issue.addComment(author, "Rename it.")
	s.addComment(author, "@bot /cancel")
	issue.Linked.SetTimeline(s.Snapshot)
	issue.requireWaiting("cancelled on pull request #2")
}

func TestNext_RoutesCommentsToImplementerOrReviewer(t *testing.T) {
	s, _ := newOwnPull(t)
	s.postReview(thread.VerdictApprove)
	s.addComment(author, "@reviewer why is that safe?")
	step := s.requirePending(thread.StepFollowUp)
	require.True(t, step.ToReviewer)
	require.Empty(t, step.Branch)
	s.completeStep(thread.StepFollowUp, thread.MarkerReply)
	s.addComment(author, "@bot go ahead")
	require.NotEmpty(t, s.requirePending(thread.StepFollowUp).Branch,
		"an approval that answers a question is an instruction")
}

func TestNext_DismissedReviewEndsReviewLimitWait(t *testing.T) {
	s, _ := newOwnPull(t)
	s.Policy.MaxRounds = 0
	s.postReview(thread.VerdictRequestChanges)
	s.requirePending(thread.StepNotifyReviewLimit)
	s.Events[len(s.Events)-1].Dismissed = true
	// The forge asks a code owner.
	s.addEvent(thread.Event{Kind: thread.EventReviewRequested, Actor: bot, Target: author})
	s.requirePending(thread.StepRequestReview)
}
