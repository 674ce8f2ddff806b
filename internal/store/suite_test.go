package store

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/session"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// openFunc opens one test's database as another process would.
type openFunc func() (*Store, error)

// runSuite runs every case on a database of its own; newDatabase returns its URL.
func runSuite(t *testing.T, newDatabase func(testing.TB) string) {
	t.Run("upgrade", func(t *testing.T) { testUpgradeFromVersion4(t, newDatabase(t)) })
	for name, test := range map[string]func(*testing.T, *Store, openFunc){
		"leases": testLeases, "fencing": testFencing, "dirty counter": testDirtyCounter, "backoff": testBackoff,
		"daily limit": testDailyLimit, "transcripts": testTranscripts, "fair scheduling": testFairScheduling,
		"priority change": testPriorityChange, "reused repository name": testReusedRepositoryName,
		"prune session data": testPruneSessionData, "reports": testReports, "newer schema": testNewerSchema,
		"stop session": testStopSession, "session totals": testSessionTotals, "rename": testRename,
		"typed tables": testTypedTables,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, url := t.TempDir(), newDatabase(t)
			openStore := func() (*Store, error) {
				s, err := Open(t.Context(), dir, url)
				if err == nil {
					t.Cleanup(func() { _ = s.Close() })
				}
				return s, err
			}
			test(t, must(openStore()), openStore)
		})
	}
}

func TestStore_OnSQLite(t *testing.T) { runSuite(t, func(testing.TB) string { return "" }) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mustFirst[A, B any](a A, _ B, err error) A { return must(a, err) }

var testThread = thread.Ref{Repo: "acme/shop", Number: 1}

// acquireLease returns a nil lease if it is held.
func acquireLease(t *testing.T, s *Store, name string) (context.Context, *Lease) {
	ctx, lease, err := s.TryAcquireLease(t.Context(), name)
	require.NoError(t, err)
	if lease != nil {
		t.Cleanup(lease.Release)
	}
	return ctx, lease
}

// countConcurrentSuccesses runs f on two stores at once, several times each, and counts the calls that return true.
func countConcurrentSuccesses(a, b *Store, f func(*Store) bool) int {
	var successCount atomic.Int64
	var waitGroup sync.WaitGroup
	for _, s := range []*Store{a, b, a, b, a, b, a, b} {
		waitGroup.Go(func() {
			if f(s) {
				successCount.Add(1)
			}
		})
	}
	waitGroup.Wait()
	return int(successCount.Load())
}

func testLeases(t *testing.T, s *Store, openStore openFunc) {
	otherStore := must(openStore())
	require.Equal(t, 1, countConcurrentSuccesses(s, otherStore, func(s *Store) bool {
		_, lease := acquireLease(t, s, "contested")
		return lease != nil
	}))

	_, firstLease := acquireLease(t, s, "work")
	require.NoError(t, otherStore.ReleaseDeadLeases(t.Context()))
	_, secondLease := acquireLease(t, otherStore, "work")
	require.Nil(t, secondLease, "its holder is alive")
	require.NoError(t, s.livenessLock.Unlock()) // As the kernel does for a process that dies.
	require.NoError(t, otherStore.ReleaseDeadLeases(t.Context()))
	_, secondLease = acquireLease(t, otherStore, "work")
	require.NotNil(t, secondLease)
	firstLease.Release()
	require.NoError(t, secondLease.Renew(t.Context()), "an earlier holder cannot release it")
}

func testFencing(t *testing.T, s *Store, openStore openFunc) {
	otherStore := must(openStore())
	staleCtx, pausedLease := acquireLease(t, s, "work")
	require.NoError(t, pausedLease.StartSession(staleCtx, Session{ID: "s", Ref: testThread}, config.Limits{}))
	var freshCtx context.Context
	var takenLease *Lease
	for takenLease == nil { // A heartbeat may renew the lease in between.
		require.NoError(t, otherStore.exec(t.Context(), `UPDATE leases SET expires_at = 0`))
		freshCtx, takenLease = acquireLease(t, otherStore, "work")
	}
	require.NoError(t, takenLease.SaveAttempt(freshCtx, testThread, Attempt{Key: "step", State: "fresh"}))
	require.NoError(t, takenLease.SaveChange(freshCtx, "s", Change{Patch: []byte("fresh\x00\xff")}))

	uncancelledCtx := context.WithoutCancel(staleCtx)
	require.ErrorIs(t, pausedLease.SaveChange(uncancelledCtx, "s", Change{Patch: []byte("stale")}), ErrLeaseLost)
	require.ErrorIs(t,
		pausedLease.FenceTranscripts(s.NewTranscripts(nil)).Append(uncancelledCtx, "s", session.NewNote("stale")),
		ErrLeaseLost)
	require.ErrorIs(t, pausedLease.EndSession(uncancelledCtx, "s", Failed, "stale"), ErrLeaseLost)
	require.ErrorIs(t, pausedLease.DeleteAttempt(uncancelledCtx, testThread, "step"), ErrLeaseLost)
	require.ErrorIs(t, pausedLease.SaveAttempt(uncancelledCtx, testThread, Attempt{Key: "step", State: "stale"}),
		ErrLeaseLost)
	require.ErrorIs(t, context.Cause(staleCtx), ErrLeaseLost)

	var state string
	require.True(t, must(otherStore.LoadAttempt(freshCtx, testThread, &state)))
	require.Equal(t, "fresh", state)
	require.Equal(t, "fresh\x00\xff", string(mustFirst(otherStore.GetChange(freshCtx, "s")).Patch))
	require.Equal(t, Running, mustFirst(otherStore.GetSession(freshCtx, "s")).Outcome)
	require.Empty(t, mustFirst(otherStore.NewTranscripts(nil).Read(freshCtx, "s", 0)))
	require.NoError(t, takenLease.DeleteAttempt(freshCtx, testThread, "step"))
	require.Empty(t, must(otherStore.GetUsage(freshCtx, testThread)).AttemptKey)
}

func testDirtyCounter(t *testing.T, s *Store, openStore openFunc) {
	ctx := t.Context()
	require.NoError(t, s.MarkDirty(ctx, testThread))
	require.Equal(t, 1, countConcurrentSuccesses(s, must(openStore()), func(s *Store) bool {
		return len(must(s.ClaimDirtyThreads(ctx, 9))) > 0
	}))

	row := must(s.GetThread(ctx, testThread))
	row.Title = "broken \xff\x00 text"
	require.NoError(t, s.MarkDirty(ctx, testThread))
	require.NoError(t, s.SaveEvaluation(ctx, row, time.Time{}))
	require.Equal(t, []thread.Ref{testThread}, must(s.ClaimDirtyThreads(ctx, 9)),
		"MarkDirty during an evaluation causes another")

	require.NoError(t, s.SaveEvaluation(ctx, must(s.GetThread(ctx, testThread)), time.Now().Add(1000*time.Hour)))
	require.Empty(t, must(s.ClaimDirtyThreads(ctx, 9)))
	require.Empty(t, must(s.ListBusyThreads(ctx)))
	require.NoError(t, s.SaveEvaluation(ctx, must(s.GetThread(ctx, testThread)), time.Now()))
	require.Eventually(t, func() bool { return len(must(s.ClaimDirtyThreads(ctx, 9))) == 1 }, time.Minute,
		time.Millisecond)

	fact := thread.Fact{Kind: thread.FactCancel, Event: 1 << 40}
	require.NoError(t, s.SaveFacts(ctx, testThread, fact, fact))
	require.Equal(t, []thread.Fact{fact}, must(s.ListFacts(ctx, testThread)))
}

func setPendingStep(t *testing.T, s *Store, ref thread.Ref, step string) {
	require.NoError(t, s.MarkDirty(t.Context(), ref))
	row := must(s.GetThread(t.Context(), ref))
	row.PendingKey, row.Queue, row.Priority, row.WaitingOn = step, QueueSessions, 2, thread.WaitingOnSamovar
	require.NoError(t, s.SaveEvaluation(t.Context(), row, time.Time{}))
}

func testBackoff(t *testing.T, s *Store, _ openFunc) {
	ctx := t.Context()
	setPendingStep(t, s, testThread, "first")
	require.NoError(t, s.SaveFailure(ctx, testThread, "down", time.Now().Add(time.Hour)))
	require.Equal(t, 1, must(s.IncrementErrorCount(ctx, testThread)), "SaveFailure does not increment the error count")
	setPendingStep(t, s, testThread, "first")
	require.Positive(t, must(s.GetThread(ctx, testThread)).Backoff)
	require.Equal(t, 2, must(s.IncrementErrorCount(ctx, testThread)))

	abortedThread := must(s.GetThread(ctx, testThread))
	abortedThread.PendingAbort = true
	require.NoError(t, s.SaveEvaluation(ctx, abortedThread, time.Time{}))
	require.Zero(t, must(s.GetThread(ctx, testThread)).Backoff, "an abort does not wait for the step's backoff")

	require.NoError(t, s.SaveFailure(ctx, testThread, "down", time.Now().Add(time.Hour)))
	setPendingStep(t, s, testThread, "second")
	require.Zero(t, must(s.GetThread(ctx, testThread)).Backoff)
	require.Equal(t, 1, must(s.IncrementErrorCount(ctx, testThread)))
}

func testDailyLimit(t *testing.T, s *Store, openStore openFunc) {
	ctx, otherStore := t.Context(), must(openStore())
	startedCount := countConcurrentSuccesses(s, otherStore, func(s *Store) bool {
		id := NewID()
		_, lease := acquireLease(t, s, id)
		err := lease.StartSession(ctx, Session{ID: id, Ref: testThread}, config.Limits{DailySessions: 3})
		return err == nil && s.RecordUsage(ctx, id, session.Usage{Turns: 1, Input: 10, USD: 0.5, Priced: true}) == nil
	})
	require.Equal(t, 3, startedCount)
	require.Equal(t, thread.Usage{ThreadSessions: 3, DaySessions: 3, DayUSD: 1.5},
		must(otherStore.GetUsage(ctx, testThread)))
	require.Equal(t, session.Usage{Turns: 1, Input: 10, USD: 0.5, Priced: true},
		must(s.ListSessions(ctx, 1, 0))[0].Usage)
}

func testTranscripts(t *testing.T, s *Store, openStore openFunc) {
	ctx, lease := acquireLease(t, s, "work")
	writer := lease.FenceTranscripts(s.NewTranscripts(text.NewRedactor([]string{"a-secret-token"})))
	reader := must(openStore()).NewTranscripts(nil)
	require.ErrorContains(t, reader.Append(ctx, "s", session.NewNote("unfenced")), "no lease")
	require.Equal(t, 8, countConcurrentSuccesses(s, s, func(*Store) bool {
		return writer.Append(ctx, "s", session.NewNote("\x00 a-secret-token")) == nil
	}))
	entries, nextOffset, err := reader.Read(ctx, "s", 0)
	require.NoError(t, err)
	require.Len(t, entries, 8)
	require.NotContains(t, entries[0].Text, "a-secret-token")

	require.NoError(t, writer.Append(ctx, "s", session.NewNote("last")))
	entries = mustFirst(reader.Read(ctx, "s", nextOffset))
	require.Len(t, entries, 1)
	require.Equal(t, "last", entries[0].Text)
}

func testFairScheduling(t *testing.T, s *Store, _ openFunc) {
	ctx := t.Context()
	for number := range int64(12) {
		setPendingStep(t, s, thread.Ref{Repo: "acme/busy", Number: number + 1}, "step")
	}
	interruptedRef := thread.Ref{Repo: "acme/busy", Number: 12}
	_, lease := acquireLease(t, s, "earlier")
	require.NoError(t, lease.SaveAttempt(ctx, interruptedRef, Attempt{Key: "step"}))
	setPendingStep(t, s, testThread, "step")

	processedRefs := make(chan thread.Ref, 100)
	queue := must(s.StartDispatcher(ctx, 1, slog.New(slog.DiscardHandler),
		func(ctx context.Context, ref thread.Ref, _ QueueName) {
			if row, _ := s.GetThread(ctx, ref); row.PendingKey != "" {
				row.PendingKey = ""
				_ = s.SaveEvaluation(ctx, row, time.Time{})
				processedRefs <- ref
			}
		}))
	defer func() { require.NoError(t, queue.Stop(ctx)) }()
	var order []thread.Ref
	for deadline := time.Now().Add(time.Minute); len(order) < 13; {
		require.NoError(t, queue.Dispatch(ctx))
		select {
		case ref := <-processedRefs:
			order = append(order, ref)
		case <-time.After(100 * time.Millisecond):
			require.True(t, time.Now().Before(deadline), order)
		}
	}
	require.Equal(t, interruptedRef, order[0], "an interrupted attempt runs first")
	require.Contains(t, order[:4], testThread, "a busy repository does not keep another waiting")
}

func testPriorityChange(t *testing.T, s *Store, _ openFunc) {
	ctx := t.Context()
	processedRefs, proceedSignal := make(chan thread.Ref, 100), make(chan struct{})
	queue := must(s.StartDispatcher(ctx, 1, slog.New(slog.DiscardHandler),
		func(ctx context.Context, ref thread.Ref, _ QueueName) {
			processedRefs <- ref
			select {
			case <-proceedSignal:
			case <-ctx.Done():
			}
		}))
	defer func() { require.NoError(t, queue.Stop(ctx)) }()
	refs := []thread.Ref{{Repo: "acme/a", Number: 1}, {Repo: "acme/b", Number: 1}, {Repo: "acme/c", Number: 1}}
	for i, ref := range refs {
		setPendingStep(t, s, ref, "step")
		require.NoError(t, queue.Dispatch(ctx))
		if i == 0 {
			<-processedRefs
		}
	}
	urgentThread := must(s.GetThread(ctx, refs[2]))
	urgentThread.Priority = 0
	require.NoError(t, s.SaveEvaluation(ctx, urgentThread, time.Time{}))
	require.NoError(t, queue.Dispatch(ctx))
	proceedSignal <- struct{}{}
	require.Equal(t, refs[2], <-processedRefs)
}

func hasPromptSource(t *testing.T, s *Store, ref thread.Ref) bool {
	_, found, err := s.GetPromptSource(t.Context(), ref, "key")
	require.NoError(t, err)
	return found
}

func testReusedRepositoryName(t *testing.T, s *Store, _ openFunc) {
	ctx, otherRef := t.Context(), thread.Ref{Repo: testThread.Repo + "s", Number: 1}
	getKeptState := func(ref thread.Ref) []any {
		return []any{len(must(s.ListFacts(ctx, ref))), hasPromptSource(t, s, ref)}
	}
	for _, ref := range []thread.Ref{testThread, otherRef} {
		require.NoError(t, s.SaveFacts(ctx, ref, thread.Fact{Kind: thread.FactReacted}))
		require.NoError(t, s.SavePromptSource(ctx, ref, "key", nil))
	}
	for range 2 {
		require.Empty(t, must(s.RecordRepositoryIdentity(ctx, testThread.Repo, "first")))
		require.Equal(t, []any{1, true}, getKeptState(testThread))
	}
	require.Empty(t, must(s.RecordRepositoryIdentity(ctx, strings.ToUpper(testThread.Repo), "second")))
	require.Equal(t, []any{0, false}, getKeptState(testThread))
	require.Equal(t, []any{1, true}, getKeptState(otherRef))
}

func testRename(t *testing.T, s *Store, _ openFunc) {
	ctx, renamedRef := t.Context(), thread.Ref{Repo: "Acme/Renamed", Number: testThread.Number}
	require.Empty(t, must(s.RecordRepositoryIdentity(ctx, testThread.Repo, "first")))
	_, lease := acquireLease(t, s, ThreadLeaseName(testThread))
	require.NoError(t, s.MarkDirty(ctx, testThread, renamedRef))
	require.NoError(t, s.SaveFacts(ctx, testThread, thread.Fact{Kind: thread.FactReacted}))
	require.NoError(t, s.SavePromptSource(ctx, testThread, "key", nil))
	require.NoError(t, s.SavePromptSource(ctx, renamedRef, "another key", nil))
	require.NoError(t, lease.SaveAttempt(ctx, testThread, Attempt{Key: "step"}))
	require.NoError(t, lease.StartSession(ctx, Session{ID: "session", Ref: testThread}, config.Limits{}))

	require.Equal(t, testThread.Repo, must(s.RecordRepositoryIdentity(ctx, renamedRef.Repo, "first")))
	require.Equal(t, []string{testThread.Repo}, must(s.ListFormerNames(ctx, "first")))
	require.Len(t, must(s.ListOpenThreads(ctx)), 1)
	require.Len(t, must(s.ListFacts(ctx, renamedRef)), 1)
	require.True(t, hasPromptSource(t, s, renamedRef))
	usage := must(s.GetUsage(ctx, renamedRef))
	require.Equal(t, []any{"step", 1}, []any{usage.AttemptKey, usage.ThreadSessions})

	require.ErrorIs(t, lease.Renew(ctx), ErrLeaseLost)
	require.True(t, must(s.GetThread(ctx, renamedRef)).Working, "no second worker starts before the first has stopped")
	lease.Release()
	require.False(t, must(s.GetThread(ctx, renamedRef)).Working)

	require.Equal(t, "acme/renamed", must(s.RecordRepositoryIdentity(ctx, testThread.Repo, "first")))
	require.Len(t, must(s.ListFacts(ctx, testThread)), 1)

	upperCase := thread.Ref{Repo: strings.ToUpper(testThread.Repo), Number: testThread.Number}
	require.Empty(t, must(s.RecordRepositoryIdentity(ctx, upperCase.Repo, "first")))
	require.Len(t, must(s.ListFacts(ctx, upperCase)), 1)
	require.True(t, hasPromptSource(t, s, upperCase))
	require.Equal(t, "step", must(s.GetUsage(ctx, upperCase)).AttemptKey)
}

func testPruneSessionData(t *testing.T, s *Store, _ openFunc) {
	ctx, lease := acquireLease(t, s, "test")
	for i, id := range []string{"running", "old", "new"} {
		require.NoError(t, lease.StartSession(ctx, Session{ID: id, Ref: testThread}, config.Limits{}))
		require.NoError(t, s.exec(ctx, `UPDATE sessions SET started_at = $1 WHERE id = $2`, i+1, id))
		require.NoError(t, lease.SaveChange(ctx, id, Change{Patch: make([]byte, 1000)}))
		require.NoError(t, lease.FenceTranscripts(s.NewTranscripts(nil)).Append(ctx, id,
			session.Entry{Text: strings.Repeat("x", 1000)}))
		if id != "running" {
			require.NoError(t, lease.EndSession(ctx, id, Done, ""))
		}
	}
	require.NoError(t, s.PruneSessionData(ctx, 5000))
	for _, table := range []string{"changes", "transcripts"} {
		require.ElementsMatch(t, []string{"running", "new"}, must(s.queryRows(ctx, singleColumn[string], `SELECT session
			FROM `+table)))
	}
}

// testReports runs the queries of the front ends, which must be right on both databases too.
func testReports(t *testing.T, s *Store, _ openFunc) {
	setPendingStep(t, s, testThread, "step")
	ctx, lease := acquireLease(t, s, ThreadLeaseName(testThread))
	hourAgo, inAnHour := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	require.NoError(t,
		lease.StartSession(ctx, Session{ID: "s", Ref: testThread, Kind: session.Implement}, config.Limits{}))
	require.NoError(t, s.RecordUsage(ctx, "s", session.Usage{Turns: 1, Input: 10, USD: 2, Priced: true}))
	require.Len(t, must(s.ListActiveSessions(ctx)), 1)
	require.NoError(t, lease.EndSession(ctx, "s", Done, ""))
	require.NoError(t, s.AttributeSessionsToPull(ctx, testThread, 2))

	require.True(t, must(s.ListPendingThreads(ctx))[0].Working)
	require.Equal(t, []string{testThread.String()}, must(s.ListHeldLeases(ctx, "thread ")))
	require.EqualValues(t, 10, must(s.ListSessionTotals(ctx))[0].Usage.Input)
	require.Equal(t, 1, must(s.CountThreadSummaries(ctx, thread.WaitingOnSamovar)))
	require.Equal(t, "s", must(s.ListThreadSummaries(ctx, thread.WaitingOnSamovar, 9, 0))[0].LastSession.ID)
	require.Len(t, must(s.FindSessions(ctx, SessionFilter{Thread: testThread}, 9, 0)), 1)
	require.Equal(t, 1, must(s.ListSpendSince(ctx, time.Now().AddDate(0, 0, -1)))[0].Sessions)
	require.EqualValues(t, 2, must(s.ListPullCosts(ctx))[0].Usage.USD)
	require.EqualValues(t, 10, must(s.GetSpendTotal(ctx)).Tokens)
	require.Len(t, must(s.ListSessionsEndedBetween(ctx, hourAgo, inAnHour)), 1)
	require.Empty(t, must(s.ListMergedBetween(ctx, hourAgo, inAnHour)))

	require.NoError(t, lease.SaveBacklogRun(ctx, BacklogRun{ID: "run", Outcome: Running}))
	require.Equal(t, Running, must(s.ListBacklogRuns(ctx, 9))[0].Outcome)
	require.NoError(t, s.RequestBacklog(ctx, testThread.Repo, "key"))
	require.NoError(t, s.CompleteBacklogRequest(ctx, must(s.ListBacklogRequests(ctx))[0]))
	require.Empty(t, must(s.ListBacklogRequests(ctx)))
	require.False(t, must(s.HasBacklogCommit(ctx, "abc")))
	require.True(t, must(s.ValidateToken(ctx, LinkToken, must(s.IssueToken(ctx, LinkToken)))))
	box := Mailbox[string]{Store: s, Name: "box"}
	require.NoError(t, box.Post(ctx, Mail[string]{ID: "mail", Topic: "topic", Item: "hello"}))
	require.Len(t, must(box.ListPending(ctx)), 1)
	require.NoError(t, box.MarkDone(ctx, "mail", 1<<40))
	require.Equal(t, "hello", must(box.FindByReceipt(ctx, 1<<40)).Item)
	require.NoError(t, s.PruneMail(ctx, inAnHour))

	require.NoError(t, s.PruneHistory(ctx, inAnHour))
	require.NoError(t, s.PruneChecks(ctx, inAnHour))
	require.Equal(t, map[string]bool{"s": true}, must(s.ListRetainedSessionIDs(ctx)))
	require.Equal(t, map[string]bool{testThread.Repo: true}, must(s.ListBusyRepositories(ctx)))
}

func testNewerSchema(t *testing.T, s *Store, openStore openFunc) {
	ctx := t.Context()
	require.NoError(t, s.exec(ctx, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`))
	// An upgrade would restore these rows.
	require.NoError(t, s.exec(ctx, `DELETE FROM river_migration`))
	_, err := openStore()
	require.ErrorContains(t, err, "the database has format 9999")
	require.Zero(t, mustFirst(s.queryRow(ctx, singleColumn[int], `SELECT COUNT(*) FROM river_migration`)))
}
