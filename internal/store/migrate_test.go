package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/thread"
)

// createVersion4Database creates the schema of the first release, with a row of each type that it wrote to entries.
func createVersion4Database(t *testing.T, stateDir, databaseURL string) {
	ctx, dialect := t.Context(), goose.DialectSQLite3
	db, backend, err := openSQLite(stateDir)
	if databaseURL != "" {
		require.NoError(t, db.Close())
		dialect = goose.DialectPostgres
		db, backend, err = openPostgres(ctx, databaseURL)
	}
	require.NoError(t, err)
	defer backend.close()
	defer db.Close()
	must(must(newMigrationProvider(db, dialect)).UpTo(ctx, 4))

	const timestamp = `"2100-01-02T03:04:05.006+01:00"`
	for name, value := range map[string]string{
		"people https://git.example.com":  `{"author":3,"maintainer":2}`,
		"first seen 8":                    timestamp,
		"identity acme/shop":              `"8 created"`,
		"source acme/shop#1 key":          `[{"id":7,"text":"Fix it."}]`,
		"doubt thread acme/shop#1":        `2000000000`,
		"checks/tree/settings":            `{"passed":2}`,
		"last poll":                       timestamp,
		"pass link " + hashToken("token"): timestamp,
		"conversation telegram 42 7":      `{"session":"chat","questions":3,"last":` + timestamp + `}`,
		"telegram 42 since":               timestamp,
		"telegram 42 digest":              `{"at":"2027-01-01T00:00:00.000000007Z","tokens":9,"usd":0.5}`,
		"backlog acme/shop schedule": `{"stale_pull":true,
			"attempts":{"task":{"session":"abc","base":"b","head":"h","given_up":true}}}`,
		"backlog acme/shop work schedule": `{"schedule":"0 2 * * *","until":` + timestamp + `}`,
		"backlog-done-task-abc":           `{"title":"Add a README"}`,
	} {
		must(db.ExecContext(ctx, `INSERT INTO entries VALUES ($1, $2, 1)`, name, value))
	}
	for index, id := range []string{"abc-2", "abc", "other"} {
		must(db.ExecContext(ctx,
			`INSERT INTO sessions (id, repo, number, kind, title, engine, model, lease, day, started_at)
			VALUES ($1, 'acme/shop', 1, '', '', '', '', '', '', $2)`, id, index))
	}
	must(db.ExecContext(ctx, `INSERT INTO threads (repo, number, turn, pulse, due, dirty, look_at) VALUES
		('acme/shop', 1, 'ended', 'ci', 'key', 0, 0), ('acme/shop', 2, '', '', 'key end', 0, 0),
		('acme/shop', 3, '', '', 'look', 1, 1)`))
	must(db.ExecContext(ctx, `INSERT INTO attempts VALUES ('acme/shop', 1, 'key', TRUE, TRUE, '{}')`))
}

func testUpgradeFromVersion4(t *testing.T, databaseURL string) {
	ctx, stateDir := t.Context(), t.TempDir()
	createVersion4Database(t, stateDir, databaseURL)
	s := must(Open(ctx, stateDir, databaseURL))
	t.Cleanup(func() { _ = s.Close() })
	timestamp := time.Date(2100, 1, 2, 2, 4, 5, 6e6, time.UTC).Local()

	sessions := must(s.ListAttemptSessions(ctx, "abc"))
	require.Len(t, sessions, 2)
	require.Equal(t, []string{"abc", "abc-2"}, []string{sessions[0].ID, sessions[1].ID})
	require.True(t, must(s.GetUsage(ctx, testThread)).HasResult)
	for number, expected := range map[int64][]any{1: {"key", false}, 2: {"key", true}, 3: {"", false}} {
		row := must(s.GetThread(ctx, thread.Ref{Repo: testThread.Repo, Number: number}))
		require.Equal(t, expected, []any{row.PendingKey, row.PendingAbort})
	}
	require.Equal(t, "ci", must(s.GetThread(ctx, testThread)).CIFingerprint)
	require.Equal(t, []thread.Ref{{Repo: testThread.Repo, Number: 3}}, must(s.ClaimDirtyThreads(ctx, 9)))

	require.Equal(t, map[string]int64{"author": 3, "maintainer": 2},
		must(s.GetPinnedUsers(ctx, "https://git.example.com")))
	require.Equal(t, timestamp, must(s.RecordFirstSeen(ctx, 8, time.Now())))
	require.Equal(t, "Fix it.", mustFirst(s.GetPromptSource(ctx, testThread, "key"))[0].Text)
	require.Equal(t, timestamp, must(s.GetLastPoll(ctx)))
	require.True(t, must(s.ValidateToken(ctx, LinkToken, "token")))
	require.False(t, must(s.ValidateToken(ctx, BrowserToken, "token")))
	var checks struct{ Passed int }
	require.True(t, must(CheckCache{s}.Get(ctx, "checks/tree/settings", &checks)))
	require.Equal(t, 2, checks.Passed)
	_, threadLease := acquireLease(t, s, ThreadLeaseName(testThread))
	require.Equal(t, 2*time.Second, must(threadLease.GetPendingWrite(ctx)))

	require.Equal(t, Conversation{"chat", 3, timestamp}, must(s.GetConversation(ctx, "telegram 42 7")))
	require.Equal(t, timestamp, must(s.RecordNotifySince(ctx, "telegram 42", time.Now())))
	require.Equal(t, SpendTotal{time.Date(2027, 1, 1, 0, 0, 0, 7, time.UTC).Local(), 9, 0.5},
		must(s.LoadDigestStart(ctx, "telegram 42")))

	_, backlogLease := acquireLease(t, s, "backlog acme/shop schedule")
	require.Equal(t, BacklogState{
		IsPullStale: true,
		Attempts:    map[string]BacklogAttempt{"task": {ID: "abc", Base: "b", Head: "h", MarkedFailed: true}},
	}, mustFirst(backlogLease.GetBacklogState(ctx)), "a branch may be called schedule")
	require.Equal(t, timestamp, must(s.GetScheduleProgress(ctx, "backlog acme/shop work", "0 2 * * *")))
	var outcome struct{ Title string }
	require.True(t, must(s.LoadTaskOutcome(ctx, "backlog-done-task-abc", &outcome)))
	require.Equal(t, "Add a README", outcome.Title)

	require.Equal(t, testThread.Repo, must(s.RecordRepositoryIdentity(ctx, "acme/renamed", "8 created")))
}

// testTypedTables writes each row twice, since the second write takes the ON CONFLICT path.
func testTypedTables(t *testing.T, s *Store, _ openFunc) {
	ctx, lease := acquireLease(t, s, "work")
	for n := int64(1); n <= 2; n++ {
		timestamp := time.UnixMilli(n)
		require.EqualValues(t, 1, must(s.PinTaskIssue(ctx, "message", n)))
		require.NoError(t, s.SaveLastPoll(ctx, timestamp))
		require.Equal(t, timestamp, must(s.GetLastPoll(ctx)))
		users := map[string]int64{fmt.Sprint("user", n): n}
		require.NoError(t, s.SavePinnedUsers(ctx, "url", users))
		require.Equal(t, users, must(s.GetPinnedUsers(ctx, "url")))
		conversation := Conversation{"session", int(n), timestamp}
		require.NoError(t, s.SaveConversation(ctx, "chat", conversation))
		require.Equal(t, conversation, must(s.GetConversation(ctx, "chat")))
		total := SpendTotal{timestamp, n, 0.5}
		require.NoError(t, s.SaveDigestStart(ctx, "bot", total))
		require.Equal(t, total, must(s.LoadDigestStart(ctx, "bot")))
		require.NoError(t, s.SaveScheduleProgress(ctx, "backlog", "@daily", timestamp))
		require.Equal(t, timestamp, must(s.GetScheduleProgress(ctx, "backlog", "@daily")))
		require.NoError(t, lease.SaveBacklogState(ctx, BacklogState{IsPullStale: n == 2}))
		require.Equal(t, n == 2, mustFirst(lease.GetBacklogState(ctx)).IsPullStale)
		require.NoError(t, lease.SavePendingWrite(ctx, time.Duration(n)*time.Second))
		require.Equal(t, time.Duration(n)*time.Second, must(lease.GetPendingWrite(ctx)))
		var outcome int64
		require.NoError(t, s.SaveTaskOutcome(ctx, "key", n))
		require.True(t, must(s.LoadTaskOutcome(ctx, "key", &outcome)))
		require.Equal(t, n, outcome)
	}
	require.Zero(t, must(s.GetScheduleProgress(ctx, "backlog", "@hourly")))
	require.NoError(t, lease.DeletePendingWrite(ctx))
	require.Zero(t, must(lease.GetPendingWrite(ctx)))

	require.NoError(t, lease.StartSession(ctx, Session{ID: "gone", Ref: testThread}, config.Limits{}))
	require.NoError(t, lease.SaveAttempt(ctx, testThread, Attempt{Key: "step"}))
	require.NoError(t, s.DiscardThreadWork(ctx, testThread, "deleted"))
	require.Equal(t, Cancelled, mustFirst(s.GetSession(ctx, "gone")).Outcome)
	require.Empty(t, must(s.GetUsage(ctx, testThread)).AttemptKey)
}
