package text

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Gitea acts on one of its default keywords, an optional colon, one space and
// a reference: #1, !1, owner/repo#1 or the address of an issue.
const (
	keywordExpr   = `(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?):?`
	referenceExpr = `(?:(?:[\w.-]+/[\w.-]+)?[#!]\d+|\S*/(?:issues|pulls)/\d+)`

	// keywordSeparator is inserted between the keyword and the reference, which preserves the reference and the
	// meaning.
	keywordSeparator = "issue "
)

var (
	trailingKeywordPattern   = compileLazily(`(?i)(?:^|[^a-z0-9])` + keywordExpr + `$`)
	trailingSeparatorPattern = compileLazily(`\sissue$`)
	leadingReferencePattern  = compileLazily(`^\\?` + referenceExpr)
	// In a commit message, a reference must be followed by a word boundary.
	leadingDelimitedReferencePattern = compileLazily(`^` + referenceExpr + `(?:[^\w\x60]|$)`)

	// A server can configure any word as a keyword. From version 1.26 it also acts before a link to an issue.
	leadingIssueLinkPattern = compileLazily(`^\[[^\[]*\]\(\S*/(?:issues|pulls)/\d+`)

	plainMentionPattern = compileLazily(`(^|[\s(\[])(@[\w.,/-]*\w)`)
	skipCIPattern       = compileLazily(`(?i)\[((?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\]`)
)

// SanitizePlain is SanitizeMarkdown for titles and commit messages, which are plain text. "Fixes #1" becomes "Fixes
// issue #1", which refers to the issue and leaves it open. A mention, or "@2h" that would log time, is put in
// backticks, and "[skip ci]" in parentheses. Any other word before a reference gets a second space.
func SanitizePlain(input string) string {
	// Any space counts here, as a title's lines may be joined later.
	input = insertAfterSpaces(StripControls(input), keywordSeparator,
		func(precedingText []byte, _, followingText string) bool {
			return endsInKeyword(precedingText) && leadingReferencePattern().MatchString(followingText)
		})
	input = skipCIPattern().ReplaceAllString(input, "($1)")
	input = plainMentionPattern().ReplaceAllString(input, "$1`$2`")
	return separateKeywords(strings.ReplaceAll(input, "<!--", "< !--"))
}

// separateKeywords neutralizes the closing keywords that are left in code, and those that a server may have configured,
// with a second space before the reference. A rendered page shows only one.
func separateKeywords(input string) string {
	return insertAfterSpaces(input, " ", func(precedingText []byte, space, followingText string) bool {
		return space == " " && mayEndInKeyword(precedingText) &&
			(leadingDelimitedReferencePattern().MatchString(followingText) ||
				leadingIssueLinkPattern().MatchString(followingText))
	})
}

// mayEndInKeyword reports whether input ends in a word and an optional colon, other than keywordSeparator.
func mayEndInKeyword(input []byte) bool {
	lastRune, _ := utf8.DecodeLastRune(bytes.TrimSuffix(input, []byte(":")))
	return unicode.IsLetter(lastRune) &&
		!trailingSeparatorPattern().Match(input[max(0, len(input)-len(keywordSeparator)):])
}

// insertAfterSpaces adds insert after each run of white space for which needsInsert is true.
func insertAfterSpaces(
	input, insertedText string, needsInsert func(precedingText []byte, space, followingText string) bool,
) string {
	output := make([]byte, 0, len(input))
	for {
		end := strings.IndexFunc(input, unicode.IsSpace)
		if end < 0 {
			return string(append(output, input...))
		}
		followingText := strings.TrimLeftFunc(input[end:], unicode.IsSpace)
		space := input[end : len(input)-len(followingText)]
		output = append(output, input[:end]...)
		if needsInsert(output, space, followingText) {
			space += insertedText
		}
		output, input = append(output, space...), followingText
	}
}

func endsInKeyword(input []byte) bool {
	tail := input[max(0, len(input)-12):]
	return bytes.ContainsAny(tail, "xXoO") && trailingKeywordPattern().Match(tail)
}
