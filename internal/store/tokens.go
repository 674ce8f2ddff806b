package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"
)

// TokenKind is a kind of bearer token for the dashboard. Only a token's hash is stored.
type TokenKind struct {
	name string
	TTL  time.Duration
}

// LinkToken is in a sign-in link, and is exchanged for a BrowserToken, which is in a cookie.
var (
	LinkToken    = TokenKind{"link", time.Hour}
	BrowserToken = TokenKind{"browser", 30 * 24 * time.Hour}
)

func hashToken(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// IssueToken returns a new token, and deletes the expired ones.
func (s *Store) IssueToken(ctx context.Context, kind TokenKind) (string, error) {
	now, token := time.Now(), rand.Text()
	if err := s.exec(ctx, `DELETE FROM dashboard_tokens WHERE expires_at < $1`, toMillis(now)); err != nil {
		return "", err
	}
	return token, s.exec(ctx, `INSERT INTO dashboard_tokens (kind, hash, expires_at) VALUES ($1, $2, $3)`,
		kind.name, hashToken(token), toMillis(now.Add(kind.TTL)))
}

// ValidateToken reports whether token was issued with this kind, and is neither expired nor revoked.
func (s *Store) ValidateToken(ctx context.Context, kind TokenKind, token string) (bool, error) {
	expiresAt, err := s.queryTime(ctx, `SELECT expires_at FROM dashboard_tokens WHERE kind = $1 AND hash = $2`,
		kind.name, hashToken(token))
	return time.Now().Before(expiresAt), err
}

// RevokeToken invalidates one token.
func (s *Store) RevokeToken(ctx context.Context, kind TokenKind, token string) error {
	return s.exec(ctx, `DELETE FROM dashboard_tokens WHERE kind = $1 AND hash = $2`, kind.name, hashToken(token))
}

// RevokeAllTokens invalidates the tokens of all kinds.
func (s *Store) RevokeAllTokens(ctx context.Context) error {
	return s.exec(ctx, `DELETE FROM dashboard_tokens`)
}
