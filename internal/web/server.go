// Package web is the daemon's HTTP server: health probes, metrics, webhooks and the dashboard.
package web

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"

	"samovar/internal/api"
	"samovar/internal/config"
	"samovar/internal/health"
	"samovar/internal/session"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// Server holds the dependencies of the HTTP handlers.
type Server struct {
	Config *config.Config
	Store  *store.Store
	// Loader must not send forge requests until Health reports Started.
	Loader      *snapshot.Loader
	Transcripts session.Transcripts
	Health      *health.Monitor
	Redactor    *text.Redactor
	Log         *slog.Logger
	// Enqueue schedules threads for evaluation.
	Enqueue func(context.Context, ...thread.Ref) error

	transcriptCache sessionCache[transcript]
	imageCache      sessionCache[[]session.Image]
}

// Handler returns all routes.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	mux.Handle("GET /metrics", s.Health.MetricsHandler())
	mux.HandleFunc("POST /webhook", s.handleWebhook)

	mux.HandleFunc("GET /static/{name}", serveStaticFile)
	mux.Handle("GET /sign-in", s.withErrorPage(s.handleSignIn))
	for pattern, handlePage := range map[string]pageHandler{
		"GET /{$}":                      s.serveBoard,
		"GET /threads/{waitingOn}":      s.serveColumn,
		"GET /sessions":                 s.serveSessionList,
		"GET /sessions/{id}":            s.serveSession,
		"GET /sessions/{id}/steps/{n}":  s.serveFullStep,
		"GET /sessions/{id}/images/{n}": s.serveImage,
		"GET /sessions/{id}/patch":      s.servePatch,
		"POST /sessions/{id}/cancel":    s.handleCancel,
		"POST /sessions/{id}/retry":     s.handleRetry,
		"GET /backlog":                  s.serveBacklog,
		"GET /spend":                    s.serveSpend,
		"GET /health":                   s.serveHealth,
		"POST /sign-out":                s.handleSignOut,
		"/":                             func(http.ResponseWriter, *http.Request) error { return errNotFound },
	} {
		mux.Handle(pattern, s.requireSignIn(handlePage))
	}
	return withSecurityHeaders(mux)
}

// contentSecurityPolicy allows same-origin resources only, and no inline scripts or styles.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func withSecurityHeaders(nextHandler http.Handler) http.Handler {
	nextHandler = http.NewCrossOriginProtection().Handler(nextHandler)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		nextHandler.ServeHTTP(w, r)
	})
}

func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	report := s.Health.Report()
	w.Header().Set("Content-Type", "application/json")
	if !report.Ready {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	_ = out.Encode(report)
}

func (s *Server) newService() api.Service {
	return api.Service{Config: s.Config, Store: s.Store, Loader: s.Loader, Redactor: s.Redactor}
}
