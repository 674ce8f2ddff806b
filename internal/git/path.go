package git

import (
	"fmt"
	"strings"
	"unicode"
)

// PathError is a path that is not valid in a tree.
type PathError struct{ Path, Reason string }

func (e *PathError) Error() string { return fmt.Sprintf("the path %q %s", e.Path, e.Reason) }

// CheckPath rejects a path that escapes the tree, or that some file system treats as .git.
func CheckPath(path string) error {
	if len(path) > 4096 || strings.Count(path, "/") > maxDepth {
		return &PathError{path[:100] + "…", "is too long"}
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || strings.Contains(name, "\x00") {
			return &PathError{path, "is not a clean relative path inside the repository"}
		}
		for pathComponent := range strings.SplitSeq(name, `\`) {
			if isGitDirAlias(pathComponent) {
				return &PathError{path, "names the .git directory"}
			}
		}
	}
	return nil
}

// isGitDirAlias reports whether name can refer to .git. HFS+ ignores invisible characters, and NTFS has short names and
// streams and drops trailing dots and spaces.
func isGitDirAlias(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	name, _, _ = strings.Cut(name, ":")
	name = strings.TrimRight(name, ". ")
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, "git~1")
}

// checkRef applies the rules of git-check-ref-format to a full ref name.
func checkRef(ref string) error {
	isInvalid := !strings.HasPrefix(ref, "refs/") || strings.HasSuffix(ref, ".") ||
		strings.Contains(ref, "..") || strings.Contains(ref, "@{") || strings.ContainsAny(ref, "~^:?*[\\\x7f") ||
		strings.ContainsFunc(ref, func(r rune) bool { return r <= ' ' })
	for name := range strings.SplitSeq(ref, "/") {
		isInvalid = isInvalid || name == "" || name[0] == '.' || strings.HasSuffix(name, ".lock")
	}
	if isInvalid {
		return fmt.Errorf("%q is not a name that git allows for a branch or ref", ref)
	}
	return nil
}
