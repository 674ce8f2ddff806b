package store

import (
	"context"
	"database/sql"
	"maps"
	"slices"
)

// GetPinnedUsers returns the user ID of each configured login, in lower case, on the forge at forgeURL.
func (s *Store) GetPinnedUsers(ctx context.Context, forgeURL string) (map[string]int64, error) {
	type user struct {
		login string
		id    int64
	}
	users, err := s.queryRows(ctx, func(u *user) []any { return []any{&u.login, &u.id} },
		`SELECT login, user_id FROM pinned_users WHERE forge_url = $1`, forgeURL)
	ids := make(map[string]int64, len(users))
	for _, u := range users {
		ids[u.login] = u.id
	}
	return ids, err
}

// SavePinnedUsers replaces what [Store.GetPinnedUsers] returns.
func (s *Store) SavePinnedUsers(ctx context.Context, forgeURL string, ids map[string]int64) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM pinned_users WHERE forge_url = $1`, forgeURL); err != nil {
			return err
		}
		// Two machines that lock rows in the same order cannot deadlock.
		for _, login := range slices.Sorted(maps.Keys(ids)) {
			_, err := tx.ExecContext(ctx, `INSERT INTO pinned_users (forge_url, login, user_id) VALUES ($1, $2, $3)
				ON CONFLICT (forge_url, login) DO UPDATE SET user_id = $3`, forgeURL, sanitizeText(login), ids[login])
			if err != nil {
				return err
			}
		}
		return nil
	})
}
