package text_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"samovar/internal/text"
)

func repeatToSize(unit string, size int) string { return strings.Repeat(unit, size/len(unit)) }

func TestExtractVisible_RejectsTooComplexMarkdown(t *testing.T) {
	for name, markdown := range map[string]string{
		"links":     repeatToSize("[a](", 50_000),
		"heading":   "# " + repeatToSize("*a_ ", 50_000),
		"nesting":   repeatToSize("> ", 1000),
		"table":     repeatToSize("|a", 2000) + "\n" + repeatToSize("|-", 2000) + repeatToSize("\na", 2000),
		"footnotes": repeatToSize("[^a]\n\n", 50_000),
		"tags":      repeatToSize("<b>a\n\n", 20_000),
	} {
		assert.Equal(t, text.UnparsableText, text.ExtractVisible(markdown), name)
		assert.Empty(t, text.ExtractProse(markdown), name)
	}
	nestedQuote := repeatToSize("> ", 1000) + "@outsider"
	assert.Equal(t, text.FormatCodeBlock(nestedQuote), text.SanitizeMarkdown(nestedQuote, nil))
}

func TestExtractVisible_ParsesLongLogs(t *testing.T) {
	log := repeatToSize("[error] worker_1: a < b at `run`\n", 20_000)
	assert.Contains(t, text.ExtractVisible(log), "worker_1")
	fencedLog := text.FormatCodeBlock(repeatToSize(log, 200_000))
	assert.Equal(t, fencedLog, text.ExtractVisible(fencedLog))
}

// BenchmarkAdversarialMegabyte shows that no input takes much longer than prose.
func BenchmarkAdversarialMegabyte(b *testing.B) {
	for _, unit := range []string{
		"Some prose.\n\n", "a\n", "[", "[a](", "*a_ ", "a<!--", "`a``", ">", "- ", "- a\n", "[a]: b\n", "|a", "<b>",
		"<p a", "$a", " ${", "http `a` ", "@", "a@",
		"fix ", "fix #1 ", "http://", "www.", "&", "{", "[[", "[[a|", "\\", "#\n", "a\n: b\n", "---\n", "<script>",
		"\u200d", "\n",
	} {
		markdown := repeatToSize(unit, 1<<20)
		b.Run(fmt.Sprintf("Visible/%q", unit), func(b *testing.B) {
			for b.Loop() {
				text.ExtractVisible(markdown)
			}
		})
		b.Run(fmt.Sprintf("SanitizeMarkdown/%q", unit), func(b *testing.B) {
			for b.Loop() {
				text.SanitizeMarkdown(markdown, nil)
				text.SanitizePlain(markdown)
			}
		})
	}
}
