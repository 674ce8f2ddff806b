package store

import (
	"context"
	"time"
)

// SpendTotal is the cumulative spend at a time. The difference between two is the spend of a period.
type SpendTotal struct {
	At     time.Time `json:"at"`
	Tokens int64     `json:"tokens"`
	USD    float64   `json:"usd"`
}

// GetSpendTotal returns the current total.
func (s *Store) GetSpendTotal(ctx context.Context) (SpendTotal, error) {
	total, _, err := s.queryRow(ctx, func(r *SpendTotal) []any { return []any{&r.Tokens, &r.USD} },
		`SELECT CAST(COALESCE(SUM(tokens), 0) AS BIGINT), COALESCE(SUM(usd), 0) FROM spend`)
	total.At = time.Now()
	return total, err
}

// ListSessionsEndedBetween lists the sessions that ended in a period, in that order.
func (s *Store) ListSessionsEndedBetween(ctx context.Context, startAt, to time.Time) ([]Session, error) {
	return s.querySessions(ctx, `WHERE ended_at > $1 AND ended_at <= $2 ORDER BY ended_at`,
		toMillis(startAt), toMillis(to))
}

// ListActiveSessions lists the sessions that have not ended, oldest first.
func (s *Store) ListActiveSessions(ctx context.Context) ([]Session, error) {
	return s.querySessions(ctx, `WHERE outcome = '' ORDER BY started_at`)
}

// ListMergedBetween lists the pull requests that were seen to be merged in a period.
func (s *Store) ListMergedBetween(ctx context.Context, startAt, to time.Time) ([]Thread, error) {
	return s.queryThreads(ctx, `is_pull AND merged AND changed_at > $1 AND changed_at <= $2 ORDER BY changed_at`,
		toMillis(startAt), toMillis(to))
}
