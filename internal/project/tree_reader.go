package project

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"samovar/internal/git"
)

// treeReader reads one directory of a git tree. A missing file reads as empty; err keeps the first other error.
type treeReader struct {
	ctx    context.Context
	mirror *git.Mirror
	tree   string
	dir    string
	err    error
}

func (r *treeReader) recordError(err error) {
	if r.err == nil && !errors.Is(err, fs.ErrNotExist) {
		r.err = err
	}
}

func (r *treeReader) statEntry(name string) git.Entry {
	entry, err := r.mirror.Stat(r.ctx, r.tree, path.Join(r.dir, name))
	r.recordError(err)
	return entry
}

func (r *treeReader) hasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return r.statEntry(name).Mode != "" })
}

func (r *treeReader) isDir(name string) bool { return r.statEntry(name).Mode == git.ModeDir }

// matchGlob returns the names that match pattern, which may have wildcards only in its last component.
func (r *treeReader) matchGlob(pattern string) []string {
	dir, namePattern := path.Split(pattern)
	names, err := r.mirror.ListDirectory(r.ctx, r.tree, path.Join(r.dir, dir))
	r.recordError(err)
	var matchedPaths []string
	for _, name := range names {
		if ok, _ := path.Match(namePattern, name); ok {
			matchedPaths = append(matchedPaths, dir+name)
		}
	}
	return matchedPaths
}

// readBytes reads a file, following symbolic links that stay in the tree.
func (r *treeReader) readBytes(name string) (data []byte, found bool) {
	for range 8 {
		entry := r.statEntry(name)
		if !entry.IsFile() {
			break
		}
		data, err := r.mirror.ReadBlob(r.ctx, entry.ID)
		r.recordError(err)
		if entry.Mode != git.ModeSymlink {
			return data, err == nil
		}
		if path.IsAbs(string(data)) {
			break
		}
		name = path.Join(path.Dir(name), string(data))
	}
	return nil, false
}

// readText reads a file as UTF-8 with LF line endings, whether it was saved with a BOM, as UTF-16 or with CRLF.
func (r *treeReader) readText(name string) string {
	data, _ := r.readBytes(name)
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// listFiles returns the path of every file below the directory.
func (r *treeReader) listFiles() []string {
	deltas, err := r.mirror.CompareTrees(r.ctx, git.EmptyTree, r.statEntry(".").ID)
	r.recordError(err)
	paths := make([]string, len(deltas))
	for i, delta := range deltas {
		paths[i] = delta.Path
	}
	return paths
}
