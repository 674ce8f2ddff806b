package builtin

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReplaceOnce_KeepsOtherBytes(t *testing.T) {
	for _, c := range []struct{ file, old, replacement, expected string }{
		{"a\r\nb\r\nc", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc"},
		{"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		{"a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", "a\r\nB\nc\r\n"},
		{"a\rb\r", "b\n", "b\nc\n", "a\rb\rc\r"},
		{"\xef\xbb\xbfa\r\n\xe6 b", "b", "b\nc", "\xef\xbb\xbfa\r\n\xe6 b\r\nc"},
		{"a\r\nb\r\n", "a\n", "", "b\r\n"},
		{"blå", "å", "æ", "blæ"},
	} {
		actual, _, err := replaceOnce(c.file, c.old, c.replacement)
		require.NoError(t, err)
		require.Equal(t, c.expected, actual)
	}
}

func TestReplaceOnce_ExplainsMismatch(t *testing.T) {
	const file = "func f() {\n\treturn 1\n}\nfunc g() {\n\treturn 1\n}\n"
	for oldText, expected := range map[string]string{
		"return 1":                 "matches 2 places, the first at lines 2 and 5",
		"func g() {\n    return 1": `only in white space from line 4 on, where the file has "func g() {\n\treturn 1"`,
		"func g() {\n\treturn 2":   `line 5 is "\treturn 1" and not "\treturn 2"`,
		"func h() {":               "nowhere in the file",
		"":                         "use write_file",
	} {
		_, _, err := replaceOnce(file, oldText, "x")
		require.ErrorContains(t, err, expected)
	}
}
