package tally

import (
	"bytes"
	"strings"
)

// maxLineBytes bounds the memory that output without newlines can use. The rest of a line is dropped.
const maxLineBytes = 64 << 10

// LineWriter calls OnLine for each line, without color codes or line ending. It is not safe for concurrent use.
type LineWriter struct {
	OnLine      func(line string)
	partialLine []byte
}

func (l *LineWriter) Write(p []byte) (int, error) {
	for remainingBytes := p; len(remainingBytes) > 0; {
		line, followingBytes, isComplete := bytes.Cut(remainingBytes, []byte{'\n'})
		l.partialLine = append(l.partialLine, line[:min(len(line), maxLineBytes-len(l.partialLine))]...)
		if isComplete {
			l.emitLine()
		}
		remainingBytes = followingBytes
	}
	return len(p), nil
}

// Flush emits a last line that has no newline.
func (l *LineWriter) Flush() {
	if len(l.partialLine) > 0 {
		l.emitLine()
	}
}

// escapeSequencePattern matches terminal control sequences: colors and cursor moves, links and titles, character sets.
var escapeSequencePattern = compileLazily(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-9A-Z])|\x0f`)

func (l *LineWriter) emitLine() {
	line := string(l.partialLine)
	l.partialLine = l.partialLine[:0]
	if strings.Contains(line, "\x1b") {
		line = escapeSequencePattern().ReplaceAllLiteralString(line, "")
	}
	line = strings.TrimRight(line, "\r")
	// A progress display overwrites itself, so only the text after the last carriage return is kept.
	l.OnLine(line[strings.LastIndexByte(line, '\r')+1:])
}
