package text_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	gmtext "github.com/yuin/goldmark/text"

	"samovar/internal/text"
)

var notifiableLogins = []string{"Author"}

func TestSanitizeMarkdown_KeepsOrdinaryText(t *testing.T) {
	for _, markdown := range []string{
		"Thanks @author, the *total* in `cart.go` is **wrong** when a < b && c > d (#12). It costs $5.",
		"## Plan\n\n1. Read\n   - this\n   - [ ] that\n2. Write\n\n> quoted\n>\n> more",
		"- loose\n\n- list\n\n  with two paragraphs",
		restoreBackticks(
			"Use ´List<T>´, ´@Override´ and ´![a](b)´:\n\n´´´java\n@Test\n\n\tMap<K, V> m; // <!-- $a$ [[b]]\n" +
				"´´´\n\nDone."),
		restoreBackticks("1. Run:\n   ´´´sh\n   make\n\n   make test\n   ´´´\n2. Look"),
		"| a | b |\n|---|--:|\n| `x \\| y` | 2 |",
		"Mail ops@example.com, or see [the docs](https://example.com/a?b=1#c) and https://example.com/@scope/x.",
		`Fix the prefix, #3, in C:\temp, \*not\* {this}. Ændr 日本語 👨` + "\u200d👩",
	} {
		assert.Equal(t, markdown, text.SanitizeMarkdown(markdown, notifiableLogins))
	}
}

func TestSanitizeMarkdown_RewritesActiveMarkup(t *testing.T) {
	for markdown, expected := range map[string]string{
		"<!-- samovar:proposal -->":         "&lt;!-- samovar:proposal -->",
		"/approve now":                      "`/approve` now",
		"Return List<T>":                    "Return List&lt;T>",
		"Ask @outsider or @acme/owners.":    "Ask `@outsider` or `@acme/owners`.",
		"Fixes #1, closes: acme/shop!2":     "Fixes issue #1, closes: issue acme/shop!2",
		"![a](https://example.com/a.png)":   "&#33;[a](https://example.com/a.png)",
		"Løser #1, lukker: a/b!2":           "Løser  #1, lukker:  a/b!2",
		"Fixes [the crash](/a/b/issues/5)":  "Fixes  [the  crash](/a/b/issues/5)",
		"<https://example.com>":             "[https://example.com](https://example.com)",
		"```go\nunclosed":                   "```go\nunclosed\n```",
		"    @indented":                     "```\n@indented\n```",
		"~~~mermaid hidden\n```\n~~~":       "````\n```\n````",
		"```\n// fixes #1\n```":             "```\n// fixes  #1\n```",
		"Title\r\n===\r\n\r\n---\r\n\u202e": "# Title\n\n___",
		"a | b\n--|--\n`x|y` | 2 | 3":       "a | b\n--|--\n`x\\|y` | 2 \\| 3",
	} {
		assert.Equal(t, expected, text.SanitizeMarkdown(markdown, notifiableLogins), "%q", markdown)
	}
}

func TestSanitizePlain_RewritesActiveText(t *testing.T) {
	for input, expected := range map[string]string{
		"fix(cart): round List<T> as in #3\n\nMail ops@example.com": "fix(cart): round List<T> as in  #3\n\n" +
			"Mail ops@example.com",
		"Fixes #1 (REOPENS: a/b!2)":                     "Fixes issue #1 (REOPENS: issue a/b!2)",
		"clo\u200bses https://example.com/a/b/issues/1": "closes issue https://example.com/a/b/issues/1",
		"Fixes\n#1":                        "Fixes\nissue #1",
		"Bump @types/node @1,5h [skip ci]": "Bump `@types/node` `@1,5h` (skip ci)",
		"<!-- samovar:pr_ready -->":        "< !-- samovar:pr_ready -->",
	} {
		assert.Equal(t, expected, text.SanitizePlain(input))
	}
}

// Each of these has its effect on Gitea if unsanitized, as the Gitea tests verify. ISSUE is an issue number, and
// ADDRESS the repository's URL.
var (
	mentionSamples = []string{
		"@outsider", "(@outsider)", "> - # **@outsider**", "a *@outsider*", "`a` @outsider", "\\` @outsider `",
		"@out\\\nsider",
		"@out  \nsider", "a`b@example.com @outsider `", "| a | b |\n|-|-|\n| `x | @outsider ` |",
		"www.example.com@outsider",
		"![@outsider](a.png)", "- ```\n@outsider\n```", "<b>@outsider</b>", "[a](`) @outsider `",
		"http: ` https://example.com @outsider `",
	}
	closingSamples = []string{
		"Fixes #ISSUE", "(CLOSED: !ISSUE)", "resolves REPO#ISSUE", "fixes ADDRESS/issues/ISSUE", "**fix #ISSUE**",
		"clo\\\nses #ISSUE",
		"fixes **ADDRESS/issues/ISSUE**", "fixes `this`\n\nADDRESS/issues/ISSUE", "fixes <ADDRESS/issues/ISSUE>",
		"cloſes #ISSUE",
	}
	mediaSamples = []string{
		"![a](/a.png)", "![a][r]\n\n[r]: /a.png", "<img src=/a.png>", "<video src=/a.mp4></video>", "[[/a.png]]",
		`\[\[/a.png]]`,
		"&#91;&lbrack;/a.png]]", "$a`b$ <img src=/a.png> `",
	}
	unclosedSamples = []string{
		"```", "~~~~\n```", "<!--", "<details>", "<pre>", "$$", "<table><tr><td>", "<a href='/a'>",
	}
)

func listAdversarialSamples() (allSamples []string) {
	placeholderReplacer := strings.NewReplacer("ISSUE", "1", "REPO", "acme/shop", "ADDRESS",
		"https://example.com/acme/shop")
	for _, list := range [][]string{mentionSamples, closingSamples, mediaSamples, unclosedSamples, hiddenTextSamples} {
		for _, markdown := range list {
			allSamples = append(allSamples, placeholderReplacer.Replace(markdown))
		}
	}
	return allSamples
}

var (
	activeMentionPattern = regexp.MustCompile(`(^|[\s(\[])@[\w-]`)
	activeKeywordPattern = regexp.MustCompile(
		`(?i)(^|[\s(\[])(close[sd]?|fix(e[sd])?|resolve[sd]?|reopen(s|ed)?):? ` +
			`(([\w.-]+/[\w.-]+)?[#!]|https?://\S+/(issues|pulls)/)\d+([\s)\]]|$)`)
)

// requireSanitized sanitizes markdown and parses the result as the forge does, between two paragraphs of a comment.
func requireSanitized(t testing.TB, markdown string) {
	output := text.SanitizeMarkdown(markdown, nil)
	source := []byte("Before\n\n" + output + "\n\nAfter")
	doc := goldmark.New(
		goldmark.WithExtensions(extension.GFM, extension.Footnote, extension.DefinitionList),
		goldmark.WithParserOptions(parser.WithAttribute()),
	).Parser().Parse(gmtext.NewReader(source))

	var words bytes.Buffer
	_ = ast.Walk(doc, func(node ast.Node, isEntering bool) (ast.WalkStatus, error) {
		if !isEntering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.RawHTML, *ast.HTMLBlock, *ast.Image, *ast.LinkReferenceDefinition:
			t.Fatalf("%q gave %q, which holds %s", markdown, output, n.Kind())
		case *ast.Heading:
			require.Empty(t, n.Attributes(), "%q gave %q", markdown, output)
		case *ast.Link:
			require.Empty(t, n.Title, "%q gave %q", markdown, output)
		case *ast.AutoLink:
			words.Write(n.URL(source))
		case *ast.CodeSpan:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			if previousText, ok := n.PreviousSibling().(*ast.Text); !ok || previousText.SoftLineBreak() {
				words.WriteByte('\n')
			}
			words.Write(n.Segment.Value(source))
		}
		return ast.WalkContinue, nil
	})
	require.NotRegexp(t, activeMentionPattern, words.String(), "%q gave %q", markdown, output)
	require.NotRegexp(t, activeKeywordPattern, words.String(), "%q gave %q", markdown, output)
	require.NotRegexp(t, activeKeywordPattern, string(source), "%q gave %q", markdown, output)
	require.NotContains(t, strings.ReplaceAll(words.String(), `\`, ""), "[[", "%q gave %q", markdown, output)
	require.Equal(t, ast.KindParagraph, doc.LastChild().Kind(), "%q gave %q", markdown, output)
	require.Equal(t, "After", string(doc.LastChild().Lines().Value(source)), "%q gave %q", markdown, output)
}

func FuzzSanitizeMarkdown(f *testing.F) {
	for _, markdown := range listAdversarialSamples() {
		f.Add(markdown)
	}
	f.Fuzz(func(t *testing.T, markdown string) { requireSanitized(t, markdown) })
}

func FuzzSanitizePlain(f *testing.F) {
	for _, input := range listAdversarialSamples() {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		output := text.SanitizePlain(input)
		assert.NotRegexp(t, activeKeywordPattern, output)
		assert.NotRegexp(t, `(^|[\s(\[])@\w`, output)
		assert.NotContains(t, output, "<!--")
	})
}
