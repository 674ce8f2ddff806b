package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"samovar/internal/config"
	"samovar/internal/evidence"
	"samovar/internal/session"
	"samovar/internal/thread"
)

// Outcome is the state of a session. Its values are stored.
type Outcome string

// The outcomes. A session that has not ended is Running, or Paused while its lease is not held.
const (
	Running    Outcome = "running"
	Paused     Outcome = "paused"
	Done       Outcome = "done"
	GateFailed Outcome = "gate_failed"
	Failed     Outcome = "failed"
	Cancelled  Outcome = "cancelled"
)

// Session is the summary of one run of an agent. Its Number is 0 when it belongs to no thread.
type Session struct {
	ID string `json:"id"`
	thread.Ref
	Kind    session.Kind `json:"kind"`
	Title   string       `json:"title"`
	Engine  string       `json:"engine"`
	Model   string       `json:"model"`
	Started time.Time    `json:"started"`
	Ended   time.Time    `json:"ended,omitzero"`
	Outcome Outcome      `json:"outcome"`
	Reason  string       `json:"reason,omitempty"`
	// Pull is the pull request that the session's work went into.
	Pull  int64         `json:"pull,omitempty"`
	Usage session.Usage `json:"usage"`
	// AttemptID is the ID of the first session of the attempt. If it is empty at the start, ID is stored.
	AttemptID string `json:"-"`
	// TaskKey is the same for the sessions on one thread that retry the same task. It is only written.
	TaskKey string `json:"-"`
	// StopRequested says that somebody has asked for the session to be cancelled.
	StopRequested bool `json:"-"`
}

// ErrDailyLimitExceeded says that a daily limit has been reached.
var ErrDailyLimitExceeded = errors.New("a daily limit is used up")

// StartSession records a new session under a lease, or returns [ErrDailyLimitExceeded].
// Starting one that exists does nothing.
func (l *Lease) StartSession(ctx context.Context, record Session, limits config.Limits) error {
	now := time.Now()
	isLimitReached := false
	err := l.store.transact(ctx, func(tx *sql.Tx) error {
		if err := lockSessions(ctx, tx, now); err != nil {
			return err
		}
		var isExisting bool
		var todayCount, onThread int
		if err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM sessions WHERE id = $1),
			(SELECT COUNT(*) FROM sessions WHERE day = $2),
			(SELECT COUNT(*) FROM sessions WHERE day = $2 AND repo = $3 AND number = $4 AND number > 0)`,
			record.ID, FormatDay(now), record.Repo, record.Number).Scan(&isExisting, &todayCount,
			&onThread); err != nil ||
			isExisting {
			return err
		}
		daily := thread.DailyLimits{
			DailySessions: limits.DailySessions, ThreadDailySessions: limits.ThreadDailySessions,
		}
		if daily.FindSessionLimit(onThread, todayCount) != "" {
			isLimitReached = true
			return nil
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO sessions (id, repo, number, kind, title, engine, model, lease, day,
			started_at, pull, task_key, attempt_id)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
			record.ID, record.Repo, record.Number, record.Kind, sanitizeText(record.Title), record.Engine,
			record.Model, l.name, FormatDay(now), toMillis(now), record.Pull, sanitizeText(record.TaskKey),
			cmp.Or(record.AttemptID, record.ID))
		return err
	})
	if isLimitReached {
		return ErrDailyLimitExceeded
	}
	return err
}

// lockSessions locks the day's row of spend, so that two machines neither both start the last allowed session nor both
// add a pruned one to the totals.
func lockSessions(ctx context.Context, tx *sql.Tx, now time.Time) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO spend (day) VALUES ($1) ON CONFLICT (day) DO UPDATE SET day = $1`,
		FormatDay(now))
	return err
}

// StopReason is the reason of a session that [Store.StopSession] has ended.
const StopReason = "The session was cancelled by an operator."

// EndSession records the outcome of a session, unless it has ended before. A stop request overrides outcome and reason.
func (l *Lease) EndSession(ctx context.Context, id string, outcome Outcome, reason string) error {
	return l.execFenced(ctx, endSessionsSQL+`id = $4 AND `+whileHeldSQL,
		outcome, sanitizeText(reason), toMillis(time.Now()), id)
}

// EndAttemptSessions is [Lease.EndSession] for all sessions of an attempt.
func (l *Lease) EndAttemptSessions(ctx context.Context, attemptID string, outcome Outcome, reason string) error {
	return l.execFenced(ctx, endSessionsSQL+`attempt_id = $4 AND `+whileHeldSQL,
		outcome, sanitizeText(reason), toMillis(time.Now()), attemptID)
}

// endSessionsSQL takes the outcome, the reason and the time as $1 to $3, and is followed by a condition.
const endSessionsSQL = `UPDATE sessions SET ended_at = $3,
		outcome = CASE WHEN stop THEN '` + string(Cancelled) + `' ELSE $1 END,
		reason = CASE WHEN stop THEN '` + StopReason + `' ELSE $2 END
	WHERE outcome = '' AND `

// StopSession requests the cancellation of a session, whichever process runs it, and reports whether it had not ended.
func (s *Store) StopSession(ctx context.Context, id string) (bool, error) {
	if isRequested, err := s.execAffectsRows(ctx, `UPDATE sessions SET stop = TRUE WHERE id = $1 AND outcome = ''`,
		id); !isRequested || err != nil {
		return false, err
	}
	// No process runs a paused session, and a running one may pause before it sees the request. A thread's session then
	// needs a worker to post a comment; any other ends here.
	record, _, err := s.GetSession(ctx, id)
	switch {
	case err == nil && record.Number > 0:
		err = s.MarkDirty(ctx, record.Ref)
	case err == nil && record.Outcome == Paused:
		err = s.exec(ctx, endSessionsSQL+`id = $4`, Cancelled, StopReason, toMillis(time.Now()), id)
	}
	return true, err
}

// AttributeSessionsToPull attributes a thread's sessions that have no pull request yet to this one.
func (s *Store) AttributeSessionsToPull(ctx context.Context, ref thread.Ref, pull int64) error {
	return s.exec(ctx, `UPDATE sessions SET pull = $3 WHERE repo = $1 AND number = $2 AND pull = 0`,
		ref.Repo, ref.Number, pull)
}

func (s *Store) querySessions(ctx context.Context, clauses string, args ...any) ([]Session, error) {
	return s.queryRows(ctx, func(n *Session) []any {
		u := &n.Usage
		return []any{
			&n.ID, &n.AttemptID, &n.Repo, &n.Number, &n.Kind, &n.Title, &n.Engine, &n.Model, millisColumn{&n.Started},
			millisColumn{&n.Ended}, &n.Reason,
			&n.Pull, &n.StopRequested, &u.Turns, &u.Input, &u.Output, &u.CacheRead, &u.CacheWrite, &u.USD, &u.Priced,
			&u.Estimated, &n.Outcome,
		}
	}, `SELECT id, attempt_id, repo, number, kind, title, engine, model, started_at, ended_at, reason,
			pull, stop, turns, input, output, cache_read, cache_write, usd, priced, estimated,
			CASE WHEN outcome <> '' THEN outcome WHEN `+s.buildIsLeasedSQL("sessions.lease")+`
			THEN 'running' ELSE 'paused' END
		FROM sessions `+clauses, args...)
}

// ListSessions lists sessions, newest first.
func (s *Store) ListSessions(ctx context.Context, limit, offset int) ([]Session, error) {
	return s.querySessions(ctx, `ORDER BY started_at DESC, id LIMIT $1 OFFSET $2`, limit, offset)
}

// ListAttemptSessions lists the sessions of an attempt, oldest first.
func (s *Store) ListAttemptSessions(ctx context.Context, attemptID string) ([]Session, error) {
	return s.querySessions(ctx, `WHERE attempt_id = $1 ORDER BY id <> attempt_id, started_at`, attemptID)
}

// GetSession returns one session, and reports whether it exists.
func (s *Store) GetSession(ctx context.Context, id string) (Session, bool, error) {
	foundSessions, err := s.querySessions(ctx, `WHERE id = $1`, id)
	if len(foundSessions) == 0 {
		return Session{}, false, err
	}
	return foundSessions[0], true, err
}

// Change is what a session has changed so far, and the gates' report once there is one.
type Change struct {
	Patch []byte
	// Omitted are the paths that were written and that Patch lacks.
	Omitted []string
	Report  *evidence.Report
}

// SaveChange stores a session's change, for resuming and inspecting it.
func (l *Lease) SaveChange(ctx context.Context, id string, c Change) error {
	if c.Report != nil && c.Report.Failure != nil {
		if err := l.execFenced(ctx, `UPDATE sessions SET failed_gate = $2 WHERE id = $1 AND `+whileHeldSQL,
			id, c.Report.Failure.Gate); err != nil {
			return err
		}
	}
	return l.execFenced(ctx, `INSERT INTO changes (session, patch, report, omitted) SELECT $1, $2, $3, $4
		WHERE `+whileHeldSQL+`
		ON CONFLICT (session) DO UPDATE SET patch = excluded.patch, report = excluded.report,
		omitted = excluded.omitted`,
		id, c.Patch, jsonColumn{c.Report}, jsonColumn{c.Omitted})
}

// GetChange returns a session's change, and reports whether one was ever saved.
func (s *Store) GetChange(ctx context.Context, id string) (Change, bool, error) {
	return s.queryChange(ctx, `SELECT patch, report, omitted FROM changes WHERE session = $1`, id)
}

// queryChange runs a query for the columns patch, report and omitted.
func (s *Store) queryChange(ctx context.Context, query string, args ...any) (Change, bool, error) {
	return s.queryRow(ctx, func(c *Change) []any {
		return []any{&c.Patch, jsonColumn{&c.Report}, jsonColumn{&c.Omitted}}
	}, query, args...)
}
