package thread

import (
	"fmt"
	"slices"
	"time"
)

// Status is the workflow stage of an issue. A pull request is always [StatusPRReady].
type Status string

// The statuses that users see.
const (
	StatusNew              Status = "new"
	StatusAwaitingApproval Status = "awaiting_approval"
	StatusApproved         Status = "approved"
	StatusPRReady          Status = "pr_ready"
)

// WaitingOn is the party that must act next on a thread. Its values are stored.
type WaitingOn string

// The values of WaitingOn.
const (
	WaitingOnSamovar WaitingOn = "samovar"
	WaitingOnPerson  WaitingOn = "person"
	// WaitingOnExternal waits for CI, a linked pull request or the next day's budget.
	WaitingOnExternal WaitingOn = "other"
	// WaitingIgnored marks a thread that Samovar ignores.
	WaitingIgnored WaitingOn = "nobody"
	WaitingEnded   WaitingOn = "ended"
)

// Decision is what should happen to a thread now.
type Decision struct {
	Status     Status
	WaitingOn  WaitingOn
	ReasonCode ReasonCode
	// Reason describes in English the pending step, or what would end the wait. It is for display only.
	Reason string
	// Step is nil when there is nothing to do.
	Step *Step
	// RecheckAt, if set, is when the decision changes without any event.
	RecheckAt time.Time
	// Proposal is the current valid proposal, if any.
	Proposal BotComment
	// AbandonAttempt is true if the step of Usage.AttemptKey is no longer pending.
	AbandonAttempt bool
	// IsStopRequested is true if an operator has cancelled that attempt. This is reported on the thread before any
	// other step.
	IsStopRequested bool
}

// StepKind is the type of a step. Its values are stored in markers and hashed into idempotency keys. Each kind needs an
// entry in the step table of package reconcile.
type StepKind string

// Steps that run an agent.
const (
	StepPropose          StepKind = "propose"
	StepImplement        StepKind = "implement"
	StepFollowUp         StepKind = "follow_up"
	StepReview           StepKind = "review"
	StepAddressReview    StepKind = "rework"
	StepFixCI            StepKind = "repair"
	StepResolveConflicts StepKind = "merge"
)

// Steps that need no agent.
const (
	StepRequestReview StepKind = "hand_over"
	StepUndraft       StepKind = "undraft"
	// StepDeleteDuplicates deletes the comments and reviews that a delayed write has duplicated.
	StepDeleteDuplicates StepKind = "tidy"
	// StepCloseDuplicatePull closes a pull request that a delayed write has duplicated.
	StepCloseDuplicatePull StepKind = "close_twin"
	// StepWithdrawApproval withdraws the reviewer's approval of a pull request that has been retargeted since.
	StepWithdrawApproval StepKind = "withdraw_approval"

	StepNotifyInvalidated   StepKind = "void"
	StepNotifyHint          StepKind = "hint"
	StepNotifyCancelled     StepKind = "cancelled"
	StepNotifyLimitReached  StepKind = "capped"
	StepNotifyReviewLimit   StepKind = "deadlock"
	StepNotifyCIFailing     StepKind = "still_red"
	StepNotifyBaseCIFailing StepKind = "base_red"
	StepNotifyTooLarge      StepKind = "too_large"
	StepNotifyEdited        StepKind = "edited"
	StepNotifyRetargeted    StepKind = "retargeted"
)

// RunsAgent reports whether steps of kind k run an agent session.
func (k StepKind) RunsAgent() bool {
	switch k {
	case StepPropose, StepImplement, StepFollowUp, StepReview, StepAddressReview, StepFixCI, StepResolveConflicts:
		return true
	default:
		return false
	}
}

// Step is a pending unit of work.
type Step struct {
	// Marker is the marker of the step's comment, without Kind and the fields that depend on the result. Its Key is
	// constant while the step is pending, regardless of new comments.
	Marker Marker `json:"Marker"`
	// AnsweredEventIDs lists the comments that the step answers. ToReviewer is true if they mention only the reviewer.
	AnsweredEventIDs []int64 `json:"Answers"`
	ToReviewer       bool    `json:"ToReviewer"`
	// Branch is set when the step may add a commit to a branch of Samovar's.
	Branch string `json:"Branch"`
	// ApprovalNoteIDs lists the approving comments that have notes.
	ApprovalNoteIDs []int64 `json:"Notes"`
	// Detail is the parameter of a notice: an invalidation reason, a limit's name, or the original of a duplicate.
	Detail string `json:"Detail"`
	// FailingCI lists the failing statuses that a CI fix or a notice refers to.
	FailingCI []CIStatus `json:"Failing"`
	// DuplicateCommentIDs are the comments that StepDeleteDuplicates deletes.
	DuplicateCommentIDs []int64 `json:"Repeats"`
	// DuplicateReviews are the reviews that it deletes, with their ReviewID and Actor.
	DuplicateReviews []Event `json:"RepeatedReviews,omitempty"`
	// MixedReview, if set, is a review with duplicate inline comments, which that step posts again instead.
	MixedReview *Event `json:"Garbled,omitempty"`
	// Edits is set for StepNotifyEdited.
	Edits *Edits `json:"Edits,omitempty"`
}

// Kind returns the step's kind.
func (s *Step) Kind() StepKind { return s.Marker.Step }

// Key returns the idempotency key, which is the same across restarts and machines.
func (s *Step) Key() string { return s.Marker.Key }

// Next decides what should happen to the thread now.
func Next(s *Snapshot) Decision {
	h := buildHistory(s)
	p := h.buildPlan()
	decision := h.selectStep(p)
	decision.AbandonAttempt = s.Usage.AttemptKey != "" && p.findStepIndex(s.Usage.AttemptKey) < 0
	decision.IsStopRequested = s.Usage.AttemptKey != "" && s.Usage.Stopping
	return decision
}

func (h *history) buildPlan() plan {
	var p plan
	s := h.Snapshot
	if s.Pull != nil {
		p = h.planPull()
	} else {
		p = h.planIssue()
	}
	switch {
	case s.Closed:
		return p.withoutSteps(WaitingEnded, ReasonClosed, "closed")
	case len(s.Policy.AllowedAuthors) == 0:
		return p.withoutSteps(WaitingIgnored, ReasonNoAllowedAuthors, "nobody is listed in allowed_authors")
	case s.Unreadable:
		// No notice is posted, because without the timeline a duplicate could not be detected.
		return p.withoutSteps(WaitingOnPerson, ReasonUnreadable,
			"its comments are larger than 32 MiB in all; delete the large ones, or go on in a new thread")
	case h.hasNewerMarker:
		return p.withoutSteps(WaitingIgnored, ReasonNewerVersion,
			"a newer version of Samovar has written here; upgrade this one")
	}
	h.planApprovalWithdrawal(&p)
	h.planEditNotice(&p)
	h.planDeleteDuplicates(&p)
	h.planOversizeComment(&p)
	return p
}

// plan holds the pending steps in order of priority, and the decision that applies if there are none.
type plan struct {
	Decision
	pending []pendingStep
	// isCancelled is true while a /cancel is in effect.
	isCancelled bool
}

type pendingStep struct {
	step   *Step
	reason string
}

func (p *plan) addStep(step *Step, reason string) {
	p.pending = append(p.pending, pendingStep{step, reason})
}

func (p *plan) setWaiting(waitingOn WaitingOn, code ReasonCode, reason string, args ...any) {
	p.WaitingOn, p.ReasonCode, p.Reason = waitingOn, code, fmt.Sprintf(reason, args...)
}

func (p *plan) withoutSteps(waitingOn WaitingOn, code ReasonCode, reason string) plan {
	return plan{Status: p.Status, WaitingOn: waitingOn, ReasonCode: code, Reason: reason}
}

func (p *plan) findStepIndex(key string) int {
	return slices.IndexFunc(p.pending, func(o pendingStep) bool { return o.step.Key() == key })
}

// newStep returns a step whose idempotency key is a hash of the thread's number, kind and keyParts.
func (h *history) newStep(kind StepKind, keyParts ...any) *Step {
	if kind.RunsAgent() && h.operatorRetryID != 0 {
		keyParts = append(keyParts, h.operatorRetryID)
	}
	if kind.RunsAgent() && h.lastRetarget.ID != 0 {
		keyParts = append(keyParts, h.lastRetarget.ID)
	}
	// The repository's name is left out, so that keys survive a rename.
	key := hashParts(append([]any{h.Number, kind}, keyParts...)...)
	return &Step{Marker: Marker{Key: key, Step: kind}}
}

// addUnlessDone adds a step unless it has been done before.
func (h *history) addUnlessDone(p *plan, step *Step, reason string) {
	if !h.isDone(step.Key()) {
		p.addStep(step, reason)
	}
}

// selectStep prefers the step that is in flight, so that a session is stopped only when it is obsolete, never because
// another step became pending. A step that a daily limit blocks is replaced by a notice.
func (h *history) selectStep(p plan) Decision {
	if len(p.pending) == 0 {
		return p.Decision
	}
	chosenStep := p.pending[max(0, p.findStepIndex(h.Usage.AttemptKey))]
	decision := p.Decision
	decision.WaitingOn, decision.Reason, decision.Step = WaitingOnSamovar, chosenStep.reason, chosenStep.step
	decision.ReasonCode = formatStepReasonCode(chosenStep.step.Kind())
	limit := h.findBlockingLimit(chosenStep.step)
	if limit == "" {
		return decision
	}
	year, month, day := h.Now.Date()
	decision.RecheckAt = time.Date(year, month, day+1, 0, 0, 0, 0, h.Now.Location())
	decision.ReasonCode, decision.Reason = ReasonDailyLimit,
		fmt.Sprintf("limits.%s is used up; work goes on tomorrow", limit)
	decision.Step = h.newStep(StepNotifyLimitReached, h.Now.Format(time.DateOnly))
	decision.Step.Detail = limit
	if h.isDone(decision.Step.Key()) {
		decision.WaitingOn, decision.Step = WaitingOnExternal, nil
	}
	return decision
}
