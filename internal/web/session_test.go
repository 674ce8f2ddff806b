package web

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/evidence"
	"samovar/internal/session"
	"samovar/internal/store"
)

const nextPattern = `data-next="([^"]+)"`

func TestSessionPage_RefreshReturnsOnlyNewSteps(t *testing.T) {
	f := newFixture(t).signIn()
	f.saveSession(store.Session{ID: "s", Ref: newRef(1)})
	require.Contains(t, f.getPage(200, "/sessions/s"), "Preparing the sandbox")
	f.appendEntries("s", session.Entry{Type: session.TypeStart, Start: &session.Start{Prompt: "The task"}},
		newAssistantEntry("First **words**.", session.ToolCall{
			ID: "1", Name: "shell", Arguments: `{"timeout": 5, "command": "make test"}`,
		}))
	page := f.getPage(200, "/sessions/s")
	require.Contains(t, page, "First <strong>words</strong>")
	require.Contains(t, extractText(page), "shell make test timeout 5 Working")

	nextPath := "/sessions/s" + f.findSubmatch(page, nextPattern)
	f.appendEntries("s", newToolResultEntry("1", "all green"), newAssistantEntry("Second words."))
	page = f.getPage(200, nextPath)
	require.NotContains(t, page, "First")
	require.Contains(t, extractText(page), "shell make test timeout 5 result all green Second words.")

	// The page also changes when the minute does, which cannot happen twice in a row.
	isUnchanged := false
	for range 2 {
		response, err := f.client.Get(f.url + "/sessions/s" + f.findSubmatch(f.getPage(200, "/sessions/s"),
			nextPattern))
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		isUnchanged = isUnchanged || response.StatusCode == 204
	}
	require.True(t, isUnchanged)

	nextPath = "/sessions/s" + f.findSubmatch(page, nextPattern)
	require.NoError(t, f.lease.EndSession(t.Context(), "s", store.Failed, "It ran out of turns."))
	require.Contains(t, f.getPage(200, nextPath), "It ran out of turns.")
}

// countingTranscripts counts the entries that are read.
type countingTranscripts struct {
	session.Transcripts
	entries atomic.Int64
}

func (c *countingTranscripts) Read(ctx context.Context, id string, offset int64) ([]session.Entry, int64, error) {
	entries, nextOffset, err := c.Transcripts.Read(ctx, id, offset)
	c.entries.Add(int64(len(entries)))
	return entries, nextOffset, err
}

func TestSessionPage_CachesAndPaginatesTranscript(t *testing.T) {
	f := newFixture(t)
	countingReader := &countingTranscripts{Transcripts: f.Transcripts}
	f.Transcripts = countingReader
	f.signIn().saveSession(store.Session{ID: "s", Ref: newRef(1)})
	const calls = 2*stepsPerPage + 10
	hugeOutput := strings.Repeat("a line of output\n", 20_000)
	for i := range calls {
		output := "short"
		if i == calls-1 {
			output = hugeOutput
		}
		f.appendEntries("s", newAssistantEntry("", session.ToolCall{
			ID: "same", Name: "shell", Arguments: fmt.Sprintf(`{"command": "step %d."}`, i),
		}), newToolResultEntry("same", output))
	}
	latestPage := f.getPage(200, "/sessions/s")
	require.Equal(t, stepsPerPage, strings.Count(latestPage, `<li id="step-`))
	require.Less(t, len(latestPage), len(hugeOutput)/2)
	require.Contains(t, f.getPage(200, f.findSubmatch(latestPage, `href="([^"]+)">Show all of it`)), hugeOutput)

	earlierPage := f.getPage(200, "/sessions/s"+f.findSubmatch(latestPage, `href="([^"]+)">↑ 160 earlier steps`))
	require.Regexp(t, `(?s)step 10\..*step 159\..*Later steps`, earlierPage)
	require.Contains(t, earlierPage, `data-every="0"`, "only the last page refreshes")
	require.EqualValues(t, 2*calls, countingReader.entries.Load())

	for _, path := range []string{
		"/sessions/other", "/sessions/s/steps/-1", "/sessions/s/steps/999", "/sessions/s/images/0", "/sessions/%ff",
	} {
		f.getPage(404, path)
	}
}

func TestPages_EscapeUntrustedText(t *testing.T) {
	f := newFixture(t).signIn()
	const markup = `"><script>alert(1)</script><img src=x onerror=alert(1)>`
	prose := markup + "\n\n[a](javascript:alert(1)) ![b](https://pictures.invalid/b.png) [c](/sign-out) " +
		webhookSecret
	f.saveThread(store.Thread{
		Ref: newRef(1), Title: markup, Reason: markup, URL: "javascript:alert(1)", WaitingOn: "person",
	})
	f.saveSession(store.Session{
		ID: "s", Ref: newRef(1), Title: markup, Model: markup, Outcome: store.GateFailed, Reason: markup,
	})
	f.appendEntries("s", session.Entry{Type: session.TypeStart, Start: &session.Start{Prompt: markup}},
		session.NewNote(markup),
		newAssistantEntry(prose, session.ToolCall{ID: "1", Name: markup, Arguments: markup}),
		newToolResultEntry("1", markup),
		session.Entry{Type: session.TypeOutcome, Outcome: &session.Outcome{Result: &session.Result{
			Review: &session.Verdict{Summary: prose, Comments: []session.Finding{{Path: markup, Body: prose}}},
		}}})
	require.NoError(t, f.lease.SaveChange(t.Context(), "s", store.Change{
		Patch: []byte("diff --git a/a.js b/a.js\n--- a/a.js\n+++ b/a.js\n@@ -1 +1,2 @@\n-a\n+" + markup +
			"\n+key = " + webhookSecret + "\n"),
		Report: &evidence.Report{
			Failure: &evidence.Failure{Gate: "checks", Output: markup}, Checks: []evidence.Check{{Command: markup}},
		},
	}))
	for _, path := range []string{"/", "/sessions", "/sessions/s"} {
		page := f.getPage(200, path)
		require.Contains(t, page, "&lt;script&gt;alert(1)", path)
		for _, forbiddenText := range []string{
			"<script>", "<img src=x", `href="javascript`, `src="https`, `href="/sign-out`, "secret-of",
		} {
			require.NotContains(t, page, forbiddenText, path)
		}
	}
	for _, path := range []string{"/sessions/s/patch", "/sessions/s/steps/1"} {
		body, header := f.sendRequest(200, "GET", path, "")
		require.Contains(t, body, markup)
		require.NotContains(t, body, webhookSecret)
		require.Equal(t, []string{"text/plain; charset=utf-8", "nosniff"}, []string{
			header.Get("Content-Type"), header.Get("X-Content-Type-Options"),
		})
	}
}

func TestParseDiff_HandlesRenamedBinaryLargeAndCorruptFiles(t *testing.T) {
	d := parseDiff(
		"diff --git a/a.py b/b.py\nsimilarity index 50%\nrename from a.py\nrename to b.py\n--- a/a.py\n+++ b/b.py\n" +
			"@@ -7,2 +7,2 @@ def f():\n same\n--- old\n+return 'x#' # why\u202e\r\n\\ No newline at end of file\n" +
			"diff --git a/logo.png b/logo.png\nnew file mode 100644\nindex 0000000..1111111\nGIT binary patch\n" +
			"literal 1\nIcmZPo000310RR91\n\n" +
			"diff --git a/big.txt b/big.txt\n--- a/big.txt\n+++ b/big.txt\n@@ -0,0 +1,5000 @@\n" +
			strings.Repeat("+x\n",
				5000) +
			"diff --git a/torn b/torn\n--- a/torn\n+++ b/torn\n@@ -1,9 +1,9 @@\n-a\n")
	require.Equal(t, []int{5001, 2}, []int{d.Added, d.Deleted})
	require.Equal(t, []diffFile{
		{Path: "logo.png", Note: "new", HiddenReason: "A binary file."},
		{Path: "big.txt", HiddenReason: "Too large to show here.", Added: 5000},
		{Path: "a/torn b/torn", HiddenReason: "This part of the patch cannot be read.", Deleted: 1},
	}, d.Files[1:])
	require.Equal(t, []string{"b.py", "was a.py"}, []string{d.Files[0].Path, d.Files[0].Note})
	require.Equal(t, []diffLine{
		{"same", 7, 7, []token{{"", "same"}}},
		{"del", 8, 0, []token{{"", "-- old"}}},
		{
			"add", 0, 8, []token{
				{}, {"keyword", "return"}, {"", " "}, {"string", "'x#'"}, {}, {"comment", " # why‹U+202E›"}, {},
			},
		},
	}, d.Files[0].Lines[1:])
	require.Empty(t, parseDiff("").Files)
}

func FuzzParseDiff_RespectsLimits(f *testing.F) {
	f.Add("diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1,2 @@\n-old\n+new\n+more\n")
	f.Add("diff --git a/a b/b\nrename from a\nrename to b\ndiff --git a/c b/c\nGIT binary patch\nliteral 0\n")
	f.Add(strings.Repeat("diff --git a/a b/a\n", maxDiffFiles+1))
	f.Fuzz(func(t *testing.T, patch string) {
		d := parseDiff(patch)
		require.LessOrEqual(t, len(d.Files), maxDiffFiles)
		require.LessOrEqual(t, d.Added+d.Deleted, strings.Count(patch, "\n"))
	})
}
