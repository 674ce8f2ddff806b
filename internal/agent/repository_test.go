package agent_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/agent"
	"samovar/internal/config"
)

func TestBuildCandidate_SelectsBaselineAndProtectsBacklogs(t *testing.T) {
	f := newFixture(t)
	f.repository.Backlogs = []config.Backlog{{File: "BACKLOG.md"}}
	head, base := f.commitFile(f.base, "a.txt", "a"), f.commitFile(f.base, "b.txt", "b")
	candidate := must(f.repository.BuildCandidate(t.Context(), base, head))
	require.Equal(t, f.base, candidate.BaselineCommit)
	require.Equal(t, []string{"BACKLOG.md"}, candidate.ProtectedPaths)

	f.repository.HeadIsBaseline = true
	require.Equal(t, head, must(f.repository.BuildCandidate(t.Context(), base, head)).BaselineCommit)
}

func TestRebaseChange_RequiresPatchToApplyAndGatesToPass(t *testing.T) {
	f := newFixture(t)
	result := must(f.runAttempt("attempt", submitFile("README.md", "changed\n")))
	for movedFile, expected := range map[string]bool{"other.txt": true, "README.md": false, rejectedFile: false} {
		head := f.commitFile(f.base, movedFile, "moved\n")
		rebasedResult, hasPassed, err := f.repository.RebaseChange(t.Context(), result, f.base, head)
		require.NoError(t, err)
		require.Equal(t, expected, hasPassed, movedFile)
		if hasPassed {
			require.Equal(t, "changed\n", f.readFile(rebasedResult.Tree, "README.md"))
			require.Equal(t, "moved\n", f.readFile(rebasedResult.Tree, movedFile))
		}
	}
}

func TestRebaseBranch_DropsRemovedCommitsAndReportsFailures(t *testing.T) {
	f := newFixture(t)
	removedBase := f.commitFile(f.base, "removed.txt", "removed")
	head := f.commitFile(removedBase, "a.txt", "a")
	rebaseOnto := func(newFile string) agent.RebasedBranch {
		spec := agent.RebaseSpec{Head: head, OldBase: removedBase, NewBase: f.commitFile(f.base, newFile, "new")}
		return must(f.repository.RebaseBranch(t.Context(), spec))
	}
	rebasedBranch := rebaseOnto("other.txt")
	require.Nil(t, rebasedBranch.Report.Failure)
	require.ElementsMatch(t, []string{"README.md", "a.txt", "other.txt"},
		must(f.mirror.ListDirectory(t.Context(), rebasedBranch.Head, "")))
	require.Equal(t, "A rebase conflicts in a.txt.", rebaseOnto("a.txt").Report.Failure.Reason)
	require.Equal(t, "After a rebase: The checks failed.", rebaseOnto(rejectedFile).Report.Failure.Reason)
}

func TestCommitChange_IsDeterministicAcrossMirrors(t *testing.T) {
	firstFixture, secondFixture := newFixture(t), newFixture(t)
	result := must(firstFixture.runAttempt("attempt", submitFile("a.txt", "a\n")))
	spec := agent.CommitSpec{
		Base: firstFixture.base, Head: firstFixture.base, Date: time.Unix(1e9, 0), Message: "Use " + secret,
	}
	commit := must(firstFixture.repository.CommitChange(t.Context(), result, spec))
	require.False(t, secondFixture.mirror.HasObject(t.Context(), result.Tree))
	require.Equal(t, commit, must(secondFixture.repository.CommitChange(t.Context(), result, spec)))
	require.NotContains(t, must(secondFixture.mirror.ListLogEntries(t.Context(), commit, 1))[0].Subject, secret)
}
