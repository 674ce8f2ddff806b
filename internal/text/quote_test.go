package text_test

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/stretchr/testify/require"

	"samovar/internal/text"
)

func TestFormatCode_CannotBeEscaped(t *testing.T) {
	assert.Equal(t, "`a @b`", text.FormatCodeSpan("a\r\n\r\n@b\u202e"))
	assert.Equal(t, "``` ``a` ```", text.FormatCodeSpan("``a`"))
	assert.Empty(t, text.FormatCodeSpan(" \n"))
	assert.Equal(t, "````\nok\n```\n<b>\n````", text.FormatCodeBlock("\x1b[32mok\x1b[0m\r\n```\r\n<b>\r\n"))
}

func TestTruncateMiddle_KeepsBothEndsWithinLimit(t *testing.T) {
	assert.Equal(t, "short", text.TruncateMiddle("short", 5))
	assert.Equal(t, "head\n[…]\ntail", text.TruncateMiddle("head of a log and its tail", 15))
	for limit := range 40 {
		truncatedText := text.TruncateMiddle("\xff"+strings.Repeat("æ日🙂", 9), limit)
		assert.LessOrEqual(t, len(truncatedText), limit)
		assert.True(t, utf8.ValidString(truncatedText))
	}
}

func TestRedactor_RedactsEncodedForms(t *testing.T) {
	const secret = "s3cret/+ key&<value>?"
	r := text.NewRedactor([]string{secret + "\n", "value>? and more", "", "none"})
	for _, form := range []string{
		secret, secret + " and more", url.QueryEscape(secret), url.PathEscape(secret),
		`s3cret/+ key\u0026\u003cvalue\u003e?`,
		base64.StdEncoding.EncodeToString([]byte(secret)),
	} {
		assert.Equal(t, "none [redacted] left", r.Redact("none "+form+" left"))
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		redactedText := r.Redact(base64.URLEncoding.EncodeToString([]byte(user + secret + "@x")))
		assert.Regexp(t, `^\S{3,6}\[redacted\]\S{3,6}$`, redactedText)
	}
	assert.Equal(t, secret, (*text.Redactor)(nil).Redact(secret))
}

func TestRedact_HidesSecretSplitByInvisibleCharacters(t *testing.T) {
	redactor := text.NewRedactor([]string{"secret-token"})
	for _, separator := range []string{"\u200b", "\x00", "\x1b[31m"} {
		require.Equal(t, "a [redacted]", redactor.Redact("a secret-"+separator+"token"))
		require.Equal(t, "a"+separator+" [redacted]", redactor.Redact("a"+separator+" secret-token"))
	}
}
