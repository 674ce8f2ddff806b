package publish_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/evidence"
	"samovar/internal/publish"
	"samovar/internal/store"
)

func TestRenderBacklogPull_EscapesTableCells(t *testing.T) {
	const title = "Fixes #1 | @outsider\n| x |"
	failure := &evidence.Failure{Gate: evidence.GateChecks, Reason: "Ask @outsider."}
	for _, language := range []string{"en", "da"} {
		body := publish.Renderer{Language: language}.RenderBacklogPull("BACKLOG.md", []publish.TaskOutcome{
			{Title: title, Evidence: &publish.Evidence{Checks: []evidence.Check{{Command: "a | b", Passed: true}}}},
			{Title: title, Evidence: &publish.Evidence{}, Failure: failure},
			{Title: title, Evidence: &publish.Evidence{}, Failure: &evidence.Failure{}},
			{Title: title, Summary: "Closes #1"},
		})
		rows := strings.Split(strings.Split(body, "\n\n")[1], "\n")
		require.Len(t, rows, 6)
		for _, row := range rows {
			require.Equal(t, 8, strings.Count(row, "|")-strings.Count(row, `\|`), row)
		}
		require.NotContains(t, body, "Closes #1")
		require.NotContains(t, body, "Fixes #1")
		require.NotContains(t, body, "Ask @outsider")
	}
}

func TestRenderBacklogRun_ListsEachTask(t *testing.T) {
	require.Equal(t, "- ✅ `One`\n- ❌ `Two`: Failed.\n- ⏸ `Three`\n\nTime is up.",
		publish.Renderer{}.RenderBacklogRun(store.BacklogRun{
			Reason: "Time is up.",
			Tasks: []store.BacklogTask{
				{Title: "One", State: store.Done}, {Title: "Two", State: store.Failed, Reason: "Failed."},
				{Title: "Three", State: store.Paused},
			},
		}))
}
