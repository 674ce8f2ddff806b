package git

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The modes of tree entries, as git prints them.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeSymlink    = "120000"
	ModeSubmodule  = "160000"
	ModeDir        = "40000"
)

// EmptyTree is the tree with no files. Git always knows it.
const EmptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// maxDepth bounds the recursion into a malicious tree.
const maxDepth = 256

// Entry is the object at one path of a tree. The zero value means that the path does not exist.
type Entry struct {
	Mode, ID string
}

// IsFile reports whether the entry is a regular file or a symbolic link.
func (e Entry) IsFile() bool { return e.Mode != "" && e.Mode != ModeDir && e.Mode != ModeSubmodule }

// HasObject reports whether the mirror holds the commit (or tree).
func (m *Mirror) HasObject(ctx context.Context, commit string) bool {
	_, err := m.ResolveTree(ctx, commit)
	return err == nil
}

// ResolveTree returns the tree ID of commit, which may itself be a tree.
func (m *Mirror) ResolveTree(ctx context.Context, commit string) (string, error) {
	if err := checkRevisions(commit); err != nil {
		return "", err
	}
	obj, err := m.objects.statObject(ctx, commit+"^{tree}")
	if err != nil {
		// Not wrapped, because callers treat fs.ErrNotExist as a missing path.
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		return "", fmt.Errorf("no commit or tree %s: %s", commit, err.Error())
	}
	return obj.id, nil
}

// Stat returns the entry at path, without following symbolic links; fs.ErrNotExist if there is none.
func (m *Mirror) Stat(ctx context.Context, treeish, path string) (Entry, error) {
	root, err := m.ResolveTree(ctx, treeish)
	if err != nil {
		return Entry{}, err
	}
	currentEntry := Entry{ModeDir, root}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." {
			continue
		}
		entries, err := m.readTree(ctx, currentEntry)
		if err != nil {
			return Entry{}, err
		}
		currentEntry = entries[name]
		if currentEntry.Mode == "" {
			return Entry{}, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
		}
	}
	return currentEntry, nil
}

// ReadFile returns a file's content, or a symbolic link's target. Anything else is fs.ErrNotExist.
func (m *Mirror) ReadFile(ctx context.Context, treeish, path string) ([]byte, error) {
	entry, err := m.Stat(ctx, treeish, path)
	if err != nil {
		return nil, err
	}
	if !entry.IsFile() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	}
	return m.ReadBlob(ctx, entry.ID)
}

// ReadBlob returns the content of the file whose Entry.ID is id.
func (m *Mirror) ReadBlob(ctx context.Context, id string) ([]byte, error) {
	obj, err := m.objects.readObject(ctx, id)
	return obj.data, err
}

// GetBlobSize returns the length of the file whose Entry.ID is id.
func (m *Mirror) GetBlobSize(ctx context.Context, id string) (int64, error) {
	obj, err := m.objects.statObject(ctx, id)
	return obj.size, err
}

// ListDirectory returns the sorted names of the files and directories directly in dir ("" or "." is the root).
func (m *Mirror) ListDirectory(ctx context.Context, treeish, dir string) ([]string, error) {
	dirEntry, err := m.Stat(ctx, treeish, dir)
	if err != nil {
		return nil, err
	}
	entries, err := m.readTree(ctx, dirEntry)
	return slices.Sorted(maps.Keys(entries)), err
}

// Delta is one path at which two trees differ. Neither side is a directory.
type Delta struct {
	Path     string
	Old, New Entry
}

// CompareTrees lists the paths at which two trees differ, sorted within each directory. It reads only
// the directories that differ, and no file. Compared with EmptyTree, a tree gives all its files.
func (m *Mirror) CompareTrees(ctx context.Context, oldTreeish, to string) ([]Delta, error) {
	fromTree, err := m.ResolveTree(ctx, oldTreeish)
	if err != nil {
		return nil, err
	}
	toTree, err := m.ResolveTree(ctx, to)
	if err != nil {
		return nil, err
	}
	return m.compareEntries(ctx, nil, "", Entry{ModeDir, fromTree}, Entry{ModeDir, toTree})
}

// MaxFiles is the most files that a tree may hold. A few objects can describe billions.
const MaxFiles = 1_000_000

func (m *Mirror) compareEntries(
	ctx context.Context, deltas []Delta, path string, oldEntry, newEntry Entry,
) ([]Delta, error) {
	if oldEntry == newEntry {
		return deltas, nil
	}
	if len(deltas) > MaxFiles || strings.Count(path, "/") > maxDepth {
		return nil, &PathError{path, "lies in a tree that is too deep or has over a million files"}
	}
	if delta := (Delta{path, omitDirectory(oldEntry), omitDirectory(newEntry)}); delta.Old != delta.New {
		deltas = append(deltas, delta)
	}
	oldEntries, err := m.readTree(ctx, oldEntry)
	if err != nil {
		return nil, err
	}
	newEntries, err := m.readTree(ctx, newEntry)
	if err != nil {
		return nil, err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(oldEntries)), maps.Keys(newEntries))
	slices.Sort(names)
	if path != "" {
		path += "/"
	}
	for _, name := range slices.Compact(names) {
		if deltas, err = m.compareEntries(ctx, deltas, path+name, oldEntries[name], newEntries[name]); err != nil {
			return nil, err
		}
	}
	return deltas, nil
}

func omitDirectory(entry Entry) Entry {
	if entry.Mode == ModeDir {
		return Entry{}
	}
	return entry
}

// readTree returns the entries of dir by name, or nil if it is not a directory.
func (m *Mirror) readTree(ctx context.Context, dir Entry) (map[string]Entry, error) {
	if dir.Mode != ModeDir || dir.ID == EmptyTree {
		return nil, nil
	}
	obj, err := m.objects.readObject(ctx, dir.ID)
	if err != nil {
		return nil, err
	}
	entries := make(map[string]Entry, len(obj.data)/40)
	for remainingData := obj.data; len(remainingData) > 0; {
		head, tail, _ := bytes.Cut(remainingData, []byte{0})
		mode, name, _ := strings.Cut(string(head), " ")
		bits, err := strconv.ParseUint(mode, 8, 32)
		_, isDuplicate := entries[name]
		if err != nil || isDuplicate || len(tail) < 20 || name == "" || strings.Contains(name, "/") {
			return nil, &PathError{name, "is a malformed entry of tree " + dir.ID}
		}
		entries[name] = Entry{normalizeMode(bits), hex.EncodeToString(tail[:20])}
		remainingData = tail[20:]
	}
	return entries, nil
}

// normalizeMode also reads the modes that early versions of git wrote.
func normalizeMode(bits uint64) string {
	switch kind := bits & 0o170000; {
	case kind == 0o040000:
		return ModeDir
	case kind == 0o120000:
		return ModeSymlink
	case kind != 0o100000:
		return ModeSubmodule
	case bits&0o100 != 0:
		return ModeExecutable
	}
	return ModeFile
}
