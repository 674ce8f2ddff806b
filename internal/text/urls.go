package text

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/util"
)

// Before Gitea searches for mentions and keywords, it extracts bare URLs and email addresses. These rules keep it from
// finding one where a reader sees code, and from finding a mention or a reference in one.

var (
	autolinkPattern = compileLazily(`^<(https?://[^\s<>]+)>`)
	issueURLPattern = compileLazily(
		`(?i)^(?:[a-z]{3,5}://|www\.)[\w.:~%/-]{1,300}/(?:issues|pulls)/(?:[\w/?=&#%-]*[a-z0-9])?`)
	// addressPrefixPattern matches the text before an "@" that is part of an address.
	addressPrefixPattern  = compileLazily(`^[("']?(?:[\w.+-]*[a-zA-Z0-9]|https?://[\w.:-]+/(?:[\w./-]*[a-zA-Z0-9/])?)$`)
	trailingSchemePattern = compileLazily(`(?:https?|ftp)$`)
	webSchemePattern      = compileLazily(`https?://[a-zA-Z0-9]$`)
)

// endsIncompleteScheme reports whether the colon at colonOffset ends an "http:" that no host follows. Gitea treats
// everything up to the line's next URL as one URL.
func endsIncompleteScheme(line string, colonOffset int) bool {
	startOffset := max(0, colonOffset-len("https"))
	return trailingSchemePattern().MatchString(line[startOffset:colonOffset]) &&
		!webSchemePattern().MatchString(line[startOffset:min(len(line), colonOffset+len("://x"))])
}

// continuesAddress reports whether an "@" after word is safely inside an email address or a URL. Gitea ends a bare
// www.example.com before it, and reads the path of an issue URL as text.
func continuesAddress(word []byte, remainingText string) bool {
	return len(word) <= maxWordBytes && addressPrefixPattern().Match(word) &&
		(bytes.Contains(word, []byte("://")) || !bytes.Contains(word, []byte("www."))) &&
		!firstWordMayContain(remainingText, "/issues/") && !firstWordMayContain(remainingText, "/pulls/")
}

// mayBeAddress reports whether word, followed by after, could be parsed as a bare URL or email address.
func mayBeAddress(word []byte, followingText string) bool {
	if bytes.Contains(word, []byte("://")) || bytes.Contains(word, []byte("www.")) {
		return true
	}
	return bytes.ContainsFunc(word, func(r rune) bool { return r < 128 && util.IsAlphaNumeric(byte(r)) }) &&
		firstWordMayContain(followingText, "@")
}

// maxWordBytes bounds the search for the end of a word.
const maxWordBytes = 256

// firstWordMayContain reports whether the first word of input contains part, or exceeds maxWordBytes.
func firstWordMayContain(input, substring string) bool {
	word, _, _ := strings.Cut(input[:min(len(input), maxWordBytes)], " ")
	return len(word) == maxWordBytes || strings.Contains(word, substring)
}

// writeIssueLink writes an issue URL at the start of rest as an explicit link, and returns its length. Gitea can read a
// bare one as "owner/repo#1" directly after the last plain text, even if that is a "fixes" some paragraphs earlier.
func (e *lineEscaper) writeIssueLink(remainingText string) int {
	head := remainingText[:min(len(remainingText), 8)]
	if !strings.Contains(head, "://") && !strings.HasPrefix(head, "www.") || bytes.HasSuffix(e.output, []byte("[")) {
		return 0
	}
	if !firstWordMayContain(remainingText, "/issues/") && !firstWordMayContain(remainingText, "/pulls/") {
		return 0
	}
	address := issueURLPattern().FindString(remainingText)
	if address != "" {
		e.writeLink(address)
	}
	return len(address)
}

func (e *lineEscaper) writeLink(address string) {
	target := address
	if strings.HasPrefix(address, "www.") {
		target = "https://" + address
	}
	e.openBracket()
	e.output = append(e.output, strings.ReplaceAll(address, "&", "&amp;")+"]("+target+")"...)
	e.wordStart = len(e.output)
}
