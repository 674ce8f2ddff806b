package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/thread"
)

func newPricedUsage(usd float64) session.Usage {
	return session.Usage{Turns: 1, Input: 1000, USD: usd, Priced: true}
}

var unpricedUsage = session.Usage{Turns: 1, Input: 1500}

func TestBoard_GroupsThreadsByWaitingOn(t *testing.T) {
	f := newFixture(t).signIn()
	f.saveThread(store.Thread{
		Ref: newRef(1), Title: "Untrusted issue", WaitingOn: thread.WaitingIgnored, Reason: "not an allowed author",
	})
	require.Regexp(t, `Open an issue Write it as author , in acme/\*.*Ignored 1 .*not an allowed author`,
		extractText(f.getPage(200, "/")))

	f.saveThread(store.Thread{
		Ref: newRef(2), Title: "Queued work", WaitingOn: thread.WaitingOnSamovar, Status: thread.StatusNew,
		Reason: "writing a proposal", PendingKey: "key",
	})
	f.saveThread(store.Thread{
		Ref: newRef(3), Title: "Needs approval", WaitingOn: thread.WaitingOnPerson,
		Status: thread.StatusAwaitingApproval, Reason: "waits for /approve",
	})
	f.saveThread(store.Thread{Ref: newRef(4), Title: "Closed and never processed", WaitingOn: thread.WaitingEnded})
	f.saveThread(store.Thread{
		Ref: newRef(5), Title: "Merged change", WaitingOn: thread.WaitingEnded, IsPull: true, Merged: true,
	})
	f.saveSession(store.Session{ID: "a", Ref: newRef(3), Outcome: store.Done, Usage: newPricedUsage(0.25)})
	f.saveSession(store.Session{ID: "b", Ref: newRef(6), Pull: 5, Outcome: store.Done})
	f.saveSession(store.Session{ID: "c", Ref: newRef(0), Kind: session.Backlog, Title: "Tidy up"})
	require.NoError(t, f.store.MarkDirty(t.Context(), newRef(7), newRef(8)))
	require.NoError(t, f.store.SaveFailure(t.Context(), newRef(7), "the forge said 502", time.Now()))

	page := f.getPage(200, "/")
	require.Regexp(t,
		`^\(1\) Board.*Waiting for you 1 .*Needs approval waits for /approve Awaiting approval Session · \$0.25.*`+
			`In progress 3 .*Tidy up.*Watch live.*Queued work writing a proposal New Queued.*the forge said `+
			`502.*Finished 1 Merged change.*Merged`, extractText(page))
	require.Contains(t, page, `href="https://forge.invalid/acme/shop/issues/3"`)
	require.NotContains(t, page, "never processed")
	require.Contains(t, f.getPage(200, "/threads/ended"), "Merged change")
	require.Contains(t, extractText(f.getPage(200, "/health")),
		"acme/shop#7 the forge said 502 1 failure Startup checks Forge Waiting")
	f.getPage(404, "/threads/unheard-of")
}

func TestSessionList_PaginatesAndFilters(t *testing.T) {
	f := newFixture(t).signIn()
	for i := range pageSize + 2 {
		f.saveSession(store.Session{ID: fmt.Sprint("s", i), Ref: newRef(int64(i + 1)), Outcome: store.Done})
	}
	f.saveSession(store.Session{ID: "bad", Ref: newRef(1), Outcome: store.GateFailed})
	count := func(path string) int { return strings.Count(f.getPage(200, path), `class="name"`) }
	require.Equal(t, pageSize, count("/sessions"))
	require.Equal(t, 3, count("/sessions"+f.findSubmatch(f.getPage(200, "/sessions"), `href="([^"]+)" rel="next"`)))
	require.Equal(t, 1, count("/sessions?failed"))
	require.Equal(t, 2, count("/sessions?repo=acme/shop&number=1"))
	require.Equal(t, pageSize, count("/sessions?page=-3"))
	require.Zero(t, count("/sessions?page=99999999999999999999"))
}

func TestPages_NeverShowUnknownCostAsZero(t *testing.T) {
	f := newFixture(t).signIn()
	f.saveThread(store.Thread{Ref: newRef(2), WaitingOn: thread.WaitingEnded, Merged: true})
	f.saveSession(store.Session{
		ID: "s", Ref: newRef(1), Pull: 2, Kind: session.Implement, Model: "local", Outcome: store.Done,
		Usage: unpricedUsage,
	})
	require.NoError(t, f.lease.SaveBacklogRun(t.Context(), store.BacklogRun{
		ID: "run", Repo: "acme/shop", Outcome: store.Done,
		Tasks: []store.BacklogTask{{Title: "Tidy up", State: store.Done, Session: "s", Usage: unpricedUsage}},
	}))
	for _, path := range []string{"/sessions", "/sessions/s", "/spend", "/backlog"} {
		page := extractText(f.getPage(200, path))
		require.Contains(t, page, "unknown", path)
		require.Contains(t, page, "1.5k tokens today", path)
		require.NotContains(t, strings.Split(page, "by day")[0], "$0", path)
	}
	require.Regexp(t, `Tokens by day .*cost unknown, 1.5k tokens, 1 session.* local 1 0 0 unknown unknown`,
		extractText(f.getPage(200, "/spend")))
}

func TestSpend_GroupsByModel(t *testing.T) {
	f := newFixture(t).signIn()
	pull := func(number int64, model string, waitingOn thread.WaitingOn, isMerged bool, usage session.Usage) {
		f.saveThread(store.Thread{
			Ref: newRef(number), Title: fmt.Sprint("Change ", number), WaitingOn: waitingOn, Merged: isMerged,
		})
		f.saveSession(store.Session{
			ID: fmt.Sprint("i", number), Ref: newRef(number + 100), Pull: number, Kind: session.Implement,
			Model: model, Outcome: store.Done, Usage: usage,
		})
		f.saveSession(store.Session{
			ID: fmt.Sprint("r", number), Ref: newRef(number), Pull: number, Kind: session.Review, Model: "reviewing",
			Outcome: store.Done, Usage: newPricedUsage(0.5),
		})
	}
	pull(1, "large", thread.WaitingEnded, true, newPricedUsage(1))
	pull(2, "large", thread.WaitingEnded, true, newPricedUsage(2))
	pull(3, "large", thread.WaitingEnded, false, newPricedUsage(4))
	pull(4, "large", thread.WaitingOnPerson, false, newPricedUsage(8))
	pull(5, "local", thread.WaitingEnded, true, unpricedUsage)
	f.saveSession(store.Session{
		ID: "theirs", Ref: newRef(6), Pull: 6, Kind: session.Review, Model: "reviewing", Outcome: store.Done,
		Usage: newPricedUsage(10),
	})

	page := f.getPage(200, "/spend")
	require.Contains(t, extractText(page), "large 2 1 1 $17.00 $2.00 local 1 0 0 over $0.50 over $0.50 Recently merged")
	require.Regexp(t, `Today over \$27.50 of \$25.00 · 11 sessions.*Change 2 acme/shop#2 · large · just now \$2.50`,
		extractText(page))
	require.Equal(t, 1, strings.Count(page, `class="day over"`))
	require.Equal(t, 1, strings.Count(page, `class="unpriced"`))
}

func TestNewChart_ScalesToBudgetAndMaximum(t *testing.T) {
	firstDay := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	c := newChart(firstDay,
		[]store.DaySpend{{Day: "2026-03-02", USD: 10, Tokens: 1}, {Day: "2026-03-30", USD: 40, Tokens: 1}}, 25)
	require.Equal(t, gridline{37.5, "$25"}, c.Budget)
	require.Equal(t, gridline{0, "$40"}, c.Gridlines[len(c.Gridlines)-1])
	require.Equal(t, []percent{0, 25, 100}, []percent{c.Bars[0].Height, c.Bars[1].Height, c.Bars[29].Height})
	require.Equal(t, gridline{0, "$1"}, newChart(firstDay, nil, 0).Gridlines[5])
}
