package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"samovar/internal/clock"
	"samovar/internal/forge"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

const (
	// leaseTimeout is longer than the lease of a machine that has stopped responding.
	leaseTimeout       = 25 * time.Second
	leaseRetryInterval = 50 * time.Millisecond
)

// ErrLeaseHeld says that another process held the lease for all of leaseTimeout.
var ErrLeaseHeld = errors.New("another Samovar process holds the lease")

// Writer writes to the forge as one account. Each write renews Lease and goes through its pending-write record.
type Writer struct {
	Store   *store.Store
	Lease   *store.Lease
	Account *snapshot.Account
}

// WithWriter acquires the lease called name, waits for its pending write, and calls write with the implementer's
// Writer. write must read the forge before it writes: an earlier holder may have made the same write.
func WithWriter(
	ctx context.Context, db *store.Store, account *snapshot.Account, name string,
	performWrite func(context.Context, Writer) error,
) error {
	ctx, lease, err := acquireLease(ctx, db, name)
	if err != nil {
		return err
	}
	defer lease.Release()
	if err := WaitForPendingWrite(ctx, lease); err != nil {
		return err
	}
	return performWrite(ctx, Writer{Store: db, Lease: lease, Account: account})
}

func acquireLease(ctx context.Context, db *store.Store, name string) (context.Context, *store.Lease, error) {
	for deadline := time.Now().Add(leaseTimeout); time.Now().Before(deadline); {
		leaseCtx, lease, err := db.TryAcquireLease(ctx, name)
		if lease != nil || err != nil {
			return leaseCtx, lease, err
		}
		if err := db.ReleaseDeadLeases(ctx); err != nil {
			return nil, nil, err
		}
		if !clock.Sleep(ctx, leaseRetryInterval) {
			return nil, nil, ctx.Err()
		}
	}
	return nil, nil, fmt.Errorf("%w %q", ErrLeaseHeld, name)
}

func newForgeWriter(account *snapshot.Account) forge.Writer { return forge.NewWriter(account.Reader) }

func (w Writer) getForgeWriter() forge.Writer { return newForgeWriter(w.Account) }

// AcknowledgeThread adds the "eyes" reaction to a thread. The call is idempotent, so it needs no lease.
func AcknowledgeThread(ctx context.Context, account *snapshot.Account, ref thread.Ref) error {
	return newForgeWriter(account).AddReaction(ctx, ref.Repo, ref.Number, "eyes")
}

func (w Writer) write(ctx context.Context, performWrite func() error) error {
	return writeWithRecord(ctx, w.Lease, performWrite)
}

func (w Writer) writeResult[T any](ctx context.Context, performWrite func() (T, error)) (result T, err error) {
	err = w.write(ctx, func() (err error) {
		result, err = performWrite()
		return err
	})
	return result, err
}

// PushBranch sets branch to commit if its tip is expectedTip, which is "" for a new branch.
func (w Writer) PushBranch(ctx context.Context, git snapshot.RepositoryGit, commit, branch, expectedTip string) error {
	return w.write(ctx, func() error { return git.Push(ctx, git.Target, commit, branch, expectedTip) })
}

// CreateIssue opens an issue.
func (w Writer) CreateIssue(ctx context.Context, repo, title, body string) (forge.Issue, error) {
	return w.writeResult(ctx, func() (forge.Issue, error) {
		return w.getForgeWriter().CreateIssue(ctx, repo, title, body)
	})
}

// CloseIssue closes an issue, and replaces its body.
func (w Writer) CloseIssue(ctx context.Context, repo string, number int64, body string) error {
	return w.write(ctx, func() error { return w.getForgeWriter().CloseIssue(ctx, repo, number, body) })
}

// AttachFile adds an attachment to an issue.
func (w Writer) AttachFile(ctx context.Context, repo string, number int64, name string, data []byte) error {
	return w.write(ctx, func() error {
		_, err := w.getForgeWriter().UploadAttachment(ctx, repo, number, name, data)
		return err
	})
}

// CreateComment posts body unchanged. [ThreadWriter.PostComment] adds a marker and checks for its key first.
func (w Writer) CreateComment(ctx context.Context, repo string, number int64, body string) (forge.Comment, error) {
	return w.writeResult(ctx, func() (forge.Comment, error) {
		return w.getForgeWriter().CreateComment(ctx, repo, number, body)
	})
}

// OpenPull opens a pull request, or returns the one that is open for that head and base.
func (w Writer) OpenPull(ctx context.Context, repo string, pull forge.NewPull) (forge.Pull, error) {
	openedPull, err := w.writeResult(ctx, func() (forge.Pull, error) {
		return w.getForgeWriter().CreatePull(ctx, repo, pull)
	})
	if !forge.IsConflict(err) {
		return openedPull, err
	}
	openPulls, listErr := w.Account.ListPulls(ctx, repo, forge.Open)
	for _, p := range openPulls {
		if p.HeadBranch() == pull.Head && p.Base.Ref == pull.Base {
			return p, nil
		}
	}
	return forge.Pull{}, cmp.Or(listErr, err)
}

// EditPull sets a pull request's title and body. An empty one is left unchanged.
func (w Writer) EditPull(ctx context.Context, repo string, number int64, title, body string) error {
	return w.write(ctx, func() error {
		_, err := w.getForgeWriter().EditPull(ctx, repo, number, title, body)
		return err
	})
}

// ClosePull closes a pull request, and replaces its body.
func (w Writer) ClosePull(ctx context.Context, repo string, number int64, body string) error {
	return w.write(ctx, func() error { return w.getForgeWriter().ClosePull(ctx, repo, number, body) })
}

// RequestReview requests a review of a pull request from login.
func (w Writer) RequestReview(ctx context.Context, repo string, number int64, login string) error {
	return w.write(ctx, func() error { return w.getForgeWriter().RequestReviewers(ctx, repo, number, login) })
}

// WithdrawVerdict calls [forge.Writer.WithdrawVerdict] for one of the account's reviews.
func (w Writer) WithdrawVerdict(ctx context.Context, repo string, number, reviewID int64) error {
	return w.write(ctx, func() error {
		return w.getForgeWriter().WithdrawVerdict(ctx, repo, number, reviewID, w.Account.Login)
	})
}

// DeleteComment deletes a comment, if it still exists.
func (w Writer) DeleteComment(ctx context.Context, repo string, id int64) error {
	return ignoreNotFound(w.write(ctx, func() error { return w.getForgeWriter().DeleteComment(ctx, repo, id) }))
}

// DeleteReview deletes one of the account's reviews, if it still exists.
func (w Writer) DeleteReview(ctx context.Context, repo string, number, id int64) error {
	return ignoreNotFound(w.write(ctx, func() error { return w.getForgeWriter().DeleteReview(ctx, repo, number, id) }))
}

func ignoreNotFound(err error) error {
	if forge.IsNotFound(err) {
		return nil
	}
	return err
}
