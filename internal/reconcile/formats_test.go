package reconcile

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// firstRelease holds the data that the first release left when it was killed just after announcing a pull request.
// These files must never change: every later release has to read them.
const firstRelease = "testdata/first-release"

func readFixture(t *testing.T, name string) []byte {
	content, err := os.ReadFile(filepath.Join(firstRelease, name))
	require.NoError(t, err)
	return content
}

// decodeStrictly fails on unknown fields, so that a renamed field is not dropped silently.
func decodeStrictly(t *testing.T, encodedJSON []byte, target any) {
	decoder := json.NewDecoder(bytes.NewReader(encodedJSON))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(target))
}

// Each line of step_keys.jsonl has a snapshot and the step that the first release returned for it.
func TestFirstRelease_IdempotencyKeysAreUnchanged(t *testing.T) {
	lines := slices.Collect(bytes.Lines(readFixture(t, "step_keys.jsonl")))
	require.NotEmpty(t, lines)
	for _, line := range lines {
		var expected struct {
			Kind     thread.StepKind
			Key      string
			Snapshot thread.Snapshot
		}
		decodeStrictly(t, line, &expected)
		t.Run(string(expected.Kind), func(t *testing.T) {
			decision := thread.Next(&expected.Snapshot)
			require.NotNil(t, decision.Step, decision.Reason)
			require.Equal(t, expected.Kind, decision.Step.Kind())
			require.Equal(t, expected.Key, decision.Step.Key())
		})
	}
}

func TestFirstRelease_InFlightAttemptResumes(t *testing.T) {
	ctx, dir, ref := t.Context(), t.TempDir(), thread.Ref{Repo: "maintainer/shop8", Number: 1}
	oldDB, err := sql.Open("sqlite", filepath.Join(dir, "samovar.db"))
	require.NoError(t, err)
	_, err = oldDB.ExecContext(ctx, string(readFixture(t, "samovar.sql")))
	require.NoError(t, err)
	require.NoError(t, oldDB.Close())
	db, err := store.Open(ctx, dir, "")
	require.NoError(t, err)
	defer db.Close()

	row, err := db.GetThread(ctx, ref)
	require.NoError(t, err)
	var storedJSON json.RawMessage
	_, err = db.LoadAttempt(ctx, ref, &storedJSON)
	require.NoError(t, err)
	var attempt storedAttempt
	decodeStrictly(t, storedJSON, &attempt)
	require.Equal(t, "a42c5e77649188368c70e44249e95bf5d5c58c3d", attempt.Commit)
	savedJSON, err := json.Marshal(attempt)
	require.NoError(t, err)
	require.JSONEq(t, string(storedJSON), string(savedJSON), "saving the attempt again must not change it")
	require.Equal(t, row.PendingKey, attempt.Step.Key())

	entries, _, err := session.NewFileTranscripts(firstRelease, nil).Read(ctx, attempt.ID, 0)
	require.NoError(t, err)
	require.Len(t, entries, 7)
	require.Equal(t, attempt.Result.Result, *entries[6].Outcome.Result)

	var comments []thread.Event
	require.NoError(t, json.Unmarshal(readFixture(t, "comments.json"), &comments))
	for i := range comments {
		comments[i].Kind = thread.EventComment
	}
	users := []thread.User{comments[1].Actor}
	snap := &thread.Snapshot{
		Ref: ref, Title: row.Title, Body: "The total of 2 and 3 should be 5, but the shop shows -1.",
		Events: comments[:2],
		Policy: thread.Policy{
			Implementer: comments[0].Actor, AllowedAuthors: users, Approvers: users, ApprovalRequired: true,
		},
	}
	snap.Facts, err = db.ListFacts(ctx, ref)
	require.NoError(t, err)
	require.Equal(t, attempt.Step, thread.Next(snap).Step,
		"the approval is still valid, and leads to a step with the same key")
	snap.Events = comments
	require.Equal(t, thread.StatusPRReady, thread.Next(snap).Status)
}
