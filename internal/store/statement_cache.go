package store

import (
	"context"
	"database/sql"
	"sync"
)

// maxPreparedStatements exceeds the number of constant statements. A few more are built for a single use.
const maxPreparedStatements = 200

// statementCache caches SQLite's prepared statements, which cost more to parse than to run. PostgreSQL's driver has its
// own cache.
type statementCache struct {
	db         *sql.DB
	mu         sync.Mutex
	statements map[string]*sql.Stmt
}

// getStatement returns nil if the cache is full or query is invalid. Running query unprepared then reports the error.
func (p *statementCache) getStatement(ctx context.Context, query string) *sql.Stmt {
	p.mu.Lock()
	statement, isFull := p.statements[query], len(p.statements) >= maxPreparedStatements
	p.mu.Unlock()
	if statement != nil || isFull {
		return statement
	}
	statement, err := p.db.PrepareContext(ctx, query)
	if err != nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if cachedStatement := p.statements[query]; cachedStatement != nil {
		_ = statement.Close()
		return cachedStatement
	}
	p.statements[query] = statement
	return statement
}

func (p *statementCache) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if statement := p.getStatement(ctx, query); statement != nil {
		return statement.ExecContext(ctx, args...)
	}
	return p.db.ExecContext(ctx, query, args...)
}

func (p *statementCache) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if statement := p.getStatement(ctx, query); statement != nil {
		return statement.QueryContext(ctx, args...)
	}
	return p.db.QueryContext(ctx, query, args...)
}
