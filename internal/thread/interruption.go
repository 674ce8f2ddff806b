package thread

// GetInterruptionReason describes how a possibly untrusted user has made step obsolete, or returns "". The forge does
// not name who edited a text. Such a step must be recorded as failed: otherwise it would stay requested, and each edit,
// push, retarget or reopening would start another session.
func GetInterruptionReason(s *Snapshot, step *Step) string {
	h, kind := buildHistory(s), step.Kind()
	if len(h.openingBody) > MaxPostBytes {
		return "The description was edited to more than 1 MiB during the session."
	}
	// An edit or a close invalidates an approval, and a retarget suspends the steps that have no LastEventID.
	readsIssue := kind == StepPropose || kind == StepImplement && step.Marker.IssueHash != ""
	if !readsIssue && kind != StepReview && kind != StepFollowUp {
		return ""
	}
	isTrusted := func(u User) bool { return h.Policy.IsAllowedAuthor(u) || h.Policy.IsBot(u) }
	switch {
	case s.Closed:
		untrustedClose := h.findLastEventID(func(e Event) bool { return e.Kind == EventClosed && !isTrusted(e.Actor) })
		if untrustedClose != 0 && untrustedClose == h.findLastCloseID() && (s.Pull == nil || !s.Pull.Merged) {
			return "It was closed while it was being read, by somebody who is not an allowed author."
		}
	case readsIssue && (step.Marker.IssueHash != h.hashIssue() || kind == StepImplement && h.isIssueEdited()):
		return "The issue was edited while it was being read."
	case kind == StepReview && step.Marker.Head != s.Pull.Head && !isTrusted(h.opener):
		return "The pull request got new commits while it was being reviewed."
	case kind == StepReview && s.Pull.Draft && !h.Policy.IsBot(h.opener) && h.isRetitledByUntrustedUser():
		return "The pull request was made a draft while it was being reviewed."
	case h.lastRetarget.ID > step.Marker.LastEventID && !isTrusted(h.lastRetarget.Actor):
		return "The base branch was changed while the pull request was being read."
	}
	return ""
}
