package store

import (
	"context"
	"time"

	"samovar/internal/thread"
)

// Attempt is the step that has been started on a thread and is not yet published.
type Attempt struct {
	// Key, Counted and HasResult are as in [thread.Usage].
	Key                string
	Counted, HasResult bool
	// State is the worker's progress, which is stored as JSON.
	State any
}

// SaveAttempt replaces the thread's attempt, provided that the lease is still held.
func (l *Lease) SaveAttempt(ctx context.Context, ref thread.Ref, a Attempt) error {
	return l.execFenced(ctx, `INSERT INTO attempts (repo, number, step, counted, has_result, state)
		SELECT $1, $2, $3, $4, $5, $6 WHERE `+whileHeldSQL+`
		ON CONFLICT (repo, number) DO UPDATE SET step = $3, counted = $4, has_result = $5, state = $6`,
		ref.Repo, ref.Number, a.Key, a.Counted, a.HasResult, jsonColumn{a.State})
}

// LoadAttempt reads the state of the thread's attempt, and reports whether there is one.
func (s *Store) LoadAttempt(ctx context.Context, ref thread.Ref, state any) (bool, error) {
	return s.queryJSON(ctx, state, `SELECT state FROM attempts WHERE repo = $1 AND number = $2`, ref.Repo, ref.Number)
}

// DeleteAttempt deletes the thread's attempt if it is at the step with key.
func (l *Lease) DeleteAttempt(ctx context.Context, ref thread.Ref, key string) error {
	return l.execFenced(ctx, `DELETE FROM attempts WHERE repo = $1 AND number = $2 AND step = $3 AND `+whileHeldSQL,
		ref.Repo, ref.Number, key)
}

// DiscardThreadWork cancels the open sessions and deletes the attempt of a thread that is no longer readable.
// It needs no lease, because no worker can publish to such a thread.
func (s *Store) DiscardThreadWork(ctx context.Context, ref thread.Ref, reason string) error {
	err := s.exec(ctx, endSessionsSQL+`repo = $4 AND number = $5`,
		Cancelled, sanitizeText(reason), toMillis(time.Now()), ref.Repo, ref.Number)
	if err != nil {
		return err
	}
	return s.exec(ctx, `DELETE FROM attempts WHERE repo = $1 AND number = $2`, ref.Repo, ref.Number)
}

// GetUsage returns the thread's attempt, and today's session counts and spend.
func (s *Store) GetUsage(ctx context.Context, ref thread.Ref) (thread.Usage, error) {
	usage, _, err := s.queryRow(ctx, func(u *thread.Usage) []any {
		return []any{&u.AttemptKey, &u.Counted, &u.HasResult, &u.Stopping, &u.ThreadSessions, &u.DaySessions, &u.DayUSD}
	}, `SELECT COALESCE(a.step, ''), COALESCE(a.counted, FALSE), COALESCE(a.has_result, FALSE),
			EXISTS (SELECT 1 FROM sessions WHERE repo = $1 AND number = $2 AND stop AND outcome = ''),
			(SELECT COUNT(*) FROM sessions WHERE day = $3 AND repo = $1 AND number = $2),
			(SELECT COUNT(*) FROM sessions WHERE day = $3),
			COALESCE((SELECT usd FROM spend WHERE day = $3), 0)
		FROM (SELECT 1) AS one LEFT JOIN attempts AS a ON a.repo = $1 AND a.number = $2`,
		ref.Repo, ref.Number, FormatDay(time.Now()))
	return usage, err
}
