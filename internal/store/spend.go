package store

import (
	"context"
	"database/sql"
	"time"

	"samovar/internal/session"
)

// FormatDay returns the budget day of t: its date in t's location.
func FormatDay(t time.Time) string { return t.Format(time.DateOnly) }

// RecordUsage adds one model call to a session and to the day.
func (s *Store) RecordUsage(ctx context.Context, id string, u session.Usage) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `INSERT INTO spend (day, tokens, usd) VALUES ($1, $2, $3)
			ON CONFLICT (day) DO UPDATE SET tokens = spend.tokens + excluded.tokens, usd = spend.usd + excluded.usd`,
			FormatDay(time.Now()), u.Tokens(), u.USD); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE sessions SET turns = turns + $2, input = input + $3, output = output + $4,
				cache_read = cache_read + $5, cache_write = cache_write + $6, usd = usd + $7,
				priced = $8 AND (priced OR input + output = 0), estimated = estimated OR $9
			WHERE id = $1`, id, u.Turns, u.Input, u.Output, u.CacheRead, u.CacheWrite, u.USD, u.Priced, u.Estimated)
		return err
	})
}

// GetSpentToday returns today's known cost in dollars.
func (s *Store) GetSpentToday(ctx context.Context) (float64, error) {
	usd, _, err := s.queryRow(ctx, singleColumn[float64], `SELECT usd FROM spend WHERE day = $1`, FormatDay(time.Now()))
	return usd, err
}
