package text

import (
	"bytes"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"golang.org/x/net/html"
)

const (
	// maxURLBytes bounds a link's URL, which one definition can repeat many times.
	maxURLBytes = 500
	// maxSynthesizedElements bounds the elements that the HTML parser may have to synthesize: it reopens every unclosed
	// <b> in each later paragraph.
	maxSynthesizedElements = 1 << 20
	// delimiterAttribute carries the author's choice of "_" or "*" through the HTML,
	// so that __init__ does not come out as **init**.
	delimiterAttribute = "data-mark"
)

var (
	// Gitea shows these tags as text, and parses what follows them as usual.
	escapedTagPattern = compileLazily(`(?i)<(/?\w+/\w+|/[\w ]+/|/?(?:html|head|script|style|%|\?)\b)`)
	// Forgejo and older versions of Gitea hide these.
	scriptElementPattern = compileLazily(`(?is)<(?:script|style)\b(.*?)</(?:script|style)\s*>|<\?(.*?\?>)`)
)

// renderDOM returns the DOM that a browser builds from the rendered markdown, without the hidden elements. It returns
// nil if markdown exceeds the parser's limits.
func renderDOM(markdown string) *html.Node {
	// Invisible characters stay until the end, as they decide what is markup.
	markdown = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(markdown)
	source := []byte(cutFrontMatter(markdown))
	doc := parseWithLimits(forgeMarkdown().Parser(), source)
	if doc == nil {
		return nil
	}
	rawTags := prepareForRendering(doc, source)
	var renderedHTML bytes.Buffer
	if forgeMarkdown().Renderer().Render(&renderedHTML, source, doc) != nil {
		return nil
	}
	markup := renderedHTML.Bytes()
	if rawTags > 0 {
		if min(rawTags, 256)*bytes.Count(markup, []byte("<")) > maxSynthesizedElements {
			return nil
		}
		markup = scriptElementPattern().ReplaceAll(markup, []byte("<object $1$2</object>"))
		markup = escapedTagPattern().ReplaceAll(markup, []byte("&lt;$1"))
	}
	root, err := html.Parse(bytes.NewReader(append([]byte("<body>"), markup...)))
	if err != nil {
		return nil
	}
	removeHiddenNodes(root)
	return root
}

// prepareForRendering prepares doc for rendering, and returns the number of raw HTML tags in it.
func prepareForRendering(doc ast.Node, source []byte) (rawTags int) {
	dropLongURL := func(address []byte) []byte {
		if len(address) > maxURLBytes {
			return nil
		}
		return address
	}
	_ = ast.Walk(doc, func(node ast.Node, isEntering bool) (ast.WalkStatus, error) {
		if !isEntering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Link:
			n.Destination, n.Title = dropLongURL(n.Destination), nil
		case *ast.Image:
			n.Destination, n.Title = dropLongURL(n.Destination), nil
		case *ast.Emphasis:
			if offset := n.Pos(); offset >= 0 && offset < len(source) {
				n.SetAttributeString(delimiterAttribute, source[offset:offset+1])
			}
		case *ast.List:
			n.SetAttributeString(delimiterAttribute, []byte{n.Marker})
		case *ast.Heading:
			n.RemoveAttributes()
		case *ast.RawHTML:
			rawTags++
		case *ast.HTMLBlock:
			rawTags += bytes.Count(n.Lines().Value(source), []byte("<"))
		}
		return ast.WalkContinue, nil
	})
	return rawTags
}

func removeHiddenNodes(node *html.Node) {
	for _, child := range slices.Collect(node.ChildNodes()) {
		switch {
		case child.Type == html.TextNode:
			child.Data = StripControls(child.Data)
		case child.Type != html.ElementNode || isHidden(child):
			node.RemoveChild(child)
		case child.Data == "video":
			child.FirstChild, child.LastChild = nil, nil
		default:
			removeHiddenNodes(child)
		}
	}
}

func isHidden(node *html.Node) bool {
	switch node.Data {
	case "audio", "canvas", "datalist", "frameset", "iframe", "math", "meter", "noembed", "noframes", "noscript",
		"nostyle", "object", "plaintext", "progress", "rp", "script", "style", "svg", "template", "title", "xmp":
		return true
	case "body", "html": // The attributes of a stray <body> tag apply to the whole page.
		return false
	}
	return slices.ContainsFunc(node.Attr, func(a html.Attribute) bool {
		return a.Key == "hidden" || a.Key == "style" && mayHideText(a.Val) || a.Key == "role" && a.Val == "doc-backlink"
	})
}

var (
	hidingStylePattern  = compileLazily(`(?i)color|display|visibility|opacity|font-size|\\`)
	visibleColorPattern = compileLazily(`(?i)(?:^|;)\s*color\s*:\s*(?:red|green|blue|orange|purple)\s*(?:;|$)`)
)

// mayHideText is conservative, because nearly any color is the background of some theme.
func mayHideText(style string) bool {
	return hidingStylePattern().MatchString(visibleColorPattern().ReplaceAllString(style, ";"))
}

func getAttribute(node *html.Node, key string) string {
	for _, a := range node.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

// getTextContent returns the text under n.
func getTextContent(node *html.Node) string {
	var output strings.Builder
	for node := range node.Descendants() {
		if node.Type == html.TextNode {
			output.WriteString(node.Data)
		} else if node.Data == "br" {
			output.WriteByte('\n')
		}
	}
	return output.String()
}

// countSeparatingNewlines returns the number of newlines that separate node from its siblings.
func countSeparatingNewlines(node *html.Node) int {
	switch node.Data {
	case "p", "pre", "blockquote", "table", "dl", "hr", "details", "h1", "h2", "h3", "h4", "h5", "h6":
		return 2
	case "ul", "ol":
		if node.Parent.Data == "li" {
			return 1
		}
		return 2
	case "br", "li", "tr", "dt", "dd", "div", "summary", "caption", "center", "figure", "figcaption", "section":
		return 1
	}
	return 0
}
