package thread

import (
	"slices"
	"strings"
	"time"

	"samovar/internal/intent"
)

// uploadTimeout is how long a relayed issue waits for the photos that its marker announces.
const uploadTimeout = 2 * time.Minute

func (h *history) planIssue() plan {
	p := plan{Status: StatusNew}
	if reason := h.getIssueIgnoreReason(); reason != "" {
		p.setWaiting(WaitingIgnored, ReasonIgnored, "%s", reason)
		return p
	}
	if h.planOversizeThread(&p) {
		return p
	}
	if h.isAwaitingUploads() {
		p.RecheckAt = h.Created.Add(uploadTimeout - h.ClockSkew)
		p.setWaiting(WaitingOnExternal, ReasonAwaitingUploads, "waiting for its photos")
		return p
	}

	if readyComment, roundStartID := h.findCurrentRound(); readyComment.exists() {
		h.planIssueWithPull(&p, readyComment)
	} else {
		h.planIssueWithoutPull(&p, roundStartID)
	}
	return p
}

func (h *history) isAwaitingUploads() bool {
	m, _, _ := ParseMarker(h.Body)
	return h.opener != h.Author && int64(len(h.Attachments)) < m.FileCount &&
		h.Now.Before(h.Created.Add(uploadTimeout-h.ClockSkew))
}

// findCurrentRound returns the comment that announced the pull request of the current round of work. If there is none,
// start is the event that began the round: 0 for the first, otherwise the restart after a pull request ended.
func (h *history) findCurrentRound() (readyComment BotComment, start int64) {
	readyComment = h.findLastBotComment(matchMarkerKind(MarkerPRReady))
	if h.Linked != nil && h.Linked.EndedBy != 0 {
		followedUp := h.findLastBotComment(matchStepKind(StepFollowUp))
		start = findFirstIDAfter(h.listRestartIDs(), max(h.Linked.EndedBy, readyComment.ID, followedUp.LastEventID))
	}
	if start != 0 {
		return BotComment{}, start
	}
	return readyComment, 0
}

// getIssueIgnoreReason returns why Samovar ignores the issue, or "".
func (h *history) getIssueIgnoreReason() string {
	switch {
	case len(h.botComments) > 0, h.findLastInvocationID() != 0:
		return ""
	case !h.Policy.IsAllowedAuthor(h.opener):
		return "its author is not in allowed_authors; an allowed author can mention or assign @" +
			h.Policy.Implementer.Login
	case h.isBeforeLookback():
		return "older than forge.lookback; an allowed author can mention or assign @" + h.Policy.Implementer.Login
	}
	return ""
}

func (h *history) isBeforeLookback() bool {
	return h.Created.Before(h.Policy.Since) && h.Policy.RankPriority(h.Labels) == len(h.Policy.PriorityLabels)
}

// planIssueWithPull handles an issue that has its pull request.
func (h *history) planIssueWithPull(p *plan, readyComment BotComment) {
	p.Status = StatusPRReady
	switch cancelID := h.findLastCancelID(); {
	case h.Linked == nil:
		p.setWaiting(WaitingOnExternal, ReasonPullNotFound, "pull request #%d cannot be found", readyComment.Pull)
	case h.Linked.Merged:
		p.setWaiting(WaitingEnded, ReasonPullMerged, "pull request #%d was merged; /retry starts again",
			readyComment.Pull)
	case h.Linked.EndedBy != 0:
		p.setWaiting(WaitingEnded, ReasonPullClosed, "pull request #%d was closed or deleted; /retry starts again",
			readyComment.Pull)
	case cancelID > readyComment.ApprovalEventID && cancelID > readyComment.LastEventID &&
		findFirstIDAfter(h.listRestartIDs(), cancelID) == 0:
		h.planCancelled(p, cancelID)
	case h.Linked.CancelledBy > getLastID(h.listRestartIDs()):
		p.setWaiting(WaitingOnExternal, ReasonPullCancelled, "cancelled on pull request #%d; /retry goes on",
			readyComment.Pull)
	case h.Linked.IsRetargetUnconfirmed:
		p.setWaiting(WaitingOnExternal, ReasonPullRetargeted,
			"the base branch of pull request #%d was changed; /retry there goes on", readyComment.Pull)
	default:
		p.setWaiting(WaitingOnExternal, ReasonPullOpen, "work goes on in pull request #%d", readyComment.Pull)
		h.planFollowUp(p, 0, h.Linked.Branch, func(comment trustedComment) bool {
			if comment.Notes != "" && isFeedbackOrApproval(comment) {
				// The other notes were implemented.
				return comment.ID > readyComment.ApprovalEventID || !h.Policy.IsApprover(comment.Actor)
			}
			return isFeedback(comment) || comment.ID > readyComment.ID && isFeedbackOrApproval(comment)
		})
	}
}

// planIssueWithoutPull plans the proposal and the implementation in the round that began at roundStartID.
func (h *history) planIssueWithoutPull(p *plan, roundStartID int64) {
	proposal := h.findLastBotComment(func(n BotComment) bool { return n.Kind == MarkerProposal && n.ID > roundStartID })
	invalidation := h.findLastBotComment(matchStepKind(StepNotifyInvalidated))
	if invalidation.ID > proposal.ID {
		proposal = BotComment{}
	}
	invalidationReason := h.getInvalidationReason(proposal)
	var issueApproval approval
	if proposal.exists() && invalidationReason == "" {
		p.Status, p.Proposal, issueApproval = StatusAwaitingApproval, proposal, h.collectApprovals(proposal)
	}

	cancelID := h.findLastCancelID()
	resumeID := findFirstIDAfter(h.listRestartIDs(), cancelID)
	switch {
	case cancelID == 0:
		resumeID = 0
	case invalidationReason != "" && h.collectApprovals(proposal).lastEventID != 0:
		// The proposal is withdrawn first, so that reverting the edit cannot make this approval valid.
	case resumeID == 0 && issueApproval.lastEventID == 0 && proposal.LastEventID < cancelID:
		h.planCancelled(p, cancelID)
		return
	}
	if invalidationReason != "" {
		step := h.newStep(StepNotifyInvalidated, proposal.ID)
		step.Detail = invalidationReason
		p.addStep(step, "withdrawing an invalidated proposal")
		return
	}

	p.setWaiting(WaitingOnPerson, ReasonAnswered, "answered; waits for a comment")
	restartID := max(roundStartID, resumeID, h.findLastCommandID(intent.Retry))
	if invalidation.ID > roundStartID && !proposal.exists() {
		// Otherwise each edit would start another session, and the forge does not name the editor.
		p.setWaiting(WaitingOnPerson, ReasonProposalInvalidated,
			"its proposal is invalidated; /retry from an allowed author requests a new one")
	}
	if issueApproval.lastEventID != 0 {
		h.planImplement(p, issueApproval)
		restartID = 0 // After an approval, /retry applies to the implementation.
	} else if proposal.exists() {
		p.setWaiting(WaitingOnPerson, ReasonAwaitingApproval, "%s", h.describeApprovalMethods())
	}
	h.planProposal(p, restartID, invalidation.ID)
	if hintCode, commenter := h.findInvalidApproval(proposal); proposal.exists() && issueApproval.lastEventID == 0 &&
		hintCode != "" {
		hint := h.newStep(StepNotifyHint, proposal.ID, commenter.ID)
		if hintCode == hintNewLabel {
			hint = h.newStep(StepNotifyHint, proposal.ID, commenter.ID, hintCode)
		}
		hint.Detail = hintCode
		h.addUnlessDone(p, hint, "explaining how to approve")
	}
}

// getInvalidationReason returns the code for why proposal is invalidated, or "".
func (h *history) getInvalidationReason(proposal BotComment) string {
	switch {
	case !proposal.exists():
		return ""
	case !proposal.Unedited:
		return "proposal_changed"
	case proposal.IssueHash != h.hashIssue():
		return "issue_changed"
	}
	return ""
}

func (h *history) planImplement(p *plan, issueApproval approval) {
	p.Status = StatusApproved
	lastComment := h.findLastBotComment(func(n BotComment) bool {
		return n.Step == StepImplement && n.Kind != MarkerPRReady
	})
	if lastComment.ID > max(issueApproval.lastEventID, h.findLastCommandID(intent.Retry)) {
		p.setWaiting(WaitingOnPerson, ReasonImplementationFailed,
			"the implementation failed, or changed nothing; /retry starts again")
		return
	}
	step := h.newStep(StepImplement, p.Proposal.Key, lastComment.Key, h.findLastCancelID())
	step.Marker.ApprovalEventID, step.Marker.Approver, step.ApprovalNoteIDs = max(issueApproval.lastEventID,
		getLastID(issueApproval.noteIDs)), issueApproval.firstApprover.Login, issueApproval.noteIDs
	p.addStep(step, "implementing the approved proposal")
}

// planProposal adds the session that reads the issue, if anything is new since the last one.
func (h *history) planProposal(p *plan, restartID, invalidationID int64) {
	state := h.getConversationState(0)
	hasProposal := p.Proposal.exists()
	// An approval or a /retry that applied to an implementation, or to an invalidated proposal, requests no new
	// proposal. Otherwise an edit that invalidates the approval would start a session.
	consumedID := max(invalidationID,
		h.findLastBotComment(func(n BotComment) bool { return n.ApprovalEventID != 0 && n.Kind != MarkerPRReady }).ID)
	for _, f := range h.Facts {
		if f.Kind == FactRestartUsed {
			consumedID = max(consumedID, f.Event+1)
		}
	}
	if restartID < consumedID {
		restartID = 0
	}
	isRelevant := func(comment trustedComment) bool {
		switch {
		case p.Status == StatusApproved, comment.ID < consumedID:
			return comment.Intent.Kind == intent.Feedback
		case hasProposal:
			return isFeedback(comment)
		}
		return isFeedbackOrApproval(comment)
	}
	// An edit starts nothing by itself: that would let anybody who can edit spend the budget.
	if (state.lastAnswer.exists() || invalidationID != 0) && restartID <= state.attemptedID &&
		!h.hasCommentAfter(state.attemptedID, isRelevant) {
		if state.lastAnswer.Kind == MarkerFailure && p.Status != StatusApproved {
			p.setWaiting(WaitingOnPerson, ReasonSessionFailed, "the last session failed; /retry starts again")
		}
		return
	}
	switch {
	case hasProposal:
		p.addStep(h.newAnsweringStep(StepPropose, state, isRelevant, h.hashIssue(), h.findLastCancelID()),
			"reading feedback on the proposal")
	case h.needsProposal():
		p.addStep(h.newAnsweringStep(StepPropose, state, isRelevant, h.hashIssue(), h.findLastCancelID()),
			"writing a proposal")
	default:
		step := h.newAnsweringStep(StepImplement, state, isRelevant, h.hashIssue(), h.findLastCancelID())
		step.Marker.Approver = h.opener.Login
		p.Status = StatusApproved
		p.addStep(step, "implementing; this repository needs no approval")
	}
}

func (h *history) describeApprovalMethods() string {
	var methods []string
	if len(h.Policy.Approvers) > 0 {
		var logins []string
		for _, u := range h.Policy.Approvers {
			logins = append(logins, u.Login)
		}
		methods = append(methods, "/approve from "+strings.Join(logins, " or "))
	}
	if label := h.Policy.FindSharedLabel(); label != "" {
		methods = append(methods, "the label "+label)
	} else if len(methods) == 0 {
		methods = append(methods, "an approval label")
	}
	if slices.ContainsFunc(h.Labels, func(l Label) bool { return h.Policy.IsApprovalLabel(l.Name) }) {
		methods[len(methods)-1] += " (the one that is on does not count: take it off and put it on again)"
	}
	return "waits for " + strings.Join(methods, ", or ")
}

// BuildExternalMarker returns the marker for a comment that an external agent posts on s. The same body on an unchanged
// thread gives the same key.
func BuildExternalMarker(s *Snapshot, kind MarkerKind, body string) Marker {
	h := buildHistory(s)
	m := Marker{Kind: kind, Step: StepPropose, LastEventID: h.getLatestEventID(), IssueHash: h.hashIssue()}
	if kind == MarkerPRReady {
		m = Marker{Kind: kind, Step: StepImplement, ApprovalEventID: h.getLatestEventID()}
	}
	lastUserEventID := h.findLastEventID(func(e Event) bool { return !h.Policy.IsBot(e.Actor) })
	m.Key = hashParts(h.Number, kind, lastUserEventID, h.hashIssue(), hashText(body))
	return m
}
