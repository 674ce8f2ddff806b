package chat

import (
	"embed"
	"fmt"
	"strings"
	"text/template"
	"unicode"
	"unicode/utf8"

	"samovar/internal/text"
)

const (
	maxListItems = 30
	maxLineBytes = 300
)

//go:embed templates/*.tmpl
var templateFiles embed.FS

var templates = text.NewTemplates(templateFiles, "templates/*.tmpl", template.FuncMap{
	"escape": escapeMarkdown,
	"line": func(value any) string {
		return escapeMarkdown(text.TruncateMiddle(fmt.Sprint(value), maxLineBytes))
	},
	"code":         text.FormatCodeSpan,
	"fence":        text.FormatCodeBlock,
	"countListed":  func(length int) int { return min(length, maxListItems) },
	"countOmitted": func(length int) int { return max(length-maxListItems, 0) },
})

// Render returns the Markdown of the named template.
func Render(name string, data any) string { return templates.Render(name, data) }

// escapeMarkdown returns Markdown that shows s as it is, on one line.
func escapeMarkdown(s string) string {
	var out strings.Builder
	for _, r := range strings.Join(strings.Fields(text.StripControls(s)), " ") {
		if r < utf8.RuneSelf && (unicode.IsPunct(r) || unicode.IsSymbol(r)) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
