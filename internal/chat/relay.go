package chat

import (
	"context"
	"slices"
	"strings"

	"samovar/internal/forge"
	"samovar/internal/publish"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// ThreadStatus is the state of a thread after a user's command.
type ThreadStatus struct {
	thread.Ref
	Title, URL string
	thread.Decision
	// Relayed is false if the command was unnecessary and was not posted.
	Relayed bool
}

// Approve approves one proposal, which is named by the ID of its comment.
func (s *Service) Approve(
	ctx context.Context, msg Message, ref thread.Ref, proposalID int64, notes string,
) (ThreadStatus, error) {
	return s.relayCommand(ctx, msg, ref, proposalID, func(state relayState) (string, error) {
		if err := state.authorizeVerdict(proposalID); err != nil {
			return "", err
		}
		if state.decision.Status == thread.StatusApproved && notes == "" {
			return "", NewDeclinedError("this proposal is already approved (%s)", state.decision.Reason)
		}
		return "/approve\n\n" + state.sanitizeText(notes), nil
	})
}

// Reject cancels the work on one proposal.
func (s *Service) Reject(ctx context.Context, msg Message, ref thread.Ref, proposalID int64) (ThreadStatus, error) {
	return s.relayCommand(ctx, msg, ref, proposalID, func(state relayState) (string, error) {
		return "/cancel", state.authorizeVerdict(proposalID)
	})
}

// Cancel stops the work on a thread.
func (s *Service) Cancel(ctx context.Context, msg Message, ref thread.Ref) (ThreadStatus, error) {
	return s.relayCommand(ctx, msg, ref, 0, func(relayState) (string, error) { return "/cancel", nil })
}

// Retry starts again after a failure or a cancellation.
func (s *Service) Retry(ctx context.Context, msg Message, ref thread.Ref) (ThreadStatus, error) {
	return s.relayCommand(ctx, msg, ref, 0, func(relayState) (string, error) { return "/retry", nil })
}

// PostFeedback posts feedback, or an answer to a question. It never approves or cancels, whatever it says.
func (s *Service) PostFeedback(
	ctx context.Context, msg Message, ref thread.Ref, feedback string,
) (ThreadStatus, error) {
	return s.relayCommand(ctx, msg, ref, 0, func(state relayState) (string, error) {
		userText := state.sanitizeText(feedback)
		if text.ExtractVisible(userText) == "" {
			return "", NewDeclinedError("there is no text to post")
		}
		return userText, wrapDeclined(thread.AuthorizeFeedback(state.Snapshot, state.decision, userText))
	})
}

// StartIssue starts processing an issue, unless it is in progress or awaits approval.
func (s *Service) StartIssue(ctx context.Context, msg Message, ref thread.Ref) (ThreadStatus, error) {
	return s.relayCommand(ctx, msg, ref, 0, func(state relayState) (string, error) {
		switch {
		case state.Pull != nil:
			return "", NewDeclinedError("%s is a pull request: name an issue", state.Ref)
		case state.decision.WaitingOn == thread.WaitingIgnored:
			return Render("start_issue", state.Policy.Implementer.Login), nil
		case state.decision.WaitingOn == thread.WaitingOnSamovar, state.decision.WaitingOn == thread.WaitingOnPerson &&
			state.decision.Status == thread.StatusAwaitingApproval:
			return "", nil
		case thread.PredictAfterComment(state.Snapshot, state.sender, "/retry").ReasonCode == state.decision.ReasonCode:
			return "", nil
		}
		return "/retry", nil
	})
}

// relayState is the state of a thread before the sender's command is posted.
type relayState struct {
	*thread.Snapshot
	decision thread.Decision
	sender   thread.User
}

func (state relayState) authorizeVerdict(proposalID int64) error {
	return wrapDeclined(thread.AuthorizeVerdict(state.Snapshot, state.decision, state.sender, proposalID))
}

// wrapDeclined converts an authorization error to a [*DeclinedError], and returns nil for nil.
func wrapDeclined(err error) error {
	if err == nil {
		return nil
	}
	return NewDeclinedError("%v", err)
}

// sanitizeText neutralizes commands in userText, and mentions of users outside the thread.
func (state relayState) sanitizeText(userText string) string {
	return text.SanitizeMarkdown(userText, thread.ListParticipants(state.Snapshot))
}

// relayCommand posts what compose returns, unless that is "" or msg is already on the thread.
func (s *Service) relayCommand(
	ctx context.Context, msg Message, ref thread.Ref, answeredCommentID int64,
	composeComment func(relayState) (string, error),
) (status ThreadStatus, err error) {
	// The lease is the message's, because a running session holds the thread's.
	err = publish.WithWriter(ctx, s.Store, s.Loader.Implementer, "relay "+msg.Key,
		func(ctx context.Context, writer publish.Writer) (err error) {
			status, err = s.postRelay(ctx, writer, msg, ref, answeredCommentID, composeComment)
			return err
		})
	return status, err
}

func (s *Service) postRelay(
	ctx context.Context, writer publish.Writer, msg Message, ref thread.Ref, answeredCommentID int64,
	composeComment func(relayState) (string, error),
) (ThreadStatus, error) {
	snap, err := s.LoadThread(ctx, ref)
	if forge.IsNotFound(err) {
		err = NewDeclinedError("%s does not exist", ref)
	}
	if err != nil {
		return ThreadStatus{}, err
	}
	state := relayState{Snapshot: snap, decision: thread.Next(snap)}
	status := ThreadStatus{Ref: snap.Ref, Title: snap.Title, URL: snap.URL, Decision: state.decision}
	status.Relayed = slices.ContainsFunc(snap.Events, func(e thread.Event) bool {
		return s.isRelayOf(msg, e.Actor.ID, e.Body)
	})
	if status.Relayed {
		return status, s.Enqueue(ctx, snap.Ref)
	}
	if state.sender, err = s.authorizeSender(msg, snap.Policy); err != nil {
		return status, err
	}
	if snap.Closed {
		return status, NewDeclinedError("%s is closed", snap.Ref)
	}
	userText, err := composeComment(state)
	if err != nil || userText == "" {
		return status, err
	}
	comment := snap.Policy.SignRelay(snap.Ref, thread.Relay{
		Key: msg.Key, Sender: state.sender, AnsweredCommentID: answeredCommentID,
		Text: Render("comment", relayedText{
			state.sender.Login, s.Platform, s.Redactor.Redact(strings.TrimSpace(userText)),
		}),
	})
	if _, err := writer.CreateComment(ctx, snap.Repo, snap.Number, comment); err != nil {
		return status, err
	}
	status.Decision, status.Relayed = thread.PredictAfterComment(snap, snap.Policy.Implementer, comment), true
	return status, s.Enqueue(ctx, snap.Ref)
}

func (s *Service) isRelayOf(msg Message, posterID int64, post string) bool {
	return thread.Policy{Implementer: s.Loader.Implementer.User}.IsRelayOf(msg.Key, posterID, post)
}
