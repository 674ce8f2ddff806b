package text

import (
	"strings"

	"golang.org/x/net/html"
)

// ExtractProse returns the author's own text as plain lines, without blank lines. Quotes, code, images, and struck-out
// or hidden text are left out.
func ExtractProse(markdown string) string {
	root := renderDOM(markdown)
	if root == nil {
		return ""
	}
	var proseBuilder strings.Builder
	writeProse(&proseBuilder, root)
	var lines []string
	for line := range strings.Lines(proseBuilder.String()) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}

func writeProse(output *strings.Builder, node *html.Node) {
	if node.Type == html.TextNode {
		output.WriteString(stripWikiTargets(node.Data))
		return
	}
	newlines := strings.Repeat("\n", countSeparatingNewlines(node))
	output.WriteString(newlines)
	switch node.Data {
	case "blockquote", "q", "pre", "code", "kbd", "samp", "tt", "del", "s", "strike", "img", "video":
		output.WriteByte(' ')
	default:
		for child := range node.ChildNodes() {
			writeProse(output, child)
		}
	}
	output.WriteString(newlines)
}

// An @ inside a word belongs to an email address or a URL. A name does not end
// in a dot, and one with a slash is a team's.
var mentionPattern = compileLazily(`(?:^|[^\w/@])@([\w-]+(?:[./][\w-]+)*)`)

// HasMention reports whether the result of ExtractProse contains @login, ignoring case.
func HasMention(markdown, login string) bool {
	if !strings.Contains(markdown, "@") {
		return false
	}
	for _, match := range mentionPattern().FindAllStringSubmatch(ExtractProse(markdown), -1) {
		if strings.EqualFold(match[1], login) {
			return true
		}
	}
	return false
}
