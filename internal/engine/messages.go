package engine

import (
	"embed"
	"slices"
	"strings"

	"samovar/internal/llm"
	"samovar/internal/text"
)

//go:embed messages.tmpl
var templateFiles embed.FS

var templates = text.NewTemplates(templateFiles, "*.tmpl", nil)

// RenderText renders the template called name in messages.tmpl.
func RenderText(name string, data any) string { return templates.Render(name, data) }

// JoinParagraphs joins the texts that are not empty.
func JoinParagraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(s string) bool { return s == "" }), "\n\n")
}

// MaxStepLineBytes bounds a line that SummarizeSteps returns.
const MaxStepLineBytes = 200

// SummarizeSteps returns one short line for each of the last steps of a conversation, at most limit.
func SummarizeSteps(turns []llm.Turn, limit int) []string {
	var lines []string
	addLine := func(line string) {
		lines = append(lines, strings.Join(strings.Fields(text.TruncateMiddle(line, MaxStepLineBytes)), " "))
	}
	for _, turn := range turns[max(len(turns)-limit, 0):] {
		if turn.Text != "" && turn.Notice == "" {
			addLine(string(turn.Role) + ": " + turn.Text)
		}
		for _, call := range turn.Calls {
			addLine(call.Name + " " + call.Arguments)
		}
	}
	return lines[max(len(lines)-limit, 0):]
}
