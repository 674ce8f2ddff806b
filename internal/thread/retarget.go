package thread

// A retargeted pull request has another diff and other settings at the same head commit.

// isRetargetUnconfirmed reports whether somebody who is no allowed author has changed the base branch,
// and no allowed author has asked for the work to go on since.
func (h *history) isRetargetUnconfirmed() bool {
	retarget := h.lastRetarget
	return retarget.ID > h.findLastResumeID() && !h.Policy.IsAllowedAuthor(retarget.Actor)
}

// hasBaseChangedSince reports whether the pull request was retargeted, or its base rewritten, after a review.
func (h *history) hasBaseChangedSince(review BotComment) bool {
	isRewritten := h.Pull != nil && review.MergeBase != "" && review.MergeBase == h.Pull.DroppedMergeBase
	return isRewritten || review.LastEventID < h.lastRetarget.ID
}

// coversCurrentDiff reports whether a review was made of the current head against the current base branch.
func (h *history) coversCurrentDiff(review BotComment) bool {
	return review.Head == h.Pull.Head && !h.hasBaseChangedSince(review)
}

// GetReviewedCommit returns the head commit of the last review against the current base branch, or "".
func GetReviewedCommit(s *Snapshot) string {
	h := buildHistory(s)
	if review := h.findLastBotComment(matchMarkerKind(MarkerReview)); !h.hasBaseChangedSince(review) {
		return review.Head
	}
	return ""
}

// planApprovalWithdrawal withdraws an approval that was given against another base branch, before any other step.
func (h *history) planApprovalWithdrawal(p *plan) {
	review := h.findLastBotComment(matchMarkerKind(MarkerReview))
	if h.Policy.Reviewer.ID == 0 || review.Verdict != VerdictApprove || !h.hasBaseChangedSince(review) {
		return
	}
	if step := h.newStep(StepWithdrawApproval, review.Key); !h.isDone(step.Key()) && p.WaitingOn != WaitingIgnored {
		p.pending = append([]pendingStep{{step, "withdrawing an approval that was for another base branch"}},
			p.pending...)
	}
}

// planUnconfirmedRetarget suspends the work on Samovar's own pull request. The base branch supplies setup, checks
// and AGENTS.md to the sessions that push, so only an allowed author may choose it.
func (h *history) planUnconfirmedRetarget(p *plan) {
	p.setWaiting(WaitingOnPerson, ReasonRetargetUnconfirmed,
		"its base branch was changed by %s, who is not an allowed author; /retry goes on",
		h.lastRetarget.Actor.Login)
	h.addUnlessDone(p, h.newStep(StepNotifyRetargeted, h.findLastResumeID()), "reporting a changed base branch")
}
