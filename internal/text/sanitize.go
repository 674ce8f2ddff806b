package text

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/util"
)

// blockParser parses only the blocks that a model may use. It treats HTML and link definitions as paragraphs.
var blockParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(parser.WithBlockParsers(
		util.Prioritized(complexityGuard{}, 0),
		util.Prioritized(parser.NewSetextHeadingParser(), 100),
		util.Prioritized(parser.NewThematicBreakParser(), 200),
		util.Prioritized(parser.NewListParser(), 300),
		util.Prioritized(parser.NewListItemParser(), 400),
		util.Prioritized(parser.NewCodeBlockParser(), 500),
		util.Prioritized(parser.NewATXHeadingParser(), 600),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
		util.Prioritized(parser.NewBlockquoteParser(), 800),
		util.Prioritized(parser.NewParagraphParser(), 1000),
	))
})

// SanitizeMarkdown returns a model's Markdown in a form without side effects. The result has no marker or command,
// closes no issue, notifies only the logins in mayNotify, loads no image, hides nothing and leaves no construct open.
// HTML becomes text, and an image a link. The caller must surround it with blank lines.
//
// Code is kept, with one exception: a word before "#1" gets a second space there too,
// because a squash merge creates a commit message of a pull request's body, code and all.
func SanitizeMarkdown(markdown string, mayNotify []string) string {
	markdown = StripControls(markdown)
	source := []byte(markdown)
	if doc := parseWithLimits(blockParser(), source); doc != nil {
		// Every block is rewritten from the syntax tree, not patched, so that the forge cannot parse it differently.
		w := sanitizingWriter{source: source, mayNotify: mayNotify}
		w.writeBlocks(doc)
		if output := w.String(); slices.Equal(listCodeBlocks(output), w.codeBlocks) {
			return separateKeywords(output)
		}
	}
	return separateKeywords(FormatCodeBlock(markdown))
}

// listCodeBlocks returns the content of each block that the forge parses as fenced code.
func listCodeBlocks(markdown string) (code []string) {
	if !strings.Contains(markdown, "```") {
		return nil
	}
	source := []byte(markdown)
	doc := parseWithLimits(forgeMarkdown().Parser(), source)
	if doc == nil {
		return nil
	}
	_ = ast.Walk(doc, func(node ast.Node, isEntering bool) (ast.WalkStatus, error) {
		if isEntering && node.Kind() == ast.KindFencedCodeBlock {
			code = append(code, strings.TrimSpace(string(node.Lines().Value(source))))
		}
		return ast.WalkContinue, nil
	})
	return code
}

type sanitizingWriter struct {
	lineWriter
	source     []byte
	mayNotify  []string
	codeBlocks []string // the blocks that were written without escaping
}

func (w *sanitizingWriter) writeBlocks(parent ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if node.PreviousSibling() != nil {
			w.ensureNewlines(1)
			if node.HasBlankPreviousLines() {
				w.ensureNewlines(2)
			}
		}
		w.writeBlock(node)
	}
}

func (w *sanitizingWriter) writeBlock(node ast.Node) {
	switch n := node.(type) {
	case *ast.List:
		w.writeBlocks(n)
	case *ast.ListItem:
		w.writeListItem(getNextItemMarker(n), func() { w.writeBlocks(n) })
	case *ast.Blockquote:
		w.writeQuote(func() { w.writeBlocks(n) })
	case *ast.ThematicBreak:
		w.write("___") // At the top of a post, "---" would open front matter.
	case *ast.Heading:
		w.write(strings.Repeat("#", n.Level) + " " + sanitizeLine(strings.Join(w.getTrimmedLines(n), " "), w.mayNotify,
			false))
	case *ast.FencedCodeBlock:
		w.writeCodeBlock(n, string(n.Language(w.source)))
	case *ast.CodeBlock:
		w.writeCodeBlock(n, "")
	default:
		w.writeParagraph(w.getTrimmedLines(n))
	}
}

// getNextItemMarker returns the list marker of an item. In an ordered list it increments the list's Start for the next
// item.
func getNextItemMarker(n *ast.ListItem) string {
	list := n.Parent().(*ast.List)
	if !list.IsOrdered() {
		return string(list.Marker)
	}
	list.Start++
	return strconv.Itoa(list.Start-1) + string(list.Marker)
}

// getTrimmedLines trims each line, which also removes hard line breaks: Gitea joins the
// words on their two sides when it looks for mentions and keywords.
func (w *sanitizingWriter) getTrimmedLines(node ast.Node) (lines []string) {
	for _, segment := range node.Lines().Sliced(0, node.Lines().Len()) {
		if line := strings.TrimSpace(string(segment.Value(w.source))); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (w *sanitizingWriter) writeCodeBlock(node ast.Node, language string) {
	// Diagrams and formulas are drawn, and can hide text or load images.
	if lowerLanguage := strings.ToLower(language); !languageNamePattern().MatchString(language) ||
		strings.HasPrefix(lowerLanguage, "mermaid") || lowerLanguage == "math" {
		language = ""
	}
	code := strings.TrimSuffix(string(node.Lines().Value(w.source)), "\n")
	w.codeBlocks = append(w.codeBlocks, strings.TrimSpace(code))
	w.write(wrapInFence(language, code))
}

func (w *sanitizingWriter) writeParagraph(lines []string) {
	isTable := slices.ContainsFunc(lines, isTableDelimiterRow)
	columns := 0
	for _, line := range lines {
		line = sanitizeLine(line, w.mayNotify, isTable)
		if columns > 0 {
			line = joinSurplusCells(line, columns)
		} else if isTableDelimiterRow(line) {
			columns = len(strings.FieldsFunc(line, func(r rune) bool { return r == '|' }))
		}
		w.ensureNewlines(1)
		w.write(line)
	}
}

func isTableDelimiterRow(line string) bool {
	return strings.Trim(line, "|:- \t") == "" && strings.Contains(line, "-")
}

// joinSurplusCells escapes the separators after the last column, because a table drops surplus cells.
func joinSurplusCells(row string, columns int) string {
	var output strings.Builder
	for i := range len(row) {
		if row[i] == '|' && i > 0 && i < len(row)-1 && row[i-1] != '\\' {
			columns--
			if columns <= 0 {
				output.WriteByte('\\')
			}
		}
		output.WriteByte(row[i])
	}
	return output.String()
}
