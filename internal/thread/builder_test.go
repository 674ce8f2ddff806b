package thread_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/thread"
)

var (
	maintainer    = thread.User{ID: 1, Login: "maintainer"}
	author        = thread.User{ID: 2, Login: "author"}
	untrustedUser = thread.User{ID: 3, Login: "untrusted"}
	bot           = thread.User{ID: 4, Login: "bot"}
	reviewer      = thread.User{ID: 5, Login: "reviewer"}
	deletedUser   = thread.User{ID: -1, Login: "Ghost"}

	approvalLabel   = thread.Label{ID: 1, Name: "samovar-approved"}
	pullDescription = thread.Marker{Kind: thread.MarkerPull}.FormatComment("It adds now.")
	startTime       = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
)

// snapshotBuilder builds a snapshot event by event.
type snapshotBuilder struct {
	*thread.Snapshot
	t      require.TestingT
	lastID *int64
}

func newIssue(t require.TestingT) *snapshotBuilder {
	return &snapshotBuilder{t: t, lastID: new(int64), Snapshot: &thread.Snapshot{
		Repo: "acme/shop", Number: 1, Title: "The total is wrong", Body: "It subtracts.",
		Author: author, Created: startTime, Now: startTime,
		Policy: thread.Policy{
			Implementer: bot, AllowedAuthors: []thread.User{author, maintainer}, Approvers: []thread.User{maintainer},
			ApprovalRequired: true, ApprovalLabels: []string{"samovar-approved", "approved-by-{login}"},
			PriorityLabels: []string{"P0", "P1"}, MaxRounds: 2, Since: startTime.Add(-time.Hour),
			RelayKey: []byte("key"),
		},
	}}
}

func newProposedIssue(t *testing.T) *snapshotBuilder {
	s := newIssue(t)
	s.completeStep(thread.StepPropose, thread.MarkerProposal)
	return s
}

// newOwnPull returns the pull request that an approved issue has led to, and that issue.
func newOwnPull(t require.TestingT) (pull, issue *snapshotBuilder) {
	issue = newIssue(t)
	issue.Policy.Reviewer = reviewer
	issue.completeStep(thread.StepPropose, thread.MarkerProposal)
	issue.addComment(maintainer, "/approve")
	issue.completeStep(thread.StepImplement, thread.MarkerPRReady)
	return &snapshotBuilder{t: t, lastID: issue.lastID, Snapshot: &thread.Snapshot{
		Repo: "acme/shop", Number: 2, Title: "WIP: Add the prices", Body: pullDescription,
		Author: bot, Created: startTime, Now: startTime, Policy: issue.Policy,
		Pull: &thread.Pull{
			Head: "head", Base: "base", Branch: "samovar/issue-1-total", Draft: true, Origin: issue.Snapshot,
			Pushed: startTime,
		},
	}}, issue
}

func newPullBy(t *testing.T, user thread.User) *snapshotBuilder {
	s := newIssue(t)
	s.Author, s.Policy.Reviewer, s.Pull = user, reviewer, &thread.Pull{Head: "head", Base: "base", Branch: "topic"}
	return s
}

func (s *snapshotBuilder) addEvent(e thread.Event) int64 {
	*s.lastID++
	e.ID = *s.lastID
	s.Events = append(s.Events, e)
	return e.ID
}

func (s *snapshotBuilder) addComment(user thread.User, body string) int64 {
	return s.addEvent(thread.Event{Kind: thread.EventComment, Actor: user, Body: body})
}

func (s *snapshotBuilder) addLabel(user thread.User, label thread.Label) {
	s.Labels = append(s.Labels, label)
	s.addEvent(thread.Event{Kind: thread.EventLabelAdded, Actor: user, Label: label})
}

func (s *snapshotBuilder) removeLabel(user thread.User, label thread.Label) {
	s.Labels = slices.DeleteFunc(s.Labels, func(l thread.Label) bool { return l.ID == label.ID })
	s.addEvent(thread.Event{Kind: thread.EventLabelRemoved, Actor: user, Label: label})
}

func (s *snapshotBuilder) renameLabel(id int64, name string) {
	for i := range s.Labels {
		if s.Labels[i].ID == id {
			s.Labels[i].Name = name
		}
	}
	for i := range s.Events {
		if s.Events[i].Label.ID == id {
			s.Events[i].Label.Name = name
		}
	}
}

func (s *snapshotBuilder) getEvent(id int64) *thread.Event {
	return &s.Events[slices.IndexFunc(s.Events, func(e thread.Event) bool { return e.ID == id })]
}

func (s *snapshotBuilder) editComment(id int64, body string) {
	s.getEvent(id).Body, s.getEvent(id).Edited = body, true
}

func (s *snapshotBuilder) deleteComment(id int64) {
	s.Events = slices.DeleteFunc(s.Events, func(e thread.Event) bool { return e.ID == id })
}

// evaluate saves the derived facts and returns the decision.
func (s *snapshotBuilder) evaluate() thread.Decision {
	s.Facts = append(s.Facts, thread.DeriveFacts(s.Snapshot)...)
	return thread.Next(s.Snapshot)
}

func (s *snapshotBuilder) requirePending(kind thread.StepKind) *thread.Step {
	decision := s.evaluate()
	require.NotNil(s.t, decision.Step, "%s should be pending, but: %s", kind, decision.Reason)
	require.Equal(s.t, kind, decision.Step.Kind())
	return decision.Step
}

func (s *snapshotBuilder) requireWaiting(reason string) {
	decision := s.evaluate()
	require.Nil(s.t, decision.Step, decision.Reason)
	require.Contains(s.t, decision.Reason, reason)
}

// completeStep requires that step is pending, and posts outcome.
func (s *snapshotBuilder) completeStep(step thread.StepKind, outcome thread.MarkerKind) int64 {
	return s.postOutcome(s.requirePending(step).Marker, outcome)
}

func (s *snapshotBuilder) postOutcome(m thread.Marker, outcome thread.MarkerKind) int64 {
	m.Kind = outcome
	switch outcome {
	case thread.MarkerProposal:
		m.RecordLabels(s.Policy, []thread.Label{
			approvalLabel, {ID: 2, Name: "bug"}, {ID: 3, Name: "approved-by-author"},
		})
	case thread.MarkerPRReady:
		m.DescriptionDigest = thread.HashSet([]string{pullDescription})
		m.Pull, s.Linked = 2, &thread.LinkedPull{Number: 2, Branch: "samovar/issue-1-total"}
	case thread.MarkerUpdate:
		if s.Pull != nil {
			s.Pull.Head, s.Pull.Conflict = s.Pull.Head+"+", false
		}
	default:
	}
	id := s.addComment(bot, m.FormatComment("Output."))
	s.evaluate()
	return id
}

func (s *snapshotBuilder) postReview(verdict string) {
	m := s.requirePending(thread.StepReview).Marker
	m.Kind, m.Verdict = thread.MarkerReview, verdict
	s.addEvent(thread.Event{Kind: thread.EventReview, Actor: reviewer, Body: m.FormatComment("Output.")})
}
