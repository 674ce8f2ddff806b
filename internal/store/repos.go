package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"samovar/internal/thread"
)

// GetFirstSeen returns when Samovar first saw the repository with repoID, or fallback if that is not recorded.
func (s *Store) GetFirstSeen(ctx context.Context, repoID int64, fallback time.Time) (time.Time, error) {
	seenAt, err := s.queryTime(ctx, `SELECT seen_at FROM first_seen WHERE repo_id = $1`, repoID)
	return cmp.Or(seenAt, fallback), err
}

// RecordFirstSeen records now for [Store.GetFirstSeen] unless a time is recorded, and returns the recorded time.
func (s *Store) RecordFirstSeen(ctx context.Context, repoID int64, now time.Time) (time.Time, error) {
	return s.queryTime(ctx, `INSERT INTO first_seen (repo_id, seen_at) VALUES ($1, $2)
		ON CONFLICT (repo_id) DO UPDATE SET repo_id = $1 RETURNING seen_at`, repoID, toMillis(now))
}

// RecordRepositoryIdentity records that the repository with this identity is called repo. If the name was another
// repository's, as after a deletion, the state of that one's threads is deleted, because the new threads take the same
// numbers. If the repository had another name, its state is moved to repo, and that name is returned.
func (s *Store) RecordRepositoryIdentity(ctx context.Context, repo, identity string) (renamedFrom string, err error) {
	name := strings.ToLower(repo)
	err = s.transact(ctx, func(tx *sql.Tx) error {
		// The upsert locks the row, so of concurrent callers only the first sees a difference.
		var oldIdentity, oldSpelling string
		err := tx.QueryRowContext(ctx, `INSERT INTO repositories (name) VALUES ($1)
			ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING identity, spelling`,
			name).Scan(&oldIdentity, &oldSpelling)
		if err != nil || oldIdentity == identity && oldSpelling == repo {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE repositories SET identity = $2, spelling = $3, stored_at = $4
			WHERE name = $1`,
			name, identity, repo, toMillis(time.Now()))
		if err == nil && oldSpelling != "" && oldSpelling != repo {
			err = s.moveState(ctx, tx, name, repo)
		}
		if err != nil || oldIdentity == identity {
			return err
		}
		if oldIdentity != "" {
			if err := s.deleteThreadState(ctx, tx, name); err != nil {
				return err
			}
		}
		renamedFrom, err = s.moveFormerNames(ctx, tx, repo, identity)
		return err
	})
	return renamedFrom, err
}

// moveFormerNames moves to repo the state under the other names that are recorded for identity, and returns the last.
func (s *Store) moveFormerNames(ctx context.Context, tx *sql.Tx, repo, identity string) (formerName string, err error) {
	names, err := scanRows(ctx, tx, singleColumn[string], `SELECT name FROM repositories WHERE identity = $1
		AND name <> $2
		ORDER BY stored_at DESC`, identity, strings.ToLower(repo))
	if err != nil {
		return "", err
	}
	for _, formerName = range names {
		if err := s.moveState(ctx, tx, formerName, repo); err != nil {
			return "", err
		}
		err := execAll(ctx, tx, []string{
			`DELETE FROM repositories WHERE identity = $1 AND name = $2`,
			`INSERT INTO former_names (repo_identity, name) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
		}, identity, formerName)
		if err != nil {
			return "", err
		}
	}
	return formerName, nil
}

// ListFormerNames returns, in lower case, the names that [Store.RecordRepositoryIdentity] has moved a
// repository's state from.
func (s *Store) ListFormerNames(ctx context.Context, identity string) ([]string, error) {
	return s.queryRows(ctx, singleColumn[string], `SELECT name FROM former_names WHERE repo_identity = $1
		ORDER BY name`, identity)
}

func (s *Store) deleteThreadState(ctx context.Context, tx *sql.Tx, repo string) error {
	return execAll(ctx, tx, []string{
		`UPDATE sessions SET outcome = '` + string(Cancelled) + `', reason = 'its repository is gone',
			ended_at = ` + s.backend.getNowSQL() + ` WHERE LOWER(repo) = $1 AND outcome = ''`,
		`DELETE FROM facts WHERE LOWER(repo) = $1`,
		`DELETE FROM attempts WHERE LOWER(repo) = $1`,
		`DELETE FROM prompt_sources WHERE LOWER(repo) = $1`,
	}, repo)
}

// moveState moves all that is stored under former, which is in lower case, to current. Where both names have a row,
// the one under current is kept.
func (s *Store) moveState(ctx context.Context, tx *sql.Tx, formerName, currentName string) error {
	for table, keyCondition := range map[string]string{
		"threads": "", "facts": "", "attempts": "", "prompt_sources": "AND other.step_key = prompt_sources.step_key",
	} {
		err := execAll(ctx, tx, []string{
			fmt.Sprintf(`UPDATE %[1]s SET repo = $2 WHERE LOWER(repo) = $1 AND NOT EXISTS (
			SELECT 1 FROM %[1]s AS other WHERE other.number = %[1]s.number %[2]s
			AND (other.repo = $2 OR LOWER(other.repo) = $1 AND other.repo > %[1]s.repo))`, table, keyCondition),
			`DELETE FROM ` + table + ` WHERE LOWER(repo) = $1 AND repo <> $2`,
		}, formerName, currentName)
		if err != nil {
			return err
		}
	}
	// A renamed lease fences its holder, and keeps other workers out until that one has released it.
	// backlog_schedules is left alone: it goes by the configured name.
	for _, column := range []leaseColumn{
		{"leases", "name", true}, {"pending_writes", "lease", true}, {"backlog_states", "lease", true},
		{"sessions", "lease", false},
	} {
		if err := column.replacePrefix(ctx, tx, "thread "+formerName+"#", "thread "+currentName+"#"); err != nil {
			return err
		}
		if err := column.replacePrefix(ctx, tx, "backlog "+formerName+" ",
			"backlog "+strings.ToLower(currentName)+" "); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, `UPDATE sessions SET repo = $2 WHERE LOWER(repo) = $1`, formerName, currentName)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE threads SET dirty_count = dirty_count + 1,
		evaluate_at = `+s.backend.getNowSQL()+`,
		job_id = 0, retry_at = 0 WHERE repo = $1 AND waiting_on <> $2`, currentName, thread.WaitingEnded)
	return err
}

// leaseColumn is a column that holds lease names.
type leaseColumn struct {
	table, name string
	isUnique    bool
}

// replacePrefix replaces from, which is in lower case, by to at the start of the column's values.
// If the column is unique, a row whose new value is taken is deleted.
func (c leaseColumn) replacePrefix(ctx context.Context, tx *sql.Tx, oldPrefix, to string) error {
	qualifiedColumn := c.table + "." + c.name
	matches := fmt.Sprintf(`LOWER(SUBSTR(%s, 1, %d)) = $1`, qualifiedColumn, len(oldPrefix))
	renamedSQL := fmt.Sprintf(`CAST($2 AS TEXT) || SUBSTR(%s, %d)`, qualifiedColumn, len(oldPrefix)+1)
	var statements []string
	if c.isUnique {
		statements = append(statements, fmt.Sprintf(`DELETE FROM %[1]s WHERE %[2]s AND EXISTS (
			SELECT 1 FROM %[1]s AS other WHERE other.%[3]s = %[4]s AND other.%[3]s <> %[5]s)`,
			c.table, matches, c.name, renamedSQL, qualifiedColumn))
	}
	statements = append(statements, fmt.Sprintf(`UPDATE %s SET %s = %s WHERE %s`, c.table, c.name, renamedSQL, matches))
	return execAll(ctx, tx, statements, oldPrefix, to)
}

func execAll(ctx context.Context, tx *sql.Tx, statements []string, args ...any) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
			return err
		}
	}
	return nil
}
