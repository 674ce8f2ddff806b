//go:build !unit

package builtin_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/engine/builtin"
	"samovar/internal/testkit/enginetest"
	"samovar/internal/testkit/sandboxtest"
	"samovar/internal/testkit/scripted"
)

func TestFileTools_NeverMixEncodings(t *testing.T) {
	t.Parallel()
	const latin1, declaredLatin1 = "bl\xe5 a\n", "# coding: latin-1\nx\n"
	tests := []struct {
		tool, content, oldText, newText string
		// With expectedError, the file must be unchanged.
		expectedError, expectedContent string
	}{
		{"edit_file", latin1, "a", "ø", "not UTF-8", latin1},
		{"edit_file", latin1, "a", "b", "", "bl\xe5 b\n"},
		{"edit_file", "\xff\xfea\x00", "a", "bc", "UTF-16", "\xff\xfea\x00"},
		{"edit_file", declaredLatin1, "x", "ø", "declares the encoding latin-1", declaredLatin1},
		{
			"edit_file", `<?xml encoding="ISO-8859-1"?><a/>`, "a/", "ø/", "ISO-8859-1",
			`<?xml encoding="ISO-8859-1"?><a/>`,
		},
		{"edit_file", "open(encoding='latin-1') # x", "x", "ø", "", "open(encoding='latin-1') # ø"},
		{"write_file", latin1, "", "blå b\n", "not UTF-8", latin1},
		{"write_file", "\xff\xfea\x00", "", "b", "not UTF-8", "\xff\xfea\x00"},
		{"write_file", declaredLatin1, "", declaredLatin1 + "ø", "declares the encoding latin-1", declaredLatin1},
		{"write_file", declaredLatin1, "", "# coding: utf-8\nø", "", "# coding: utf-8\nø"},
	}
	files := map[string]string{}
	var replies []scripted.Reply
	for i, test := range tests {
		name := fmt.Sprint("file", i)
		files[name] = test.content
		args := scripted.Args{"path": name, "content": test.newText}
		if test.tool == "edit_file" {
			args = scripted.Args{"path": name, "old": test.oldText, "new": test.newText}
		}
		replies = append(replies, scripted.CallTool(test.tool, args))
	}
	replies = append(replies, scripted.CallTool("read_file", scripted.Args{"path": "file0"}), submitReply)
	task, server := enginetest.NewTask(t, "openai", scripted.Steps(replies...))
	task.Sandbox = sandboxtest.OpenWithFiles(t, files)
	_, err := builtin.Run(t.Context(), task)
	require.NoError(t, err)
	for i, test := range tests {
		content, err := task.Sandbox.ReadFile(t.Context(), fmt.Sprint("file", i), 100)
		require.NoError(t, err)
		require.Equal(t, test.expectedContent, string(content), "%+v", test)
		require.Contains(t, server.Requests()[i+1].LastResult(), test.expectedError)
	}
	require.Contains(t, server.Requests()[len(tests)+1].LastResult(), "not UTF-8")
}
