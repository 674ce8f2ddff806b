package text

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// wordJoiner separates "[[", which Gitea turns into a link or an image even when the brackets are escaped.
const wordJoiner = "\u2060"

var (
	commandPattern       = compileLazily(`(?i)^/(?:approve|cancel|retry|review)\b`)
	accountNamePattern   = compileLazily(`^@[\w.-]*[\pL\pN](?:/[\w.-]*[\pL\pN])?`)
	nameEndPattern       = compileLazily(`^(?:[.,:;!?]?(?:\s|$)|[')]|\*+[.,:;!?]?(?:\s|$))`)
	linkTargetPattern    = compileLazily(`^\]\((?:https?://|/)[\w./:#?=&%~+,;-]*\)`)
	entityPattern        = compileLazily(`^&#?\w{1,32};`)
	safeEntityPattern    = compileLazily(`^&(?:lt|gt|amp|quot|#(?:33|36|40|45|58|61|64|92|96|123|126));`)
	attributeListPattern = compileLazily(`^\{\s*(?:[#.]|[\w:.-]{1,64}\s*=|[\w:.-]{65})`)
)

// A lineEscaper rewrites one line of prose. Dangerous characters become
// character references, which no later character can undo.
type lineEscaper struct {
	line      string
	mayNotify []string
	inTable   bool

	codeSpanEnds map[int]int // maps the start of a run of backticks to the end of the next run of that length
	lastDollar   int
	output       []byte
	wordStart    int  // the offset of the current word in output
	hasLabel     bool // true if a letter or digit follows the last "["
}

func sanitizeLine(line string, mayNotify []string, inTable bool) string {
	escaper := lineEscaper{
		line: line, mayNotify: mayNotify, inTable: inTable,
		codeSpanEnds: pairBackticks(line), lastDollar: strings.LastIndexByte(line, '$'),
	}
	offset := 0
	if name := commandPattern().FindString(line); name != "" {
		offset = escaper.writeAsCode(name, line[len(name):])
	} else if line != "" && strings.Trim(line, "-=") == "" { // An underline, or front matter.
		offset = escaper.writeEscaped(line[0])
	}
	for offset < len(line) {
		offset += escaper.writeToken(offset)
	}
	return string(escaper.output)
}

// writeToken writes the token at offset, and returns the number of bytes consumed.
func (e *lineEscaper) writeToken(offset int) int {
	remainingText := e.line[offset:]
	switch c := remainingText[0]; c {
	case '`':
		return e.writeBackticks(offset)
	case '\\':
		return e.writeBackslash(remainingText)
	case '@':
		return e.writeAtSign(remainingText)
	case '[':
		e.openBracket()
		return 1
	case ']':
		return e.closeBracket(remainingText)
	case '<':
		return e.writeAngleBracket(remainingText)
	case ' ', '\t':
		needsInsert := endsInKeyword(e.output) && leadingReferencePattern().MatchString(remainingText[1:])
		e.output = append(e.output, c)
		if needsInsert {
			e.output = append(e.output, keywordSeparator...)
		}
		e.wordStart = len(e.output)
		return 1
	case 'h', 'H', 'f', 'F', 'w', 'W':
		if consumedCount := e.writeIssueLink(remainingText); consumedCount > 0 {
			return consumedCount
		}
	default:
		if e.opensMarkup(offset) {
			return e.writeEscaped(c)
		}
	}
	e.hasLabel = e.hasLabel || unicode.IsLetter(rune(remainingText[0])) || unicode.IsDigit(rune(remainingText[0]))
	e.output = append(e.output, remainingText[0])
	return 1
}

// opensMarkup reports whether a formula, an incomplete URL scheme, a fence, a heading's attributes or an entity starts
// at offset.
func (e *lineEscaper) opensMarkup(offset int) bool {
	switch remainingText := e.line[offset:]; remainingText[0] {
	case '$':
		return offset < e.lastDollar
	case ':':
		return endsIncompleteScheme(e.line, offset)
	case '~':
		return strings.HasPrefix(remainingText, "~~~")
	case '{':
		return attributeListPattern().MatchString(remainingText)
	case '&':
		return entityPattern().MatchString(remainingText) && !safeEntityPattern().MatchString(remainingText)
	}
	return false
}

func (e *lineEscaper) writeEscaped(c byte) int {
	switch c {
	case '<':
		e.output = append(e.output, "&lt;"...)
	case '&':
		e.output = append(e.output, "&amp;"...)
	default:
		e.output = append(e.output, "&#"+strconv.Itoa(int(c))+";"...)
	}
	return 1
}

func (e *lineEscaper) writeBackslash(remainingText string) int {
	switch {
	case len(remainingText) == 1: // A hard line break.
		return e.writeEscaped('\\')
	case strings.IndexByte("\\`$<&!(", remainingText[1]) >= 0:
		return 1 + e.writeEscaped(remainingText[1])
	case strings.IndexByte("[]@{~", remainingText[1]) >= 0: // These have their own rules.
		return 1
	case strings.IndexByte("hHfFwW", remainingText[1]) >= 0 && issueURLPattern().MatchString(remainingText[1:]):
		return e.writeEscaped('\\')
	}
	e.output = append(e.output, '\\')
	return 1
}

func (e *lineEscaper) writeAngleBracket(remainingText string) int {
	if match := autolinkPattern().FindStringSubmatch(remainingText); match != nil &&
		linkTargetPattern().MatchString("]("+match[1]+")") {
		e.writeLink(match[1])
		return len(match[0])
	}
	if strings.HasPrefix(remainingText, "< ") {
		e.output = append(e.output, '<')
		return 1
	}
	return e.writeEscaped('<')
}

func pairBackticks(line string) map[int]int {
	closers, openerByLength := map[int]int{}, map[int]int{}
	for offset := 0; offset < len(line); offset++ {
		if runLength := countLeadingBackticks(line[offset:]); runLength > 0 {
			if opener, ok := openerByLength[runLength]; ok {
				closers[opener] = offset + runLength
			}
			openerByLength[runLength] = offset
			offset += runLength
		}
	}
	return closers
}

func countLeadingBackticks(input string) int { return len(input) - len(strings.TrimLeft(input, "`")) }

func (e *lineEscaper) writeBackticks(offset int) int {
	end, isClosed := e.codeSpanEnds[offset]
	if !isClosed {
		runLength := countLeadingBackticks(e.line[offset:])
		e.output = append(e.output, strings.Repeat("&#96;", runLength)...)
		return runLength
	}
	e.writeCodeSpan(e.line[offset:end], e.line[end:])
	return end - offset
}

// writeAsCode writes input as a code span, and returns its length.
func (e *lineEscaper) writeAsCode(input, followingText string) int {
	e.writeCodeSpan("`"+input+"`", followingText)
	return len(input)
}

// writeCodeSpan writes span, which after follows in the line. A space separates it from other code, and from a URL that
// would consume its backtick.
func (e *lineEscaper) writeCodeSpan(span, followingText string) {
	if mayBeAddress(e.output[e.wordStart:], span+followingText[:min(len(followingText), maxWordBytes)]) ||
		bytes.HasSuffix(e.output, []byte("`")) {
		e.output = append(e.output, ' ')
	}
	if e.inTable {
		span = strings.NewReplacer(`\|`, `\|`, "|", `\|`).Replace(span)
	}
	e.output = append(e.output, span...)
	e.wordStart, e.hasLabel = len(e.output), true
}

func (e *lineEscaper) writeAtSign(remainingText string) int {
	if word := e.output[e.wordStart:]; len(word) > maxWordBytes || len(bytes.TrimLeft(word, `*_("'[`)) > 0 {
		if !continuesAddress(word, remainingText) {
			return e.writeEscaped('@')
		}
		e.output = append(e.output, '@')
		return 1
	}
	name := accountNamePattern().FindString(remainingText[:min(len(remainingText), maxWordBytes)])
	switch {
	case name == "":
		return e.writeEscaped('@')
	case nameEndPattern().MatchString(remainingText[len(name):]) &&
		slices.ContainsFunc(e.mayNotify, func(login string) bool { return strings.EqualFold(login, name[1:]) }):
		e.output = append(e.output, name...)
		return len(name)
	}
	return e.writeAsCode(name, remainingText[len(name):])
}

func (e *lineEscaper) openBracket() {
	if precedingOutput, image := bytes.CutSuffix(e.output, []byte("!")); image {
		e.output = precedingOutput
		e.writeEscaped('!')
	} else if bytes.HasSuffix(e.output, []byte("[")) {
		e.output = append(e.output, wordJoiner...)
	}
	e.output = append(e.output, '[')
	e.hasLabel = false
}

// closeBracket allows only a plain link. A title, an empty label or a link definition can hide text.
func (e *lineEscaper) closeBracket(remainingText string) int {
	if target := linkTargetPattern().FindString(remainingText); target != "" && e.hasLabel {
		e.output = append(e.output, target...)
		e.wordStart = len(e.output)
		return len(target)
	}
	e.output = append(e.output, ']')
	if followingText := strings.TrimPrefix(remainingText[1:], `\`); strings.HasPrefix(followingText, "(") ||
		strings.HasPrefix(followingText, ":") {
		return len(remainingText) - len(followingText) + e.writeEscaped(followingText[0])
	}
	return 1
}
