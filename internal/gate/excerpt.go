package gate

import (
	"strings"

	"samovar/internal/text"
)

// The sizes of an excerpt, in bytes.
const (
	headBytes           = 2 << 10
	failureExcerptBytes = 6 << 10
	tailBytes           = 6 << 10
	maxExcerptLineBytes = 1 << 10
	maxOutputBytes      = 16 << 10
)

// failureContextLines is how many lines are kept before and after a line that reports a failed test.
const failureContextLines = 12

// outputExcerpt keeps the head and tail of a command's output and, from between them, the first failed tests.
type outputExcerpt struct {
	redactSecrets func(string) string

	retained         strings.Builder // the head, then the failure lines that were evicted from tail
	tail             []excerptLine
	tailByteCount    int
	contextLinesLeft int  // lines still to keep after a failure
	hasGap           bool // lines were dropped since the last kept one
}

type excerptLine struct {
	text string
	keep bool
}

func (e *outputExcerpt) addLine(line string) {
	trimmedLine := strings.TrimSpace(line)
	// Go prints these lines only because of the -test.v flag that test counting needs.
	if hasAnyPrefix(trimmedLine, "=== RUN ", "=== PAUSE ", "=== CONT ", "--- PASS: ") {
		return
	}
	if len(line) > maxExcerptLineBytes {
		// redact first: a truncated secret would not be recognized
		line = text.TruncateMiddle(e.redactSecrets(line), maxExcerptLineBytes)
	}
	if e.retained.Len() < headBytes {
		e.retained.WriteString(line + "\n")
		return
	}
	if hasAnyPrefix(trimmedLine, "--- FAIL: ", "panic: ", "not ok ", "FAIL ", "FAIL: ", "ERROR: ", "E   ", "● ", "✖ ") {
		e.contextLinesLeft = failureContextLines + 1
		for i := max(0, len(e.tail)-failureContextLines); i < len(e.tail); i++ {
			e.tail[i].keep = true
		}
	}
	e.tail = append(e.tail, excerptLine{line, e.contextLinesLeft > 0})
	e.tailByteCount += len(line) + 1
	e.contextLinesLeft = max(0, e.contextLinesLeft-1)
	for e.tailByteCount > tailBytes {
		e.evictOldestLine()
	}
}

func (e *outputExcerpt) evictOldestLine() {
	oldestLine := e.tail[0]
	e.tail, e.tailByteCount = e.tail[1:], e.tailByteCount-len(oldestLine.text)-1
	if !oldestLine.keep || e.retained.Len() > headBytes+failureExcerptBytes {
		if !e.hasGap {
			e.retained.WriteString("[…]\n")
		}
		e.hasGap = true
		return
	}
	e.retained.WriteString(oldestLine.text + "\n")
	e.hasGap = false
}

func (e *outputExcerpt) String() string {
	var out strings.Builder
	out.WriteString(e.retained.String())
	for _, line := range e.tail {
		out.WriteString(line.text + "\n")
	}
	return out.String()
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}
