package store

import (
	"context"
	"time"
)

// CheckCache is the gates' cache of check results.
type CheckCache struct{ Store *Store }

// Get decodes the result that is stored under key into target, and reports whether there is one.
func (c CheckCache) Get(ctx context.Context, key string, target any) (bool, error) {
	return c.Store.queryJSON(ctx, target, `SELECT result FROM check_results WHERE cache_key = $1`, key)
}

// Put stores result under key, as JSON.
func (c CheckCache) Put(ctx context.Context, key string, result any) error {
	return c.Store.exec(ctx, `INSERT INTO check_results (cache_key, result, stored_at) VALUES ($1, $2, $3)
		ON CONFLICT (cache_key) DO UPDATE SET result = $2, stored_at = $3`,
		key, jsonColumn{result}, toMillis(time.Now()))
}

// PruneChecks deletes the check results that were stored before a time.
func (s *Store) PruneChecks(ctx context.Context, cutoffAt time.Time) error {
	return s.exec(ctx, `DELETE FROM check_results WHERE stored_at < $1`, toMillis(cutoffAt))
}
