//go:build !unit

package forge_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
)

func TestListStatuses_ReturnsLatestPerContext(t *testing.T) {
	ctx, repo := t.Context(), createRepo(t, "statuses")
	sha := must(server.Bot.GetBranch(ctx, repo, "main")).Commit.ID
	require.Empty(t, must(server.Bot.ListStatuses(ctx, repo, sha)))
	for _, postedStatus := range [][2]string{
		{"a", "error"}, {"b", "failure"}, {"c", "pending"}, {"d", "success"}, {"e", "success"}, {"b", "success"},
	} {
		status := object{"context": postedStatus[0], "state": postedStatus[1], "target_url": "https://ci.example.com/1"}
		require.NoError(t, server.Maintainer.CallAPI(ctx, "POST", "/repos/"+repo+"/statuses/"+sha, status, nil))
	}
	statuses := must(server.Bot.ListStatuses(ctx, repo, sha))
	require.ElementsMatch(t,
		[]string{"a true false", "b false false", "c false true", "d false false", "e false false"},
		mapSlice(statuses, func(s forge.Status) string { return fmt.Sprint(s.Context, " ", s.Failed(), s.Pending()) }))
	require.Empty(t, must(server.Bot.GetJobLog(ctx, repo, statuses[0])), "another CI system's")
	require.Empty(t,
		must(server.Bot.GetJobLog(ctx, repo, forge.Status{TargetURL: "/" + repo + "/actions/runs/77/jobs/0"})))
}

func TestGetJobLog_WorksWithoutOwnerRights(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	// In the second repository the run's number differs from its ID, and the job that never ran makes task and job IDs
	// differ.
	const workflow = "on: push\njobs:\n  idle: {runs-on: nowhere, steps: [{run: 'true'}]}\n  test: {runs-on: " +
		gitea.RunnerLabel + ", steps: [{run: 'false'}]}\n"
	for _, name := range []string{"first-with-ci", "second-with-ci"} {
		repo := createRepo(t, name)
		sha := must(server.Author.PushCommit(ctx, repo,
			gitea.Change{Files: map[string]string{".gitea/workflows/ci.yml": workflow}}))
		require.NoError(t, server.FailNextJob(ctx, repo, "broken in "+name))
		statuses := must(server.Bot.ListStatuses(ctx, repo, sha))
		failedIndex := slices.IndexFunc(statuses, forge.Status.Failed)
		require.GreaterOrEqual(t, failedIndex, 0, statuses)
		require.Contains(t, must(server.Bot.GetJobLog(ctx, repo, statuses[failedIndex])), "broken in "+name)
		require.Empty(t, must(server.Untrusted.GetJobLog(ctx, repo, statuses[failedIndex])))
	}
}
