// Package enginetest sets up an engine's task with a real sandbox and a scripted model.
package enginetest

import (
	"bytes"
	"image"
	"image/png"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/session"
	"samovar/internal/testkit/scripted"
)

// NewTask returns a task to implement something on the built-in engine, without a sandbox, and its model's server.
func NewTask(t testing.TB, provider string, script scripted.Script) (engine.Task, *scripted.Server) {
	t.Helper()
	server := scripted.Start(script)
	t.Cleanup(func() {
		server.Close()
		require.Empty(t, server.TakeViolations())
	})
	return engine.Task{
		ID: "one", Kind: session.Implement, SubmitTools: []string{session.SubmitChange},
		Settings: config.Settings{Engine: "builtin", Model: server.Model(provider)},
		Limits:   config.Limits{SessionTime: 3 * time.Minute, SessionTurns: 100},
		System:   "The fixed brief.", Instructions: "The house rules.", Prompt: "Fix the greeting.",
		Transcripts: session.NewFileTranscripts(t.TempDir(), nil),
	}, server
}

// ListEntries returns the entries of one type in a task's transcript.
func ListEntries(t testing.TB, task engine.Task, of session.Type) []session.Entry {
	t.Helper()
	allEntries, _, err := task.Transcripts.Read(t.Context(), task.ID, 0)
	require.NoError(t, err)
	var entries []session.Entry
	for _, e := range allEntries {
		if e.Type == of {
			entries = append(entries, e)
		}
	}
	return entries
}

// RequireFailure requires err to be a Failure with the cause.
func RequireFailure(t testing.TB, err error, cause string) engine.Failure {
	t.Helper()
	var failure *engine.Failure
	require.ErrorAs(t, err, &failure)
	require.Equal(t, cause, failure.Cause, failure.Reason)
	return *failure
}

// NewScreenshot returns a small PNG.
func NewScreenshot(t testing.TB) session.Image {
	t.Helper()
	var data bytes.Buffer
	require.NoError(t, png.Encode(&data, image.NewGray(image.Rect(0, 0, 32, 32))))
	return session.Image{Name: "shot.png", MIME: "image/png", Data: data.Bytes()}
}
