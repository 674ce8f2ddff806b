package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"samovar/internal/config"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// column is a board column: the threads with the same WaitingOn value.
type column struct {
	WaitingOn        thread.WaitingOn
	Title, EmptyText string
	// boardLimit is the maximum number of cards shown on the board page.
	boardLimit int

	Cards []store.ThreadSummary
	Total int
	Pager pager
}

func listColumns() []column {
	return []column{
		{WaitingOn: thread.WaitingOnPerson, Title: "Waiting for you", EmptyText: "Nothing needs you.", boardLimit: 20},
		{WaitingOn: thread.WaitingOnSamovar, Title: "In progress", EmptyText: "No work is pending.", boardLimit: 12},
		{
			WaitingOn: thread.WaitingOnExternal, Title: "Waiting for others",
			EmptyText: "Nothing waits for CI or the budget.", boardLimit: 12,
		},
		{WaitingOn: thread.WaitingEnded, Title: "Finished", EmptyText: "Nothing has finished yet.", boardLimit: 6},
		{WaitingOn: thread.WaitingIgnored, Title: "Ignored", EmptyText: "Nothing is ignored.", boardLimit: 6},
	}
}

type boardView struct {
	Open           []column
	Ended, Ignored column
	Config         *config.Config
	// FirstRun is true if there are no sessions and no threads other than ignored ones.
	FirstRun bool
}

// ListAuthors returns the sorted logins of the allowed authors and approvers.
func (v boardView) ListAuthors() []string {
	return slices.Compact(
		slices.Sorted(slices.Values(slices.Concat(v.Config.AllowedAuthors, v.Config.Approval.Approvers))))
}

func (s *Server) serveBoard(w http.ResponseWriter, r *http.Request) (err error) {
	columns := listColumns()
	for i := range columns {
		c := &columns[i]
		if c.Total, err = s.Store.CountThreadSummaries(r.Context(), c.WaitingOn); err != nil {
			return err
		}
		if c.Total == 0 {
			continue
		}
		if c.Cards, err = s.listCards(r.Context(), c.WaitingOn, c.boardLimit, 0); err != nil {
			return err
		}
	}
	view := boardView{Open: columns[:3], Ended: columns[3], Ignored: columns[4], Config: s.Config}
	recentSessions, err := s.Store.ListSessions(r.Context(), pageSize, 0)
	if err != nil {
		return err
	}
	view.FirstRun = len(recentSessions) == 0 &&
		!slices.ContainsFunc(columns[:4], func(c column) bool { return c.Total > 0 })
	// A running backlog task has no thread, so its card is built from the session.
	for _, record := range recentSessions {
		if record.Kind == session.Backlog && record.Outcome == store.Running {
			activeColumn := &view.Open[1]
			task := store.Thread{
				Ref: record.Ref, Title: record.Title, URL: "/backlog", Reason: "running a backlog task",
				Changed: record.Started,
			}
			activeColumn.Cards, activeColumn.Total = slices.Insert(activeColumn.Cards, 0, store.ThreadSummary{
				Thread: task, LastSession: record, Usage: record.Usage,
			}), activeColumn.Total+1
		}
	}
	return s.renderPage(w, r, page{
		Name: "board", Tab: "board", Title: "Board", Body: view, RefreshInterval: defaultRefreshInterval,
	})
}

func (s *Server) serveColumn(w http.ResponseWriter, r *http.Request) (err error) {
	i := slices.IndexFunc(listColumns(), func(c column) bool { return string(c.WaitingOn) == r.PathValue("waitingOn") })
	if i < 0 {
		return errNotFound
	}
	c := listColumns()[i]
	if c.Cards, c.Pager, err = loadPage(r, func(limit, offset int) ([]store.ThreadSummary, error) {
		return s.listCards(r.Context(), c.WaitingOn, limit, offset)
	}); err != nil {
		return err
	}
	return s.renderPage(w, r, page{
		Name: "column", Tab: "board", Title: c.Title, Body: c, RefreshInterval: defaultRefreshInterval,
	})
}

func (s *Server) listCards(
	ctx context.Context, waitingOn thread.WaitingOn, limit, offset int,
) ([]store.ThreadSummary, error) {
	cards, err := s.Store.ListThreadSummaries(ctx, waitingOn, limit, offset)
	for i, card := range cards {
		cards[i].URL, cards[i].Title = cmp.Or(card.URL, s.Loader.ThreadURL(card.Ref)), cmp.Or(card.Title, card.String())
	}
	return cards, err
}
