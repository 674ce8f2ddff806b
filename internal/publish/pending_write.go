package publish

import (
	"context"
	"errors"
	"net/http"
	"time"

	"samovar/internal/clock"
	"samovar/internal/forge"
	"samovar/internal/git"
	"samovar/internal/store"
)

// The time that a write with an unknown outcome gets to appear on the forge before the forge is read again.
const (
	waitAfterCrash           = 2 * time.Second
	minWaitAfterLostResponse = time.Second
	maxWaitAfterLostResponse = time.Minute
)

// writeWithRecord makes one write to the forge, if lease is still held. If the outcome of write is unknown, a
// pending-write record remains, so that [WaitForPendingWrite] waits before the next holder of lease reads the forge.
func writeWithRecord(ctx context.Context, lease *store.Lease, performWrite func() error) error {
	if err := lease.SavePendingWrite(ctx, waitAfterCrash); err != nil {
		return err
	}
	if err := lease.Renew(ctx); err != nil {
		return err
	}
	start := time.Now()
	err := performWrite()
	// Database errors are ignored: the existing record then costs only waitAfterCrash.
	if hasUnknownOutcome(err) {
		// A forge that was slow to fail gets as long again.
		_ = lease.SavePendingWrite(ctx, min(max(time.Since(start), minWaitAfterLostResponse), maxWaitAfterLostResponse))
	} else {
		_ = lease.DeletePendingWrite(ctx)
	}
	return err
}

func hasUnknownOutcome(err error) bool {
	if e, ok := errors.AsType[*forge.Error](err); ok {
		return e.Kind == forge.Transient && e.Status != http.StatusTooManyRequests
	}
	return errors.Is(err, git.ErrUnreachable)
}

// WaitForPendingWrite waits for a write with an unknown outcome that was made under the name of lease.
// Call it before reading the forge.
func WaitForPendingWrite(ctx context.Context, lease *store.Lease) error {
	waitDuration, err := lease.GetPendingWrite(ctx)
	if waitDuration == 0 || err != nil {
		return err
	}
	if !clock.Sleep(ctx, waitDuration) {
		return ctx.Err()
	}
	return lease.DeletePendingWrite(ctx)
}
