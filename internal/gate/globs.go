package gate

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// cleanGlob normalizes "./docs/" and "/docs" to "docs", and the root to "**".
func cleanGlob(glob string) string {
	glob = path.Clean("/" + glob)[1:]
	if glob == "" {
		return "**"
	}
	return glob
}

// isUnder reports whether name is dir or lies below it.
func isUnder(name, dir string) bool {
	remainingPath, ok := strings.CutPrefix(name, dir)
	return ok && (remainingPath == "" || remainingPath[0] == '/')
}

// matchesPathOrParent reports whether a clean glob matches name or one of its parent directories. The literal
// comparison handles names with glob characters, such as "app/[id]".
func matchesPathOrParent(glob, name string) bool {
	return isUnder(name, glob) || doublestar.MatchUnvalidated(glob, name) ||
		doublestar.MatchUnvalidated(glob+"/**", name)
}

// matchesAllowList matches narrowly, because globs grant a permission: "docs" is the whole directory, "docs/*" only its
// files.
func matchesAllowList(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		glob = cleanGlob(glob)
		if endsInWildcard(glob) {
			return doublestar.MatchUnvalidated(glob, name)
		}
		return matchesPathOrParent(glob, name)
	})
}

func endsInWildcard(glob string) bool { return strings.ContainsAny(path.Base(glob), "*?") }

// foldCase returns the same string for all names that macOS or Windows treats as the same file.
func foldCase(name string) string {
	name = strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	return norm.NFC.String(cases.Fold().String(name))
}

func foldGlobs(globs []string) []string {
	foldedGlobs := make([]string, len(globs))
	for i, glob := range globs {
		foldedGlobs[i] = foldCase(cleanGlob(glob))
	}
	return foldedGlobs
}
