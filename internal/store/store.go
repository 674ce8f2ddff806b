// Package store keeps what the forge cannot: the queue, leases, unpublished results, sessions
// and spend. The same code runs on embedded SQLite and, for several machines, on PostgreSQL.
//
// River dispatches threads to workers and does nothing else, because the other queues and schedules need what its
// free edition lacks:
//
//   - A killed process's job is rescued only by age, which must exceed the longest job. A backlog run takes hours and
//     must resume at once, so backlog_requests holds a request until its run ends, and a lease says who runs it.
//   - Periodic jobs keep their schedule in memory and skip the times at which no process ran. A missed backlog run or
//     digest must be made up for once, so backlog_schedules and chat_digests hold the last run.
//   - A retried job lets later ones overtake it, and finished jobs are deleted. A chat's messages must stay in order,
//     and a reply is traced to the message that it answers, so mail and events are tables.
//   - A unique job drops a duplicate that arrives while it runs. An event during an evaluation must cause another, so
//     threads has a dirty counter. Its backoff is there too, since a new pending step must reset it.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

// ErrDatabase wraps every error of the database itself.
var ErrDatabase = errors.New("database")

// Store is the database, as one process sees it. It is safe for concurrent use.
type Store struct {
	db      *sql.DB
	queries querier
	backend backend
	// nodeID identifies this process in leases. livenessLock is a file lock that the kernel releases when the process
	// dies.
	nodeID       string
	livenessLock *flock.Flock
	epochCounter atomic.Int64
}

// querier runs statements outside a transaction.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// backend is all that differs between the two databases.
type backend interface {
	// getNowSQL is an SQL expression for the database's clock, so that machines need not agree on the time.
	getNowSQL() string
	// getSkipLockedSQL ends a SELECT that claims rows, so that it waits for no other machine.
	getSkipLockedSQL() string
	migrate(ctx context.Context) error
	newRiverClient(config queueConfig) (riverClient, error)
	close()
}

// Open opens the database, and creates or upgrades it. An empty databaseURL means SQLite in stateDir.
func Open(ctx context.Context, stateDir, databaseURL string) (*Store, error) {
	nodes := filepath.Join(stateDir, "nodes")
	if err := os.MkdirAll(nodes, 0o700); err != nil {
		return nil, fmt.Errorf("state_dir cannot be used (%w): choose a directory that this user may write", err)
	}
	s := &Store{nodeID: NewID()}
	var err error
	if databaseURL == "" {
		s.db, s.backend, err = openSQLite(stateDir)
		s.queries = &statementCache{db: s.db, statements: map[string]*sql.Stmt{}}
	} else {
		s.db, s.backend, err = openPostgres(ctx, databaseURL)
		s.queries = s.db
	}
	if err != nil {
		return nil, err
	}
	s.livenessLock = flock.New(filepath.Join(nodes, s.nodeID))
	if err = s.backend.migrate(ctx); err == nil {
		err = s.livenessLock.Lock()
	}
	if err == nil {
		err = s.ReleaseDeadLeases(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error {
	err := s.db.Close()
	s.backend.close()
	_ = os.Remove(s.livenessLock.Path())
	return errors.Join(err, s.livenessLock.Close())
}

// NewID returns a random ID of 10 characters.
func NewID() string { return strings.ToLower(rand.Text()[:10]) }

func (s *Store) execAffectsRows(ctx context.Context, query string, args ...any) (hasChangedRows bool, err error) {
	result, err := s.queries.ExecContext(ctx, query, args...)
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrDatabase, err)
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.execAffectsRows(ctx, query, args...)
	return err
}

// transact runs f in a transaction. SQLite has one connection, so f must do no other I/O.
func (s *Store) transact(ctx context.Context, f func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDatabase, err)
	}
	if err = f(tx); err == nil {
		err = tx.Commit()
	}
	if err != nil {
		_ = tx.Rollback()
		return fmt.Errorf("%w: %w", ErrDatabase, err)
	}
	return nil
}

// queryRows returns a query's rows. columns returns the scan destinations in one T.
func (s *Store) queryRows[T any](ctx context.Context, columns func(*T) []any, query string, args ...any) ([]T, error) {
	return scanRows(ctx, s.queries, columns, query, args...)
}

func scanRows[T any](ctx context.Context, db querier, columns func(*T) []any, query string, args ...any) ([]T, error) {
	result, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDatabase, err)
	}
	defer result.Close()
	var allRows []T
	for result.Next() {
		var row T
		if err := result.Scan(columns(&row)...); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDatabase, err)
		}
		allRows = append(allRows, row)
	}
	if err := result.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDatabase, err)
	}
	return allRows, nil
}

// queryRow is queryRows for a query with at most one row, and reports whether there is one.
func (s *Store) queryRow[T any](
	ctx context.Context, columns func(*T) []any, query string, args ...any,
) (T, bool, error) {
	allRows, err := s.queryRows(ctx, columns, query, args...)
	if len(allRows) == 0 {
		var zeroValue T
		return zeroValue, false, err
	}
	return allRows[0], true, err
}

func singleColumn[T any](value *T) []any { return []any{value} }

func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// millisColumn scans Unix milliseconds into a time. 0 is the zero time.
type millisColumn struct{ *time.Time }

func (m millisColumn) Scan(value any) error {
	if ms, _ := value.(int64); ms != 0 {
		*m.Time = time.UnixMilli(ms)
	}
	return nil
}

// sanitizeText replaces NUL and invalid UTF-8, which PostgreSQL rejects.
func sanitizeText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// jsonColumn stores a value as JSON text. To be scanned into, value must be a pointer.
type jsonColumn struct{ value any }

func (c jsonColumn) Scan(column any) error {
	return json.Unmarshal(fmt.Appendf(nil, "%s", column), c.value)
}

func (c jsonColumn) Value() (driver.Value, error) {
	encodedValue, err := json.Marshal(c.value)
	return string(encodedValue), err
}

// queryJSON decodes the only column of a query's only row into target, and reports whether there is a row.
func (s *Store) queryJSON(ctx context.Context, target any, query string, args ...any) (bool, error) {
	_, found, err := s.queryRow(ctx, func(*struct{}) []any { return []any{jsonColumn{target}} }, query, args...)
	return found, err
}

// queryTime returns the only column, in Unix milliseconds, of a query's only row, or the zero time.
func (s *Store) queryTime(ctx context.Context, query string, args ...any) (time.Time, error) {
	value, _, err := s.queryRow(ctx, func(t *time.Time) []any { return []any{millisColumn{t}} }, query, args...)
	return value, err
}
