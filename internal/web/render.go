package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"samovar/internal/health"
	"samovar/internal/store"
	"samovar/internal/thread"
)

//go:embed templates static
var embeddedFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(buildTemplateFuncs()).ParseFS(embeddedFiles, "templates/*.html"))
})

// getAssetURL returns the URL of the static file called name, with a content hash for cache busting.
func getAssetURL(name string) (string, error) {
	content, err := embeddedFiles.ReadFile("static/" + name)
	return fmt.Sprintf("/static/%s?%.4x", name, sha256.Sum256(content)), err
}

func serveStaticFile(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeFileFS(w, r, embeddedFiles, "static/"+r.PathValue("name"))
}

// pageHandler is an HTTP handler whose error is rendered as an error page.
type pageHandler func(http.ResponseWriter, *http.Request) error

// pageError is an error with an HTTP status and a user-facing message.
type pageError struct {
	Status      int
	Title, Hint string
}

func (r *pageError) Error() string { return r.Title }

var (
	errNotFound = &pageError{
		http.StatusNotFound, "Page not found", "The URL is wrong, or the record has been pruned.",
	}
	errNoDatabase = &pageError{
		http.StatusServiceUnavailable, "The database cannot be used", "See Samovar's log for the cause.",
	}
	errStarting = &pageError{
		http.StatusServiceUnavailable, "Samovar is still starting", "The health page shows what it waits for.",
	}
)

func (s *Server) withErrorPage(handlePage pageHandler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := handlePage(w, r)
		if err == nil || r.Context().Err() != nil {
			return
		}
		pageErr, ok := errors.AsType[*pageError](err)
		if !ok {
			s.Log.Warn("dashboard request failed", "page", r.Pattern, "error", err)
			pageErr = &pageError{http.StatusInternalServerError, "Internal server error", err.Error()}
		}
		if err := s.writeHTML(w, pageErr.Status, "error.html", pageErr); err != nil {
			http.Error(w, pageErr.Title, pageErr.Status)
		}
	})
}

func (s *Server) writeHTML(w http.ResponseWriter, status int, name string, data any) error {
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, name, data); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, s.Redactor.Redact(out.String()))
	return nil
}

// writePlainText writes untrusted content as text/plain, with secrets redacted.
func (s *Server) writePlainText(w http.ResponseWriter, content string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, s.Redactor.Redact(content))
}

// page is the template data of an authenticated page: the layout's fields and the page-specific Body.
type page struct {
	// Name is the template's name, and Tab is the active navigation tab.
	Name, Tab, Title string
	Body             any
	// The browser fetches RefreshURL every RefreshInterval and replaces the changed elements.
	RefreshURL      string
	RefreshInterval time.Duration

	CSRFToken    string
	Health       health.Report
	WaitingCount int
	Today        store.DaySpend
	Budget       float64
}

func (s *Server) renderPage(w http.ResponseWriter, r *http.Request, data page) (err error) {
	data.CSRFToken, data.Health, data.Budget = computeCSRFToken(r), s.Health.Report(), s.Config.Limits.DailyUSD
	if data.RefreshURL == "" {
		data.RefreshURL = r.URL.RequestURI()
	}
	if data.WaitingCount, err = s.Store.CountThreadSummaries(r.Context(), thread.WaitingOnPerson); err != nil {
		return err
	}
	days, err := s.Store.ListSpendSince(r.Context(), time.Now())
	if err != nil {
		return err
	}
	if len(days) > 0 {
		data.Today = days[0]
	}
	return s.writeHTML(w, http.StatusOK, data.Name+".html", data)
}

const (
	pageSize = 50
	// Polling intervals of the browser.
	fastRefreshInterval    = time.Second
	defaultRefreshInterval = 3 * time.Second
	slowRefreshInterval    = 20 * time.Second
)

// pager holds the URLs of the adjacent pages; each is empty if there is no such page.
type pager struct{ Newer, Older string }

// loadPage calls list for the page selected by the query parameter "page".
func loadPage[T any](r *http.Request, list func(limit, offset int) ([]T, error)) ([]T, pager, error) {
	requestedPage, _ := strconv.ParseInt(r.URL.Query().Get("page"), 10, 24)
	number := max(int(requestedPage), 1)
	items, err := list(pageSize+1, (number-1)*pageSize)
	link := func(number int) string {
		query := r.URL.Query()
		query.Set("page", strconv.Itoa(number))
		return "?" + query.Encode()
	}
	var links pager
	if number > 1 {
		links.Newer = link(number - 1)
	}
	if len(items) > pageSize {
		items, links.Older = items[:pageSize], link(number+1)
	}
	return items, links, err
}
