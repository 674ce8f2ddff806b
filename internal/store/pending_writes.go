package store

import (
	"context"
	"time"
)

// SavePendingWrite records that a forge write under l may be in flight, and how long the next holder must wait for it.
// It is not fenced: a process that has lost l still has to report a write whose response was lost.
func (l *Lease) SavePendingWrite(ctx context.Context, waitDuration time.Duration) error {
	return l.store.exec(ctx, `INSERT INTO pending_writes (lease, wait_ms, stored_at) VALUES ($1, $2, $3)
		ON CONFLICT (lease) DO UPDATE SET wait_ms = $2, stored_at = $3`,
		l.name, waitDuration.Milliseconds(), toMillis(time.Now()))
}

// GetPendingWrite returns the wait that [Lease.SavePendingWrite] recorded under l's name, or 0.
func (l *Lease) GetPendingWrite(ctx context.Context) (time.Duration, error) {
	waitMillis, _, err := l.store.queryRow(ctx, singleColumn[int64], `SELECT wait_ms FROM pending_writes
		WHERE lease = $1`, l.name)
	return time.Duration(waitMillis) * time.Millisecond, err
}

// DeletePendingWrite deletes the record of [Lease.SavePendingWrite].
func (l *Lease) DeletePendingWrite(ctx context.Context) error {
	return l.execFenced(ctx, `DELETE FROM pending_writes WHERE lease = $1 AND `+whileHeldSQL, l.name)
}
