package builtin

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzExtractTextCalls_KeepsReplyWithoutCalls(f *testing.F) {
	for _, seed := range []string{
		"Done.", `<tool_call>{"name": "shell", "arguments": {"command": "ls"}}</tool_call>`,
		"<think>{</think><function=shell><parameter=command>ls</parameter></function>",
		"```json\n{\"name\": \"shell\"\n```",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		prose, calls := extractTextCalls(reply, []string{"shell"})
		if len(calls) == 0 {
			require.Equal(t, reply, prose)
		}
		require.LessOrEqual(t, len(prose), len(reply))
	})
}
