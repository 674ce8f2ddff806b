package web

import (
	"net/http"
	"slices"

	"samovar/internal/config"
	"samovar/internal/store"
)

type backlogView struct {
	Configured []config.Backlog
	Runs       []store.BacklogRun
	Pager      pager
}

func (s *Server) serveBacklog(w http.ResponseWriter, r *http.Request) (err error) {
	view := backlogView{Configured: s.Config.Backlogs}
	if view.Runs, view.Pager, err = loadPage(r, func(limit, offset int) ([]store.BacklogRun, error) {
		backlogRuns, err := s.Store.ListBacklogRuns(r.Context(), offset+limit)
		return backlogRuns[min(offset, len(backlogRuns)):], err
	}); err != nil {
		return err
	}
	return s.renderPage(w, r, page{
		Name: "backlog", Tab: "backlog", Title: "Backlog", Body: view, RefreshInterval: defaultRefreshInterval,
	})
}

type healthView struct {
	Nodes           []Node
	Failing         []store.PendingThread
	WebhooksEnabled bool
	Config          *config.Config
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) (err error) {
	view := healthView{Config: s.Config, WebhooksEnabled: s.Config.Forge.WebhookSecret != ""}
	if view.Nodes, err = ListNodes(r.Context(), s.Store); err != nil {
		return err
	}
	pendingThreads, err := s.Store.ListPendingThreads(r.Context())
	if err != nil {
		return err
	}
	view.Failing = slices.DeleteFunc(pendingThreads, func(p store.PendingThread) bool { return p.Failures == 0 })
	view.Failing = view.Failing[:min(len(view.Failing), pageSize)]
	return s.renderPage(w, r, page{
		Name: "health", Tab: "health", Title: "Health", Body: view, RefreshInterval: defaultRefreshInterval,
	})
}
