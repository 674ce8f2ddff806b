package web

import (
	"bytes"
	"html/template"
	"sync"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"samovar/internal/text"
)

// sanitizerPolicy allows text formatting and HTTP(S) links only: no images, forms, IDs, classes or styles.
var sanitizerPolicy = sync.OnceValue(func() *bluemonday.Policy {
	p := bluemonday.NewPolicy()
	p.AllowElements("p", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "em", "strong", "del", "code", "pre",
		"blockquote",
		"ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td")
	p.AllowAttrs("start").Matching(bluemonday.Integer).OnElements("ol")
	p.AllowAttrs("href").OnElements("a")
	return p.AllowURLSchemes("http", "https").RequireNoReferrerOnLinks(true).RequireNoFollowOnLinks(true).
		AddTargetBlankToFullyQualifiedLinks(true)
})

var markdownRenderer = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough))
})

// renderMarkdown converts untrusted Markdown to sanitized HTML.
func renderMarkdown(source string) (template.HTML, error) {
	var out bytes.Buffer
	err := markdownRenderer().Convert([]byte(text.SanitizeMarkdown(text.TruncateMiddle(source, maxMessageBytes), nil)),
		&out)
	return template.HTML(sanitizerPolicy().Sanitize(out.String())), err
}
