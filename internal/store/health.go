package store

import (
	"context"
	"time"

	"samovar/internal/session"
	"samovar/internal/thread"
)

// QueueEvaluations is the queue in which [Store.ListPendingThreads] lists the threads that wait for an evaluation.
const QueueEvaluations QueueName = "looks"

// PendingThread is a thread that waits for an evaluation or has a pending step.
type PendingThread struct {
	thread.Ref
	Queue QueueName
	// Step and Since are [Thread.PendingKey] and [Thread.PendingSince]. The next three fields are as in [Thread].
	Step     string
	Since    time.Time
	Failures int
	Error    string
	Working  bool
	// RetryAt is when the backoff after the last failure ends.
	RetryAt time.Time
}

// ListPendingThreads lists the pending evaluations and steps, oldest first.
func (s *Store) ListPendingThreads(ctx context.Context) ([]PendingThread, error) {
	return s.queryRows(ctx, func(p *PendingThread) []any {
		return []any{
			&p.Repo, &p.Number, &p.Queue, &p.Step, millisColumn{&p.Since}, &p.Failures, &p.Error,
			millisColumn{&p.RetryAt}, &p.Working,
		}
	}, `SELECT repo, number, pending_queue, pending_key, pending_since, failures, error, retry_at,
		`+s.buildIsLeasedSQL(threadLeaseSQL)+` FROM threads WHERE pending_key <> ''
		UNION ALL
		SELECT repo, number, '`+string(QueueEvaluations)+`', '', 0, failures, error, retry_at, FALSE FROM threads
		WHERE evaluate_at > 0 AND pending_key = '' AND (dirty_count <> evaluated_count OR failures > 0)
		ORDER BY 5, 1, 2`)
}

// ListHeldLeases lists the names of the held leases that start with prefix, without prefix.
func (s *Store) ListHeldLeases(ctx context.Context, prefix string) ([]string, error) {
	return s.queryRows(ctx, singleColumn[string], `SELECT SUBSTR(name, LENGTH(CAST($1 AS TEXT)) + 1) FROM leases
		WHERE SUBSTR(name, 1, LENGTH(CAST($1 AS TEXT))) = $1 AND expires_at >= `+s.backend.getNowSQL()+` ORDER BY name`,
		prefix)
}

// SessionTotals aggregates the sessions that have the same outcome and failed gate.
type SessionTotals struct {
	// Outcome is "" for sessions that have not ended.
	Outcome    Outcome
	FailedGate string
	Sessions   int64
	// Unpriced counts the sessions whose cost is unknown.
	Unpriced int64
	Usage    session.Usage
}

// ListSessionTotals aggregates all sessions. The pruned ones have separate elements.
func (s *Store) ListSessionTotals(ctx context.Context) ([]SessionTotals, error) {
	return s.queryRows(ctx, func(t *SessionTotals) []any {
		u := &t.Usage
		return []any{
			&t.Outcome, &t.FailedGate, &t.Sessions, &t.Unpriced, &u.Input, &u.Output, &u.CacheRead, &u.CacheWrite,
			&u.USD,
		}
	}, buildTotalsSQL(`TRUE`)+` UNION ALL SELECT * FROM pruned_sessions`)
}

// buildTotalsSQL selects the columns of pruned_sessions for the sessions that match the SQL condition where.
func buildTotalsSQL(whereClause string) string {
	return `SELECT outcome, failed_gate, COUNT(*), COUNT(*) FILTER (WHERE ` + unpricedSQL + `),
			SUM(input), SUM(output), SUM(cache_read), SUM(cache_write), SUM(usd)
		FROM sessions WHERE ` + whereClause + ` GROUP BY outcome, failed_gate`
}

// unpricedSQL holds for a session that has called a model at an unknown price.
const unpricedSQL = `(NOT priced AND turns + input + output > 0)`

// GetLastPoll returns the time of the last successful poll by any process, or the zero time.
func (s *Store) GetLastPoll(ctx context.Context) (time.Time, error) {
	return s.queryTime(ctx, `SELECT polled_at FROM last_poll`)
}

// SaveLastPoll sets what [Store.GetLastPoll] returns.
func (s *Store) SaveLastPoll(ctx context.Context, polledAt time.Time) error {
	return s.exec(ctx, `INSERT INTO last_poll (id, polled_at) VALUES (1, $1)
		ON CONFLICT (id) DO UPDATE SET polled_at = $1`,
		toMillis(polledAt))
}
