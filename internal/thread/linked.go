package thread

import "cmp"

// UnknownEventID stands for an event that the forge no longer shows. It precedes every other event.
const UnknownEventID = 1

// SetTimeline derives the cancellation, close and retarget of l from pull, the pull request's own snapshot.
// pull must be read after l.BaseBranch, so that it has the event that selected that branch.
func (l *LinkedPull) SetTimeline(pull *Snapshot) {
	h := buildHistory(pull)
	l.Timeline, l.CancelledBy = pull, h.findActiveCancelID()
	if pull.Closed {
		l.EndedBy = cmp.Or(h.findLastCloseID(), UnknownEventID)
	} else {
		l.Retarget, l.IsRetargetUnconfirmed = h.lastRetarget, h.isRetargetUnconfirmed()
	}
}

// SetLinkedBranches records the branches of the linked pull request. Linked.Branch, which follow-ups push to,
// is set only if author is the implementer and branch is named for this issue.
func (s *Snapshot) SetLinkedBranches(author User, branch, baseBranch string) {
	s.Linked.BaseBranch = baseBranch
	if author.ID == s.Policy.Implementer.ID && ParseIssueNumber(branch) == s.Number {
		s.Linked.Branch = branch
	}
}
