package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"samovar/internal/text"
)

// FileChange describes the change to one file.
type FileChange struct {
	// OldPath is set for a rename only.
	Path, OldPath string
	// Status is A (added), D (deleted), M (modified), R (renamed) or T (changed type).
	Status byte
	// OldMode is empty for an added file, Mode for a deleted one.
	OldMode, Mode  string
	Added, Deleted int
	Binary         bool
	// Size is the length of the new content in bytes.
	Size int64
}

func buildDiffArgs(oldTreeish, to string, format ...string) []string {
	args := append([]string{"diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"},
		format...)
	return append(args, oldTreeish, to, "--")
}

// Diff lists the files that differ between two commits or trees.
func (m *Mirror) Diff(ctx context.Context, oldTreeish, to string) ([]FileChange, error) {
	if err := checkRevisions(oldTreeish, to); err != nil {
		return nil, err
	}
	output, err := m.runGit(ctx, buildDiffArgs(oldTreeish, to, "-z", "--raw", "--numstat")...)
	if err != nil {
		return nil, err
	}
	nextField := func() (field string) {
		field, output, _ = strings.Cut(output, "\x00")
		return field
	}
	var changes []FileChange
	for strings.HasPrefix(output, ":") {
		raw := strings.Fields(nextField()[1:]) // old mode, mode, old id, id, status
		change := FileChange{
			OldMode: normalizeAbsentMode(raw[0]), Mode: normalizeAbsentMode(raw[1]), Status: raw[4][0],
			Path: nextField(),
		}
		if change.Status == 'R' {
			change.OldPath, change.Path = change.Path, nextField()
		}
		if (Entry{Mode: change.Mode}).IsFile() {
			if change.Size, err = m.GetBlobSize(ctx, raw[3]); err != nil {
				return nil, err
			}
		}
		changes = append(changes, change)
	}
	for i := range changes {
		change := &changes[i]
		counts := strings.SplitN(nextField(), "\t", 3)
		if len(counts) != 3 {
			return nil, fmt.Errorf("git diff-tree gave no line counts for %q", change.Path)
		}
		change.Binary = counts[0] == "-"
		change.Added, _ = strconv.Atoi(counts[0])
		change.Deleted, _ = strconv.Atoi(counts[1])
		if change.Status == 'R' {
			nextField()
			nextField()
		}
	}
	return changes, nil
}

func normalizeAbsentMode(mode string) string {
	if mode == "000000" {
		return ""
	}
	return mode
}

// CreatePatch returns the unified diff, including binary files. A diff over maxBytes is truncated at the end of a line.
func (m *Mirror) CreatePatch(
	ctx context.Context, oldTreeish, to string, maxBytes int,
) (patch []byte, isTruncated bool, err error) {
	return m.createPatch(ctx, oldTreeish, to, maxBytes, "-p", "--binary")
}

// CreateTextPatch is [Mirror.CreatePatch] for reading: it names a changed binary file, and leaves out its content.
func (m *Mirror) CreateTextPatch(
	ctx context.Context, oldTreeish, to string, maxBytes int,
) (patch []byte, isTruncated bool, err error) {
	return m.createPatch(ctx, oldTreeish, to, maxBytes, "-p")
}

func (m *Mirror) createPatch(
	ctx context.Context, oldTreeish, to string, maxBytes int, format ...string,
) (patch []byte, isTruncated bool, err error) {
	if err := checkRevisions(oldTreeish, to); err != nil {
		return nil, false, err
	}
	output := &text.BoundedBuffer{HeadBytes: max(maxBytes, 0), OverflowErr: io.ErrShortWrite}
	cmd := m.newCommand(ctx, buildDiffArgs(oldTreeish, to, format...)...)
	cmd.Stdout = output
	_, err = runCommand(ctx, cmd)
	if output.DroppedBytes() > 0 {
		return output.Head()[:bytes.LastIndexByte(output.Head(), '\n')+1], true, nil
	}
	return output.Head(), false, err
}

// ApplyPatch returns treeish with a patch applied.
func (m *Mirror) ApplyPatch(ctx context.Context, treeish string, patch []byte) (string, error) {
	tree, err := m.ResolveTree(ctx, treeish)
	if err != nil || len(patch) == 0 {
		return tree, err
	}
	tempDir, err := os.MkdirTemp(filepath.Join(m.dir, "tmp"), "index")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(tempDir) }()
	var output string
	for _, args := range [][]string{{"read-tree", tree}, {"apply", "--cached", "--whitespace=nowarn"}, {"write-tree"}} {
		cmd := m.newCommand(ctx, args...)
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+filepath.Join(tempDir, "index"))
		if args[0] == "apply" {
			cmd.Stdin = bytes.NewReader(patch)
		}
		if output, err = runCommand(ctx, cmd); err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(output), nil
}
