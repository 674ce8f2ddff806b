package thread

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// maxReviewCopies bounds how often one review is posted in all.
const maxReviewCopies = 4

// planDeleteDuplicates plans the deletion of duplicates, which arise when the forge applies a write after its retry.
func (h *history) planDeleteDuplicates(p *plan) {
	reviews, mixedReview := h.findDuplicateReviews()
	if len(h.duplicateCommentIDs) == 0 && len(reviews) == 0 {
		return
	}
	step := h.newStep(StepDeleteDuplicates, h.duplicateCommentIDs, formatReviewKeyPart(reviews))
	step.DuplicateCommentIDs, step.DuplicateReviews = h.duplicateCommentIDs, reviews
	if mixedReview != nil {
		if repost := h.newStep(StepDeleteDuplicates, mixedReview.ReviewID); !h.isDone(repost.Key()) {
			step, repost.MixedReview = repost, mixedReview
		}
	}
	if h.isDone(step.Key()) {
		return // The forge refused the deletion earlier.
	}
	// The step goes first, so that no session reads the duplicate and nobody replies to it.
	p.pending = slices.Insert(p.pending, 0, pendingStep{step, "removing a duplicate comment"})
}

// formatReviewKeyPart returns the text that stands for reviews in an idempotency key. It is a stored format: the
// first release hashed fmt.Sprint of its Event type.
func formatReviewKeyPart(reviews []Event) string {
	var parts []string
	for _, review := range reviews {
		parts = append(parts, fmt.Sprintf("{%d 0 {%d %s}  false [] {0 } {0 } { 0 0} %d false}",
			review.ID, review.Actor.ID, review.Actor.Login, review.ReviewID))
	}
	return fmt.Sprint(parts)
}

// inlineCount counts the comments on the lines of one review.
type inlineCount struct{ findings, duplicates, replies int }

func (h *history) countInlineComments() map[int64]inlineCount {
	type finding struct {
		review   int64
		position DiffPosition
		body     string
	}
	counts, seenFindings := map[int64]inlineCount{}, map[finding]bool{}
	for _, e := range h.Events {
		if e.Kind != EventInlineComment {
			continue
		}
		n, f := counts[e.ReviewID], finding{e.ReviewID, e.Position, e.Body}
		switch {
		case !h.Policy.IsBot(e.Actor):
			n.replies++
		case seenFindings[f]:
			n.duplicates++
		default:
			n.findings, seenFindings[f] = n.findings+1, true
		}
		counts[e.ReviewID] = n
	}
	return counts
}

// findDuplicateReviews returns the reviews to delete. A review with a user's reply is kept, since deleting it would
// delete the reply. Of the other copies it keeps the one with most findings and fewest duplicate findings, then the
// latest, because a verdict dismisses the previous one. If a bot comment lies between the copies, it keeps the first.
//
// When two POSTs overlap, the first review also receives the inline comments of the second, and these cannot be deleted
// individually. Such a review is returned as mixed.
func (h *history) findDuplicateReviews() (duplicates []Event, mixedReview *Event) {
	inlineCounts, latestComment := h.countInlineComments(), h.findLastBotComment(func(BotComment) bool { return true })
	for key, copies := range h.reviewsByKey {
		keptReview := slices.MaxFunc(copies, func(a, b Event) int {
			m, n := inlineCounts[a.ReviewID], inlineCounts[b.ReviewID]
			return cmp.Or(cmp.Compare(m.replies, n.replies), cmp.Compare(m.findings, n.findings),
				cmp.Compare(n.duplicates, m.duplicates), cmp.Compare(a.ID, b.ID))
		})
		if firstReview := copies[0]; h.findLastBotComment(func(n BotComment) bool {
			return n.ID > firstReview.ID && n.ID < keptReview.ID
		}).exists() {
			keptReview = firstReview
		}
		if n := inlineCounts[keptReview.ReviewID]; n.duplicates > 0 && n.replies == 0 && key == latestComment.Key &&
			len(copies) > 1 &&
			len(copies) < maxReviewCopies {
			mixedReview = &Event{ID: keptReview.ID, ReviewID: keptReview.ReviewID, Actor: keptReview.Actor}
		}
		for _, e := range copies {
			if e.ID != keptReview.ID && inlineCounts[e.ReviewID].replies == 0 {
				duplicates = append(duplicates, Event{ID: e.ID, ReviewID: e.ReviewID, Actor: e.Actor})
			}
		}
	}
	slices.SortFunc(duplicates, func(a, b Event) int { return cmp.Compare(a.ID, b.ID) })
	return duplicates, mixedReview
}

// The interval and the timeout for polling whether a pull request's issue has announced it or its duplicate.
const (
	announcementPollInterval = 10 * time.Second
	announcementTimeout      = 10 * time.Minute
)

// planDuplicatePull handles a pull request of Samovar's that its issue has not announced. The forge refuses a second
// pull request for a branch, except while it is still creating the first. It reports whether p is then complete.
func (h *history) planDuplicatePull(p *plan) bool {
	m, _, _ := ParseMarker(h.Body)
	// A pull request that users have commented on or reopened is never closed automatically.
	if h.Pull.Origin == nil || m.Key == "" || len(h.trustedComments) > 0 || h.findLastCloseID() != 0 {
		return false
	}
	announcement := buildHistory(h.Pull.Origin).findLastBotComment(func(n BotComment) bool {
		return n.Kind == MarkerPRReady && n.Key == m.Key
	})
	switch {
	case announcement.exists():
		step := h.newStep(StepCloseDuplicatePull)
		step.Detail = fmt.Sprint("#", announcement.Pull)
		p.setWaiting(WaitingOnPerson, ReasonDuplicatePull, "it repeats %s; close it", step.Detail)
		h.addUnlessDone(p, step, "closing a duplicate pull request")
	case h.Pull.Origin.Usage.AttemptKey == m.Key && h.Now.Before(h.Created.Add(announcementTimeout-h.ClockSkew)):
		p.setWaiting(WaitingOnExternal, ReasonAwaitingLink, "waits for its link on issue #%d", h.Pull.Origin.Number)
		p.RecheckAt = h.Now.Add(announcementPollInterval)
	default:
		return false
	}
	return true
}
