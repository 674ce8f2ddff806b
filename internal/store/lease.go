package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"samovar/internal/clock"
)

const (
	// leaseTTL is how long a lease stays valid without a heartbeat.
	leaseTTL          = 20 * time.Second
	heartbeatInterval = 4 * time.Second
)

// ErrLeaseLost says that the lease has expired, and that another process may hold it.
var ErrLeaseLost = errors.New("the lease was lost to another process")

// Lease is one process's exclusive lock on a name. A heartbeat renews it until it is released.
type Lease struct {
	store  *Store
	name   string
	epoch  int64
	cancel context.CancelCauseFunc
}

// TryAcquireLease acquires the lease called name, or returns a nil Lease if it is held. The returned context is
// cancelled, with the cause [ErrLeaseLost], if the lease is lost. From then on the database refuses its fenced writes:
// attempts, changes, transcript entries, session outcomes and backlog state.
func (s *Store) TryAcquireLease(ctx context.Context, name string) (context.Context, *Lease, error) {
	l := &Lease{store: s, name: name, epoch: s.epochCounter.Add(1)}
	isAcquired, err := s.execAffectsRows(ctx, fmt.Sprintf(`
		INSERT INTO leases (name, node, epoch, expires_at) VALUES ($1, $2, $3, %[1]s + $4)
		ON CONFLICT (name) DO UPDATE SET node = excluded.node, epoch = excluded.epoch, expires_at = excluded.expires_at
		WHERE leases.expires_at < %[1]s`, s.backend.getNowSQL()),
		name, s.nodeID, l.epoch, leaseTTL.Milliseconds())
	if err != nil || !isAcquired {
		return ctx, nil, err
	}
	ctx, l.cancel = context.WithCancelCause(ctx)
	go l.runHeartbeat(ctx)
	return ctx, l, nil
}

func (l *Lease) runHeartbeat(ctx context.Context) {
	renewedAt := time.Now()
	for {
		if !clock.Sleep(ctx, heartbeatInterval) {
			return
		}
		renewCtx, cancel := context.WithTimeout(ctx, heartbeatInterval)
		err := l.Renew(renewCtx)
		cancel()
		if err == nil {
			renewedAt = time.Now()
		} else if time.Since(renewedAt) > leaseTTL {
			l.cancel(ErrLeaseLost)
		}
	}
}

// Name returns the name that the lease was acquired under.
func (l *Lease) Name() string { return l.name }

// Renew renews the lease. Call it right before a write that must not come from two processes.
func (l *Lease) Renew(ctx context.Context) error {
	isHeld, err := l.store.execAffectsRows(ctx, `UPDATE leases SET expires_at = `+l.store.backend.getNowSQL()+` + $4
		WHERE name = $1 AND node = $2 AND epoch = $3`, l.name, l.store.nodeID, l.epoch, leaseTTL.Milliseconds())
	if err == nil && !isHeld {
		l.cancel(ErrLeaseLost)
		return ErrLeaseLost
	}
	return err
}

// Release releases the lease. If the database is unreachable, the lease expires after leaseTTL.
func (l *Lease) Release() {
	l.cancel(nil)
	ctx, cancel := context.WithTimeout(context.Background(), heartbeatInterval)
	defer cancel()
	// The name is left out, because it changes when the lease's repository is renamed.
	_ = l.store.exec(ctx, `DELETE FROM leases WHERE node = $1 AND epoch = $2`, l.store.nodeID, l.epoch)
}

// whileHeldSQL is the placeholder, in a statement of [Lease.execFenced], for the condition that the lease is held.
const whileHeldSQL = "{held}"

// execFenced runs a statement that has no effect, and returns [ErrLeaseLost], once another process holds the lease.
// A cancelled context is not enough: a process that was suspended runs for a moment before its heartbeat fails.
func (l *Lease) execFenced(ctx context.Context, query string, args ...any) error {
	heldCondition := fmt.Sprintf(`EXISTS (SELECT 1 FROM leases WHERE name = $%d AND node = $%d AND epoch = $%d)`,
		len(args)+1, len(args)+2, len(args)+3)
	args = append(args, l.name, l.store.nodeID, l.epoch)
	hasChangedRows, err := l.store.execAffectsRows(ctx, strings.Replace(query, whileHeldSQL, heldCondition, 1), args...)
	if err != nil || hasChangedRows {
		return err
	}
	return l.Renew(ctx)
}

// buildIsLeasedSQL returns an SQL condition that is true while the lease named by the SQL expression name is held.
func (s *Store) buildIsLeasedSQL(name string) string {
	return `EXISTS (SELECT 1 FROM leases WHERE leases.name = ` + name + `
		AND leases.expires_at >= ` + s.backend.getNowSQL() + `)`
}

// ReleaseDeadLeases releases the leases of this machine's killed processes, without waiting for them to expire.
func (s *Store) ReleaseDeadLeases(ctx context.Context) error {
	dir := filepath.Dir(s.livenessLock.Path())
	nodes, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		lock := flock.New(filepath.Join(dir, node.Name()))
		if isDead, _ := lock.TryLock(); !isDead {
			continue
		}
		if err = s.exec(ctx, `DELETE FROM leases WHERE node = $1`, node.Name()); err == nil {
			_ = os.Remove(lock.Path())
		}
		if err := errors.Join(err, lock.Close()); err != nil {
			return err
		}
	}
	return nil
}
