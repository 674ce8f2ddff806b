package web

import (
	"io/fs"
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/evidence"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/thread"
)

func TestTemplates_RenderAll(t *testing.T) {
	f := newFixture(t).signIn()
	require.Contains(t, f.getPage(200, "/"), "Open an issue")

	f.Config.Backlogs = []config.Backlog{{Repo: "acme/shop", File: "TASKS.md"}}
	_, _, err := f.store.TryAcquireLease(t.Context(), servingLeasePrefix+"127.0.0.1:7 node-a")
	require.NoError(t, err)
	f.saveThread(store.Thread{Ref: newRef(1), Title: "Open thread", WaitingOn: thread.WaitingOnPerson})
	f.saveThread(store.Thread{
		Ref: newRef(2), Title: "Merged thread", WaitingOn: thread.WaitingEnded, IsPull: true, Merged: true,
	})
	f.saveSession(store.Session{
		ID: "merged", Ref: newRef(3), Pull: 2, Kind: session.Implement, Outcome: store.Done, Usage: newPricedUsage(1),
	})
	f.saveSession(store.Session{ID: "s", Ref: newRef(1), Kind: session.Implement, Outcome: store.Failed})
	message := newAssistantEntry("Reply", session.ToolCall{ID: "1", Name: "shell", Arguments: "{}"})
	message.Message.Thoughts = []session.Thought{{Text: "Reasoning"}}
	f.appendEntries("s", session.Entry{Type: session.TypeStart, Start: &session.Start{Prompt: "Prompt"}}, message,
		session.Entry{Type: session.TypeOutcome, Outcome: &session.Outcome{Result: &session.Result{
			Review: &session.Verdict{Summary: "Review summary"},
		}}})
	require.NoError(t, f.lease.SaveChange(t.Context(), "s", store.Change{
		Patch:  []byte("diff --git a/a.go b/a.go\n--- a/a.go\n+++ b/a.go\n@@ -1 +1 @@\n-a\n+b\n"),
		Report: &evidence.Report{Checks: []evidence.Check{{Command: "make check", Passed: true}}},
	}))

	testCases := map[string]struct {
		status         int
		path, expected string
	}{
		"backlog.html":       {200, "/backlog", "TASKS.md"},
		"board.html":         {200, "/", "Open thread.*Merged thread"},
		"column.html":        {200, "/threads/person", "Open thread"},
		"error.html":         {404, "/missing", "Page not found"},
		"health.html":        {200, "/health", "node-a"},
		"layout.html":        {200, "/", "Sign out"},
		"session.html":       {200, "/sessions/s", "Retry.*Prompt.*Reasoning.*Reply.*shell"},
		"session_parts.html": {200, "/sessions/s", "Review summary.*a.go.*make check"},
		"sessions.html":      {200, "/sessions", "acme/shop#1"},
		"spend.html":         {200, "/spend", "Merged thread"},
	}
	names, err := fs.Glob(embeddedFiles, "templates/*")
	require.NoError(t, err)
	require.Len(t, names, len(testCases), "each template file needs a case")
	for _, name := range names {
		c := testCases[path.Base(name)]
		require.Regexp(t, c.expected, extractText(f.getPage(c.status, c.path)), name)
	}
}
