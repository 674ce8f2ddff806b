package builtin

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestExtractTextCalls_ParsesKnownFormats(t *testing.T) {
	const call = `{"name": "shell", "arguments": {"command": "ls"}}`
	for _, callText := range []string{
		"<tool_call>\n<function=shell>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>",
		"<function=shell><parameter=command>ls</function>",
		call, "<tool_call>[" + call + "]</tool_call>", "```json\n" + call + "\n```",
		`{"name": "shell", "parameters": {"command": "ls"}}`,
		`<|tool_calls_section_begin|><|tool_call_begin|>functions.shell:0<|tool_call_argument_begin|` +
			`>{"command":"ls"}<|tool_call_end|>`,
	} {
		prose, calls := extractTextCalls("I will look.\n"+callText, []string{"shell"})
		require.Equal(t, "I will look.", prose, callText)
		require.Len(t, calls, 1, callText)
		require.Equal(t, "shell", calls[0].Name)
		require.JSONEq(t, `{"command":"ls"}`, calls[0].Arguments)
	}
	for _, plainText := range []string{
		call + " is how one would do it.", `{"name": "a-package"}`, "<think>" + call + "</think>",
	} {
		prose, calls := extractTextCalls(plainText, []string{"shell"})
		require.Equal(t, plainText, prose)
		require.Empty(t, calls)
	}
}
