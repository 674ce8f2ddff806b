package session_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/session"
	"samovar/internal/text"
)

func TestRead_SkipsPartialLine(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "sessions")
	files, path := session.NewFileTranscripts(dir, nil), filepath.Join(dir, "a.jsonl")
	require.NoError(t, files.Append(t.Context(), "a", session.NewNote("one")))
	fullContent, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(fullContent, fullContent[:20]...), 0o644))

	entries, nextOffset, err := files.Read(t.Context(), "a", 0)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.NoError(t, files.Append(t.Context(), "a", session.NewNote("two")))
	entries, _, err = files.Read(t.Context(), "a", nextOffset)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.Equal(t, "two", entries[0].Text)

	fileInfo, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), fileInfo.Mode())
}

func TestRead_RejectsNewerFormatAndInvalidID(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "new.jsonl"), []byte(`{"v":99}`+"\n"), 0o600))
	_, _, err := session.NewFileTranscripts(dir, nil).Read(t.Context(), "new", 0)
	require.ErrorContains(t, err, "upgrade")
	_, _, err = session.NewFileTranscripts(dir, nil).Read(t.Context(), "../new", 0)
	require.ErrorContains(t, err, "not a session id")
}

func TestEncode_RedactsCopy(t *testing.T) {
	const secret = "a-very-secret-token"
	e := session.Entry{
		Text: secret, Start: &session.Start{Prompt: secret}, Tool: &session.ToolResult{Text: secret},
		ImageFallback: &session.ImageFallback{Text: secret},
		Message: &session.Message{
			Text: secret, Calls: []session.ToolCall{{Arguments: secret}}, Thoughts: []session.Thought{{Text: secret}},
		},
		Outcome: &session.Outcome{Reason: secret, Result: &session.Result{
			Proposal: &session.Proposal{Plan: secret}, Change: &session.Change{Title: secret},
			Reply:  &session.Reply{Text: secret},
			Review: &session.Verdict{Comments: []session.Finding{{Body: secret}}},
		}},
	}
	line, err := session.Encode(e, text.NewRedactor([]string{secret}).Redact)
	require.NoError(t, err)
	require.NotContains(t, string(line), secret)
	require.Equal(t, secret, e.Message.Calls[0].Arguments)
	require.Equal(t, secret, e.Outcome.Result.Change.Title)
}

func TestUsageAdd_IsPricedOnlyIfEveryPartIs(t *testing.T) {
	pricedUsage, unpricedUsage := session.Usage{Turns: 1, USD: 1, Priced: true}, session.Usage{Turns: 1}
	require.Equal(t, pricedUsage, session.Usage{}.Add(pricedUsage).Add(session.Usage{}))
	require.Equal(t, session.Usage{Turns: 3, USD: 2}, pricedUsage.Add(unpricedUsage).Add(pricedUsage))
	require.False(t, session.Usage{}.Add(session.Usage{}).Priced)
}
