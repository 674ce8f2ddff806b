package thread

// The documented size limits. The notice templates and the manual repeat these values.
const (
	// MaxPostBytes bounds a description or a comment that Samovar reads.
	MaxPostBytes = 1 << 20
	// MaxEvents bounds a thread's comments, reviews, label changes and the like.
	MaxEvents = 5000
)

// planOversizeThread stops all work on a thread that exceeds a size limit, and plans one notice.
func (h *history) planOversizeThread(p *plan) bool {
	notice := h.newStep(StepNotifyTooLarge)
	switch {
	case len(h.openingBody) > MaxPostBytes:
		notice.Detail = "description"
		p.setWaiting(WaitingOnPerson, ReasonDescriptionTooLarge, "its description is larger than %d MiB; shorten it",
			MaxPostBytes>>20)
	case len(h.Events) > MaxEvents:
		notice = h.newStep(StepNotifyTooLarge, "thread")
		notice.Detail = "thread"
		p.setWaiting(WaitingOnPerson, ReasonTooManyEvents,
			"it has more than %d comments and events; go on in a new one", MaxEvents)
	default:
		return false
	}
	h.addUnlessDone(p, notice, "reporting that it is too large")
	return true
}

// planOversizeComment plans a notice that a comment exceeds MaxPostBytes. Work continues without that comment.
func (h *history) planOversizeComment(p *plan) {
	if h.oversizeCommentID != 0 && p.WaitingOn != WaitingIgnored {
		notice := h.newStep(StepNotifyTooLarge, h.oversizeCommentID)
		notice.Detail = "comment"
		h.addUnlessDone(p, notice, "reporting that a comment is too large")
	}
}

// DailyLimits are the limits.* settings that reset at midnight. A limit of zero is disabled.
type DailyLimits struct {
	ThreadDailySessions, DailySessions int
	DailyUSD                           float64
}

// IsBudgetSpent reports whether spentUSD has reached limits.daily_usd.
func (l DailyLimits) IsBudgetSpent(spentUSD float64) bool {
	return l.DailyUSD > 0 && spentUSD >= l.DailyUSD
}

// FindSessionLimit returns the name of the setting that forbids another session, or "".
func (l DailyLimits) FindSessionLimit(threadSessionCount, daySessionCount int) string {
	switch {
	case l.ThreadDailySessions > 0 && threadSessionCount >= l.ThreadDailySessions:
		return "thread_daily_sessions"
	case l.DailySessions > 0 && daySessionCount >= l.DailySessions:
		return "daily_sessions"
	}
	return ""
}

// findBlockingLimit returns the name of the daily limit that keeps step from running, or "".
func (h *history) findBlockingLimit(step *Step) string {
	isStarted := step.Key() == h.Usage.AttemptKey
	switch {
	case !step.Kind().RunsAgent(), isStarted && h.Usage.HasResult:
		return ""
	case h.Policy.IsBudgetSpent(h.Usage.DayUSD):
		return "daily_usd"
	case isStarted && h.Usage.Counted:
		return ""
	}
	return h.Policy.FindSessionLimit(h.Usage.ThreadSessions, h.Usage.DaySessions)
}
