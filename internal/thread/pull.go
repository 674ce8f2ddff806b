package thread

import (
	"regexp"
	"slices"
	"time"

	"samovar/internal/intent"
)

const (
	// maxCIFixes bounds the attempts to fix failing CI on one pull request.
	maxCIFixes = 2
	// ciStartTimeout is how long a repository that has CI gets to report on a new commit.
	ciStartTimeout = 10 * time.Minute
)

// The verdicts that a review's marker carries.
const (
	VerdictApprove        = "approve"
	VerdictRequestChanges = "request_changes"
)

// GetOriginIssue returns the issue that a pull request of the implementer's was made for, or 0.
func GetOriginIssue(s *Snapshot) int64 {
	if s.Pull == nil || s.Author.ID != s.Policy.Implementer.ID {
		return 0
	}
	return ParseIssueNumber(s.Pull.Branch)
}

// findAnnouncement returns the comment on the origin issue that announced this pull request. Samovar pushes only to the
// branch of an announced pull request.
func (h *history) findAnnouncement() BotComment {
	if h.Pull.Origin == nil {
		return BotComment{}
	}
	return buildHistory(h.Pull.Origin).findLastBotComment(func(n BotComment) bool {
		return n.Kind == MarkerPRReady && n.Pull == h.Number
	})
}

func (h *history) planPull() plan {
	p := plan{Status: StatusPRReady}
	isOwnPull := h.Author.ID == h.Policy.Implementer.ID
	if reason := h.getPullIgnoreReason(isOwnPull); reason != "" {
		p.setWaiting(WaitingIgnored, ReasonIgnored, "%s", reason)
		return p
	}
	announcement := h.findAnnouncement()
	if h.planOversizeThread(&p) || h.planPullCancellation(&p, announcement) ||
		!announcement.exists() && h.planDuplicatePull(&p) {
		return p
	}

	if isOwnPull && h.isRetargetUnconfirmed() {
		h.planUnconfirmedRetarget(&p)
		return p
	}

	p.setWaiting(WaitingOnPerson, ReasonAwaitingMerge, "waits for a person to review and merge")
	if !isOwnPull {
		p.setWaiting(WaitingOnExternal, ReasonReviewed, "reviewed; waits for a push or a comment")
	}
	if announcement.exists() {
		h.planFollowUp(&p, 0, h.Pull.Branch, isFeedbackOrApproval)
		isReady := h.planResolveConflicts(&p)
		isReady = h.planFixCI(&p) && isReady
		isReady = h.planAddressReview(&p) && isReady
		h.planReview(&p, isOwnPull)
		if isReady && len(p.pending) == 0 {
			h.planRequestReview(&p, announcement)
		}
		return p
	}
	if i := slices.IndexFunc(h.botComments, matchMarkerKind(MarkerReview)); i >= 0 {
		h.planFollowUp(&p, h.botComments[i].LastEventID, "", isFeedbackOrApproval)
	} else if isOwnPull && GetOriginIssue(h.Snapshot) == 0 {
		h.planFollowUp(&p, 0, "", isFeedbackOrApproval)
	}
	h.planReview(&p, isOwnPull)
	return p
}

func (h *history) getPullIgnoreReason(isOwnPull bool) string {
	switch {
	case len(h.botComments) > 0:
		return ""
	case isOwnPull && (h.findAnnouncement().exists() || !h.isBeforeLookback()):
		return ""
	case h.Policy.Reviewer.ID == 0:
		return "no reviewer is configured"
	case h.findLastReviewRequestID() != 0, h.findLastInvocationID() != 0:
		return ""
	case !isOwnPull && !h.Policy.IsAllowedAuthor(h.Author):
		return "its author is not in allowed_authors; an allowed author can comment /review"
	case h.isBeforeLookback():
		return "older than forge.lookback; an allowed author can comment /review"
	case h.Pull.Draft:
		return "a draft; it is reviewed when it is ready"
	}
	return ""
}

// planPullCancellation handles a /cancel here, and a /cancel or a close on the issue behind it.
func (h *history) planPullCancellation(p *plan, announcement BotComment) bool {
	if cancelID := h.findActiveCancelID(); cancelID != 0 {
		h.planCancelled(p, cancelID)
		return true
	}
	resumeID := h.findLastResumeID()
	if !announcement.exists() {
		return false
	}
	origin := buildHistory(h.Pull.Origin)
	cancelID := origin.findLastCancelID()
	switch {
	case origin.Closed && origin.findLastCloseID() > resumeID:
		p.setWaiting(WaitingOnExternal, ReasonIssueClosed, "issue #%d is closed; /retry here goes on", origin.Number)
	case cancelID > max(resumeID, announcement.ApprovalEventID, announcement.LastEventID) &&
		findFirstIDAfter(origin.listRestartIDs(), cancelID) == 0:
		p.setWaiting(WaitingOnExternal, ReasonIssueCancelled, "cancelled on issue #%d; /retry goes on", origin.Number)
	default:
		return false
	}
	p.isCancelled = true
	return true
}

func (h *history) findLastResumeID() int64 {
	return max(getLastID(h.listRestartIDs()), h.findLastReviewRequestID())
}

func (h *history) findActiveCancelID() int64 {
	if cancelID := h.findLastCancelID(); cancelID > h.findLastResumeID() {
		return cancelID
	}
	return 0
}

// findLastReviewRequestID returns the latest event by which an allowed author requested a review, or 0.
func (h *history) findLastReviewRequestID() int64 {
	return max(h.findLastCommandID(intent.Review), h.findLastEventID(func(e Event) bool {
		return (e.Kind == EventReviewRequested || e.Kind == EventAssigned) && e.Target.ID == h.Policy.Reviewer.ID &&
			h.Policy.IsAllowedAuthor(e.Actor)
	}))
}

func (h *history) planReview(p *plan, isOwnPull bool) {
	if h.Policy.Reviewer.ID == 0 {
		return
	}
	lastReview := h.findLastBotComment(matchStepKind(StepReview))
	// A request made during a review is satisfied by that review, unless it has notes.
	isRequested := h.findLastReviewRequestID() > lastReview.ID ||
		h.hasCommentAfter(lastReview.LastEventID, func(comment trustedComment) bool {
			return comment.Intent.Kind == intent.Review && comment.Notes != ""
		})
	// Before the first review a mention requests a review; afterwards, an answer.
	isRequested = isRequested || !lastReview.exists() && h.findLastInvocationID() != 0
	// An untrusted user's push starts no review: that would let anybody spend the budget.
	isAutomatic := isOwnPull || h.Policy.IsAllowedAuthor(h.Author) && !h.Pull.Draft
	if lastReview.exists() && lastReview.Head == h.Pull.Head && !h.coversCurrentDiff(lastReview) &&
		h.isRetargetUnconfirmed() {
		isAutomatic = false
		p.setWaiting(WaitingOnPerson, ReasonReviewOutdated,
			"its base branch was changed after the review; /review starts another")
	}
	if lastReview.Kind == MarkerFailure && (h.coversCurrentDiff(lastReview) || !isAutomatic) {
		isRequested = isRequested || h.findLastCommandID(intent.Retry) > lastReview.ID
		p.setWaiting(WaitingOnPerson, ReasonReviewFailed, "the review failed; /review starts again")
	}
	if isRequested || isAutomatic && !h.coversCurrentDiff(lastReview) {
		step := h.newStep(StepReview, h.Pull.Head, lastReview.Key)
		step.Marker.Head, step.Marker.LastEventID = h.Pull.Head, h.getLatestEventID()
		p.addStep(step, "reviewing")
	}
}

// newBranchStep starts a step on the head commit. It also returns how often that kind of step has run
// since the last /retry or retarget, and whether it has already run on this head.
func (h *history) newBranchStep(kind StepKind) (step *Step, attemptCount int, isAttemptedOnHead bool) {
	retry := max(h.findLastCommandID(intent.Retry), h.lastRetarget.ID)
	for _, comment := range h.botComments {
		if comment.Step == kind && comment.ID > retry {
			attemptCount++
			isAttemptedOnHead = isAttemptedOnHead || comment.Head == h.Pull.Head
		}
	}
	step = h.newStep(kind, h.Pull.Head, h.findLastBotComment(matchStepKind(kind)).Key)
	step.Marker.Head, step.Branch = h.Pull.Head, h.Pull.Branch
	return step, attemptCount, isAttemptedOnHead
}

// planResolveConflicts, planFixCI and planAddressReview each report whether their condition for requesting a user's
// review is met.
func (h *history) planResolveConflicts(p *plan) bool {
	if !h.Pull.Conflict {
		return true
	}
	if step, _, isAttemptedOnHead := h.newBranchStep(StepResolveConflicts); isAttemptedOnHead {
		p.setWaiting(WaitingOnPerson, ReasonConflictUnresolved,
			"its conflict with the base could not be resolved; /retry starts again")
	} else {
		p.addStep(step, "resolving a conflict with the base")
	}
	return false
}

func (h *history) planFixCI(p *plan) bool {
	var introducedFailures, inheritedFailures []CIStatus
	for _, status := range h.Pull.CI {
		alsoOnBase := slices.ContainsFunc(h.Pull.BaseCI, func(base CIStatus) bool {
			return base.Failed && isSameCIJob(base.Context, status.Context)
		})
		if status.Failed && alsoOnBase {
			inheritedFailures = append(inheritedFailures, status)
		} else if status.Failed {
			introducedFailures = append(introducedFailures, status)
		}
	}
	step, attemptCount, isAttemptedOnHead := h.newBranchStep(StepFixCI)
	step.FailingCI = introducedFailures
	switch {
	case len(introducedFailures) > 0 && !isAttemptedOnHead && attemptCount < maxCIFixes:
		p.addStep(step, "fixing failing CI")
	case len(introducedFailures) > 0:
		p.setWaiting(WaitingOnPerson, ReasonCIFailing, "CI still fails after Samovar's fixes; /retry starts again")
		if lastComment := h.findLastBotComment(matchStepKind(StepFixCI)); lastComment.Kind == MarkerUpdate {
			notice := h.newStep(StepNotifyCIFailing, lastComment.Key)
			notice.FailingCI = introducedFailures
			h.addUnlessDone(p, notice, "reporting that CI still fails")
		}
	case len(inheritedFailures) > 0:
		p.setWaiting(WaitingOnPerson, ReasonBaseCIFailing, "CI fails, as it does on the base")
		notice := h.newStep(StepNotifyBaseCIFailing)
		notice.FailingCI = inheritedFailures
		h.addUnlessDone(p, notice, "reporting that CI fails on the base too")
	case slices.ContainsFunc(h.Pull.CI, func(s CIStatus) bool { return s.Pending }):
		p.setWaiting(WaitingOnExternal, ReasonCIPending, "waits for CI")
	case len(h.Pull.CI) == 0 && len(h.Pull.BaseCI) > 0 && h.Now.Before(h.Pull.Pushed.Add(ciStartTimeout-h.ClockSkew)):
		p.RecheckAt = h.Pull.Pushed.Add(ciStartTimeout - h.ClockSkew)
		p.setWaiting(WaitingOnExternal, ReasonCINotStarted, "waits for CI to start")
	default:
		return true
	}
	return false
}

func (h *history) planAddressReview(p *plan) bool {
	if h.Policy.Reviewer.ID == 0 {
		return true
	}
	review := h.findLastBotComment(matchMarkerKind(MarkerReview))
	if !h.coversCurrentDiff(review) || review.Verdict != VerdictRequestChanges || review.Dismissed {
		return h.coversCurrentDiff(review)
	}
	if step, attemptCount, isAttemptedOnHead := h.newBranchStep(StepAddressReview); !isAttemptedOnHead &&
		attemptCount < h.Policy.MaxRounds {
		p.addStep(step, "making the changes that the reviewer asked for")
		return false
	}
	p.setWaiting(WaitingOnPerson, ReasonReviewLimit,
		"the reviewer and the implementer do not agree; a person has to decide")
	if lastComment := h.findLastBotComment(matchStepKind(StepAddressReview)); lastComment.Kind != MarkerFailure {
		notice := h.newStep(StepNotifyReviewLimit, lastComment.Key)
		notice.Marker.Approver = h.findAnnouncement().Approver
		h.addUnlessDone(p, notice, "asking a person to decide")
	}
	return false
}

// planRequestReview marks a finished pull request as ready and requests the approver's review. Both steps are recorded
// in the timeline, so neither is repeated after a user has undone it.
func (h *history) planRequestReview(p *plan, announcement BotComment) {
	hasImplementerEvent := func(kind EventKind, target string) bool {
		return h.findLastEventID(func(e Event) bool {
			return e.Kind == kind && e.Actor.ID == h.Policy.Implementer.ID && e.Target.Login == target
		}) != 0
	}
	review := h.findLastBotComment(matchMarkerKind(MarkerReview))
	if review.Verdict == VerdictApprove && h.coversCurrentDiff(review) && h.Pull.Draft &&
		!hasImplementerEvent(EventTitleChanged, "") {
		h.addUnlessDone(p, h.newStep(StepUndraft), "marking it ready")
	}
	if announcement.Approver != "" && !hasImplementerEvent(EventReviewRequested, announcement.Approver) {
		step := h.newStep(StepRequestReview)
		step.Marker.Approver = announcement.Approver
		h.addUnlessDone(p, step, "asking "+announcement.Approver+" for a review")
	}
}

// isSameCIJob compares CI contexts without the event that started the run: Actions reports one job
// as "CI / test (push)" and as "CI / test (pull_request)", Woodpecker as ci/woodpecker/push/test
// and ci/woodpecker/pr/test.
func isSameCIJob(a, b string) bool {
	return ciTriggerPattern.ReplaceAllString(a, "") == ciTriggerPattern.ReplaceAllString(b, "")
}

var ciTriggerPattern = regexp.MustCompile(` \((push|pull_request\w*)\)$|/(push|pr)\b`)

// GetDependentIssue returns the issue whose decision may depend on this pull request of the implementer's, or 0. Only a
// close, a retarget or a /cancel, or its reversal, affects the issue. The number comes from the pull request's marker,
// which anybody with write access can edit, so use it only to enqueue the issue.
func GetDependentIssue(s *Snapshot) int64 {
	if s.Pull == nil || s.Author.ID != s.Policy.Implementer.ID {
		return 0
	}
	if h := buildHistory(s); !s.Closed && h.findLastCloseID() == 0 && h.findLastCancelID() == 0 &&
		h.lastRetarget.ID == 0 {
		return 0
	}
	m, _, _ := ParseMarker(s.Body)
	return m.Issue
}
