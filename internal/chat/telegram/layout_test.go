package telegram

import (
	"flag"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"samovar/internal/chat"
	"samovar/internal/chat/telegram/botapi"
	"samovar/internal/text"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// listEntityTexts shows each entity as kind[text].
func listEntityTexts(c botapi.Content) []string {
	var entityTexts []string
	for _, e := range c.Entities {
		entityTexts = append(entityTexts,
			e.Type+"["+string(utf16.Decode(utf16.Encode([]rune(c.Text))[e.Offset:][:e.Length]))+"]"+e.URL)
	}
	return entityTexts
}

func TestSplitMessages_ConvertsMarkdown(t *testing.T) {
	for _, c := range []struct {
		markdown, text string
		entities       []string
	}{
		{
			"### 😀 Plan\n\nUse `a<b` *now*.", "😀 Plan\n\nUse a<b now.",
			[]string{"bold[😀 Plan]", "code[a<b]", "italic[now]"},
		},
		{"**a `b` c**", "a b c", []string{"bold[a ]", "code[b]", "bold[ c]"}},
		{"1. one\n   - in\n2. two", "1. one\n   • in\n2. two", nil},
		{
			"<details><summary>Output</summary>\n\n```\n*x* &amp; \\n\n```\n\n</details>\nRetry.",
			"Output\n\n*x* &amp; \\n\n\nRetry.", []string{"pre[*x* &amp; \\n]"},
		},
		{"| Evidence | |\n|---|---|\n| Checks | ok |", "Evidence\nChecks · ok", []string{"bold[Evidence]"}},
		{`List<T> &lt;b&gt; \&amp; <!-- hidden -->`, "List<T> <b> &amp; <!-- hidden -->", nil},
		{"[a](https://git.invalid/a_b?x=1&y=2)", "a", []string{"text_link[a]https://git.invalid/a_b?x=1&y=2"}},
		{"[a](tg://user?id=1) [b](http://localhost:3000/x)", "a (tg://user?id=1) b (http://localhost:3000/x)", nil},
	} {
		parts := splitMessages(c.markdown)
		require.Len(t, parts, 1)
		require.Equal(t, c.text, parts[0].Text)
		require.Equal(t, c.entities, listEntityTexts(parts[0]), c.markdown)
	}
	require.Empty(t, splitMessages(" \n"))
}

func drawText(t *rapid.T, maxRepeatCount int, of ...string) string {
	var out strings.Builder
	for _, fragment := range rapid.SliceOfN(rapid.SampledFrom(of), 1, 12).Draw(t, "pieces") {
		out.WriteString(strings.Repeat(fragment, rapid.IntRange(1, maxRepeatCount).Draw(t, "times")))
	}
	return out.String()
}

func TestSplitMessages_KeepsLimitsAndAllText(t *testing.T) {
	stripSpace := func(s string) string { return strings.Join(strings.Fields(s), "") }
	rapid.Check(t, func(t *rapid.T) {
		markdown := drawText(t, 300, "😀😀😀😀😀😀😀😀😀", "x", "some words ", "a line\n", "\n\n", "***b*** ", "`c` ",
			"[l](https://a.invalid) ", "\n```\n")
		var expected, actual strings.Builder
		for _, span := range text.ParseStyledSpans(markdown) {
			expected.WriteString(span.Text)
		}
		for _, messagePart := range splitMessages(markdown) {
			length := len(utf16.Encode([]rune(messagePart.Text)))
			require.LessOrEqual(t, length, 4096)
			require.LessOrEqual(t, len(messagePart.Entities), 100)
			for _, e := range messagePart.Entities {
				require.True(t, e.Offset >= 0 && e.Length > 0 && e.Offset+e.Length <= length, e)
			}
			actual.WriteString(messagePart.Text)
		}
		require.Equal(t, stripSpace(expected.String()), stripSpace(actual.String()))
	})
}

func TestSplitMessages_ShowsEscapedTextVerbatim(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		title := "a" + drawText(t, 3, "*", "_", "`", "\\", "[x](", ")", "<b>", "<br>", "&amp;", "~", "|", "#", "æ",
			" 1. x", "> x")
		require.Equal(t, []botapi.Content{{Text: title}},
			splitMessages(strings.TrimPrefix(chat.Render("error", title), "⚠️ ")))
	})
}

func TestConvertToMarkdown_RestoresCodeAndLinks(t *testing.T) {
	require.Equal(t, "😀 `a_b` docs (https://a.invalid) \n```\nx\n```",
		convertToMarkdown("😀 a_b docs x", []botapi.Entity{
			{Type: "code", Offset: 3, Length: 3}, {Type: "bold", Offset: 7, Length: 4},
			{Type: "text_link", Offset: 7, Length: 4, URL: "https://a.invalid"},
			{Type: "pre", Offset: 12, Length: 1}, {Type: "code", Offset: 13, Length: 9},
		}))
}
