package text

import "strings"

// A lineWriter writes Markdown inside nested quotes and list items.
type lineWriter struct {
	output          strings.Builder
	prefixes        []linePrefix
	pendingNewlines int  // newlines to write before the next text
	blankLineDepth  int  // the number of prefixes that the blank lines among them get
	midLine         bool // the current line has text
}

// linePrefix is what a container block puts before its next line and before the later ones.
type linePrefix struct{ next, later string }

// ensureNewlines ensures at least count newlines before the next text.
func (w *lineWriter) ensureNewlines(count int) {
	justOpened := len(w.prefixes) > w.blankLineDepth && !w.midLine
	if count == 0 || justOpened {
		return
	}
	w.pendingNewlines, w.blankLineDepth, w.midLine = max(w.pendingNewlines, count), len(w.prefixes), false
}

func (w *lineWriter) writeQuote(body func()) { w.writeWithPrefix(linePrefix{"> ", "> "}, body) }

func (w *lineWriter) writeListItem(marker string, body func()) {
	w.writeWithPrefix(linePrefix{marker + " ", strings.Repeat(" ", len(marker)+1)}, body)
}

func (w *lineWriter) writeWithPrefix(prefix linePrefix, body func()) {
	w.ensureNewlines(1)
	w.prefixes = append(w.prefixes, prefix)
	body()
	w.prefixes = w.prefixes[:len(w.prefixes)-1]
	w.blankLineDepth = min(w.blankLineDepth, len(w.prefixes))
	w.ensureNewlines(1)
}

// write writes input, including its newlines.
func (w *lineWriter) write(input string) {
	for line := range strings.Lines(input) {
		line, hasNewline := strings.CutSuffix(line, "\n")
		if line != "" {
			w.startLine()
			w.output.WriteString(line)
		}
		if hasNewline {
			w.pendingNewlines, w.blankLineDepth, w.midLine = w.pendingNewlines+1, len(w.prefixes), false
		}
	}
}

func (w *lineWriter) startLine() {
	if w.midLine {
		return
	}
	if w.output.Len() > 0 {
		blankLine := ""
		for _, prefix := range w.prefixes[:w.blankLineDepth] {
			blankLine += prefix.later
		}
		w.output.WriteString(strings.Repeat("\n"+strings.TrimRight(blankLine, " "), max(w.pendingNewlines-1, 0)) + "\n")
	}
	for i, prefix := range w.prefixes {
		w.output.WriteString(prefix.next)
		w.prefixes[i].next = prefix.later
	}
	w.pendingNewlines, w.blankLineDepth, w.midLine = 0, len(w.prefixes), true
}

// writeText writes running text, without leading spaces and blank lines.
func (w *lineWriter) writeText(input string) {
	for line := range strings.Lines(input) {
		line, hasNewline := strings.CutSuffix(line, "\n")
		if !w.midLine {
			line = strings.TrimLeft(line, " \t")
		}
		w.write(line)
		if hasNewline {
			w.ensureNewlines(1)
		}
	}
}

func (w *lineWriter) String() string { return strings.TrimRight(w.output.String(), " \t") }
