package main

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"samovar/internal/text"
)

// A style is a terminal's code for it.
type style string

const stylePlain, styleBold, styleDim, styleError, styleSuccess, styleAccent style = "", "1", "2", "31", "32", "36"

// screen prints the demo's output, with terminal control characters removed.
type screen struct {
	out      io.Writer
	width    int
	useColor bool
	// pause is the delay before each step, so that a person can follow a model that answers instantly.
	pause time.Duration
	steps int
}

func (s *screen) applyStyle(st style, words string) string {
	words = text.StripControls(words)
	if !s.useColor || st == stylePlain {
		return words
	}
	return "\x1b[" + string(st) + "m" + words + "\x1b[0m"
}

func (s *screen) printStep(format string, args ...any) {
	time.Sleep(s.pause)
	s.steps++
	_, _ = fmt.Fprintf(s.out, "\n%s %s\n", s.applyStyle(styleAccent, fmt.Sprintf("%2d", s.steps)),
		s.applyStyle(styleBold, fmt.Sprintf(format, args...)))
}

// printText prints a paragraph under the current step.
func (s *screen) printText(st style, format string, args ...any) {
	s.wrap("", st, fmt.Sprintf(format, args...))
}

func (s *screen) wrap(gutter string, st style, paragraph string) {
	availableWidth := s.width - 3 - utf8.RuneCountInString(gutter)
	for {
		line, remainingText := paragraph, ""
		if runes := []rune(paragraph); len(runes) > availableWidth {
			if breakIndex := strings.LastIndexByte(string(runes[:availableWidth]), ' '); breakIndex > 0 {
				line, remainingText = paragraph[:breakIndex], paragraph[breakIndex+1:]
			}
		}
		s.printLine(gutter, st, line)
		paragraph = remainingText
		if remainingText == "" {
			return
		}
	}
}

// printLine prints one line as it is, so that a link or a command can be copied.
func (s *screen) printLine(gutter string, st style, text string) {
	_, _ = fmt.Fprintf(s.out, "   %s%s\n", s.applyStyle(styleDim, gutter), s.applyStyle(st, text))
}

var (
	markupPattern = regexp.MustCompile(`(?s)<!--.*?-->|\*\*|</?(details|summary)>|(?m:^(---|\|[-|]+\|)\n)`)
	imagePattern  = regexp.MustCompile(`!\[(.*?)\]\(.*?\)`)
	escapePattern = regexp.MustCompile(`\\([[:punct:]])`)
)

// printMarkdown prints a comment's Markdown, as far as a terminal can.
func (s *screen) printMarkdown(markdown string) {
	markdown = imagePattern.ReplaceAllString(markupPattern.ReplaceAllString(markdown, ""), "[screenshot: $1]")
	afterText := false
	for line := range strings.SplitSeq(strings.TrimSpace(escapePattern.ReplaceAllString(markdown, "$1")), "\n") {
		heading := strings.TrimLeft(line, "#")
		switch cells := strings.Split(line, "|"); {
		case line == "" && !afterText:
		case heading != line && strings.HasPrefix(heading, " "):
			s.wrap("│ ", styleBold, heading[1:])
			line = ""
		case len(cells) == 4 && strings.TrimSpace(cells[2]) == "":
			s.wrap("│ ", styleBold, strings.TrimSpace(cells[1]))
		case len(cells) == 4:
			s.wrap("│ ", stylePlain, fmt.Sprintf("%-16s %s", strings.TrimSpace(cells[1]),
				strings.ReplaceAll(strings.TrimSpace(cells[2]), "<br>", "; ")))
		default:
			s.wrap("│ ", stylePlain, line)
		}
		afterText = line != ""
	}
}

func (s *screen) printDiff(patch string) {
	for line := range strings.SplitSeq(strings.ReplaceAll(patch, "\t", "    "), "\n") {
		switch {
		case strings.HasPrefix(line, "diff "), strings.HasPrefix(line, "index "), strings.HasPrefix(line, "--- "),
			strings.HasPrefix(line, "@@"):
		case strings.HasPrefix(line, "+++ "):
			s.printLine("│ ", styleBold, strings.TrimPrefix(line, "+++ b/"))
		case strings.HasPrefix(line, "+"):
			s.printLine("│ ", styleSuccess, line)
		case strings.HasPrefix(line, "-"):
			s.printLine("│ ", styleError, line)
		default:
			s.printLine("│ ", styleDim, line)
		}
	}
}
