package reconcile

import (
	"context"
	"fmt"

	"samovar/internal/forge"
	"samovar/internal/publish"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// stepContext is one step on one thread, and the writers that act under the thread's lease.
type stepContext struct {
	*Worker
	lease      *store.Lease
	snap       *thread.Snapshot
	step       *thread.Step
	definition stepDefinition
}

func (w *Worker) newStepContext(lease *store.Lease, snap *thread.Snapshot, step *thread.Step) (*stepContext, error) {
	definition, err := getStepDefinition(step.Kind())
	return &stepContext{Worker: w, lease: lease, snap: snap, step: step, definition: definition}, err
}

// selectAccount returns the account that performs the step. On other users' pull requests that is the reviewer.
func (c *stepContext) selectAccount() *snapshot.Account {
	isForeignPull := c.snap.Pull != nil && c.snap.Author.ID != c.Loader.Implementer.ID
	if c.Loader.Reviewer != nil && (isForeignPull || c.step.ToReviewer || c.definition.byReviewer) {
		return c.Loader.Reviewer
	}
	return c.Loader.Implementer
}

func (c *stepContext) newWriter(account *snapshot.Account) publish.Writer {
	return publish.Writer{Store: c.Store, Lease: c.lease, Account: account}
}

func (c *stepContext) newThreadWriter() publish.ThreadWriter {
	return publish.ThreadWriter{
		Store: c.Store, Account: c.selectAccount(), Redactor: c.Agent.Redactor, Thread: c.snap, Lease: c.lease,
	}
}

// getOriginThread returns the issue that a pull request was opened for, or else the thread itself.
func (c *stepContext) getOriginThread() *thread.Snapshot {
	if c.snap.Pull != nil && c.snap.Pull.Origin != nil {
		return c.snap.Pull.Origin
	}
	return c.snap
}

func (c *stepContext) newRenderer() publish.Renderer {
	renderer := publish.NewRenderer(c.getOriginThread(), c.Config.Language)
	renderer.MayNotify = thread.ListParticipants(c.snap)
	return renderer
}

// newMarker returns the step's marker for a comment of kind.
func (c *stepContext) newMarker(kind thread.MarkerKind) thread.Marker {
	marker := c.step.Marker
	marker.Kind = kind
	return marker
}

// publication is what the front ends are notified of.
type publication struct {
	eventKind store.EventKind
	body      string
	// commentID is 0 if no comment was posted.
	commentID int64
}

// emitEvent notifies the front ends. Events are deduplicated by step, attemptID and kind, and progress events also
// by body. attemptID is "" for a step without an agent.
func (c *stepContext) emitEvent(ctx context.Context, attemptID string, event publication) error {
	workID := fmt.Sprint(c.snap.Ref, " ", c.step.Key(), " ", attemptID)
	id := fmt.Sprint(workID, " ", event.eventKind)
	if event.eventKind == store.EventProgress {
		id += " " + event.body
	}
	return c.Store.EmitEvent(ctx, store.Event{
		ID: id, Kind: event.eventKind, Ref: c.snap.Ref, WorkID: workID, Title: c.snap.Title, URL: c.snap.URL,
		Text: c.Agent.Redactor.Redact(event.body), CommentID: event.commentID,
	})
}

// markDoneUnlessTransient ends a step that posts no comment. writeErr is the result of its forge write: a transient
// error is returned so that the step is retried, and any other is only logged.
func (c *stepContext) markDoneUnlessTransient(ctx context.Context, writeErr error) error {
	if _, isRenamed := forge.GetRenameTarget(writeErr); isRenamed || publish.IsTransient(writeErr) || ctx.Err() != nil {
		return writeErr
	}
	if writeErr != nil {
		c.Log.Warn("the forge refused the write; the step is not retried",
			"thread", c.snap.String(), "step", c.step.Kind(), "error", writeErr)
	}
	return c.newThreadWriter().MarkDone(ctx, c.newMarker(thread.MarkerNotice))
}
