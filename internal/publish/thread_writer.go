package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"samovar/internal/clock"
	"samovar/internal/forge"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
)

const labelLeaseRetryInterval = 100 * time.Millisecond

// ThreadWriter writes to one thread as one account. It checks Thread for the idempotency key before each write and
// never retries one, so after any error the caller reloads the thread and calls it again.
type ThreadWriter struct {
	Store    *store.Store
	Account  *snapshot.Account
	Redactor *text.Redactor
	// Thread must have been loaded under Lease, immediately before the write.
	Thread *thread.Snapshot
	Lease  *store.Lease
}

// NewWriter returns a Writer with the same account and lease.
func (w ThreadWriter) NewWriter() Writer {
	return Writer{Store: w.Store, Lease: w.Lease, Account: w.Account}
}

// PostComment posts a comment unless its key is on the thread, and returns the comment's ID.
func (w ThreadWriter) PostComment(ctx context.Context, marker thread.Marker, body string) (int64, error) {
	if id, isPosted := thread.FindPosted(w.Thread, marker.Key); isPosted {
		return id, nil
	}
	markedBody := marker.FormatComment(w.Redactor.Redact(body))
	var comment forge.Comment
	err := writeWithRecord(ctx, w.Lease, func() (err error) {
		comment, err = newForgeWriter(w.Account).CreateComment(ctx, w.Thread.Repo, w.Thread.Number, markedBody)
		return err
	})
	if err != nil {
		return 0, err
	}
	// The marker is stored at once: the forge does not show an edit made in a comment's first second.
	marker, _, _ = thread.ParseMarker(markedBody)
	return comment.ID, w.Store.SaveFacts(ctx, w.Thread.Ref, thread.Fact{
		Kind: thread.FactMarker, Event: comment.ID, Value: marker.String(),
	})
}

// MarkDone records that a step is done although it posted nothing.
func (w ThreadWriter) MarkDone(ctx context.Context, marker thread.Marker) error {
	var lastEventID int64
	if events := w.Thread.Events; len(events) > 0 {
		lastEventID = events[len(events)-1].ID
	}
	return w.Store.SaveFacts(ctx, w.Thread.Ref, thread.Fact{
		Kind: thread.FactDoneWithoutComment, Event: lastEventID, Value: marker.String(),
	})
}

// PostProposal posts a proposal. It first removes the labels that approved an earlier one, and makes sure that the
// repository has an approval label.
func (w ThreadWriter) PostProposal(ctx context.Context, marker thread.Marker, body string) (int64, error) {
	if id, isPosted := thread.FindPosted(w.Thread, marker.Key); isPosted {
		return id, nil
	}
	labels, err := w.ensureApprovalLabel(ctx)
	if err != nil {
		return 0, err
	}
	marker.RecordLabels(w.Thread.Policy, append(snapshot.ConvertLabels(labels), w.Thread.Labels...))
	if err := w.Lease.Renew(ctx); err != nil {
		return 0, err
	}
	for _, label := range w.Thread.Labels {
		if w.Thread.Policy.IsApprovalLabel(label.Name) {
			if err := newForgeWriter(w.Account).RemoveLabel(ctx, w.Thread.Repo, w.Thread.Number, label.ID); err != nil {
				return 0, err
			}
		}
	}
	return w.PostComment(ctx, marker, body)
}

func (w ThreadWriter) ensureApprovalLabel(ctx context.Context) ([]forge.Label, error) {
	name := w.Thread.Policy.FindSharedLabel()
	list := func() ([]forge.Label, bool, error) {
		labels, err := w.Account.ListLabels(ctx, w.Thread.Repo)
		found := slices.ContainsFunc(labels, func(l forge.Label) bool { return strings.EqualFold(l.Name, name) })
		return labels, found || name == "" || err != nil, err
	}
	labels, isDone, err := list()
	if isDone {
		return labels, err
	}
	// The forge allows two labels of one name, so only one worker may create it.
	// The others wait for it, because a proposal's marker must list the label.
	leaseCtx, lease, err := w.Store.TryAcquireLease(ctx, "label "+w.Thread.Repo)
	for lease == nil && err == nil && clock.Sleep(ctx, labelLeaseRetryInterval) {
		leaseCtx, lease, err = w.Store.TryAcquireLease(ctx, "label "+w.Thread.Repo)
	}
	if lease == nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	ctx = leaseCtx
	defer lease.Release()
	if err := WaitForPendingWrite(ctx, lease); err != nil {
		return nil, err
	}
	labels, isDone, err = list()
	if isDone {
		return labels, err
	}
	err = writeWithRecord(ctx, lease, func() error {
		createdLabel, err := newForgeWriter(w.Account).CreateLabel(ctx, w.Thread.Repo, forge.Label{
			Name: name, Color: "#2da44e", Description: "Approves Samovar's latest proposal",
		})
		labels = append(labels, createdLabel)
		return err
	})
	return labels, err
}

// PostReview posts a review unless its key is on the thread.
func (w ThreadWriter) PostReview(ctx context.Context, marker thread.Marker, review forge.NewReview) error {
	if _, isPosted := thread.FindPosted(w.Thread, marker.Key); isPosted {
		return nil
	}
	review.Comments = slices.Clone(review.Comments)
	var inlineBodies []string
	for i, c := range review.Comments {
		review.Comments[i].Body = w.Redactor.Redact(c.Body)
		inlineBodies = append(inlineBodies, review.Comments[i].Body)
	}
	if len(inlineBodies) > 0 {
		marker.InlineDigest = thread.HashSet(inlineBodies)
	}
	review.Body = marker.FormatComment(w.Redactor.Redact(review.Body))
	return w.submitReview(ctx, review)
}

// RepostReview posts a copy of one of the account's reviews, with each of its inline comments once.
func (w ThreadWriter) RepostReview(ctx context.Context, id int64) error {
	review, err := w.Account.BuildReviewCopy(ctx, w.Thread.Repo, w.Thread.Number, id)
	if err != nil {
		return err
	}
	return w.submitReview(ctx, review)
}

func (w ThreadWriter) submitReview(ctx context.Context, review forge.NewReview) error {
	// An interrupted write leaves a pending review, which the forge would merge into the next one.
	reviews, err := w.Account.ListReviews(ctx, w.Thread.Repo, w.Thread.Number)
	if err = errors.Join(err, w.Lease.Renew(ctx)); err != nil {
		return err
	}
	for _, r := range reviews {
		if r.State == forge.ReviewPending && r.User.ID == w.Account.ID {
			if err := newForgeWriter(w.Account).DeleteReview(ctx, w.Thread.Repo, w.Thread.Number, r.ID); err != nil &&
				!forge.IsNotFound(err) {
				return err
			}
		}
	}
	return writeWithRecord(ctx, w.Lease, func() error {
		_, err := newForgeWriter(w.Account).CreateReview(ctx, w.Thread.Repo, w.Thread.Number, review)
		return err
	})
}
