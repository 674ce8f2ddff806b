package text

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	gmtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Gitea adds formulas to Markdown. A formula can hide text, or consume a backtick so that apparent code is really a
// hidden HTML comment.

// hiddenFormulaPattern matches the comments of a formula, and everything from a command that can render text invisibly.
var hiddenFormulaPattern = compileLazily(`(^|[^\\])%.*|\\(?:[hv]?phantom|(?:text)?color|g?def|newcommand)(?s:.*)`)

func stripHiddenFormula(input string) string {
	return hiddenFormulaPattern().ReplaceAllString(input, "$1")
}

// inlineFormulaParser parses $x$, $$x$$ and $`x`$.
type inlineFormulaParser struct{}

func (inlineFormulaParser) Trigger() []byte { return []byte("$") }

func (inlineFormulaParser) Parse(_ ast.Node, block gmtext.Reader, parserContext parser.Context) ast.Node {
	line, _ := block.PeekLine()
	opener, closer := "$", "$"
	backtickCount := len(line) - 1 - len(bytes.TrimLeft(line[1:], "`"))
	switch precedingRune := block.PrecendingCharacter(); {
	case backtickCount > 0:
		opener, closer = string(line[:1+backtickCount]), string(line[1:1+backtickCount])+"$"
	case precedingRune < 128 &&
		(util.IsAlphaNumeric(byte(precedingRune)) || bytes.ContainsRune([]byte(".!?,;:"), precedingRune)):
		return nil
	case bytes.HasPrefix(line, []byte("$$")):
		opener, closer = "$$", "$$"
	}
	end := findFormulaEnd(line, len(opener), closer)
	parserContext.(*parseStepBudget).charge(end)
	if end == len(line) {
		return nil
	}
	followingText := line[end+len(closer):]
	inLabel := block.PrecendingCharacter() == '[' && bytes.HasPrefix(followingText, []byte("]("))
	if backtickCount == 0 && len(followingText) > 0 && !bytes.ContainsAny(followingText[:1], ".!?,;:) \n$") &&
		!inLabel {
		return nil
	}
	block.Advance(end + len(closer))
	n := ast.NewString([]byte(opener + stripHiddenFormula(string(line[len(opener):end])) + closer))
	n.SetRaw(true)
	return n
}

// findFormulaEnd returns the offset of closer outside braces, or len(line).
func findFormulaEnd(line []byte, startOffset int, closer string) int {
	for depth := 0; startOffset < len(line); startOffset++ {
		switch c := line[startOffset]; {
		case depth == 0 && bytes.HasPrefix(line[startOffset:], []byte(closer)):
			return startOffset
		case c == '\\':
			startOffset++
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	return len(line)
}

// formulaFence is the code block language of a formula between two lines of "$$".
const formulaFence = "$$"

// blockFormulaParser parses a formula between two lines of "$$" as a code block.
type blockFormulaParser struct{}

func (blockFormulaParser) Trigger() []byte                               { return []byte("$") }
func (blockFormulaParser) CanInterruptParagraph() bool                   { return true }
func (blockFormulaParser) CanAcceptIndentedLine() bool                   { return false }
func (blockFormulaParser) Close(ast.Node, gmtext.Reader, parser.Context) {}

func (blockFormulaParser) Open(_ ast.Node, reader gmtext.Reader, _ parser.Context) (ast.Node, parser.State) {
	line, segment := reader.PeekLine()
	if string(bytes.Trim(line, " \n")) != formulaFence {
		return nil, parser.NoChildren
	}
	start := segment.Start + bytes.IndexByte(reader.Source()[segment.Start:], '$')
	reader.AdvanceToEOL()
	return ast.NewFencedCodeBlock(ast.NewTextSegment(gmtext.NewSegment(start, start+len(formulaFence)))),
		parser.NoChildren
}

func (blockFormulaParser) Continue(node ast.Node, reader gmtext.Reader, _ parser.Context) parser.State {
	line, segment := reader.PeekLine()
	indent, _ := util.IndentWidth(line, reader.LineOffset())
	reader.AdvanceToEOL()
	if indent < 4 && string(bytes.TrimSpace(line)) == formulaFence {
		return parser.Close
	}
	node.Lines().Append(segment)
	return parser.Continue | parser.NoChildren
}
