package builtin

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// encodingDeclaration matches the declarations of Python, Ruby and Emacs, XML, HTML and CSS.
var encodingDeclaration = regexp.MustCompile(`(?i)(?:\A(?:#.*\n)?#.*coding[:=][ \t]*|\A<\?xml[^>]*encoding=["']|` +
	`<meta[^>]*charset=["']?|\A@charset ")((?:iso|latin|windows|cp|koi8|shift|euc|gb|big5)[\w-]*)`)

// checkEncoding returns an error if writing the UTF-8 text newText into a file with the given content
// would mix two encodings. ASCII is safe in every encoding but UTF-16 and UTF-32.
func checkEncoding(content []byte, newText string) error {
	const advice = "use the shell, with iconv, to keep its encoding"
	switch {
	case bytes.IndexByte(content, 0) >= 0 || hasUTF16Mark(content):
		return fmt.Errorf("it is binary or UTF-16, and this tool writes UTF-8; %s", advice)
	case isASCII(newText):
		return nil
	case !utf8.Valid(content):
		return fmt.Errorf("it is not UTF-8, and this tool writes non-ASCII characters as UTF-8; %s", advice)
	}
	// A file with only ASCII is valid UTF-8, whichever encoding it declares.
	declarationMatch := encodingDeclaration.FindSubmatch(content[:min(len(content), 1024)])
	if declarationMatch != nil && isASCII(string(content)) {
		return fmt.Errorf("it declares the encoding %s, and this tool writes UTF-8; %s", declarationMatch[1], advice)
	}
	return nil
}

// checkOverwrite is checkEncoding for a replacement of the whole file, which would also lose
// the bytes that read_file could not show.
func checkOverwrite(content []byte, newText string) error {
	if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return errors.New("it is not UTF-8 text, and this tool writes UTF-8; use edit_file for ASCII text, " +
			"use the shell with iconv, or delete the file first to change its encoding")
	}
	if !encodingDeclaration.MatchString(newText[:min(len(newText), 1024)]) {
		return nil
	}
	return checkEncoding(content, newText)
}

func hasUTF16Mark(content []byte) bool {
	return bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff"))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
