package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// migrationLock is the advisory lock that lets one machine at a time upgrade the database.
const migrationLock = 0x53616d6f766172

const connectTimeout = 10 * time.Second

type postgres struct {
	db   *sql.DB
	pool *pgxpool.Pool
}

func openPostgres(ctx context.Context, databaseURL string) (*sql.DB, backend, error) {
	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		// The parser's own message may repeat the password.
		return nil, nil, errors.New("database_url cannot be read: write it as postgres://user:password@host/database")
	}
	config.MaxConns = max(config.MaxConns, 8)
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// A machine that freezes in a transaction would otherwise keep its row locks from all the others.
		_, err := conn.Exec(ctx, "SET idle_in_transaction_session_timeout = '5s'")
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	db := stdlib.OpenDBFromPool(pool)
	return db, postgres{db, pool}, nil
}

func (postgres) getNowSQL() string {
	return "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)"
}

func (postgres) getSkipLockedSQL() string { return "FOR UPDATE SKIP LOCKED" }

func (p postgres) migrate(ctx context.Context) error {
	conn, err := p.pool.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("PostgreSQL cannot be reached (%w): check database_url", err)
	}
	// Closing the connection releases the lock.
	defer func() { _ = conn.Hijack().Close(ctx) }()
	if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock($1)", int64(migrationLock)); err != nil {
		return err
	}
	return migrate(ctx, p.db, goose.DialectPostgres, riverpgxv5.New(p.pool))
}

func (p postgres) newRiverClient(config queueConfig) (riverClient, error) {
	return newRiverClient(riverpgxv5.New(p.pool), config)
}

func (p postgres) close() { p.pool.Close() }
