package text

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

// UnparsableText is what ExtractVisible returns for Markdown that exceeds the parser's limits. A partial result would
// be unsafe, because any line can hide another.
const UnparsableText = "[left out: the markup of this text is too complex to parse; put long logs in a code block]"

var (
	languageNamePattern = compileLazily(`^[\w+#.-]{1,20}$`)
	plainURLPattern     = compileLazily(`^(?:https?://|/)[\w./:#?=&~+@-]{1,200}$`)

	// Gitea does not show the target of a [[wiki|link]], or a diagram's comments.
	wikiLinkPattern       = compileLazily(`(\[\[[^|\]\n]*)\|[^|\n].*?\]\]`)
	diagramCommentPattern = compileLazily(`(?m)%%.*$|^\s*acc(?:Title|Descr).*$`)
)

// ExtractVisible returns, as Markdown, what a reader sees when the forge renders markdown. Code is unchanged, except
// for invisible characters. An image becomes "[image ID]", with the ID of its attachment. A link keeps an ordinary URL,
// and a collapsed <details> its text, because a hover or a click reveals them.
func ExtractVisible(markdown string) string {
	root := renderDOM(markdown)
	if root == nil {
		return UnparsableText
	}
	var w markdownWriter
	w.writeChildren(root)
	return w.String()
}

type markdownWriter struct{ lineWriter }

func (w *markdownWriter) writeChildren(node *html.Node) {
	for child := range node.ChildNodes() {
		if child.Type == html.TextNode {
			w.writeText(stripWikiTargets(child.Data))
			continue
		}
		w.ensureNewlines(countSeparatingNewlines(child))
		w.writeElement(child)
		w.ensureNewlines(countSeparatingNewlines(child))
	}
}

func (w *markdownWriter) writeElement(node *html.Node) {
	switch node.Data {
	case "pre":
		w.writeCodeBlock(node)
	case "code":
		w.write(wrapInBackticks(strings.ReplaceAll(getTextContent(node), "\n", " ")))
	case "em", "i":
		w.writeDelimited(selectDelimiter(node, "*", "_"), node)
	case "strong", "b":
		w.writeDelimited(strings.Repeat(selectDelimiter(node, "*", "_"), 2), node)
	case "del", "s", "strike":
		w.writeDelimited("~~", node)
	case "q":
		w.writeDelimited(`"`, node)
	case "a":
		w.writeLink(node)
	case "img":
		w.write(formatPlaceholder("image", getAttribute(node, "src")))
	case "video":
		w.write(formatPlaceholder("video", getAttribute(node, "src")))
	case "h1", "h2", "h3", "h4", "h5", "h6":
		w.write(strings.Repeat("#", int(node.Data[1]-'0')) + " ")
		w.writeChildren(node)
	case "input":
		w.writeCheckbox(node)
	case "hr":
		w.write("---")
	case "blockquote":
		w.writeQuote(func() { w.writeChildren(node) })
	case "ul", "ol":
		w.writeList(node)
	case "dd":
		w.writeListItem(":", func() { w.writeChildren(node) })
	case "tr":
		w.writeTableRow(node)
	default:
		w.writeChildren(node)
	}
}

func (w *markdownWriter) writeDelimited(delimiter string, node *html.Node) {
	w.write(delimiter)
	w.writeChildren(node)
	w.write(delimiter)
}

// selectDelimiter returns the author's delimiter for node if it is one of choices, or else the first choice.
func selectDelimiter(node *html.Node, choices ...string) string {
	for _, choice := range choices {
		if choice == getAttribute(node, delimiterAttribute) {
			return choice
		}
	}
	return choices[0]
}

func (w *markdownWriter) writeCodeBlock(node *html.Node) {
	language := ""
	if node.FirstChild != nil {
		name, ok := strings.CutPrefix(getAttribute(node.FirstChild, "class"), "language-")
		if ok && (name == formulaFence || languageNamePattern().MatchString(name)) {
			language = name
		}
	}
	code := getTextContent(node)
	switch language {
	case "math", formulaFence:
		language, code = "math", stripHiddenFormula(code)
	case "mermaid":
		code = diagramCommentPattern().ReplaceAllString(code, "")
	}
	w.write(wrapInFence(language, strings.TrimSuffix(code, "\n")))
}

func (w *markdownWriter) writeCheckbox(node *html.Node) {
	if slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == "checked" }) {
		w.write("[x]")
	} else {
		w.write("[ ]")
	}
}

func (w *markdownWriter) writeLink(node *html.Node) {
	address, label := getAttribute(node, "href"), strings.TrimSpace(getTextContent(node))
	if label == "" || label == address || !plainURLPattern().MatchString(address) {
		w.writeChildren(node)
		return
	}
	w.write("[")
	w.writeChildren(node)
	w.write("](" + address + ")")
}

func (w *markdownWriter) writeList(node *html.Node) {
	start, _ := strconv.ParseUint(cmp.Or(getAttribute(node, "start"), "1"), 10, 30)
	for child := range node.ChildNodes() {
		switch {
		case child.Type == html.TextNode:
			w.writeText(stripWikiTargets(child.Data))
		case child.Data != "li":
			w.writeElement(child)
		case node.Data == "ul":
			w.writeListItem(selectDelimiter(node, "-", "*", "+"), func() { w.writeChildren(child) })
		default:
			w.writeListItem(strconv.FormatUint(start, 10)+selectDelimiter(node, ".", ")"),
				func() { w.writeChildren(child) })
			start++
		}
	}
}

func (w *markdownWriter) writeTableRow(node *html.Node) {
	cells := 0
	w.write("|")
	for cell := range node.ChildNodes() {
		if cell.Type == html.ElementNode {
			cells++
			w.write(" ")
			w.writeChildren(cell)
			w.write(" |")
		}
	}
	if node.Parent.Data == "thead" {
		w.write("\n|" + strings.Repeat(" --- |", cells))
	}
}

func formatPlaceholder(kind, address string) string {
	if id := ParseAttachmentID(address); id != "" {
		return "[" + kind + " " + id + "]"
	}
	return "[" + kind + "]"
}

// stripWikiTargets removes the targets of wiki links, which the forge does not show, from text outside code.
func stripWikiTargets(input string) string {
	if strings.Contains(input, "[[") {
		input = wikiLinkPattern().ReplaceAllString(input, "$1]]")
	}
	return input
}
