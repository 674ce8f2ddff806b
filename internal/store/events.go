package store

import (
	"context"
	"slices"
	"time"

	"samovar/internal/thread"
)

// EventKind says what happened. Its values are stored.
type EventKind string

// The kinds of event.
const (
	// EventProgress reports the current stage of a step.
	EventProgress    EventKind = "progress"
	EventProposal    EventKind = "proposal"
	EventReply       EventKind = "reply"
	EventPullOpened  EventKind = "pr_ready"
	EventPullUpdated EventKind = "update"
	EventReview      EventKind = "review"
	// EventStopped reports a step that failed or was cancelled.
	EventStopped EventKind = "stopped"
	// EventNeedsPerson reports a pull request that needs a person's action.
	EventNeedsPerson     EventKind = "needs_person"
	EventLimitReached    EventKind = "capped"
	EventBacklogFinished EventKind = "backlog"
	EventUnhealthy       EventKind = "health"
)

// Event is a notification for a front end. It goes through the database, so that it reaches the machine that serves
// that front end, and survives a restart.
type Event struct {
	// ID makes the event unique: emitting it again does nothing.
	ID   string    `json:"id"`
	Kind EventKind `json:"kind"`
	At   time.Time `json:"at"`
	thread.Ref
	// WorkID is the same for all events of one attempt or backlog run.
	WorkID string `json:"work,omitempty"`
	Title  string `json:"title,omitempty"`
	// Text is Markdown, and may contain untrusted text.
	Text string `json:"text,omitempty"`
	URL  string `json:"url,omitempty"`
	// CommentID is the ID of the comment that was posted.
	CommentID int64 `json:"comment,omitempty"`
}

// EmitEvent records an event.
func (s *Store) EmitEvent(ctx context.Context, e Event) error {
	e.At = time.Now()
	return s.exec(ctx, `INSERT INTO events (id, happened_at, event) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		e.ID, toMillis(e.At), jsonColumn{e})
}

// ListUnhandledEvents lists, oldest first, the events since a time that have not been handled.
func (s *Store) ListUnhandledEvents(ctx context.Context, startAt time.Time) ([]Event, error) {
	events, err := s.queryRows(ctx, func(e *Event) []any { return []any{jsonColumn{e}} },
		`SELECT event FROM events WHERE NOT handled AND happened_at >= $1`, toMillis(startAt))
	// Sorted here, because happened_at has only millisecond precision.
	slices.SortFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	return events, err
}

// MarkEventHandled removes an event from the unhandled ones. Its row stays, so that id is still deduplicated.
func (s *Store) MarkEventHandled(ctx context.Context, id string) error {
	return s.exec(ctx, `UPDATE events SET handled = TRUE WHERE id = $1`, id)
}
