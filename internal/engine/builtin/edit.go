package builtin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"samovar/internal/text"
)

// replaceOnce changes the one place where old occurs, whatever the line ends of either.
// It returns the line on which the match starts. Only bytes that differ between old
// and replacement are touched, and new lines end as the line where they go does.
func replaceOnce(file, oldText, replacement string) (string, int, error) {
	unix := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	normalizedFile, oldText, replacement := unix.Replace(file), unix.Replace(oldText), unix.Replace(replacement)
	switch oldText {
	case "":
		return "", 0, errors.New("old is empty; use write_file to create or replace a whole file")
	case replacement:
		return "", 0, errors.New("old and new are the same")
	}
	at := strings.Index(normalizedFile, oldText)
	if at < 0 {
		return "", 0, explainMismatch(normalizedFile, oldText, replacement)
	}
	if nextMatchOffset := strings.Index(normalizedFile[at+1:], oldText); nextMatchOffset >= 0 {
		return "", 0,
			fmt.Errorf("old matches %d places, the first at lines %d and %d; include more of the lines around it",
				max(strings.Count(normalizedFile, oldText), 2), getLineNumber(normalizedFile, at),
				getLineNumber(normalizedFile, at+1+nextMatchOffset))
	}

	head, tail, minLength := 0, 0, min(len(oldText), len(replacement))
	for head < minLength && oldText[head] == replacement[head] {
		head++
	}
	for head+tail < minLength && oldText[len(oldText)-1-tail] == replacement[len(replacement)-1-tail] {
		tail++
	}
	startOffset, to := mapOffset(file, at+head), mapOffset(file, at+len(oldText)-tail)
	insertedText := strings.ReplaceAll(replacement[head:len(replacement)-tail], "\n", findLineEnding(file, startOffset))
	return file[:startOffset] + insertedText + file[to:], getLineNumber(normalizedFile, at), nil
}

// mapOffset turns an offset in the text with plain line ends into one in the file.
func mapOffset(file string, offset int) int {
	i := 0
	for ; offset > 0; offset-- {
		if strings.HasPrefix(file[i:], "\r\n") {
			i++
		}
		i++
	}
	return i
}

func findLineEnding(file string, at int) string {
	i := strings.LastIndexAny(file[:at], "\r\n")
	if nextOffset := strings.IndexAny(file[at:], "\r\n"); nextOffset >= 0 {
		i = at + nextOffset
	}
	switch {
	case i < 0:
		return "\n"
	case strings.HasPrefix(file[i:], "\r\n"), strings.HasSuffix(file[:i+1], "\r\n"):
		return "\r\n"
	}
	return file[i : i+1]
}

func getLineNumber(s string, offset int) int { return strings.Count(s[:offset], "\n") + 1 }

// explainMismatch returns an error that shows the closest match for old, and how it differs.
func explainMismatch(file, oldText, replacement string) error {
	const maxCandidates = 1000
	fileLines, expected := strings.Split(file, "\n"), strings.Split(strings.Trim(oldText, "\n"), "\n")
	matchLines := func(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }
	bestStart, matchedLineCount, candidates := 0, 0, 0
	for start := 0; start < len(fileLines) && candidates < maxCandidates; start++ {
		n := 0
		for n < len(expected) && start+n < len(fileLines) && matchLines(fileLines[start+n], expected[n]) {
			n++
		}
		candidates += min(n, 1)
		if n > matchedLineCount {
			bestStart, matchedLineCount = start, n
		}
	}
	switch nextIndex := bestStart + matchedLineCount; {
	case matchedLineCount == len(expected):
		return fmt.Errorf("old differs only in white space from line %d on, where the file has %q",
			bestStart+1, text.TruncateMiddle(strings.Join(fileLines[bestStart:nextIndex], "\n"), 1500))
	case len(strings.TrimSpace(replacement)) > 10 && strings.Contains(file, replacement):
		return fmt.Errorf("old was not found, but new is already at line %d",
			getLineNumber(file, strings.Index(file, replacement)))
	case matchedLineCount > 0 && nextIndex < len(fileLines):
		return fmt.Errorf("old matches from line %d, but line %d is %q and not %q",
			bestStart+1, nextIndex+1, text.TruncateMiddle(fileLines[nextIndex], 300),
			text.TruncateMiddle(expected[matchedLineCount], 300))
	case strings.ContainsRune(oldText, utf8.RuneError) || !utf8.ValidString(file):
		return errors.New("old was not found, and the file is not UTF-8; match only ASCII text, or use the shell")
	}
	return errors.New("the first line of old is nowhere in the file; read the file again and copy the text exactly")
}
