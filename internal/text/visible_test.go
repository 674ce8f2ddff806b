package text_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"samovar/internal/text"
)

const attachmentID = "0b5e7c1a-93d4-4f6e-8a21-5c7d9e0f1a2b"

// restoreBackticks replaces ´ with a backtick, which a raw string cannot contain.
func restoreBackticks(input string) string { return strings.ReplaceAll(input, "´", "`") }

func TestExtractVisible_KeepsOrdinaryText(t *testing.T) {
	for _, markdown := range []string{
		"The total is wrong when a < b && c > d.\nIt costs $5, or 10% of $50.",
		"# Title\n\n- one\n  - [ ] two\n  - [x] done\n- three\n\n3) four\n4) five\n\n> quoted\n>\n> > twice\n" +
			"\n---\n\nEnd",
		"* star\n* list",
		`In __init__, *a* and _b_ are **bold**, ~~not~~ snake_case_name. C:\Users\.config and \d+\.\d+`,
		restoreBackticks(
			"Use ´<!-- x -->´ or ´´a ´ b´´:\n\n´´´html\n<!-- kept -->\n\n\n\t<img alt=\"kept\"> &amp; \\*  \n´´´"),
		restoreBackticks("1. step\n\n   ´´´´\n   ´´´\n\n     x\n   ´´´´"),
		"| a | b |\n| --- | --- |\n| 1 | 2 |",
		"See [the docs](https://example.com/a?b=1#c) and https://example.com/x_y_z, or if [[ a || b ]].",
		"Ændr på 日本語, العربية, می\u200cخواهم, क्\u200dष, 葛\U000e0100, 👨\u200d👩\u200d👧 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3",
		"Set `$HOME` and `$PATH`, for $x^{2}$ at https://example.com in `main`.",
		"The <script> tag and the <head> tag",
	} {
		assert.Equal(t, markdown, text.ExtractVisible(markdown))
		assert.Equal(t, markdown, text.ExtractVisible(strings.ReplaceAll(markdown, "\n", "\r\n")+"\r\n"))
	}
}

// hiddenTextSamples hold the word SECRET where a reader of the page does not see it.
var hiddenTextSamples = []string{
	"<!-- SECRET -->", "a <!-- SECRET\nSECRET --> b", "<!--\n\nSECRET\n\n```\nSECRET\n```", "> <!--\n\nSECRET",
	"<!SECRET>", "<![CDATA[SECRET]]>", "<div></ SECRET></div>", "a <SECRET> b", `<b title="SECRET">a</b>`,
	"<div title='\n\nSECRET\n\n<b>'>a</div>", "![SECRET](a.png)", `<img alt="SECRET" src="a.png">`,
	"![`SECRET`][r]\n\n[r]: a.png",
	`[a](/b "SECRET")`, "[](/SECRET)", "[a](<do SECRET>)", "[SECRET]: /a", "[//]: # (SECRET)",
	"[a][SECRET]\n\n[SECRET]: /b",
	"[^1]: a SECRET note", "```go SECRET\nx\n```", "| a |\n| - |\n| b | SECRET |", `# a {title="SECRET"}`,
	"<iframe>SECRET</iframe>", "<noscript>SECRET</noscript>", "<title>SECRET</title>",
	"<object>\n\nSECRET\n\n</object>",
	`<video src="a.mp4">SECRET</video>`, "<div><video controls><div></video>SECRET", "<ruby>a<rp>SECRET</rp></ruby>",
	`<span style="color: white">SECRET</span>`, `<p style="color:red;background-color:red">SECRET</p>`,
	`<svg width="1">SECRET</svg>`, "<script><!--</script>SECRET-->", "[[a|alt=SECRET]]",
	"<?a <video controls>SECRET", "-\na: SECRET", "---\na\n\n    <!-- SECRET -->",
	"---\ngitea: none\nx: SECRET\n---\na", "---\n# SECRET\n---\na", `$a \phantom{SECRET}$`, "$$\na % SECRET\n$$",
	"```mermaid\ngraph TD\n%% SECRET\n```", "---\nnull # SECRET\n---\na",
	// These only look like code.
	"$a`b$ <!-- SECRET --> `", "$$\n```\n$$\n<!-- SECRET -->", "- [x](`) ` <!-- SECRET --> `",
}

func TestExtractVisible_DropsHiddenText(t *testing.T) {
	// Gitea shows the text of these, but other forges do not.
	otherForgeSamples := []string{
		"<p hidden>SECRET</p>", `<p style="display:none">SECRET</p>`, "<style>SECRET</style>", "<?php SECRET ?>",
	}
	for _, markdown := range append(otherForgeSamples, hiddenTextSamples...) {
		assert.NotContains(t, text.ExtractVisible(markdown), "SECRET", "%q", markdown)
		assert.NotContains(t, text.ExtractProse(markdown), "SECRET", "%q", markdown)
	}
}

func TestExtractVisible_NormalizesMarkup(t *testing.T) {
	for markdown, expected := range map[string]string{
		"a<!-- x -->b\n\n<!-- y -->\n\nc":                                    "ab\n\nc",
		"a\u200b\u202e\U000e0041\u3164\u200d\x1b[31mb &#x200b;&#xE0041;&lt;": "ab <",
		"😀\ufe0f\ufe01\ufe0f\U000e0101 `a\U000e0041b`":                       "😀\ufe0f `ab`",
		"![x](/attachments/" + attachmentID + ") <img src=x>":                "[image " + attachmentID + "] [image]",
		"<details><summary>Log</summary>\n\n    boom\n\n</details>":          "Log\n\n```\nboom\n```",
		`<span style="color: red">Mind</span> this<br>and that`:              "Mind this\nand that",
		"The <video> tag\n\nfails":                                           "The [video]\n\nfails",
		"[a][r] b[^n]\n\n[r]: https://example.com\n[^n]: note": "[a](https://example.com) b1\n\n---\n\n" +
			"1. note\u00a0",
		"---\nNot front matter\n\n---\nend": "Not front matter\n\nend",
	} {
		assert.Equal(t, expected, text.ExtractVisible(markdown), "%q", markdown)
	}
}

func TestExtractProse_DropsQuotesAndCode(t *testing.T) {
	markdown := "> quoted\n\n# Hi  **there**\n- use `code` ~~not~~ [this](/a) ![x](y)\n\n```\nlog\n```\n<q>said</q> bye"
	assert.Equal(t, "Hi there\nuse this\nbye", text.ExtractProse(markdown))
}

func TestHasMention_MatchesOnlyProse(t *testing.T) {
	for _, markdown := range []string{
		"@bot", "Hi @BOT.", "(@bot, look)", "**@bot**: look", "@bot's turn", "@author @bot",
	} {
		assert.True(t, text.HasMention(markdown, "bot"), markdown)
	}
	for _, markdown := range []string{
		"bot", "@bots", "@bot-2", "@bot.old", "@bot/team", "me@bot", "https://example.com/@bot", "`@bot`", "> @bot",
		"~~@bot~~", "<!-- @bot -->",
	} {
		assert.False(t, text.HasMention(markdown, "bot"), markdown)
	}
}

func TestFindImageRefs_ReturnsVisibleImages(t *testing.T) {
	address := "/attachments/" + attachmentID
	markdown := "![one](" + address + ") <img alt=two src='https://example.com/a.png'> [log](" + address +
		") [site](/about)\n" +
		"`![code](a.png)` <!-- ![comment](b.png) --> <video><img src=c.png></video>"
	assert.Equal(t, []text.ImageRef{
		{URL: address, Name: "one"}, {URL: "https://example.com/a.png", Name: "two"},
		{URL: address, Name: "log", Link: true},
	}, text.FindImageRefs(markdown))

	for _, prefix := range []string{"", "/", "https://example.com/git/acme/shop/"} {
		assert.Equal(t, attachmentID, text.ParseAttachmentID(prefix+"attachments/"+attachmentID+"?raw=1"))
	}
	for _, address := range []string{"/attachments/../user", address + "/../x", "/a?b=" + address} {
		assert.Empty(t, text.ParseAttachmentID(address))
	}
}

func TestDetectLanguage_DistinguishesEnglishAndDanish(t *testing.T) {
	for expected, texts := range map[string][]string{
		"en": {
			"The total is wrong", "Crash", "", "Search for Ærø fails when the name has ø",
			"Le Mans is missing from the list",
		},
		"da": {
			"Knappen virker ikke", "Forkert beløb",
			"Summen er forkert\n```\nthe value is not in the range of this type\n```",
			"Der står \"file not found\" når jeg gemmer",
		},
		"": {
			"Der Betrag ist nicht richtig", "Knappen fungerar inte när jag klickar",
			"Det blir feil når jeg legger inn noe",
			"Le total est faux", "El total es incorrecto", "合計が間違っています", "Сумма неверна",
		},
	} {
		for _, input := range texts {
			assert.Equal(t, expected, text.DetectLanguage(input), input)
		}
	}
}

func FuzzExtractVisible(f *testing.F) {
	for _, markdown := range hiddenTextSamples {
		f.Add(markdown)
	}
	f.Fuzz(func(t *testing.T, markdown string) {
		for _, output := range []string{text.ExtractVisible(markdown), text.ExtractProse(markdown)} {
			assert.Equal(t, strings.ToValidUTF8(output, ""), output)
			assert.False(t, strings.ContainsAny(output, "\r\x00\x1b\u200b\u202e\ufeff\U000e0041"), "%q", output)
		}
		if !strings.Contains(markdown, "SECRET") && !strings.Contains(markdown, "&") {
			assert.NotContains(t, text.ExtractVisible("<!-- SECRET -->\n\n"+markdown), "SECRET")
		}
	})
}
