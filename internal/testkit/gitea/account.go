package gitea

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"

	"samovar/internal/forge"
)

const (
	// Password signs any account in, for browsing.
	Password = "throwaway-password"
	// BotScopes is the least that Samovar's tokens need.
	BotScopes = "read:user,write:issue,write:repository"
)

// Client makes both the reading and the writing API calls.
type Client struct {
	*forge.Reader
	forge.Writer
}

// NewClient returns a Client for the server at baseURL.
func NewClient(baseURL, token string) *Client {
	reader := forge.NewReader(baseURL, token)
	return &Client{reader, forge.NewWriter(reader)}
}

// Account is a user with a token. The embedded client calls the API as that user.
type Account struct {
	*Client
	ID           int64
	Login, Token string

	server *Server
}

func (s *Server) createAccounts(ctx context.Context) error {
	// Only the first account needs the command line, which is slow to start.
	out, err := readOutput(s.newCommand(ctx, "gitea", "admin", "user", "create", "--config",
		filepath.Join(s.dir, "app.ini"),
		"--admin", "--username", "admin", "--email", "admin@example.com", "--password", Password, "--access-token",
		"--access-token-scopes", "all"))
	if err != nil {
		return err
	}
	s.Admin = s.newAccount(1, "admin", regexp.MustCompile(`\b[0-9a-f]{40}\b`).FindString(out))
	for _, role := range []struct {
		account       **Account
		login, scopes string
	}{
		{&s.Maintainer, "maintainer", "all"},
		{&s.Author, "author", "all"},
		{&s.Untrusted, "outsider", "all"},
		{&s.Bot, "bot", BotScopes},
		{&s.Reviewer, "reviewer", BotScopes},
	} {
		if *role.account, err = s.CreateAccount(ctx, role.login, role.scopes); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) newAccount(id int64, login, token string) *Account {
	return &Account{Client: NewClient(s.URL, token), ID: id, Login: login, Token: token, server: s}
}

// CreateAccount adds a user whose token has these comma-separated scopes.
// A test that must not see other tests' repositories makes its own bot.
func (s *Server) CreateAccount(ctx context.Context, login, scopes string) (*Account, error) {
	var user forge.User
	err := s.Admin.CallAPI(ctx, "POST", "/admin/users", map[string]any{
		"username": login, "email": login + "@example.com", "password": Password, "must_change_password": false,
	}, &user)
	if err != nil {
		return nil, err
	}
	return s.newAccount(user.ID, login, "").WithScopes(ctx, scopes)
}

// WithScopes returns the same user with a new token that has these comma-separated scopes.
func (a *Account) WithScopes(ctx context.Context, scopes string) (*Account, error) {
	var token struct{ SHA1 string }
	in := map[string]any{"name": rand.Text(), "scopes": strings.Split(scopes, ",")}
	if err := a.call(ctx, Password, "POST", "/users/"+a.Login+"/tokens", in, &token); err != nil {
		return nil, err
	}
	return a.server.newAccount(a.ID, a.Login, token.SHA1), nil
}

// StatusError is an answer to API that is not a success.
type StatusError struct {
	Status int
	text   string
}

func (e *StatusError) Error() string { return e.text }

// CallAPI makes any call; path follows /api/v1. In is sent and out is decoded as JSON, unless nil.
func (a *Account) CallAPI(ctx context.Context, method, path string, in, out any) error {
	return a.call(ctx, a.Token, method, path, in, out)
}

func (a *Account) call(ctx context.Context, secret, method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, a.server.URL+"/api/v1"+path, &body)
	if err != nil {
		return err
	}
	req.SetBasicAuth(a.Login, secret)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	response, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode >= http.StatusMultipleChoices:
		return &StatusError{
			resp.StatusCode,
			fmt.Sprintf("%s %s as %s: %s: %s", method, path, a.Login, resp.Status, bytes.TrimSpace(response)),
		}
	case out != nil:
		return json.Unmarshal(response, out)
	}
	return nil
}

// AddLabel puts a label on an issue.
func (a *Account) AddLabel(ctx context.Context, repo string, number, labelID int64) error {
	return a.CallAPI(ctx, http.MethodPost, fmt.Sprint("/repos/", repo, "/issues/", number, "/labels"),
		map[string]any{"labels": []int64{labelID}}, nil)
}

// RemoveReviewRequest takes back a request for a review.
func (a *Account) RemoveReviewRequest(ctx context.Context, repo string, number int64, login string) error {
	return a.CallAPI(ctx, http.MethodDelete, fmt.Sprint("/repos/", repo, "/pulls/", number, "/requested_reviewers"),
		map[string]any{"reviewers": []string{login}}, nil)
}
