package text

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	gmtext "github.com/yuin/goldmark/text"
)

// Gitea searches for YAML front matter in two passes, with different rules, and hides it. To avoid reproducing its YAML
// parser, everything that starts like YAML counts as hidden.

var (
	yamlStartPattern = compileLazily(
		`\A(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:\z|#.*\z|.*:(?:\s|\z)|[{?&!~%|>]|(?i:null)|---|\.\.\.)`)
	frontMatterPattern = compileLazily(`\A[ \pZ]*-{3,}[ \pZ]*\n((?s:.*?)\n)[ \pZ]*-{3,}[ \pZ]*(?:\n|\z)`)
)

// cutFrontMatter is the first pass, which requires dashes on both sides.
func cutFrontMatter(markdown string) string {
	if match := frontMatterPattern().FindStringSubmatch(markdown); match != nil &&
		yamlStartPattern().MatchString(match[1]) {
		return markdown[len(match[0]):]
	}
	return markdown
}

// frontMatterParser is the second pass: from a first line of dashes to the next, or to the end. Content that is not
// YAML is rendered as one paragraph, regardless of its block syntax.
type frontMatterParser struct{}

func (frontMatterParser) Trigger() []byte             { return []byte("-") }
func (frontMatterParser) CanInterruptParagraph() bool { return false }
func (frontMatterParser) CanAcceptIndentedLine() bool { return false }

func isAtDashLine(reader gmtext.Reader) bool {
	line, _ := reader.PeekLine()
	line = bytes.TrimSpace(line)
	return len(line) > 0 && len(bytes.Trim(line, "-")) == 0
}

func (frontMatterParser) Open(_ ast.Node, reader gmtext.Reader, _ parser.Context) (ast.Node, parser.State) {
	if lineIndex, _ := reader.Position(); lineIndex != 0 || !isAtDashLine(reader) {
		return nil, parser.NoChildren
	}
	reader.AdvanceToEOL()
	return ast.NewTextBlock(), parser.NoChildren
}

func (frontMatterParser) Continue(node ast.Node, reader gmtext.Reader, _ parser.Context) parser.State {
	_, segment := reader.PeekLine()
	isClosingLine := isAtDashLine(reader)
	reader.AdvanceToEOL()
	if isClosingLine {
		return parser.Close
	}
	node.Lines().Append(segment)
	return parser.Continue | parser.NoChildren
}

func (frontMatterParser) Close(node ast.Node, reader gmtext.Reader, parserContext parser.Context) {
	if frontMatter := node.Lines().Value(reader.Source()); yamlStartPattern().Match(frontMatter) {
		node.Lines().Clear()
	} else {
		parserContext.(*parseStepBudget).chargeForInlines(frontMatter)
	}
}
