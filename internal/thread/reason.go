package thread

// ReasonCode identifies why a thread is in its state. Code compares it, and never the English [Decision.Reason].
// Its values are stored. While a step is pending, it is "step:" followed by the step's kind.
type ReasonCode string

// The reasons for which a thread waits.
const (
	ReasonClosed               ReasonCode = "closed"
	ReasonNoAllowedAuthors     ReasonCode = "no_allowed_authors"
	ReasonUnreadable           ReasonCode = "unreadable"
	ReasonNewerVersion         ReasonCode = "newer_version"
	ReasonAwaitingUploads      ReasonCode = "awaiting_uploads"
	ReasonPullNotFound         ReasonCode = "pull_not_found"
	ReasonPullMerged           ReasonCode = "pull_merged"
	ReasonPullClosed           ReasonCode = "pull_closed"
	ReasonPullCancelled        ReasonCode = "pull_cancelled"
	ReasonPullRetargeted       ReasonCode = "pull_retargeted"
	ReasonPullOpen             ReasonCode = "pull_open"
	ReasonAnswered             ReasonCode = "answered"
	ReasonProposalInvalidated  ReasonCode = "proposal_invalidated"
	ReasonAwaitingApproval     ReasonCode = "awaiting_approval"
	ReasonImplementationFailed ReasonCode = "implementation_failed"
	ReasonSessionFailed        ReasonCode = "session_failed"
	ReasonAwaitingMerge        ReasonCode = "awaiting_merge"
	ReasonReviewed             ReasonCode = "reviewed"
	ReasonIssueClosed          ReasonCode = "issue_closed"
	ReasonIssueCancelled       ReasonCode = "issue_cancelled"
	ReasonReviewOutdated       ReasonCode = "review_outdated"
	ReasonReviewFailed         ReasonCode = "review_failed"
	ReasonConflictUnresolved   ReasonCode = "conflict_unresolved"
	ReasonCIFailing            ReasonCode = "ci_failing"
	ReasonBaseCIFailing        ReasonCode = "base_ci_failing"
	ReasonCIPending            ReasonCode = "ci_pending"
	ReasonCINotStarted         ReasonCode = "ci_not_started"
	ReasonReviewLimit          ReasonCode = "review_limit"
	ReasonCancelled            ReasonCode = "cancelled"
	ReasonDuplicatePull        ReasonCode = "duplicate_pull"
	ReasonAwaitingLink         ReasonCode = "awaiting_link"
	ReasonRetargetUnconfirmed  ReasonCode = "retarget_unconfirmed"
	ReasonDescriptionTooLarge  ReasonCode = "description_too_large"
	ReasonTooManyEvents        ReasonCode = "too_many_events"
	ReasonIgnored              ReasonCode = "ignored"
	ReasonDailyLimit           ReasonCode = "daily_limit"
	ReasonGone                 ReasonCode = "gone"
)

func formatStepReasonCode(kind StepKind) ReasonCode { return ReasonCode("step:" + kind) }
