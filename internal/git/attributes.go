package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The states of an attribute that has no value, as git check-attr prints them.
const (
	attributeSet         = "set"
	attributeUnset       = "unset"
	attributeUnspecified = "unspecified"
)

// Attributes maps the name of an attribute to its value or state for one path. See gitattributes(5).
type Attributes map[string]string

// GetValue returns "" for an attribute that has no value.
func (a Attributes) GetValue(name string) string {
	if value := a[name]; value != attributeSet && value != attributeUnset {
		return value
	}
	return ""
}

// ReadAttributes returns the attributes that decide how each of paths is stored, according to the
// .gitattributes files of treeish. It starts no process if none of those files can apply.
func (m *Mirror) ReadAttributes(ctx context.Context, treeish string, paths []string) (map[string]Attributes, error) {
	var indexInfo strings.Builder
	visitedDirs := map[string]bool{}
	for _, name := range paths {
		for dir := path.Dir(name); !visitedDirs[dir]; dir = path.Dir(dir) {
			visitedDirs[dir] = true
			file := path.Join(dir, ".gitattributes")
			entry, err := m.Stat(ctx, treeish, file)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			if entry.IsFile() && entry.Mode != ModeSymlink {
				fmt.Fprintf(&indexInfo, "%s %s\t%s\x00", entry.Mode, entry.ID, file)
			}
		}
	}
	if indexInfo.Len() == 0 {
		return nil, nil
	}
	// A git directory of its own, because the mirror's info/attributes overrides every .gitattributes.
	gitDir, err := os.MkdirTemp(filepath.Join(m.dir, "tmp"), "attributes")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(gitDir) }()
	if err := errors.Join(
		os.Mkdir(filepath.Join(gitDir, "refs"), 0o700),
		os.WriteFile(filepath.Join(gitDir, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600),
	); err != nil {
		return nil, err
	}
	runGit := func(input string, args ...string) (string, error) {
		cmd := m.newCommand(ctx, args...)
		cmd.Dir, cmd.Stdin = gitDir, strings.NewReader(input)
		cmd.Env = append(cmd.Env, "GIT_DIR="+gitDir, "GIT_OBJECT_DIRECTORY="+m.ObjectsDir())
		return runCommand(ctx, cmd)
	}
	if _, err := runGit(indexInfo.String(), "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	listing, err := runGit(strings.Join(paths, "\x00")+"\x00",
		"check-attr", "--cached", "--stdin", "-z", "text", "crlf", "eol", "ident", "filter", "working-tree-encoding")
	attributes := map[string]Attributes{}
	for fields := range slices.Chunk(strings.Split(listing, "\x00"), 3) { // path, attribute, value
		if len(fields) == 3 && fields[2] != attributeUnspecified {
			if attributes[fields[0]] == nil {
				attributes[fields[0]] = Attributes{}
			}
			attributes[fields[0]][fields[1]] = fields[2]
		}
	}
	return attributes, err
}

// AddFiles is [Mirror.WriteFiles] with the conversions of git add: the text, eol, crlf and ident attributes,
// from the resulting tree. It runs no filter and converts no encoding.
func (m *Mirror) AddFiles(ctx context.Context, treeish string, files []File) (string, error) {
	tree, err := m.WriteFiles(ctx, treeish, files)
	if err != nil {
		return "", err
	}
	convertibleFiles := slices.DeleteFunc(slices.Clone(files), func(file File) bool {
		return file.Mode == ModeSymlink ||
			!bytes.Contains(file.Data, crlf) && !bytes.Contains(file.Data, []byte("$Id:"))
	})
	paths := make([]string, len(convertibleFiles))
	for i, file := range convertibleFiles {
		paths[i] = file.Path
	}
	attributes, err := m.ReadAttributes(ctx, tree, paths)
	if err != nil || len(attributes) == 0 {
		return tree, err
	}
	for i, file := range convertibleFiles {
		isText, isTextAuto := attributes[file.Path].getTextMode()
		if isTextAuto {
			// Git leaves the line endings of a file that is already stored with CRLF.
			storedContent, err := m.ReadFile(ctx, treeish, file.Path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return "", err
			}
			isText = !isBinary(file.Data) && (!bytes.Contains(storedContent, crlf) || isBinary(storedContent))
		}
		if isText {
			file.Data = bytes.ReplaceAll(file.Data, crlf, []byte("\n"))
		}
		if attributes[file.Path]["ident"] == attributeSet {
			file.Data = expandedIdent.ReplaceAllLiteral(file.Data, []byte("$Id$"))
		}
		convertibleFiles[i] = file
	}
	return m.WriteFiles(ctx, tree, convertibleFiles)
}

var (
	crlf          = []byte("\r\n")
	expandedIdent = regexp.MustCompile(`\$Id:[^$\n]*\$`)
)

// getTextMode reports whether line endings are normalized always, or only if the content is text.
func (a Attributes) getTextMode() (isText, isAuto bool) {
	for _, name := range []string{"text", "crlf"} {
		switch a[name] {
		case attributeSet, "input":
			return true, false
		case "auto":
			return false, true
		case attributeUnset:
			return false, false
		}
	}
	return a["eol"] == "lf" || a["eol"] == "crlf", false
}

// isBinary is git's test for text=auto: a NUL, a CR without LF, or a control character per 128 printable bytes.
func isBinary(data []byte) bool {
	if bytes.IndexByte(data, 0) >= 0 || bytes.Count(data, crlf[:1]) != bytes.Count(data, crlf) {
		return true
	}
	var printableCount, controlCount int
	for _, b := range bytes.TrimSuffix(data, []byte{0x1a}) { // the end-of-file mark of DOS
		switch {
		case b == '\r' || b == '\n':
		case b == 0x7f || b < ' ' && b != '\b' && b != '\t' && b != 0x1b && b != '\f':
			controlCount++
		default:
			printableCount++
		}
	}
	return printableCount>>7 < controlCount
}
