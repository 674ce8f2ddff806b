//go:build !unit

package thread_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"samovar/internal/thread"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var (
	userGenerator    = rapid.SampledFrom([]thread.User{maintainer, maintainer, author, untrustedUser, bot, deletedUser})
	commentGenerator = rapid.SampledFrom([]string{
		"/approve", "/approve", "/approve Be brief.", "/cancel", "/retry", "/review", "ok", "@bot why?", "Hm.",
	})
)

// outcomesByStep lists what each step can end in. Any other step posts a notice.
var outcomesByStep = map[thread.StepKind][]thread.MarkerKind{
	thread.StepPropose: {
		thread.MarkerProposal, thread.MarkerProposal, thread.MarkerReply, thread.MarkerFailure,
	},
	thread.StepImplement:        {thread.MarkerFailure, thread.MarkerFailure, thread.MarkerPRReady},
	thread.StepFollowUp:         {thread.MarkerReply, thread.MarkerUpdate, thread.MarkerFailure},
	thread.StepAddressReview:    {thread.MarkerUpdate, thread.MarkerUpdate, thread.MarkerReply, thread.MarkerFailure},
	thread.StepFixCI:            {thread.MarkerUpdate, thread.MarkerUpdate, thread.MarkerReply, thread.MarkerFailure},
	thread.StepResolveConflicts: {thread.MarkerUpdate, thread.MarkerFailure},
	thread.StepReview:           {thread.MarkerReview, thread.MarkerReview, thread.MarkerFailure},
}

// performRandomly ends a step in any of the ways that it can, and returns which.
func (s *snapshotBuilder) performRandomly(t *rapid.T, step *thread.Step) (thread.MarkerKind, int64) {
	_, isPosted := thread.FindPosted(s.Snapshot, step.Key())
	require.False(t, isPosted, "%s is pending although it has been done", step.Kind())
	m, outcome := step.Marker, thread.MarkerNotice
	if possibleOutcomes, ok := outcomesByStep[step.Kind()]; ok {
		outcome = rapid.SampledFrom(possibleOutcomes).Draw(t, "outcome")
	}
	m.Verdict = rapid.SampledFrom([]string{thread.VerdictRequestChanges, thread.VerdictApprove}).Draw(t, "verdict")
	return outcome, s.postOutcome(m, outcome)
}

func (s *snapshotBuilder) converge(t *rapid.T, performStep func(*thread.Step)) {
	for range 30 {
		step := s.evaluate().Step
		if step == nil {
			return
		}
		performStep(step)
	}
	t.Fatal("the thread does not converge")
}

func (s *snapshotBuilder) drawCommentID(t *rapid.T) int64 {
	var ids []int64
	for _, e := range s.Events {
		if e.Kind == thread.EventComment {
			ids = append(ids, e.ID)
		}
	}
	if len(ids) == 0 {
		t.Skip("no comment yet")
	}
	return rapid.SampledFrom(ids).Draw(t, "comment")
}

// The test tracks the valid approvals from its own actions, independently of the snapshot.
func TestNext_IssueConvergesAndNeverImplementsWithoutApproval(t *testing.T) {
	implementCount := 0
	rapid.Check(t, func(t *rapid.T) {
		s := newIssue(t)
		var proposal int64
		approvalIDs := map[int64]bool{} // the comments that approve; 0 is the label
		tamperWithComment := func(id int64) {
			delete(approvalIDs, id)
			if id == proposal {
				proposal = 0
			}
		}
		performStep := func(step *thread.Step) {
			if step.Kind() == thread.StepImplement {
				implementCount++
				require.True(t, proposal != 0 && len(approvalIDs) > 0, "implementing without a valid approval")
			}
			if outcome, id := s.performRandomly(t, step); outcome == thread.MarkerProposal {
				proposal = id
				clear(approvalIDs)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"comment": func(t *rapid.T) {
				user, body := userGenerator.Draw(t, "who"), commentGenerator.Draw(t, "what")
				id := s.addComment(user, body)
				if user == maintainer && len(body) >= 8 && body[:8] == "/approve" {
					approvalIDs[id] = true
				} else if (user == maintainer || user == author) && body == "/cancel" {
					clear(approvalIDs)
				}
			},
			"label": func(t *rapid.T) {
				user := userGenerator.Draw(t, "who")
				if len(s.Labels) > 0 {
					s.removeLabel(user, approvalLabel)
					delete(approvalIDs, 0)
					return
				}
				s.addLabel(user, approvalLabel)
				if user == maintainer || user == author {
					approvalIDs[0] = true
				}
			},
			"tamper": func(t *rapid.T) {
				switch rapid.IntRange(0, 3).Draw(t, "how") {
				case 0:
					s.Body, proposal = s.Body+"!", 0
				case 1:
					id := s.drawCommentID(t)
					s.editComment(id, commentGenerator.Draw(t, "what"))
					tamperWithComment(id)
				case 2:
					id := s.drawCommentID(t)
					s.deleteComment(id)
					tamperWithComment(id)
				default:
					s.addEvent(thread.Event{Kind: thread.EventClosed})
					clear(approvalIDs)
				}
			},
			"step": func(*rapid.T) {
				if step := s.evaluate().Step; step != nil {
					performStep(step)
				}
			},
			"converge": func(t *rapid.T) { s.converge(t, performStep) },
			"":         func(*rapid.T) { s.evaluate() },
		})
		s.converge(t, performStep)
	})
	require.Greater(t, implementCount, 10, "the histories must reach the step that the property is about")
}

func TestNext_PullRequestConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, _ := newOwnPull(t)
		performStep := func(step *thread.Step) { s.performRandomly(t, step) }
		t.Repeat(map[string]func(*rapid.T){
			"comment": func(t *rapid.T) {
				s.addComment(userGenerator.Draw(t, "who"), commentGenerator.Draw(t, "what"))
			},
			"push": func(*rapid.T) { s.Pull.Head += "p" },
			"retarget": func(t *rapid.T) {
				s.addEvent(thread.Event{Kind: thread.EventRetargeted, Actor: userGenerator.Draw(t, "who")})
			},
			"conflict": func(*rapid.T) { s.Pull.Conflict = true },
			"ci": func(t *rapid.T) {
				s.Pull.CI = []thread.CIStatus{{Context: "test", Failed: rapid.Bool().Draw(t, "failed")}}
			},
			"delete":   func(t *rapid.T) { s.deleteComment(s.drawCommentID(t)) },
			"converge": func(t *rapid.T) { s.converge(t, performStep) },
		})
		s.converge(t, performStep)
	})
}

func FuzzParseMarker(f *testing.F) {
	f.Add("<!-- samovar:proposal v=1 key=a seen=3 -->\n\nText", "a b --> c")
	f.Fuzz(func(t *testing.T, comment, value string) {
		thread.ParseMarker(comment)
		formattedComment := thread.Marker{Kind: thread.MarkerReply, Approver: value}.FormatComment(comment)
		m, _, ok := thread.ParseMarker(formattedComment)
		require.True(t, ok)
		require.Equal(t, value, m.Approver)
	})
}

// editAnyPost makes a random edit that a user with write access could make, with text that would start a session.
func (s *snapshotBuilder) editAnyPost(t *rapid.T) {
	body := rapid.SampledFrom([]string{"", "/approve ", "/retry ", "/review ", "@bot "}).Draw(t,
		"command") + injectedText
	switch rapid.IntRange(0, 5).Draw(t, "edit") {
	case 0:
		m, _, hasMarker := thread.ParseMarker(s.Body)
		s.Body = body
		if hasMarker {
			s.Body = m.FormatComment(body)
		}
	case 1:
		s.Title = injectedText
		s.addEvent(thread.Event{Kind: thread.EventTitleChanged, Actor: untrustedUser})
	case 2:
		s.editComment(s.drawCommentID(t), body)
	case 3: // In the comment's first second, so that its timestamp stays.
		if e := s.getEvent(s.drawCommentID(t)); s.Policy.IsAllowedAuthor(e.Actor) {
			e.Body = body
		}
	case 4:
		s.getEvent(s.drawCommentID(t)).Edited = true // Edited and changed back.
	default:
		s.deleteComment(s.drawCommentID(t))
	}
}

func TestNext_EditsStartNoSessionAndReachNoSessionThatPushes(t *testing.T) {
	pushingSessionCount := 0
	rapid.Check(t, func(t *rapid.T) {
		issue := newIssue(t)
		issue.Policy.ApprovalRequired = rapid.Bool().Draw(t, "approval required")
		threads := []*snapshotBuilder{issue}
		if rapid.Bool().Draw(t, "delivered") {
			pull, origin := newOwnPull(t)
			threads = []*snapshotBuilder{pull, origin}
		}
		convergeThreads := func(maySpend bool) {
			for _, s := range threads {
				s.converge(t, func(step *thread.Step) {
					require.True(t, maySpend || !step.Kind().RunsAgent(), "an edit made %s pending", step.Kind())
					posts := thread.ListTrustedPosts(s.Snapshot)
					isUnapproved := step.Kind() == thread.StepImplement && step.Marker.ApprovalEventID == 0
					if s.Pull != nil {
						posts = append(posts, thread.ListTrustedPosts(s.Pull.Origin)...)
					}
					// Only the approval of a proposal that was made from an edited issue makes its text trusted.
					if proposal := thread.FindLastBotComment(threads[len(threads)-1].Snapshot,
						thread.MarkerProposal); len(threads) == 1 &&
						proposal.Kind != "" && !isUnapproved {
						posts = posts[1:]
					}
					if step.Branch != "" || step.Kind() == thread.StepImplement {
						pushingSessionCount++
						require.NotContains(t, fmt.Sprint(posts), injectedText, "read by %s", step.Kind())
					}
					s.performRandomly(t, step)
				})
			}
		}
		convergeThreads(true)
		t.Repeat(map[string]func(*rapid.T){
			"comment": func(t *rapid.T) {
				rapid.SampledFrom(threads).Draw(t, "thread").addComment(userGenerator.Draw(t, "who"),
					commentGenerator.Draw(t, "what"))
				convergeThreads(true)
				convergeThreads(true) // A comment on the issue can resume its pull request.
			},
			"edit": func(t *rapid.T) {
				rapid.SampledFrom(threads).Draw(t, "thread").editAnyPost(t)
				convergeThreads(false)
			},
		})
	})
	require.Greater(t, pushingSessionCount, 50)
}
