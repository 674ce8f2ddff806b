package thread_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/thread"
)

const injectedText = "INJECTED"

func (s *snapshotBuilder) formatConversation() string {
	return fmt.Sprint(thread.ListTrustedPosts(s.Snapshot))
}

func (s *snapshotBuilder) addInline(user thread.User, inlineID int64, body string) *thread.Event {
	return s.getEvent(s.addEvent(thread.Event{
		Kind: thread.EventInlineComment, Actor: user, Body: body, InlineID: inlineID,
	}))
}

func TestNext_ReportsEachIgnoredEditOnce(t *testing.T) {
	_, s := newOwnPull(t)
	firstComment, secondComment := s.addComment(author, "Rename it."), s.addComment(maintainer, "Yes.")
	s.completeStep(thread.StepFollowUp, thread.MarkerReply)
	s.Body = injectedText
	s.editComment(firstComment, injectedText)
	step := s.requirePending(thread.StepNotifyEdited)
	require.Equal(t, "description", step.Detail)
	require.Equal(t, &thread.Edits{Logins: []string{"author"}, CommentIDs: []int64{firstComment}}, step.Edits)
	s.completeStep(thread.StepNotifyEdited, thread.MarkerNotice)

	s.Body, s.Facts = "Edited again.", nil
	s.editComment(firstComment, "Edited again.")
	s.requireWaiting("pull request #2")
	s.editComment(secondComment, injectedText)
	require.Equal(t, []int64{secondComment}, s.requirePending(thread.StepNotifyEdited).Edits.CommentIDs)
}

func TestNext_ReportsAnEditOfAnAnsweredIssue(t *testing.T) {
	s := newIssue(t)
	s.completeStep(thread.StepPropose, thread.MarkerReply)
	s.Body = "More details."
	require.Equal(t, "unanswered", s.requirePending(thread.StepNotifyEdited).Detail)
	s.completeStep(thread.StepNotifyEdited, thread.MarkerNotice)
	s.requireWaiting("waits for a comment")
	s.addComment(author, "/retry")
	s.requirePending(thread.StepPropose)
}

func TestNext_RevertedEditDoesNotRestartAFollowUp(t *testing.T) {
	s, _ := newOwnPull(t)
	comment := s.addInline(author, 100, "Rename it.")
	s.Usage.AttemptKey = s.requirePending(thread.StepFollowUp).Key()
	comment.Body = injectedText
	require.True(t, s.evaluate().AbandonAttempt)
	comment.Body = "Rename it."
	require.True(t, s.evaluate().AbandonAttempt)
}

func TestNext_EditedCancelCountsOnlyAsTheLastEvent(t *testing.T) {
	s := newProposedIssue(t)
	earlierComment := s.addComment(maintainer, "ok")
	s.addComment(maintainer, "/approve")
	key := s.requirePending(thread.StepImplement).Key()
	s.editComment(earlierComment, "/cancel")
	require.Equal(t, key, s.requirePending(thread.StepImplement).Key())
	s.editComment(s.addComment(author, "/cancl"), "/cancel")
	s.completeStep(thread.StepNotifyCancelled, thread.MarkerNotice)
	s.addComment(author, "I will do it myself.")
	s.requireWaiting("cancelled")
}

func TestNext_EditedIssueNeedsAProposalWithoutApproval(t *testing.T) {
	relay := func(s *snapshotBuilder) {
		s.Author = bot
		s.Body = s.Policy.SignRelay(thread.Ref{Repo: s.Repo},
			thread.Relay{Key: "task", Sender: author, Text: "Fix it."})
	}
	for name, edit := range map[string]func(*snapshotBuilder){
		"text, after the first read": func(s *snapshotBuilder) { s.evaluate(); s.Body = injectedText },
		"attachment, after the first read": func(s *snapshotBuilder) {
			s.evaluate()
			s.Attachments = []thread.Attachment{{UUID: "u"}}
		},
		"title": func(s *snapshotBuilder) {
			s.addEvent(thread.Event{Kind: thread.EventTitleChanged, Actor: untrustedUser})
		},
		"relayed text":       func(s *snapshotBuilder) { relay(s); s.Body += injectedText },
		"relayed attachment": func(s *snapshotBuilder) { relay(s); s.Attachments = []thread.Attachment{{UUID: "u"}} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newIssue(t)
			s.Policy.ApprovalRequired = false
			edit(s)
			s.requirePending(thread.StepPropose)
		})
	}
}

func TestListTrustedPosts_KeepsOutdatedInlineCommentsAndOmitsEditedOnes(t *testing.T) {
	for _, user := range []thread.User{author, reviewer} {
		s, _ := newOwnPull(t)
		s.addInline(user, 100, "Outdated.")
		s.addInline(user, 101, "Original.")
		s.Events[1].ID = s.Events[0].ID // The comments of one review share an ID.
		s.evaluate()
		s.Events[0].Edited, s.Events[1].Body = true, injectedText
		require.Contains(t, s.formatConversation(), "Outdated.", user.Login)
		require.NotContains(t, s.formatConversation(), injectedText, user.Login)
	}
}

func TestListTrustedPosts_VerifiesFindingsAgainstReviewMarker(t *testing.T) {
	s, _ := newOwnPull(t)
	m := s.requirePending(thread.StepReview).Marker
	m.Kind, m.InlineDigest = thread.MarkerReview, thread.HashSet([]string{"It overflows."})
	s.addEvent(thread.Event{Kind: thread.EventReview, Actor: reviewer, Body: m.FormatComment("One finding.")})
	finding := s.addInline(reviewer, 100, "It overflows.")
	finding.Edited = true
	require.Contains(t, s.formatConversation(), "It overflows.")
	finding.Body, finding.Edited = injectedText, false
	require.NotContains(t, s.formatConversation(), injectedText)
}

func TestListTrustedPosts_OmitsCommentWithChangedAttachments(t *testing.T) {
	s := newIssue(t)
	s.AttachmentsLoaded = true
	id := s.addComment(author, "See the picture.")
	s.getEvent(id).Attachments = []thread.Attachment{{UUID: "original"}}
	s.evaluate()
	require.Contains(t, s.formatConversation(), "original")
	s.getEvent(id).Attachments = slices.Concat(s.getEvent(id).Attachments, []thread.Attachment{{UUID: injectedText}})
	require.NotContains(t, s.formatConversation(), injectedText)
}

func TestGetInterruptionReason_ReportsSessionsEndedByWriter(t *testing.T) {
	s := newIssue(t)
	step := s.requirePending(thread.StepPropose)
	s.Body = injectedText
	require.Contains(t, thread.GetInterruptionReason(s.Snapshot, step), "edited")
	s.postOutcome(step.Marker, thread.MarkerFailure)
	s.requireWaiting("/retry")

	s = newProposedIssue(t)
	s.addComment(maintainer, "/approve")
	step = s.requirePending(thread.StepImplement)
	s.Body = strings.Repeat("x", thread.MaxPostBytes+1)
	require.Contains(t, thread.GetInterruptionReason(s.Snapshot, step), "1 MiB")

	s = newPullBy(t, author)
	step = s.requirePending(thread.StepReview)
	s.addEvent(thread.Event{Kind: thread.EventRetargeted, Actor: author})
	require.Empty(t, thread.GetInterruptionReason(s.Snapshot, step))
	s.addEvent(thread.Event{Kind: thread.EventRetargeted, Actor: untrustedUser})
	require.Contains(t, thread.GetInterruptionReason(s.Snapshot, step), "base branch")
	s.postOutcome(step.Marker, thread.MarkerFailure)
	s.requireWaiting("/review")

	s = newPullBy(t, author)
	step = s.requirePending(thread.StepReview)
	s.Pull.Draft = true
	s.addEvent(thread.Event{Kind: thread.EventTitleChanged, Actor: untrustedUser})
	require.Contains(t, thread.GetInterruptionReason(s.Snapshot, step), "draft")
}

func TestNext_LostApprovalDoesNotTurnARetryIntoAProposal(t *testing.T) {
	for name, endApproval := range map[string]func(*snapshotBuilder, int64){
		"edited":  func(s *snapshotBuilder, approvalID int64) { s.editComment(approvalID, injectedText) },
		"deleted": func(s *snapshotBuilder, approvalID int64) { s.deleteComment(approvalID) },
		"closed": func(s *snapshotBuilder, _ int64) {
			s.addEvent(thread.Event{Kind: thread.EventClosed, Actor: untrustedUser})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newProposedIssue(t)
			approvalID := s.addComment(maintainer, "/approve")
			s.completeStep(thread.StepImplement, thread.MarkerFailure)
			s.addComment(maintainer, "/retry with a smaller change")
			s.requirePending(thread.StepImplement)
			endApproval(s, approvalID)
			if name == "edited" {
				s.completeStep(thread.StepNotifyEdited, thread.MarkerNotice)
			}
			s.requireWaiting("/approve")
			s.addComment(maintainer, "/retry")
			s.requirePending(thread.StepPropose)
		})
	}
}
