package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"samovar/internal/session"
)

// BacklogRun is one run through a backlog. Its JSON names are a stored format.
type BacklogRun struct {
	ID      string    `json:"id"`
	Repo    string    `json:"repo"`
	File    string    `json:"file"`
	Branch  string    `json:"branch"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Outcome is Running, Done, Failed, Cancelled, or Paused if the run's process died.
	// A run is Done even if some of its tasks failed.
	Outcome Outcome `json:"outcome"`
	// Reason says why the run ended, in plain text.
	Reason  string        `json:"reason,omitempty"`
	PullURL string        `json:"pull_url,omitempty"`
	Tasks   []BacklogTask `json:"tasks,omitempty"`
}

// BacklogTask is a task that a run started. Title and Reason are untrusted text.
type BacklogTask struct {
	Title string `json:"title"`
	// State is Running, Done, Failed, or Paused if the task was left open.
	State Outcome `json:"state"`
	// Reason says why the task failed.
	Reason string `json:"reason,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Session is the ID of the task's last session. Usage is the sum over all its sessions.
	Session string        `json:"session,omitempty"`
	Usage   session.Usage `json:"usage"`
}

// Usage returns the sum over the run's tasks.
func (r BacklogRun) Usage() (sum session.Usage) {
	for _, task := range r.Tasks {
		sum = sum.Add(task.Usage)
	}
	return sum
}

// SaveBacklogRun creates or updates the record of a run under l.
func (l *Lease) SaveBacklogRun(ctx context.Context, backlogRun BacklogRun) error {
	return l.store.exec(ctx, `INSERT INTO backlog_runs (id, lease, started_at, run) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET run = excluded.run`, backlogRun.ID, l.name, toMillis(backlogRun.Started),
		jsonColumn{backlogRun})
}

// ListBacklogRuns lists the latest runs, newest first.
func (s *Store) ListBacklogRuns(ctx context.Context, limit int) ([]BacklogRun, error) {
	type storedRun struct {
		run, lease string
		held       bool
	}
	storedRuns, err := s.queryRows(ctx, func(r *storedRun) []any { return []any{&r.run, &r.lease, &r.held} },
		`SELECT run, lease, `+s.buildIsLeasedSQL("backlog_runs.lease")+` FROM backlog_runs ORDER BY started_at DESC, id
			LIMIT $1`, limit)
	if err != nil {
		return nil, err
	}
	backlogRuns, supersededLeases := make([]BacklogRun, len(storedRuns)), map[string]bool{}
	for i, row := range storedRuns {
		if err := json.Unmarshal([]byte(row.run), &backlogRuns[i]); err != nil {
			return nil, err
		}
		if backlogRuns[i].Outcome == Running && (!row.held || supersededLeases[row.lease]) {
			backlogRuns[i].Outcome, backlogRuns[i].Reason = Paused,
				"The run was interrupted. The next run resumes its task."
			backlogRuns[i].PauseRunningTask()
		}
		supersededLeases[row.lease] = true
	}
	return backlogRuns, nil
}

// PauseRunningTask marks the task that the run was working on as Paused.
func (r *BacklogRun) PauseRunningTask() {
	if lastIndex := len(r.Tasks) - 1; lastIndex >= 0 && r.Tasks[lastIndex].State == Running {
		r.Tasks[lastIndex].State = Paused
	}
}

// BacklogRequest is a request to run a repository's backlogs. It is stored until its run has ended.
type BacklogRequest struct {
	Repo string
	// version changes when the request is made again.
	version int64
}

// RequestBacklog asks the daemon to run a repository's backlogs now. The run ends with an [EventBacklogFinished] event,
// also if it cannot start. A repeated call with the same idempotency key does nothing, and waiting requests share one
// run.
func (s *Store) RequestBacklog(ctx context.Context, repo, key string) error {
	now := toMillis(time.Now())
	return s.transact(ctx, func(tx *sql.Tx) error {
		isInserted, err := execInTx(ctx, tx, `INSERT INTO backlog_request_keys (request_key, stored_at)
			VALUES ($1, $2) ON CONFLICT DO NOTHING`, key, now)
		if err != nil || !isInserted {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO backlog_requests (repo, asked_at) VALUES ($1, $2)
			ON CONFLICT (repo) DO UPDATE SET asked_at = backlog_requests.asked_at + 1`, sanitizeText(repo), now)
		return err
	})
}

// execInTx executes statement, and reports whether it affected a row.
func execInTx(ctx context.Context, tx *sql.Tx, statement string, args ...any) (bool, error) {
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	rowCount, err := result.RowsAffected()
	return rowCount > 0, err
}

// ListBacklogRequests returns the requests that are not completed, oldest first.
func (s *Store) ListBacklogRequests(ctx context.Context) ([]BacklogRequest, error) {
	return s.queryRows(ctx, func(r *BacklogRequest) []any { return []any{&r.Repo, &r.version} },
		`SELECT repo, asked_at FROM backlog_requests ORDER BY asked_at`)
}

// CompleteBacklogRequest deletes r, unless it was made again after it was listed.
func (s *Store) CompleteBacklogRequest(ctx context.Context, r BacklogRequest) error {
	return s.exec(ctx, `DELETE FROM backlog_requests WHERE repo = $1 AND asked_at = $2`, r.Repo, r.version)
}

// HasBacklogCommit reports whether a stored run pushed commit for one of its tasks.
func (s *Store) HasBacklogCommit(ctx context.Context, commit string) (bool, error) {
	// Quotation marks inside JSON strings are escaped, so no title or reason can match.
	_, found, err := s.queryRow(ctx, singleColumn[string], `SELECT id FROM backlog_runs WHERE run LIKE $1 LIMIT 1`,
		`%"commit":"`+commit+`"%`)
	return found, err
}

// AttributeAttemptToPull attributes the sessions of an attempt to the pull request that contains their change.
func (s *Store) AttributeAttemptToPull(ctx context.Context, attemptID string, pull int64) error {
	return s.exec(ctx, `UPDATE sessions SET pull = $2 WHERE attempt_id = $1 AND pull = 0`, attemptID, pull)
}

// BacklogState is what one run of a backlog leaves for the next. Its JSON is a stored format.
type BacklogState struct {
	// Attempts holds the work on open tasks, by task ID.
	Attempts map[string]BacklogAttempt `json:"attempts,omitempty"`
	// IsPullStale says that the pull request's description may lack a pushed task.
	IsPullStale bool `json:"stale_pull,omitempty"`
}

// BacklogAttempt is what is needed to resume the sessions of a task.
type BacklogAttempt struct {
	// ID is the [Session.AttemptID] of the sessions.
	ID string `json:"session"`
	// Base and Head are the commits that the sessions began on.
	Base string `json:"base"`
	Head string `json:"head"`
	// CommitDate makes the task's commit the same when it is created again.
	CommitDate time.Time `json:"finished,omitzero"`
	// MarkedFailed says that a commit that marks the task with [!] may have been pushed.
	MarkedFailed bool `json:"given_up,omitempty"`
}

// GetBacklogState returns the state of the backlog that l is for, and reports whether one is stored.
func (l *Lease) GetBacklogState(ctx context.Context) (state BacklogState, found bool, err error) {
	found, err = l.store.queryJSON(ctx, &state, `SELECT state FROM backlog_states WHERE lease = $1`, l.name)
	return state, found, err
}

// SaveBacklogState replaces the state of the backlog that l is for.
func (l *Lease) SaveBacklogState(ctx context.Context, state BacklogState) error {
	return l.execFenced(ctx, `INSERT INTO backlog_states (lease, state) SELECT $1, $2 WHERE `+whileHeldSQL+`
		ON CONFLICT (lease) DO UPDATE SET state = excluded.state`, l.name, jsonColumn{state})
}

// GetScheduleProgress returns the time up to which a backlog has had the runs of the cron expression schedule.
// It returns the zero time if another expression, or none, is recorded.
func (s *Store) GetScheduleProgress(ctx context.Context, backlog, schedule string) (time.Time, error) {
	return s.queryTime(ctx, `SELECT served_until FROM backlog_schedules WHERE backlog = $1 AND schedule = $2`,
		backlog, schedule)
}

// SaveScheduleProgress sets what [Store.GetScheduleProgress] returns.
func (s *Store) SaveScheduleProgress(ctx context.Context, backlog, schedule string, servedUntil time.Time) error {
	return s.exec(ctx, `INSERT INTO backlog_schedules (backlog, schedule, served_until) VALUES ($1, $2, $3)
		ON CONFLICT (backlog) DO UPDATE SET schedule = $2, served_until = $3`, backlog, schedule, toMillis(servedUntil))
}

// SaveTaskOutcome stores, as JSON, the evidence for the commit of a backlog task.
func (s *Store) SaveTaskOutcome(ctx context.Context, commitKey string, outcome any) error {
	return s.exec(ctx, `INSERT INTO backlog_outcomes (commit_key, outcome, stored_at) VALUES ($1, $2, $3)
		ON CONFLICT (commit_key) DO UPDATE SET outcome = $2, stored_at = $3`,
		commitKey, jsonColumn{outcome}, toMillis(time.Now()))
}

// LoadTaskOutcome decodes what [Store.SaveTaskOutcome] stored into target, and reports whether it exists.
func (s *Store) LoadTaskOutcome(ctx context.Context, commitKey string, target any) (bool, error) {
	return s.queryJSON(ctx, target, `SELECT outcome FROM backlog_outcomes WHERE commit_key = $1`, commitKey)
}
