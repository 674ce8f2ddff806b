package thread

import (
	"slices"

	"samovar/internal/intent"
	"samovar/internal/text"
)

// conversationState records how far Samovar has answered the comments on a thread.
type conversationState struct {
	// attemptedID is the last event that any session has read; answeredID excludes failed sessions.
	attemptedID, answeredID int64
	// lastAnswer is the latest bot comment of an answering step, including a failure.
	lastAnswer BotComment
}

// getConversationState returns the state in which all events up to start count as answered.
func (h *history) getConversationState(start int64) conversationState {
	state := conversationState{attemptedID: start, answeredID: start}
	for _, comment := range h.botComments {
		// Only answering steps set IssueHash.
		if comment.IssueHash == "" || comment.ID < start {
			continue
		}
		state.lastAnswer, state.attemptedID = comment, max(state.attemptedID, comment.LastEventID)
		if comment.Kind != MarkerFailure {
			state.answeredID = max(state.answeredID, comment.LastEventID)
		}
	}
	return state
}

// newAnsweringStep returns a step that answers all relevant comments so far. Their IDs are not part of its key: a
// comment that arrives during the session is after LastEventID, and is answered by the next session.
func (h *history) newAnsweringStep(
	kind StepKind, state conversationState, isRelevant func(trustedComment) bool, keyParts ...any,
) *Step {
	step := h.newStep(kind, append(keyParts, state.lastAnswer.Key, state.attemptedID)...)
	step.Marker.LastEventID, step.Marker.IssueHash = h.getLatestEventID(), h.hashIssue()
	for _, comment := range h.trustedComments {
		if comment.ID > state.answeredID && isRelevant(comment) {
			step.AnsweredEventIDs = append(step.AnsweredEventIDs, comment.ID)
		}
	}
	return step
}

func (h *history) hasCommentAfter(id int64, isRelevant func(trustedComment) bool) bool {
	return slices.ContainsFunc(h.trustedComments, func(comment trustedComment) bool {
		return comment.ID > id && isRelevant(comment)
	})
}

// isFeedback selects the comments to answer while a proposal awaits approval.
func isFeedback(comment trustedComment) bool {
	return comment.Intent.Kind == intent.Feedback || comment.Intent.Kind == intent.Retry && comment.Notes != ""
}

// isFeedbackOrApproval selects the comments to answer while no proposal awaits approval, when an approval is taken as
// the answer to a question of Samovar's.
func isFeedbackOrApproval(comment trustedComment) bool {
	return isFeedback(comment) || comment.Intent.Kind == intent.Approve || comment.Intent.Kind == intent.InvalidApproval
}

// planFollowUp plans the answer to new comments on a thread that has a pull request.
func (h *history) planFollowUp(p *plan, start int64, branch string, isRelevant func(trustedComment) bool) {
	state := h.getConversationState(start)
	isRetried := h.findLastCommandID(intent.Retry) > state.attemptedID &&
		h.hasCommentAfter(state.answeredID, isRelevant)
	if !isRetried && !h.hasCommentAfter(state.attemptedID, isRelevant) {
		return
	}
	step := h.newAnsweringStep(StepFollowUp, state, isRelevant)
	step.ToReviewer = h.Pull != nil && h.Policy.Reviewer.ID != 0 &&
		!h.hasCommentAfter(state.answeredID, func(comment trustedComment) bool {
			return isRelevant(comment) && (!text.HasMention(comment.Body, h.Policy.Reviewer.Login) ||
				text.HasMention(comment.Body, h.Policy.Implementer.Login))
		})
	if !step.ToReviewer {
		step.Branch = branch
	}
	p.addStep(step, "answering a comment")
}

// planCancelled confirms a /cancel once, however often it is repeated before work resumes.
func (h *history) planCancelled(p *plan, cancelID int64) {
	lastResult := h.findLastBotComment(func(n BotComment) bool { return n.ID < cancelID && n.Kind != MarkerNotice })
	var resumeID int64
	for _, id := range h.listRestartIDs() {
		if id < cancelID {
			resumeID = id
		}
	}
	p.pending, p.isCancelled = nil, true
	h.addUnlessDone(p, h.newStep(StepNotifyCancelled, lastResult.Key, resumeID), "cancelled")
	p.setWaiting(WaitingOnExternal, ReasonCancelled, "cancelled; /retry starts again")
}
