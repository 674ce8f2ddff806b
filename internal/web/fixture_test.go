package web

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/health"
	"samovar/internal/session"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
)

const webhookSecret = "secret-of-the-hook-4711"

// fixture serves the routes on a real database, with an HTTP client that keeps cookies.
type fixture struct {
	*Server
	t      *testing.T
	store  *store.Store
	lease  *store.Lease
	url    string
	client *http.Client
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "config.yaml")
	require.NoError(t,
		os.WriteFile(file,
			[]byte("forge: {url: 'https://forge.invalid', repos: [acme/*], webhook_secret: "+webhookSecret+
				"}\nallowed_authors: [author]\n"), 0o600))
	cfg, err := config.Load(config.Source{File: file, Environ: []string{"HOME=" + dir}})
	require.NoError(t, err)
	st, err := store.Open(t.Context(), dir, "")
	require.NoError(t, err)
	t.Cleanup(func() { _ = st.Close() })
	_, lease, err := st.TryAcquireLease(t.Context(), "sessions")
	require.NoError(t, err)

	s := &Server{
		Config: cfg, Store: st, Loader: snapshot.NewLoader(cfg, st),
		Transcripts: session.NewFileTranscripts(dir, nil), Redactor: text.NewRedactor(cfg.ListSecrets()),
		Log: slog.New(slog.DiscardHandler),
		Health: &health.Monitor{Config: cfg, Store: st, Phases: func() []health.Phase {
			return []health.Phase{{Name: "forge", State: health.Waiting}}
		}},
		Enqueue: st.MarkDirty,
	}
	server := httptest.NewServer(s.Handler())
	t.Cleanup(server.Close)
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return &fixture{Server: s, t: t, store: st, lease: lease, url: server.URL, client: &http.Client{Jar: jar}}
}

func (f *fixture) signIn() *fixture {
	link, err := CreateSignInLink(f.t.Context(), f.store, "")
	require.NoError(f.t, err)
	f.getPage(200, link)
	return f
}

// sendRequest asserts that the response has the given status. headers holds alternating names and values.
func (f *fixture) sendRequest(status int, method, path, body string, headers ...string) (string, http.Header) {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, strings.NewReader(body))
	require.NoError(f.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := f.client.Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	require.Equal(f.t, status, response.StatusCode, "%s %s: %.2000s", method, path, content)
	return string(content), response.Header
}

func (f *fixture) getPage(status int, path string) string {
	f.t.Helper()
	body, _ := f.sendRequest(status, "GET", path, "")
	return body
}

// findSubmatch returns the pattern's first group.
func (f *fixture) findSubmatch(page, pattern string) string {
	f.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(page)
	require.NotNil(f.t, match, "no %s in %.5000s", pattern, page)
	return strings.ReplaceAll(match[1], "&amp;", "&")
}

func newRef(number int64) thread.Ref { return thread.Ref{Repo: "acme/shop", Number: number} }

func (f *fixture) saveThread(t store.Thread) {
	require.NoError(f.t, f.store.MarkDirty(f.t.Context(), t.Ref))
	t.DirtyCount, t.Reason = 1, cmp.Or(t.Reason, "closed")
	require.NoError(f.t, f.store.SaveEvaluation(f.t.Context(), t, time.Time{}))
}

// saveSession stores a session with record.Usage, and ends it if record.Outcome is set.
func (f *fixture) saveSession(record store.Session) {
	require.NoError(f.t, f.lease.StartSession(f.t.Context(), record, config.Limits{}))
	if record.Usage.Turns > 0 {
		require.NoError(f.t, f.store.RecordUsage(f.t.Context(), record.ID, record.Usage))
	}
	if record.Outcome != "" {
		require.NoError(f.t, f.lease.EndSession(f.t.Context(), record.ID, record.Outcome, record.Reason))
	}
}

func (f *fixture) appendEntries(id string, entries ...session.Entry) {
	for _, e := range entries {
		require.NoError(f.t, f.Transcripts.Append(f.t.Context(), id, e))
	}
}

func newAssistantEntry(content string, calls ...session.ToolCall) session.Entry {
	return session.Entry{
		Type: session.TypeMessage, Message: &session.Message{Role: session.Assistant, Text: content, Calls: calls},
	}
}

func newToolResultEntry(id, output string) session.Entry {
	return session.Entry{Type: session.TypeTool, Tool: &session.ToolResult{ID: id, Text: output}}
}

var tagPattern = regexp.MustCompile(`<[^>]*>`)

// extractText returns a page's text.
func extractText(page string) string {
	return strings.Join(strings.Fields(tagPattern.ReplaceAllString(page, " ")), " ")
}
