package store

import (
	"context"
	"database/sql"
	"net/url"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // The driver.
)

type sqlite struct {
	db   *sql.DB
	path string
}

func openSQLite(stateDir string) (*sql.DB, backend, error) {
	path, err := filepath.Abs(filepath.Join(stateDir, "samovar.db"))
	if err != nil {
		return nil, nil, err
	}
	options := url.Values{
		"_pragma": {"busy_timeout(30000)", "journal_mode(WAL)", "synchronous(NORMAL)"},
		"_txlock": {"immediate"},
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, nil, err
	}
	// SQLite has one writer; queueing for it here is quicker than its busy loop.
	db.SetMaxOpenConns(1)
	return db, sqlite{db, path}, nil
}

func (sqlite) getNowSQL() string { return "CAST(unixepoch('subsec') * 1000 AS BIGINT)" }

func (sqlite) getSkipLockedSQL() string { return "" }

func (s sqlite) migrate(ctx context.Context) error {
	lock := flock.New(s.path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return migrate(ctx, s.db, goose.DialectSQLite3, riversqlite.New(s.db))
}

func (s sqlite) newRiverClient(config queueConfig) (riverClient, error) {
	return newRiverClient(inProcessDriver{riversqlite.New(s.db)}, config)
}

// inProcessDriver makes River notify its own workers of a new job directly. On SQLite it would otherwise poll a table
// every 50 ms, which delays each job and uses CPU while idle.
type inProcessDriver struct{ *riversqlite.Driver }

func (inProcessDriver) SupportsListener() bool     { return false }
func (inProcessDriver) SupportsListenNotify() bool { return false }

func (sqlite) close() {}
