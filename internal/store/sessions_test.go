package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/session"
	"samovar/internal/thread"
)

func testStopSession(t *testing.T, s *Store, _ openFunc) {
	ctx, issue := t.Context(), thread.Ref{Repo: "acme/shop", Number: 1}
	_, lease := acquireLease(t, s, "work")
	for id, ref := range map[string]thread.Ref{
		"running": {Repo: "acme/shop", Number: 2}, "paused": issue, "backlog": {Repo: "acme/shop"},
	} {
		require.NoError(t, lease.StartSession(ctx, Session{ID: id, Ref: ref}, config.Limits{}))
	}
	require.True(t, must(s.StopSession(ctx, "running")))
	require.NoError(t, lease.EndSession(ctx, "running", Done, ""))
	require.Equal(t, Cancelled, mustFirst(s.GetSession(ctx, "running")).Outcome, "the stop request preceded the end")
	require.False(t, must(s.StopSession(ctx, "running")))

	lease.Release()
	require.True(t, must(s.StopSession(ctx, "backlog")))
	require.Equal(t, Cancelled, mustFirst(s.GetSession(ctx, "backlog")).Outcome)
	require.False(t, must(s.GetUsage(ctx, issue)).Stopping)
	require.True(t, must(s.StopSession(ctx, "paused")))
	require.True(t, must(s.GetUsage(ctx, issue)).Stopping)
	require.Contains(t, must(s.ClaimDirtyThreads(ctx, 9)), issue)
}

func testSessionTotals(t *testing.T, s *Store, openStore openFunc) {
	ctx, otherStore := t.Context(), must(openStore())
	_, lease := acquireLease(t, s, "work")
	for n := range int64(3) {
		id := fmt.Sprint(n)
		require.NoError(t, lease.StartSession(ctx, Session{ID: id}, config.Limits{}))
		require.NoError(t, s.RecordUsage(ctx, id, session.Usage{
			Turns: 1, Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4, USD: 0.5, Priced: true,
		}))
		require.NoError(t, lease.EndSession(ctx, id, Done, ""))
		require.NoError(t, s.exec(ctx, `UPDATE sessions SET day = '2020-01-01'`))
		countConcurrentSuccesses(s, otherStore, func(s *Store) bool {
			return s.PruneHistory(ctx, time.Now().Add(time.Hour)) == nil
		})
		require.Empty(t, must(s.ListSessions(ctx, 1, 0)))
	}
	expected := SessionTotals{
		Outcome: Done, Sessions: 3, Usage: session.Usage{Input: 3, Output: 6, CacheRead: 9, CacheWrite: 12, USD: 1.5},
	}
	require.Equal(t, []SessionTotals{expected}, must(s.ListSessionTotals(ctx)),
		"pruning, by two machines at once, changes no total")
}
