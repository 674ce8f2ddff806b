package api

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/store"
	"samovar/internal/thread"
)

func TestGetOverview_GroupsThreadsByPriorityWithoutForge(t *testing.T) {
	ctx := t.Context()
	database, err := store.Open(ctx, t.TempDir(), "")
	require.NoError(t, err)
	defer database.Close()
	for _, evaluatedThread := range []store.Thread{
		{Repo: "acme/shop", Number: 1, WaitingOn: thread.WaitingOnSamovar, Priority: 2},
		{Repo: "acme/shop", Number: 2, WaitingOn: thread.WaitingOnSamovar, Priority: 1},
		{Repo: "acme/shop", Number: 3, WaitingOn: thread.WaitingOnPerson},
		{Repo: "acme/shop", Number: 4, WaitingOn: thread.WaitingOnExternal},
		{Repo: "acme/removed", Number: 5, WaitingOn: thread.WaitingOnPerson},
	} {
		require.NoError(t, database.MarkDirty(ctx, evaluatedThread.Ref))
		require.NoError(t, database.SaveEvaluation(ctx, evaluatedThread, time.Time{}))
	}
	service := Service{Config: &config.Config{Forge: config.Forge{Repos: []string{"acme/shop"}}}, Store: database}

	overview, err := service.GetOverview(ctx)
	require.NoError(t, err)
	listNumbers := func(threads []store.Thread) (numbers []int64) {
		for _, listedThread := range threads {
			numbers = append(numbers, listedThread.Number)
		}
		return numbers
	}
	require.Equal(t, []int64{2, 1}, listNumbers(overview.InProgress))
	require.Equal(t, []int64{3}, listNumbers(overview.WaitingOnPerson))
	require.Equal(t, []int64{4}, listNumbers(overview.WaitingOnExternal))
}
