package thread

import (
	"slices"

	"samovar/internal/intent"
)

// approval combines all valid approvals of one proposal.
type approval struct {
	// lastEventID is the latest approving event, and 0 when there is none.
	lastEventID   int64
	firstApprover User
	noteIDs       []int64
}

// collectApprovals combines the approvals that follow proposal and the last /cancel or close.
func (h *history) collectApprovals(proposal BotComment) approval {
	var combinedApproval approval
	afterID := max(proposal.ID, h.findLastCancelID(), h.findLastCloseID())
	addApproval := func(e Event) {
		if combinedApproval.lastEventID == 0 {
			combinedApproval.firstApprover = e.Actor
		}
		combinedApproval.lastEventID = max(combinedApproval.lastEventID, e.ID)
	}
	for _, comment := range h.trustedComments {
		isApproving := h.isApprovingComment(comment, proposal)
		retries := comment.Intent.Kind == intent.Retry && h.Policy.IsApprover(comment.Actor)
		if comment.ID > afterID && isApproving {
			addApproval(comment.Event)
		}
		if comment.ID > afterID && (isApproving || retries) && comment.Notes != "" {
			combinedApproval.noteIDs = append(combinedApproval.noteIDs, comment.ID)
		}
	}
	for _, label := range h.Labels {
		if e := h.findLastLabelEvent(label); e.ID > afterID && h.isApprovingLabelEvent(e, proposal) {
			addApproval(e)
		}
	}
	return combinedApproval
}

func (h *history) isApprovingComment(comment trustedComment, proposal BotComment) bool {
	return comment.Intent.Kind == intent.Approve && h.Policy.IsApprover(comment.Actor) &&
		(comment.answeredCommentID == 0 || comment.answeredCommentID == proposal.ID)
}

func (h *history) findLastLabelEvent(label Label) Event {
	for _, e := range slices.Backward(h.Events) {
		if (e.Kind == EventLabelAdded || e.Kind == EventLabelRemoved) && e.Label.ID == label.ID {
			return e
		}
	}
	return Event{}
}

// isApprovingLabelEvent reports whether the label event e approves proposal. The forge shows old events under a label's
// current name, so the label must also have had an approving name before e, and when e was first read.
func (h *history) isApprovingLabelEvent(e Event, proposal BotComment) bool {
	if e.Kind != EventLabelAdded || !h.Policy.mayApproveByLabel(e.Actor) ||
		!h.Policy.isApprovalLabelFor(e.Label.Name, e.Actor) {
		return false
	}
	return h.isLabelKnownAt(e.Label, proposal, e.ID) &&
		!slices.ContainsFunc(h.getFacts(FactLabel, e.ID), func(name string) bool {
			return !h.Policy.isApprovalLabelFor(name, e.Actor)
		})
}

// isLabelKnownAt reports whether Samovar saw the label under an approving name before the event eventID.
func (h *history) isLabelKnownAt(label Label, proposal BotComment, eventID int64) bool {
	switch {
	case slices.ContainsFunc(h.Facts, func(f Fact) bool {
		return f.Kind == FactLabelSeen && f.Event > proposal.ID && f.Event < eventID &&
			slices.Contains(parseIDs(f.Value), label.ID)
	}):
		return true
	case slices.Contains(parseIDs(proposal.OtherLabels), label.ID):
		return false
	}
	// The bot's token cannot list an organization's labels, and a repository's writers cannot rename them.
	return label.IsOrganizationLabel || proposal.ApprovalLabels == "" ||
		slices.Contains(parseIDs(proposal.ApprovalLabels), label.ID)
}

// RecordLabels lists in a proposal's marker which of the repository's labels approve, and which do not.
func (m *Marker) RecordLabels(p Policy, labels []Label) {
	approvalLabelIDs, otherLabelIDs := []int64{0}, []int64(nil)
	for _, label := range labels {
		if p.IsApprovalLabel(label.Name) {
			approvalLabelIDs = append(approvalLabelIDs, label.ID)
		} else {
			otherLabelIDs = append(otherLabelIDs, label.ID)
		}
	}
	m.ApprovalLabels, m.OtherLabels = formatIDs(approvalLabelIDs), formatIDs(otherLabelIDs)
}

// hintNewLabel is the code for a label that may have had another name when it was applied.
const hintNewLabel = "new_label"

// findInvalidApproval returns the hint code and the author of the latest invalid attempt to approve proposal, or "".
func (h *history) findInvalidApproval(proposal BotComment) (string, User) {
	afterID := max(proposal.ID, h.findLastCancelID(), h.findLastCloseID())
	for _, label := range h.Labels {
		e := h.findLastLabelEvent(label)
		if e.ID > afterID && h.Policy.mayApproveByLabel(e.Actor) && h.Policy.isApprovalLabelFor(label.Name, e.Actor) {
			return hintNewLabel, e.Actor
		}
	}
	for _, comment := range slices.Backward(h.trustedComments) {
		switch {
		case comment.ID <= afterID:
			return "", User{}
		case comment.Intent.Kind != intent.Approve && comment.Intent.Kind != intent.InvalidApproval:
		case !h.Policy.IsApprover(comment.Actor):
			return "not_approver", comment.Actor
		default:
			return "wording", comment.Actor
		}
	}
	return "", User{}
}

// MayAddDependencies reports whether setup may run again for the thread's changed manifests:
// on an allowed author's pull request, or where the proposal behind the work named a dependency.
func MayAddDependencies(s *Snapshot) bool {
	if s.Pull != nil {
		return s.Policy.IsAllowedAuthor(s.Author) || s.Pull.Origin != nil && MayAddDependencies(s.Pull.Origin)
	}
	return FindLastBotComment(s, MarkerProposal).DependencyCount > 0
}
