// Package thread decides what happens next on an issue or a pull request.
//
// [Next] is a pure function of a [Snapshot]. Every rule about trust and approval lives in
// this package and nowhere else. Workflow state is derived from the markers in Samovar's own
// comments, so it survives the loss of the database; [Fact]s only make up for comments that
// somebody has since edited or deleted.
package thread

import (
	"fmt"
	"time"
)

// Ref names an issue or a pull request.
type Ref struct {
	Repo   string `json:"repo"`
	Number int64  `json:"number"`
}

func (r Ref) String() string { return fmt.Sprintf("%s#%d", r.Repo, r.Number) }

// User is a forge account. Only the ID identifies it: a login can pass to somebody else.
type User struct {
	ID    int64  `json:"ID"`
	Login string `json:"Login"`
}

// Label is a label as the forge names it now, which may not be its name when it was applied.
type Label struct {
	ID   int64  `json:"ID"`
	Name string `json:"Name"`
	// IsOrganizationLabel is true if only the organization's owners can rename it.
	IsOrganizationLabel bool `json:"IsOrganizationLabel"`
}

// Attachment is a file uploaded to a post.
type Attachment struct {
	UUID string `json:"uuid"`
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// Snapshot is everything that [Next] may know about a thread.
type Snapshot struct {
	Ref
	URL         string
	Title, Body string
	Attachments []Attachment
	Author      User
	Created     time.Time
	Closed      bool
	Labels      []Label
	// Events is the timeline, ordered by ID.
	Events []Event
	// AttachmentsLoaded is true if the comments in Events have their attachments.
	AttachmentsLoaded bool
	// IsFromListing is true if Body comes from an issue listing, which truncates it.
	IsFromListing bool
	// Unreadable is true if the timeline was too large to fetch.
	Unreadable bool
	// Pull is set when the thread is a pull request.
	Pull *Pull
	// Linked is the pull request that Samovar last opened for this issue.
	Linked *LinkedPull
	Facts  []Fact
	Usage  Usage
	Policy Policy
	// Now is on this machine's clock. All other times are on the forge's clock, which is ClockSkew ahead.
	Now       time.Time
	ClockSkew time.Duration
}

// ListLoadedThreads returns s and, if it was loaded too, its origin issue or its linked pull request.
func (s *Snapshot) ListLoadedThreads() []*Snapshot {
	switch {
	case s.Pull != nil && s.Pull.Origin != nil:
		return []*Snapshot{s, s.Pull.Origin}
	case s.Linked != nil && s.Linked.Timeline != nil:
		return []*Snapshot{s, s.Linked.Timeline}
	}
	return []*Snapshot{s}
}

// EventKind is the type of an [Event].
type EventKind int

// The kinds of event that affect a decision.
const (
	EventComment EventKind = iota + 1
	EventReview
	EventInlineComment
	EventLabelAdded
	EventLabelRemoved
	EventAssigned
	EventReviewRequested
	EventTitleChanged
	EventClosed
	// EventRetargeted is a change of a pull request's base branch.
	EventRetargeted
)

// Event is one row of a timeline. IDs grow with time across the whole forge, so they also
// order the events of an issue against those of its pull request.
type Event struct {
	ID          int64        `json:"ID"`
	Kind        EventKind    `json:"Kind"`
	Actor       User         `json:"Actor"`
	Body        string       `json:"Body"`
	Edited      bool         `json:"Edited"`
	Created     time.Time    `json:"Created,omitzero"`
	Attachments []Attachment `json:"Attachments"`
	Label       Label        `json:"Label"`
	// Target is who was assigned, or asked for a review.
	Target User `json:"Target"`
	// Position is the diff line of an inline comment.
	Position DiffPosition `json:"Place"`
	// ReviewID is the forge's own ID of a review, or of the review that an inline comment belongs to.
	ReviewID  int64 `json:"ReviewID"`
	Dismissed bool  `json:"Dismissed"`
	// InlineID is the forge's own ID of an inline comment. Its ID is at least that of its review's event.
	InlineID int64 `json:"InlineID,omitempty"`
}

// DiffPosition is a line in a pull request's diff. Line counts in the new file, OldLine in the old one.
type DiffPosition struct {
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitempty"`
	OldLine int    `json:"old_line,omitempty"`
}

// Pull is what a pull request has beyond an issue.
type Pull struct {
	Head, Base string
	// Branch is empty when the head is not a branch of this repository (a fork, or AGit).
	Branch     string
	BaseBranch string
	Draft      bool
	Merged     bool
	// DroppedMergeBase is the last review's merge base if a force-push has removed it from the base branch, or "".
	DroppedMergeBase string
	// The remaining fields are loaded only for a pull request that the implementer opened for an issue.
	Origin     *Snapshot
	Conflict   bool
	CI, BaseCI []CIStatus
	// Pushed is when the head arrived.
	Pushed time.Time
}

// CIStatus is the latest commit status of one context.
type CIStatus struct {
	Context     string `json:"Context"`
	Description string `json:"Description"`
	URL         string `json:"URL"`
	Pending     bool   `json:"Pending"`
	Failed      bool   `json:"Failed"`
}

// LinkedPull is an issue's view of its pull request.
type LinkedPull struct {
	Number int64
	// Branch, BaseBranch and Retarget may be unset while no step is pending.
	Branch, BaseBranch string
	// Retarget is the last change of BaseBranch, while the pull request is open.
	Retarget Event `json:",omitzero"`
	// IsRetargetUnconfirmed is true if Retarget has suspended the work on the pull request.
	IsRetargetUnconfirmed bool
	Merged                bool
	// EndedBy is the event that closed or merged it, and 0 while it is open.
	EndedBy int64
	// CancelledBy is the ID of the /cancel that is in effect on it, or 0.
	CancelledBy int64
	// Timeline is the pull request's own snapshot, without reviews or CI. It is nil if it was not needed.
	Timeline *Snapshot `json:"-"`
}

// Usage is the thread's in-flight attempt and today's usage.
type Usage struct {
	// AttemptKey is the key of the step that was begun and is not yet published.
	AttemptKey string
	// Counted is true if the attempt needs no new session, and HasResult if it needs no model call.
	Counted, HasResult bool
	// Stopping is true if an operator has cancelled its session.
	Stopping bool

	ThreadSessions, DaySessions int
	DayUSD                      float64
}

// Fact is a stored observation or action that the forge may not show later.
type Fact struct {
	Kind  FactKind
	Event int64
	Value string
}

// FactKind is stored, so its values never change.
type FactKind string

// The kinds of fact.
const (
	// FactMarker holds the marker of one of Samovar's comments.
	FactMarker FactKind = "marker"
	// FactDoneWithoutComment holds the marker of a step that completed without posting.
	FactDoneWithoutComment FactKind = "silent"
	FactCancel             FactKind = "cancel"
	// FactLabel holds the name that a label had when the event that applied it was first seen.
	FactLabel FactKind = "label"
	// FactLabelSeen holds the ID of a label that had an approving name when its event was the thread's newest.
	FactLabelSeen FactKind = "label_seen"
	// FactTextHash and FactAttachmentsHash hold the digests that a post had when it was first read.
	// For these and FactEdited, Event is an [Event.PostID], or 0 for the opening post.
	FactTextHash        FactKind = "text"
	FactAttachmentsHash FactKind = "attachments"
	// FactEdited records that a post has been edited, whatever it reads now.
	FactEdited FactKind = "edited"
	// FactRetry is an operator's request to retry the failures up to its event. It approves nothing.
	FactRetry FactKind = "retry"
	// FactRestartUsed records that a restart, such as a /retry, was applied to an approved proposal's implementation.
	FactRestartUsed FactKind = "restart_used"
	// FactReacted records that the thread has received the acknowledging reaction.
	FactReacted FactKind = "greeted"
)
