package text

import (
	"bytes"
	"errors"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	gmtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Markdown parsing is quadratic on crafted input, so complexityGuard estimates the work in advance and aborts at these
// limits. A megabyte of ordinary text, and any amount of fenced code, stay well below them.
const (
	maxParseSteps = 1 << 27
	maxDepth      = 32
)

var errTooComplex = errors.New("too complex to parse")

// forgeMarkdown has the extensions that Gitea has, as far as they decide what
// is shown.
var forgeMarkdown = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.TaskList, extension.DefinitionList,
			extension.Footnote),
		goldmark.WithParserOptions(
			parser.WithAttribute(),
			parser.WithBlockParsers(util.Prioritized(complexityGuard{}, 0), util.Prioritized(frontMatterParser{}, 1),
				util.Prioritized(blockFormulaParser{}, 701)),
			parser.WithInlineParsers(util.Prioritized(inlineFormulaParser{}, 502)),
			parser.WithParagraphTransformers(util.Prioritized(complexityGuard{}, 0)),
		),
		goldmark.WithRendererOptions(html.WithUnsafe(), html.WithWriter(backslashPreservingWriter{html.DefaultWriter})),
	)
})

// backslashPreservingWriter keeps backslashes in the text: they are intended in a pasted path or regular expression,
// and cannot hide text.
type backslashPreservingWriter struct{ html.Writer }

func (k backslashPreservingWriter) Write(w util.BufWriter, source []byte) {
	k.Writer.Write(w, bytes.ReplaceAll(source, []byte(`\`), []byte(`\\`)))
}

// parseWithLimits returns nil if source exceeds maxParseSteps or maxDepth, or if the parser panics.
func parseWithLimits(p parser.Parser, source []byte) (doc ast.Node) {
	defer func() {
		if recover() != nil {
			doc = nil
		}
	}()
	parserContext := &parseStepBudget{Context: parser.NewContext()}
	footnotes := bytes.Count(source, []byte("[^"))
	parserContext.charge(4 * footnotes * footnotes)
	return p.Parse(gmtext.NewReader(source), parser.WithContext(parserContext))
}

// parseStepBudget is a parser context that counts work. It aborts with a panic, the only way to stop the parser.
type parseStepBudget struct {
	parser.Context
	steps int
}

func (m *parseStepBudget) charge(steps int) {
	m.steps += steps
	if m.steps > maxParseSteps {
		panic(errTooComplex)
	}
}

// chargeForInlines charges the worst case of parsing one paragraph.
func (m *parseStepBudget) chargeForInlines(input []byte) {
	count := func(marks ...string) (n int) {
		for _, mark := range marks {
			n += bytes.Count(input, []byte(mark))
		}
		return n
	}
	scanCount, delimiterCount := count("<", "`", "](", "]["), count("*", "_", "~", "[")
	m.charge(scanCount*len(input) + 4*delimiterCount*delimiterCount)

	// Short rows of a table are filled up with empty cells.
	columns := 0
	for line := range bytes.Lines(input) {
		columns = max(columns, bytes.Count(line, []byte("|")))
	}
	m.charge(1000 * max(0, columns*count("\n")-len(input)))
}

// complexityGuard charges for every paragraph, heading and container before the real parsers see it.
type complexityGuard struct{ parser.BlockParser }

func (complexityGuard) Trigger() []byte             { return []byte("#>-*+:[0123456789") }
func (complexityGuard) CanInterruptParagraph() bool { return true }
func (complexityGuard) CanAcceptIndentedLine() bool { return false }

func (complexityGuard) Open(_ ast.Node, reader gmtext.Reader, parserContext parser.Context) (ast.Node, parser.State) {
	if len(parserContext.OpenedBlocks()) > maxDepth {
		panic(errTooComplex)
	}
	if line, _ := reader.PeekLine(); bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
		parserContext.(*parseStepBudget).chargeForInlines(line)
		parserContext.(*parseStepBudget).charge(bytes.Count(line, []byte("{")) * len(line))
	}
	return nil, parser.NoChildren
}

func (complexityGuard) Transform(node *ast.Paragraph, reader gmtext.Reader, parserContext parser.Context) {
	parserContext.(*parseStepBudget).chargeForInlines(node.Lines().Value(reader.Source()))
}
