package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/store"
)

func TestListBacklogRuns_ShowsInterruptedRunAsPaused(t *testing.T) {
	ctx := t.Context()
	s, err := store.Open(ctx, t.TempDir(), "")
	require.NoError(t, err)
	defer s.Close()

	_, lease, err := s.TryAcquireLease(ctx, "backlog")
	require.NoError(t, err)
	for i, id := range []string{"killed", "current"} {
		require.NoError(t, lease.SaveBacklogRun(ctx, store.BacklogRun{
			ID: id, Started: time.Unix(int64(i+1), 0), Outcome: store.Running,
			Tasks: []store.BacklogTask{{State: store.Running}},
		}))
	}
	backlogRuns, err := s.ListBacklogRuns(ctx, 5)
	require.NoError(t, err)
	require.Equal(t, []store.Outcome{store.Running, store.Paused, store.Paused}, []store.Outcome{
		backlogRuns[0].Outcome, backlogRuns[1].Outcome, backlogRuns[1].Tasks[0].State,
	})
	lease.Release()
	backlogRuns, err = s.ListBacklogRuns(ctx, 1)
	require.NoError(t, err)
	require.Len(t, backlogRuns, 1)
	require.Equal(t, store.Paused, backlogRuns[0].Outcome)

	require.NoError(t, s.PruneHistory(ctx, time.Unix(2, 0)))
	backlogRuns, err = s.ListBacklogRuns(ctx, 5)
	require.NoError(t, err)
	require.Len(t, backlogRuns, 1)

}

func TestBacklogRequest_StaysUntilCompleted(t *testing.T) {
	ctx := t.Context()
	s, err := store.Open(ctx, t.TempDir(), "")
	require.NoError(t, err)
	defer s.Close()
	listRequests := func() []store.BacklogRequest {
		requests, err := s.ListBacklogRequests(ctx)
		require.NoError(t, err)
		return requests
	}
	require.NoError(t, s.RequestBacklog(ctx, "acme/shop", "first"))
	runningRequest := listRequests()[0]
	require.NoError(t, s.RequestBacklog(ctx, "acme/shop", "second"))
	require.NoError(t, s.CompleteBacklogRequest(ctx, runningRequest))
	require.Len(t, listRequests(), 1, "a request made during a run gets its own run")

	require.NoError(t, s.CompleteBacklogRequest(ctx, listRequests()[0]))
	require.NoError(t, s.RequestBacklog(ctx, "acme/shop", "second"))
	require.Empty(t, listRequests(), "a repeated key is no new request")
}
