package web

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// token is a lexical token of a source line. Class is comment, string, number, keyword or "".
type token struct{ Class, Text string }

// syntaxes maps file extensions to tokenizer patterns, which differ only in comment syntax. A full highlighter would
// add hundreds of grammars to the startup time of every command.
var syntaxes = sync.OnceValue(func() map[string]*regexp.Regexp {
	const commonPattern = `|(?P<string>"(?:[^"\\]|\\.)*"|\B'(?:[^'\\]|\\.)*'\B|` + "`[^`]*`" +
		`)|(?P<number>\b\d[\w.]*)|(?P<keyword>\b[A-Za-z_]\w*)`
	byExtension := map[string]*regexp.Regexp{}
	for comment, extensions := range map[string]string{
		`//.*|/\*.*?(?:\*/|$)|^\s*\*(?: .*|/|$)`: "go rs c h cc cpp hpp cs java kt scala swift dart js jsx mjs cjs " +
			"ts tsx php css scss zig proto",
		`(?:^|\s)#.*`:      "py rb sh bash zsh ex exs pl r jl nix tf yaml yml toml",
		`--.*`:             "sql lua hs elm",
		`<!--.*?(?:-->|$)`: "json html heex xml vue svelte",
	} {
		syntax := regexp.MustCompile(`(?P<comment>` + comment + `)` + commonPattern)
		for extension := range strings.FieldsSeq(extensions) {
			byExtension["."+extension] = syntax
		}
	}
	return byExtension
})

var keywords = sync.OnceValue(func() []string {
	return strings.Fields(
		`False None True alias and as assert async await break case catch class cond const continue def default defer
		defmodule defp do done elif else end enum esac except export extends false fi finally fn for from func
		function if impl import in
		interface lambda let match mut new nil not null or package private pub public raise range rescue
		return self static struct switch
		then this throw trait true try type unless use var void when while with yield`)
})

// getSyntax returns the tokenizer pattern for the file called name, or nil if its extension is unknown.
func getSyntax(name string) *regexp.Regexp { return syntaxes()[strings.ToLower(path.Ext(name))] }

func highlightLine(syntax *regexp.Regexp, line string) (tokens []token) {
	if syntax == nil {
		return []token{{Text: line}}
	}
	offset := 0
	for _, match := range syntax.FindAllStringSubmatchIndex(line, -1) {
		group := 1 + slices.IndexFunc(match[2:], func(at int) bool { return at >= 0 })/2
		matchedToken := token{syntax.SubexpNames()[group], line[match[0]:match[1]]}
		if matchedToken.Class != "keyword" || slices.Contains(keywords(), matchedToken.Text) {
			tokens, offset = append(tokens, token{Text: line[offset:match[0]]}, matchedToken), match[1]
		}
	}
	return append(tokens, token{Text: line[offset:]})
}

// escapeInvisibleRunes replaces control and format characters (such as bidirectional overrides) with their code points,
// because they can make code display differently from how it executes.
func escapeInvisibleRunes(code string) string {
	var out strings.Builder
	for _, r := range code {
		if r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Cf, r)) {
			fmt.Fprintf(&out, "‹%U›", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
