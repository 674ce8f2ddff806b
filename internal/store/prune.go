package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"samovar/internal/thread"
)

// buildIsRetainedSQL returns an SQL condition on a row of sessions: it is running, its result is unpublished, or its
// thread is open.
func (s *Store) buildIsRetainedSQL() string {
	return `(sessions.outcome = '' AND ` + s.buildIsLeasedSQL("sessions.lease") + `
		OR EXISTS (SELECT 1 FROM attempts AS a WHERE a.repo = sessions.repo AND a.number = sessions.number)
		OR EXISTS (SELECT 1 FROM threads AS t WHERE t.repo = sessions.repo AND t.number = sessions.number
		AND t.waiting_on <> '` + string(thread.WaitingEnded) + `'))`
}

// PruneHistory deletes the sessions, with their patches and stored transcripts, and the prompt sources that are older
// than before, unless an open thread needs them. It also deletes older events, backlog records and write records.
// Threads and their facts stay: they are small, and a thread can be reopened.
func (s *Store) PruneHistory(ctx context.Context, cutoffAt time.Time) error {
	// Today's sessions count towards the daily limits.
	expiredCondition := `IN (SELECT id FROM sessions WHERE started_at < $1 AND ended_at < $1 AND day <> $2
		AND NOT ` + s.buildIsRetainedSQL() + `)`
	now := time.Now()
	return s.transact(ctx, func(tx *sql.Tx) error {
		if err := lockSessions(ctx, tx, now); err != nil {
			return err
		}
		for _, statement := range []string{
			`INSERT INTO pruned_sessions AS p ` + buildTotalsSQL(`id `+expiredCondition) + `
				ON CONFLICT (outcome, failed_gate) DO UPDATE SET
				sessions = p.sessions + excluded.sessions, unpriced = p.unpriced + excluded.unpriced,
				usd = p.usd + excluded.usd,
				input = p.input + excluded.input, output = p.output + excluded.output,
				cache_read = p.cache_read + excluded.cache_read, cache_write = p.cache_write + excluded.cache_write`,
			`DELETE FROM changes WHERE session ` + expiredCondition,
			`DELETE FROM transcripts WHERE session ` + expiredCondition,
			`DELETE FROM sessions WHERE id ` + expiredCondition,
		} {
			if _, err := tx.ExecContext(ctx, statement, toMillis(cutoffAt), FormatDay(now)); err != nil {
				return err
			}
		}
		return execAll(ctx, tx, []string{
			`DELETE FROM events WHERE happened_at < $1`,
			`DELETE FROM backlog_runs WHERE started_at < $1`,
			`DELETE FROM backlog_outcomes WHERE stored_at < $1`,
			`DELETE FROM backlog_request_keys WHERE stored_at < $1`,
			`DELETE FROM task_issues WHERE stored_at < $1`,
			`DELETE FROM pending_writes WHERE stored_at < $1`,
			`DELETE FROM prompt_sources WHERE stored_at < $1 AND (repo, number) NOT IN (
				SELECT repo, number FROM threads WHERE waiting_on <> '` + string(thread.WaitingEnded) + `')`,
		}, toMillis(cutoffAt))
	})
}

// PruneSessionData removes the patches and stored transcripts of the oldest sessions that are not retained, until
// the rest fit in maxBytes.
func (s *Store) PruneSessionData(ctx context.Context, maxBytes int64) error {
	type sessionData struct {
		session  string
		size     int64
		retained bool
	}
	sessionRows, err := s.queryRows(ctx, func(b *sessionData) []any { return []any{&b.session, &b.size, &b.retained} },
		`SELECT id,
			COALESCE((SELECT OCTET_LENGTH(patch) FROM changes WHERE session = id), 0) +
			COALESCE((SELECT SUM(OCTET_LENGTH(entry)) FROM transcripts WHERE session = id), 0),
			outcome = '' OR `+s.buildIsRetainedSQL()+`
		FROM sessions ORDER BY started_at`)
	var total int64
	for _, b := range sessionRows {
		total += b.size
	}
	for _, b := range sessionRows {
		if err == nil && total > maxBytes && b.size > 0 && !b.retained {
			total -= b.size
			err = errors.Join(s.exec(ctx, `DELETE FROM changes WHERE session = $1`, b.session),
				s.exec(ctx, `DELETE FROM transcripts WHERE session = $1`, b.session))
		}
	}
	return err
}

// ListRetainedSessionIDs returns the IDs of the sessions whose transcripts must stay.
func (s *Store) ListRetainedSessionIDs(ctx context.Context) (map[string]bool, error) {
	return s.querySet(ctx, `SELECT id FROM sessions WHERE outcome = '' OR `+s.buildIsRetainedSQL())
}

// ListBusyRepositories returns the names, in lower case, of the repositories with an active thread, an attempt or an
// open session.
func (s *Store) ListBusyRepositories(ctx context.Context) (map[string]bool, error) {
	return s.querySet(ctx, `SELECT LOWER(repo) FROM threads WHERE waiting_on NOT IN ($1, $2)
		UNION SELECT LOWER(repo) FROM attempts UNION SELECT LOWER(repo) FROM sessions WHERE outcome = ''`,
		thread.WaitingEnded, thread.WaitingIgnored)
}

func (s *Store) querySet(ctx context.Context, query string, args ...any) (map[string]bool, error) {
	values, err := s.queryRows(ctx, singleColumn[string], query, args...)
	valueSet := make(map[string]bool, len(values))
	for _, value := range values {
		valueSet[value] = true
	}
	return valueSet, err
}
