package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strconv"
	"time"

	"samovar/internal/thread"
)

// Thread is the result of the last evaluation of an issue or a pull request, and its scheduling state.
type Thread struct {
	thread.Ref
	Title      string            `json:"title"`
	URL        string            `json:"url"`
	IsPull     bool              `json:"is_pull"`
	Merged     bool              `json:"merged"`
	Status     thread.Status     `json:"status"`
	WaitingOn  thread.WaitingOn  `json:"turn"`
	Reason     string            `json:"reason"`
	Priority   int               `json:"priority"`
	ReasonCode thread.ReasonCode `json:"-"`
	// Changed is when ReasonCode last changed.
	Changed time.Time `json:"changed"`
	// PendingKey is the key of the pending step, or "".
	PendingKey string `json:"-"`
	// PendingAbort says that the attempt at that step is to be ended. A change of it resets the backoff.
	PendingAbort bool      `json:"-"`
	Queue        QueueName `json:"-"`
	PendingSince time.Time `json:"due_since,omitzero"`
	// CIFingerprint is a digest of what can change without an event, such as CI, on a pull request that Samovar
	// maintains.
	CIFingerprint string `json:"-"`
	// DirtyCount counts the calls of [Store.MarkDirty]. IsDirty says that one came after the last evaluation began.
	DirtyCount int64 `json:"-"`
	IsDirty    bool  `json:"-"`
	// Failures counts the consecutive errors of evaluations and steps. Error is the last one.
	Failures int    `json:"failures,omitempty"`
	Error    string `json:"error,omitempty"`
	// Backoff is the time until the next retry. It is not positive once a retry is allowed.
	Backoff time.Duration `json:"-"`
	// Working says that a process holds the thread's lease.
	Working bool `json:"working"`
}

// ThreadLeaseName names the lease that gives a thread one worker at a time.
func ThreadLeaseName(ref thread.Ref) string { return "thread " + ref.String() }

const threadLeaseSQL = `'thread ' || threads.repo || '#' || threads.number`

func (s *Store) queryThreads(ctx context.Context, whereClause string, args ...any) ([]Thread, error) {
	return s.queryRows(ctx, func(t *Thread) []any {
		return []any{
			&t.Repo, &t.Number, &t.Title, &t.URL, &t.IsPull, &t.Merged, &t.Status, &t.WaitingOn, &t.Reason,
			&t.ReasonCode,
			&t.Priority, millisColumn{&t.Changed}, &t.PendingKey, &t.PendingAbort, &t.Queue,
			millisColumn{&t.PendingSince},
			&t.CIFingerprint, &t.DirtyCount, &t.IsDirty, &t.Failures, &t.Error, &t.Backoff, &t.Working,
		}
	}, `SELECT repo, number, title, url, is_pull, merged, status, waiting_on, reason, reason_code,
			priority, changed_at, pending_key, pending_abort, pending_queue, pending_since,
			ci_fingerprint, dirty_count, dirty_count <> evaluated_count, failures, error,
			CAST(CASE WHEN retry_at > 0 THEN retry_at - (`+s.backend.getNowSQL()+`) ELSE 0 END AS BIGINT) * 1000000,
			`+s.buildIsLeasedSQL(threadLeaseSQL)+`
		FROM threads WHERE `+whereClause, args...)
}

// GetThread returns one thread. Only its Ref is set if it has no row.
func (s *Store) GetThread(ctx context.Context, ref thread.Ref) (Thread, error) {
	foundThreads, err := s.queryThreads(ctx, `repo = $1 AND number = $2`, ref.Repo, ref.Number)
	if len(foundThreads) == 0 {
		return Thread{Ref: ref}, err
	}
	return foundThreads[0], err
}

// ListOpenThreads lists the threads that have not ended, latest change first.
func (s *Store) ListOpenThreads(ctx context.Context) ([]Thread, error) {
	return s.queryThreads(ctx, `waiting_on <> $1 ORDER BY changed_at DESC`, thread.WaitingEnded)
}

// ListBusyThreads lists the threads that are dirty or have a pending step.
func (s *Store) ListBusyThreads(ctx context.Context) ([]Thread, error) {
	return s.queryThreads(ctx, `pending_key <> '' OR evaluate_at > 0 AND dirty_count <> evaluated_count`)
}

// ListCIPolledThreads lists the threads that have a [Thread.CIFingerprint].
func (s *Store) ListCIPolledThreads(ctx context.Context) ([]Thread, error) {
	return s.queryThreads(ctx, `ci_fingerprint <> ''`)
}

// MarkDirty requests an evaluation of each thread in refs.
func (s *Store) MarkDirty(ctx context.Context, refs ...thread.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	// Two machines that lock rows in the same order cannot deadlock.
	refs = slices.SortedFunc(slices.Values(refs), func(a, b thread.Ref) int {
		return cmp.Or(cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Number, b.Number))
	})
	return s.transact(ctx, func(tx *sql.Tx) error {
		for _, ref := range refs {
			if _, err := tx.ExecContext(ctx, `INSERT INTO threads (repo, number, dirty_count, evaluate_at)
				VALUES ($1, $2, 1, `+s.backend.getNowSQL()+`)
				ON CONFLICT (repo, number) DO UPDATE SET dirty_count = threads.dirty_count + 1,
				evaluate_at = excluded.evaluate_at`, ref.Repo, ref.Number); err != nil {
				return err
			}
		}
		return nil
	})
}

// ResetBackoff allows an immediate retry of all failed threads, as after a restart.
func (s *Store) ResetBackoff(ctx context.Context) error {
	return s.exec(ctx, `UPDATE threads SET failures = 0, retry_at = 0 WHERE failures > 0`)
}

// ClaimDirtyThreads returns up to limit threads that need an evaluation. If none is saved within leaseTTL, they can be
// claimed again.
func (s *Store) ClaimDirtyThreads(ctx context.Context, limit int) ([]thread.Ref, error) {
	now := s.backend.getNowSQL()
	// SQLite replans a statement on each run if its limit is a parameter.
	return s.queryRows(ctx, func(r *thread.Ref) []any { return []any{&r.Repo, &r.Number} }, `
		WITH claimed AS MATERIALIZED (
			SELECT repo, number FROM threads WHERE evaluate_at > 0 AND evaluate_at <= `+now+`
			ORDER BY evaluate_at DESC, number LIMIT `+strconv.Itoa(limit)+` `+s.backend.getSkipLockedSQL()+`)
		UPDATE threads SET evaluate_at = `+now+` + $1 WHERE (repo, number) IN (SELECT repo, number FROM claimed)
		RETURNING repo, number`, leaseTTL.Milliseconds())
}

// SaveEvaluation records an evaluation that began when the dirty count was t.DirtyCount. If the count has risen since,
// another evaluation follows at once; otherwise at recheck, unless that is zero.
func (s *Store) SaveEvaluation(ctx context.Context, t Thread, recheck time.Time) error {
	now := s.backend.getNowSQL()
	const isSameStep = `pending_key = $12 AND pending_key <> '' AND pending_abort = $19`
	return s.exec(ctx, `UPDATE threads SET
			title = $3, url = $4, is_pull = $5, merged = $6, status = $7, waiting_on = $8, priority = $10,
			changed_at = CASE WHEN reason_code IN ($18, '') AND waiting_on = $8 THEN changed_at ELSE $16 END,
			reason = $9, reason_code = $18, ci_fingerprint = $11,
			pending_since = CASE WHEN $12 = '' THEN 0 WHEN `+isSameStep+` THEN pending_since ELSE $16 END,
			failures = CASE WHEN `+isSameStep+` THEN failures ELSE 0 END,
			step_error_count = CASE WHEN `+isSameStep+` THEN step_error_count ELSE 0 END,
			retry_at = CASE WHEN `+isSameStep+` THEN retry_at ELSE 0 END,
			error = CASE WHEN `+isSameStep+` THEN error ELSE '' END,
			pending_key = $12, pending_abort = $19, pending_queue = $13, evaluated_count = $14,
			evaluate_at = CASE WHEN dirty_count <> $14 THEN `+now+` WHEN $17 THEN `+now+` + $15 ELSE 0 END
		WHERE repo = $1 AND number = $2`,
		t.Repo, t.Number, sanitizeText(t.Title), t.URL, t.IsPull, t.Merged, t.Status, t.WaitingOn,
		sanitizeText(t.Reason),
		t.Priority, t.CIFingerprint, t.PendingKey, t.Queue, t.DirtyCount, getMillisUntil(recheck), toMillis(time.Now()),
		!recheck.IsZero(), t.ReasonCode, t.PendingAbort && t.PendingKey != "")
}

// SaveFailure records an error of an evaluation or a step, and delays the next try until retry.
func (s *Store) SaveFailure(ctx context.Context, ref thread.Ref, message string, retry time.Time) error {
	retryAtSQL := s.backend.getNowSQL() + " + $4"
	return s.exec(ctx, `UPDATE threads SET failures = failures + 1, error = $3, retry_at = `+retryAtSQL+`,
			evaluate_at = CASE WHEN dirty_count <> evaluated_count OR evaluate_at > 0 THEN `+retryAtSQL+` ELSE 0 END
		WHERE repo = $1 AND number = $2`, ref.Repo, ref.Number, sanitizeText(message), getMillisUntil(retry))
}

// IncrementErrorCount increments and returns the pending step's count of non-transient errors.
func (s *Store) IncrementErrorCount(ctx context.Context, ref thread.Ref) (int, error) {
	errorCount, _, err := s.queryRow(ctx, singleColumn[int], `UPDATE threads SET step_error_count = step_error_count + 1
		WHERE repo = $1 AND number = $2 RETURNING step_error_count`, ref.Repo, ref.Number)
	return errorCount, err
}

// getMillisUntil rounds up, so that t has passed on this machine when it has on the database's clock.
func getMillisUntil(t time.Time) int64 {
	return max(0, (time.Until(t) + time.Millisecond).Milliseconds())
}

// ListFacts returns a thread's stored facts, in the order of their events.
func (s *Store) ListFacts(ctx context.Context, ref thread.Ref) ([]thread.Fact, error) {
	return s.queryRows(ctx, func(f *thread.Fact) []any { return []any{&f.Kind, &f.Event, &f.Value} },
		`SELECT kind, event, value FROM facts WHERE repo = $1 AND number = $2 ORDER BY event`, ref.Repo, ref.Number)
}

// SaveFacts adds facts about a thread.
func (s *Store) SaveFacts(ctx context.Context, ref thread.Ref, facts ...thread.Fact) error {
	for _, f := range facts {
		if err := s.exec(ctx, `INSERT INTO facts (repo, number, kind, event, value) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT DO NOTHING`,
			ref.Repo, ref.Number, f.Kind, f.Event, sanitizeText(f.Value)); err != nil {
			return err
		}
	}
	return nil
}

// SavePromptSource stores the posts that the session of the step with stepKey was given.
func (s *Store) SavePromptSource(ctx context.Context, ref thread.Ref, stepKey string, posts []thread.Post) error {
	return s.exec(ctx, `INSERT INTO prompt_sources (repo, number, step_key, posts, stored_at)
		VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (repo, number, step_key) DO UPDATE SET posts = $4, stored_at = $5`,
		ref.Repo, ref.Number, sanitizeText(stepKey), jsonColumn{posts}, toMillis(time.Now()))
}

// GetPromptSource returns what [Store.SavePromptSource] stored, and reports whether it exists.
func (s *Store) GetPromptSource(ctx context.Context, ref thread.Ref, stepKey string) ([]thread.Post, bool, error) {
	var posts []thread.Post
	found, err := s.queryJSON(ctx, &posts, `SELECT posts FROM prompt_sources
		WHERE repo = $1 AND number = $2 AND step_key = $3`, ref.Repo, ref.Number, sanitizeText(stepKey))
	return posts, found, err
}
