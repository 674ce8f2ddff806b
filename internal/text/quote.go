package text

import (
	"strings"
	"unicode/utf8"
)

// FormatCodeSpan returns input as an inline Markdown code span that input cannot escape. Runs of
// white space, line endings included, become one space. Empty text gives "".
// In a table cell the caller must still write "|" as "\|".
func FormatCodeSpan(input string) string {
	return wrapInBackticks(strings.Join(strings.Fields(StripControls(input)), " "))
}

func wrapInBackticks(input string) string {
	if input == "" {
		return ""
	}
	backticks := strings.Repeat("`", findLongestRun(input, '`')+1)
	if input[0] == '`' || input[len(input)-1] == '`' {
		input = " " + input + " "
	}
	return backticks + input + backticks
}

// FormatCodeBlock returns input as a fenced Markdown code block that input cannot escape, without
// a final line end. It must start at the beginning of a line.
func FormatCodeBlock(input string) string {
	return wrapInFence("", strings.TrimRight(StripControls(input), "\n"))
}

func wrapInFence(language, input string) string {
	backticks := strings.Repeat("`", max(3, findLongestRun(input, '`')+1))
	return backticks + language + "\n" + input + "\n" + backticks
}

func findLongestRun(input string, c byte) int {
	maxRunLength, runLength := 0, 0
	for i := range len(input) {
		runLength++
		if input[i] != c {
			runLength = 0
		}
		maxRunLength = max(maxRunLength, runLength)
	}
	return maxRunLength
}

const truncationMarker = "\n[…]\n"

// TruncateMiddle returns input as valid UTF-8 of at most maxBytes. Longer text loses its
// middle, because a log names the command at its head and the error at its tail.
func TruncateMiddle(input string, maxBytes int) string {
	input = strings.ToValidUTF8(input, string(utf8.RuneError))
	if len(input) <= maxBytes {
		return input
	}
	keptBytes := maxBytes - len(truncationMarker)
	if keptBytes <= 0 {
		return strings.ToValidUTF8(input[:max(maxBytes, 0)], "")
	}
	head, tail := input[:keptBytes/2], input[len(input)-(keptBytes-keptBytes/2):]
	return strings.ToValidUTF8(head, "") + truncationMarker + strings.ToValidUTF8(tail, "")
}
