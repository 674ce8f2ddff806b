package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/thread"
)

func TestPruneHistory_KeepsRetainedRows(t *testing.T) {
	ctx := t.Context()
	s, err := Open(ctx, t.TempDir(), "")
	require.NoError(t, err)
	defer s.Close()
	_, lease, err := s.TryAcquireLease(ctx, "test")
	require.NoError(t, err)
	defer lease.Release()

	// Each session has a thread of its own, numbered from 1.
	ids := []string{"ended", "open", "unpublished", "running", "today"}
	for i, id := range ids {
		row := Thread{Repo: "acme/shop", Number: int64(i + 1), WaitingOn: thread.WaitingEnded}
		if id == "open" {
			row.WaitingOn = thread.WaitingIgnored
		}
		require.NoError(t, s.MarkDirty(ctx, row.Ref))
		require.NoError(t, s.SaveEvaluation(ctx, row, time.Time{}))
		require.NoError(t, lease.StartSession(ctx, Session{ID: id, Ref: row.Ref}, config.Limits{}))
		require.NoError(t, lease.SaveChange(ctx, id, Change{Patch: []byte("patch")}))
		if id != "running" {
			require.NoError(t, lease.EndSession(ctx, id, Done, ""))
		}
		if id == "unpublished" {
			require.NoError(t, lease.SaveAttempt(ctx, row.Ref, Attempt{Key: "step"}))
		}
	}
	require.NoError(t, s.exec(ctx, `UPDATE sessions SET day = '2020-01-01' WHERE id <> 'today'`))
	require.NoError(t, s.EmitEvent(ctx, Event{ID: "event"}))
	for number := range int64(2) {
		require.NoError(t, s.SavePromptSource(ctx, thread.Ref{Repo: "acme/shop", Number: number + 1}, "key", nil))
	}
	require.NoError(t, CheckCache{s}.Put(ctx, "checks", 1))
	pruneAndList := func(cutoffAt time.Time) []string {
		require.NoError(t, s.PruneHistory(ctx, cutoffAt))
		require.NoError(t, s.PruneChecks(ctx, cutoffAt))
		remainingRows, err := s.queryRows(ctx, singleColumn[string], `SELECT id FROM sessions
			UNION ALL SELECT 'patch of ' || session FROM changes
			UNION ALL SELECT id FROM events UNION ALL SELECT cache_key FROM check_results
			UNION ALL SELECT 'source of ' || number FROM prompt_sources`)
		require.NoError(t, err)
		return remainingRows
	}

	require.Len(t, pruneAndList(time.Now().Add(-time.Hour)), 2*len(ids)+4)
	require.ElementsMatch(t, []string{
		"open", "patch of open", "unpublished", "patch of unpublished", "running", "patch of running", "today",
		"patch of today",
		"source of 2",
	}, pruneAndList(time.Now().Add(time.Hour)))
}
