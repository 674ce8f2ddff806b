package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"samovar/internal/session"
	"samovar/internal/thread"
)

// waitingOnSQL is a thread's [thread.WaitingOn]. A thread that was never evaluated waits on Samovar.
const waitingOnSQL = `COALESCE(NULLIF(waiting_on, ''), '` + string(thread.WaitingOnSamovar) + `')`

// isListedSQL excludes the threads that were only marked dirty, and those that ended without a session.
const isListedSQL = `CASE waiting_on WHEN '' THEN failures > 0 WHEN '` + string(thread.WaitingEnded) + `'
	THEN EXISTS (SELECT 1 FROM sessions WHERE sessions.repo = threads.repo AND sessions.number = threads.number)
		OR is_pull AND (repo, number) IN (SELECT repo, pull FROM sessions WHERE pull > 0)
	ELSE TRUE END`

// CountThreadSummaries counts the threads that [Store.ListThreadSummaries] lists.
func (s *Store) CountThreadSummaries(ctx context.Context, waitingOn thread.WaitingOn) (int, error) {
	n, _, err := s.queryRow(ctx, singleColumn[int], `SELECT COUNT(*) FROM threads WHERE `+waitingOnSQL+` = $1
		AND `+isListedSQL, waitingOn)
	return n, err
}

// ThreadSummary is a thread with a summary of its sessions.
type ThreadSummary struct {
	Thread
	// LastSession is the zero Session if there has been none. Usage is the sum over all sessions.
	LastSession Session
	Usage       session.Usage
}

// ListThreadSummaries lists the threads with this waitingOn: first those in progress, then by latest change.
func (s *Store) ListThreadSummaries(
	ctx context.Context, waitingOn thread.WaitingOn, limit, offset int,
) ([]ThreadSummary, error) {
	page := waitingOnSQL + ` = $1 AND ` + isListedSQL + `
		ORDER BY CASE WHEN pending_key = '' THEN FALSE ELSE ` + s.buildIsLeasedSQL(threadLeaseSQL) + ` END DESC,
		changed_at DESC, repo, number DESC LIMIT $2 OFFSET $3`
	threads, err := s.queryThreads(ctx, page, waitingOn, limit, offset)
	if len(threads) == 0 {
		return nil, err
	}
	var repos, numbers []string
	var args []any
	for _, t := range threads {
		args = append(args, t.Repo)
		repos, numbers = append(repos, fmt.Sprint("$", len(args))), append(numbers, fmt.Sprint(t.Number))
	}
	sessions, err := s.querySessions(ctx, fmt.Sprintf(`WHERE repo IN (%s) AND (number IN (%[2]s) OR pull IN (%[2]s))
		ORDER BY started_at`,
		strings.Join(repos, ", "), strings.Join(numbers, ", ")), args...)
	summaries := make([]ThreadSummary, len(threads))
	for i, t := range threads {
		summaries[i].Thread = t
		for _, record := range sessions {
			if record.Repo == t.Repo && (record.Number == t.Number || record.Pull == t.Number) {
				summaries[i].LastSession, summaries[i].Usage = record, summaries[i].Usage.Add(record.Usage)
			}
		}
	}
	return summaries, err
}

// SessionFilter narrows a list of sessions. Its zero value keeps all.
type SessionFilter struct {
	// Thread keeps the sessions on a thread, and those attributed to it as a pull request.
	Thread thread.Ref
	// FailedOnly keeps the sessions that failed, at a gate or otherwise.
	FailedOnly bool
}

// FindSessions lists sessions, newest first.
func (s *Store) FindSessions(ctx context.Context, f SessionFilter, limit, offset int) ([]Session, error) {
	whereClause, args := "TRUE", []any{limit, offset}
	if f.Thread.Number > 0 {
		whereClause, args = "repo = $3 AND (number = $4 OR pull = $4)", append(args, f.Thread.Repo, f.Thread.Number)
	}
	if f.FailedOnly {
		whereClause += ` AND outcome IN ('` + string(Failed) + `', '` + string(GateFailed) + `')`
	}
	return s.querySessions(ctx, `WHERE `+whereClause+` ORDER BY started_at DESC, id LIMIT $1 OFFSET $2`, args...)
}

// DaySpend is what one budget day used.
type DaySpend struct {
	Day    string
	Tokens int64
	// USD is the known cost, and Unpriced counts the sessions that it leaves out.
	USD                float64
	Sessions, Unpriced int
	// Estimated says that part of USD is an estimate.
	Estimated bool
}

// ListSpendSince lists the days with any spend or session, starting with the day of first.
func (s *Store) ListSpendSince(ctx context.Context, startAt time.Time) ([]DaySpend, error) {
	return s.queryRows(ctx, func(d *DaySpend) []any {
		return []any{&d.Day, &d.Tokens, &d.USD, &d.Sessions, &d.Unpriced, &d.Estimated}
	}, `
		SELECT spend.day, spend.tokens, spend.usd, COUNT(id), COUNT(id) FILTER (WHERE `+unpricedSQL+`),
			COUNT(id) FILTER (WHERE estimated) > 0
		FROM spend LEFT JOIN sessions ON sessions.day = spend.day WHERE spend.day >= $1
		GROUP BY spend.day, spend.tokens, spend.usd ORDER BY spend.day`, FormatDay(startAt))
}

// PullCost is a pull request that Samovar wrote, and what all the sessions that went into it cost.
type PullCost struct {
	thread.Ref
	Title string
	// Model is the one that wrote it.
	Model         string
	Merged, Ended bool
	Changed       time.Time
	Usage         session.Usage
}

// ListPullCosts lists Samovar's pull requests whose sessions are still kept, latest change first.
func (s *Store) ListPullCosts(ctx context.Context) ([]PullCost, error) {
	return s.queryRows(ctx, func(p *PullCost) []any {
		return []any{
			&p.Repo, &p.Number, &p.Title, &p.Model, &p.Merged, &p.Ended, millisColumn{&p.Changed},
			&p.Usage.Turns, &p.Usage.USD, &p.Usage.Priced, &p.Usage.Estimated,
		}
	}, `SELECT p.repo, p.pull, COALESCE(t.title, ''), p.model, COALESCE(t.merged, FALSE),
			COALESCE(t.waiting_on = $1, FALSE), COALESCE(t.changed_at, 0) AS changed,
			p.turns, p.usd, p.unpriced = 0, p.estimated > 0
		FROM (SELECT repo, pull, MAX(model) FILTER (WHERE kind IN ($2, $4) AND outcome = $3) AS model,
				SUM(turns) AS turns, SUM(usd) AS usd, COUNT(*) FILTER (WHERE `+unpricedSQL+`) AS unpriced,
				COUNT(*) FILTER (WHERE estimated) AS estimated
			FROM sessions WHERE pull > 0 GROUP BY repo, pull) AS p
		LEFT JOIN threads AS t ON t.repo = p.repo AND t.number = p.pull
		WHERE p.model IS NOT NULL ORDER BY changed DESC`, thread.WaitingEnded, session.Implement, Done, session.Backlog)
}
