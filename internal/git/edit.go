package git

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// File is the new state of one path. An empty Mode deletes it.
type File struct {
	Path, Mode string
	Data       []byte
}

// WriteFiles returns treeish with the files written. A bad path is a *PathError.
func (m *Mirror) WriteFiles(ctx context.Context, treeish string, files []File) (string, error) {
	var batch objectBatch
	edits := make([]treeEdit, len(files))
	for i, file := range files {
		edits[i].path = file.Path
		if file.Mode != "" {
			edits[i].entry = Entry{file.Mode, batch.addObject("blob", file.Data)}
		}
	}
	return m.rebuildTree(ctx, &batch, treeish, edits)
}

// EditFiles returns treeish with the files replaced; nil deletes one. An executable file stays so.
func (m *Mirror) EditFiles(ctx context.Context, treeish string, files map[string][]byte) (string, error) {
	var list []File
	for _, path := range slices.Sorted(maps.Keys(files)) {
		file := File{Path: path, Data: files[path]}
		oldEntry, err := m.Stat(ctx, treeish, path)
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return "", err
		case file.Data == nil:
		case oldEntry.Mode == ModeExecutable:
			file.Mode = ModeExecutable
		default:
			file.Mode = ModeFile
		}
		list = append(list, file)
	}
	return m.WriteFiles(ctx, treeish, list)
}

// CopyPaths returns onto with each path as it is in from: replaced, added or deleted.
func (m *Mirror) CopyPaths(ctx context.Context, targetTree, sourceTree string, paths []string) (string, error) {
	edits := make([]treeEdit, len(paths))
	for i, path := range paths {
		entry, err := m.Stat(ctx, sourceTree, path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		edits[i] = treeEdit{path, entry}
	}
	return m.rebuildTree(ctx, &objectBatch{}, targetTree, edits)
}

type treeEdit struct {
	path  string
	entry Entry
}

// rebuildTree rewrites only the parent directories of edits, so that its cost does not grow with the tree.
func (m *Mirror) rebuildTree(
	ctx context.Context, batch *objectBatch, treeish string, edits []treeEdit,
) (string, error) {
	for _, edit := range edits {
		if err := CheckPath(edit.path); err != nil {
			return "", err
		}
	}
	oldTree, err := m.ResolveTree(ctx, treeish)
	if err != nil {
		return "", err
	}
	root, err := m.rebuildDir(ctx, batch, Entry{ModeDir, oldTree}, edits)
	if err != nil || root.ID == oldTree {
		return oldTree, err
	}
	if root.ID == "" {
		root.ID = batch.addObject("tree", nil)
	}
	return root.ID, m.storeObjects(ctx, batch)
}

// rebuildDir returns the zero Entry for a directory that ends up empty.
func (m *Mirror) rebuildDir(ctx context.Context, batch *objectBatch, dir Entry, edits []treeEdit) (Entry, error) {
	entries, err := m.readTree(ctx, dir)
	if err != nil {
		return Entry{}, err
	}
	if entries == nil {
		entries = map[string]Entry{}
	}
	nestedEdits := map[string][]treeEdit{}
	for _, edit := range edits {
		if name, remainingPath, isNested := strings.Cut(edit.path, "/"); isNested {
			nestedEdits[name] = append(nestedEdits[name], treeEdit{remainingPath, edit.entry})
		} else {
			entries[name] = edit.entry
		}
	}
	for name, edits := range nestedEdits {
		subtree, err := m.rebuildDir(ctx, batch, entries[name], edits)
		if err != nil {
			return Entry{}, err
		}
		// Deleting a/b must not delete a file named a.
		if subtree.Mode != "" || entries[name].Mode == ModeDir {
			entries[name] = subtree
		}
	}
	maps.DeleteFunc(entries, func(_ string, entry Entry) bool { return entry.Mode == "" })
	if len(entries) == 0 {
		return Entry{}, nil
	}
	return Entry{ModeDir, batch.addObject("tree", encodeTree(entries))}, nil
}

func encodeTree(entries map[string]Entry) []byte {
	// Git sorts a directory as if its name ended in a slash.
	keys := make([]string, 0, len(entries))
	for name, entry := range entries {
		if entry.Mode == ModeDir {
			name += "/"
		}
		keys = append(keys, name)
	}
	slices.Sort(keys)
	var data []byte
	for _, key := range keys {
		name := strings.TrimSuffix(key, "/")
		data = append(data, entries[name].Mode+" "+name+"\x00"...)
		data, _ = hex.AppendDecode(data, []byte(entries[name].ID))
	}
	return data
}
