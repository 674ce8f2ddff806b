package text

import (
	"bufio"
	"fmt"
	"html"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	gmhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// Style is the formatting of a [Span].
type Style struct {
	Bold, Italic, Strikethrough bool
	// Code is inline code, and Block a code block.
	Code, Block bool
	URL         string
}

// Span is a run of text with one style.
type Span struct {
	Text string
	Style
}

var styledParser = sync.OnceValue(func() parser.Parser {
	return goldmark.New(
		goldmark.WithExtensions(extension.Table, extension.Strikethrough),
		goldmark.WithParserOptions(
			parser.WithBlockParsers(util.Prioritized(complexityGuard{}, 0)),
			parser.WithParagraphTransformers(util.Prioritized(complexityGuard{}, 0)),
		),
	).Parser()
})

// layoutTagReplacer are the only HTML in Samovar's own comments. Any other tag shows as it was written.
var layoutTagReplacer = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("<details>", "", "</details>", "", "<summary>", "", "</summary>", "", "<br>", "\n")
})

// ParseStyledSpans converts markdown for a display that has styles but no blocks, such as a chat. Markdown that exceeds
// the parser's limits is returned as one unstyled span.
func ParseStyledSpans(markdown string) []Span {
	builder := &spanBuilder{source: []byte(StripControls(markdown))}
	doc := parseWithLimits(styledParser(), builder.source)
	if doc == nil {
		return []Span{{Text: string(builder.source)}}
	}
	builder.writeChildren(doc, Style{}, "\n\n")
	return builder.spans
}

type spanBuilder struct {
	source []byte
	spans  []Span
	// pendingSpace is written only if more text follows.
	pendingSpace, indent string
}

func (b *spanBuilder) write(text string, style Style) {
	if text == "" {
		return
	}
	if b.pendingSpace != "" && len(b.spans) > 0 {
		b.spans = append(b.spans, Span{Text: b.pendingSpace})
	}
	b.pendingSpace, b.spans = "", append(b.spans, Span{text, style})
}

func (b *spanBuilder) writeChildren(parent ast.Node, style Style, separator string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if node.PreviousSibling() != nil && separator != "" {
			b.pendingSpace = separator
		}
		b.writeNode(node, style)
	}
}

func (b *spanBuilder) writeNode(node ast.Node, style Style) {
	separator := ""
	switch n := node.(type) {
	case *ast.Text:
		b.writeText(n, style)
	case *ast.AutoLink:
		b.write(string(n.Label(b.source)), style)
	case *ast.RawHTML:
		b.write(layoutTagReplacer().Replace(string(n.Segments.Value(b.source))), style)
	case *ast.HTMLBlock:
		source := string(n.Lines().Value(b.source))
		if n.HasClosure() {
			source += string(n.ClosureLine.Value(b.source))
		}
		b.write(strings.TrimSpace(layoutTagReplacer().Replace(source)), style)
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		b.write(strings.TrimRight(string(n.Lines().Value(b.source)), "\n"), Style{Block: true})
	case *ast.CodeSpan:
		style.Code = true
	case *ast.Heading:
		style.Bold = true
	case *ast.Emphasis:
		style.Bold, style.Italic = style.Bold || n.Level > 1, style.Italic || n.Level == 1
	case *east.Strikethrough:
		style.Strikethrough = true
	case *ast.Link:
		style.URL = unescapeText(n.Destination)
	case *ast.Image:
		style.URL = unescapeText(n.Destination)
	case *ast.Blockquote:
		b.write("> ", Style{})
		style.Italic, separator = true, "\n"
	case *ast.List:
		b.writeList(n, style)
		return
	case *east.Table:
		separator = "\n"
	case *east.TableHeader:
		style.Bold, separator = true, " · "
	case *east.TableRow:
		separator = " · "
	}
	b.writeChildren(node, style, separator)
}

func (b *spanBuilder) writeText(n *ast.Text, style Style) {
	if n.IsRaw() {
		b.write(string(n.Value(b.source)), style)
	} else {
		b.write(unescapeText(n.Value(b.source)), style)
	}
	if n.SoftLineBreak() || n.HardLineBreak() {
		b.pendingSpace = "\n"
	}
}

func (b *spanBuilder) writeList(list *ast.List, style Style) {
	outerIndent, number := b.indent, list.Start
	b.indent += "   "
	for item := list.FirstChild(); item != nil; item, number = item.NextSibling(), number+1 {
		if item.PreviousSibling() != nil {
			b.pendingSpace = "\n"
		}
		mark := "• "
		if list.IsOrdered() {
			mark = fmt.Sprintf("%d. ", number)
		}
		b.write(outerIndent+mark, Style{})
		b.writeChildren(item, style, "\n")
	}
	b.indent = outerIndent
}

// unescapeText resolves backslashes and entities in one pass, as the parser's own renderer does.
func unescapeText(source []byte) string {
	var output strings.Builder
	w := bufio.NewWriterSize(&output, len(source))
	gmhtml.DefaultWriter.Write(w, source)
	_ = w.Flush()
	return html.UnescapeString(output.String())
}
