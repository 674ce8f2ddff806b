package agent_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/agent"
	"samovar/internal/engine"
	"samovar/internal/evidence"
	"samovar/internal/llm"
	"samovar/internal/store"
	"samovar/internal/workspace"
)

func TestRun_ReturnsChangeThatPassesGates(t *testing.T) {
	f := newFixture(t)
	result := must(f.runAttempt("attempt", submitFile("a.txt", "a\n")))
	require.Nil(t, result.Failure)
	require.Equal(t, "a\n", f.readFile(result.Tree, "a.txt"))
	require.Equal(t, result.Tree, must(f.mirror.ApplyPatch(t.Context(), f.base, result.Patch)))
	require.Equal(t, []store.Outcome{store.Done}, f.listOutcomes("attempt"))
	require.NotContains(t, f.prompts[0], secret)
}

func TestRun_RetriesOnceFromPatchAfterGateFailure(t *testing.T) {
	f := newFixture(t)
	fixChange := func(ctx context.Context, task engine.Task, checkout *fakeWorkspace) (engine.Outcome, error) {
		require.Equal(t, "test output", f.readFile(checkout.tree, rejectedFile))
		require.Contains(t, task.Prompt, "The checks failed.")
		return submitFile(rejectedFile, "fixed")(ctx, task, checkout)
	}
	result := must(f.runAttempt("attempt", submitFile(rejectedFile, "test output"), fixChange))
	require.Nil(t, result.Failure)
	require.EqualValues(t, 2, result.Usage.Turns)
	require.Equal(t, []store.Outcome{store.GateFailed, store.Done}, f.listOutcomes("attempt"))
}

func TestRun_ReportsRedactedFailureAfterSecondGateFailure(t *testing.T) {
	f := newFixture(t)
	result := must(f.runAttempt("attempt", submitFile(rejectedFile, "first"), submitFile(rejectedFile, "got "+secret)))
	require.Equal(t, evidence.GateChecks, result.Failure.Gate)
	require.Contains(t, result.Failure.Output, "got ")
	require.NotContains(t, result.Failure.Output, secret)
	require.Equal(t, []string{"refused.example.com"}, result.Failure.RefusedHosts)
}

func TestRun_ResumesSameSessionsFromCheckpoint(t *testing.T) {
	f := newFixture(t)
	var interruptedID string
	interruptSession := func(ctx context.Context, task engine.Task, checkout *fakeWorkspace) (engine.Outcome, error) {
		interruptedID = task.ID
		checkout.writeFile(ctx, "partial.txt", "partial")
		require.NoError(t, task.Checkpoint(ctx))
		return engine.Outcome{}, llm.ErrUnavailable
	}
	firstSession := submitFile(rejectedFile, "broken")
	_, err := f.runAttempt("attempt", firstSession, interruptSession)
	require.True(t, agent.IsTransient(err), err)
	require.Equal(t, []store.Outcome{store.GateFailed, store.Running}, f.listOutcomes("attempt"))

	// A real engine replays the finished first session from its transcript.
	result := must(f.runAttempt("attempt", firstSession, submitFile(rejectedFile, "fixed")))
	require.Equal(t, interruptedID, result.Session)
	require.Equal(t, "partial", f.readFile(result.Tree, "partial.txt"))
	require.Equal(t, []store.Outcome{store.GateFailed, store.Done}, f.listOutcomes("attempt"))
}

func TestRun_ContinuesFromPatchOfSessionThatReachedLimit(t *testing.T) {
	f := newFixture(t)
	reachLimit := func(ctx context.Context, _ engine.Task, checkout *fakeWorkspace) (engine.Outcome, error) {
		checkout.writeFile(ctx, "partial.txt", "partial")
		return engine.Outcome{}, &engine.Failure{Cause: engine.CauseTurns, Reason: "too many turns"}
	}
	require.Contains(t, must(f.runAttempt("first", reachLimit)).Failure.Reason, "too many turns")
	require.Equal(t, []store.Outcome{store.Failed}, f.listOutcomes("first"))
	result := must(f.runAttempt("retry", submitFile("a.txt", "a")))
	require.Equal(t, "partial", f.readFile(result.Tree, "partial.txt"))
}

func TestRun_DoesNotRetrySetupFailure(t *testing.T) {
	f := newFixture(t)
	f.setupErr = &workspace.SetupError{Output: "no such package"}
	result := must(f.runAttempt("attempt"))
	require.Equal(t, evidence.GateSetup, result.Failure.Gate)
	require.Equal(t, []store.Outcome{store.GateFailed}, f.listOutcomes("attempt"))
}

func TestRun_DiscardsResultAfterStopRequest(t *testing.T) {
	for name, waitsForCancel := range map[string]bool{"while running": true, "just before the end": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			requestStop := func(
				ctx context.Context, task engine.Task, checkout *fakeWorkspace,
			) (engine.Outcome, error) {
				require.True(t, must(f.runner.Store.StopSession(ctx, task.ID)))
				if waitsForCancel {
					<-ctx.Done()
					return engine.Outcome{}, ctx.Err()
				}
				return submitFile("a.txt", "a")(ctx, task, checkout)
			}
			result := must(f.runAttempt("attempt", requestStop))
			require.True(t, result.Stopped)
			require.Nil(t, result.Change)
			require.Equal(t, []store.Outcome{store.Cancelled}, f.listOutcomes("attempt"))
		})
	}
}

func TestRun_StartsNoSessionBeyondDailyLimit(t *testing.T) {
	f := newFixture(t)
	f.limits.DailySessions = 1
	must(f.runAttempt("first", submitFile("a.txt", "a")))
	_, err := f.runAttempt("second")
	require.ErrorIs(t, err, store.ErrDailyLimitExceeded)
}
