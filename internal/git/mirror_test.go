package git

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func newMirror(t *testing.T) *Mirror {
	t.Helper()
	mirror, err := OpenMirror(t.TempDir())
	require.NoError(t, err)
	return mirror
}

// createTestCommit creates a commit on parent ("" for none). The content "-" deletes a file.
func createTestCommit(t *testing.T, mirror *Mirror, parent string, files map[string]string) string {
	t.Helper()
	spec := CommitSpec{
		Tree: EmptyTree, Message: "Change\n\nBecause.", Author: "Maintainer <m@example.invalid>",
		When: time.Unix(1e9, 0),
	}
	if parent != "" {
		spec.Tree, spec.Parents = parent, []string{parent}
	}
	edits := map[string][]byte{}
	for path, content := range files {
		edits[path] = []byte(content)
		if content == "-" {
			edits[path] = nil
		}
	}
	var err error
	spec.Tree, err = mirror.EditFiles(t.Context(), spec.Tree, edits)
	require.NoError(t, err)
	id, err := mirror.CreateCommit(t.Context(), spec)
	require.NoError(t, err)
	return id
}

func TestMirror_SupportsAnyFileName(t *testing.T) {
	mirror, ctx := newMirror(t), t.Context()
	files := map[string]string{}
	for _, name := range []string{"--help", ":(glob)*", "a b/æ\n\"x\".txt", "tab\there", "*", ":colon", "\xff"} {
		files[name] = "of " + name + "\n"
	}
	base := createTestCommit(t, mirror, "", map[string]string{"keep": "k"})
	head := createTestCommit(t, mirror, base, files)
	changes, err := mirror.Diff(ctx, base, head)
	require.NoError(t, err)
	require.Len(t, changes, len(files))
	for _, change := range changes {
		data, err := mirror.ReadFile(ctx, head, change.Path)
		require.NoError(t, err)
		require.Equal(t, files[change.Path], string(data))
		require.EqualValues(t, len(data), change.Size)
	}
	patch, isTruncated, err := mirror.CreatePatch(ctx, base, head, 1<<20)
	require.NoError(t, err)
	require.False(t, isTruncated)
	tree, err := mirror.ApplyPatch(ctx, base, patch)
	require.NoError(t, err)
	expected, _ := mirror.ResolveTree(ctx, head)
	require.Equal(t, expected, tree)

	names, err := mirror.ListDirectory(ctx, head, "a b")
	require.NoError(t, err)
	require.Equal(t, []string{"æ\n\"x\".txt"}, names)
	for _, path := range []string{"nothing", "a b", "keep/below"} {
		_, err = mirror.ReadFile(ctx, head, path)
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
	_, err = mirror.ReadFile(ctx, strings.Repeat("1", 40), "keep")
	require.Error(t, err)
	require.NotErrorIs(t, err, fs.ErrNotExist, "a missing commit is not a missing file")
	_, err = mirror.Diff(ctx, "--output=x", head)
	require.ErrorContains(t, err, "not a git revision")
}

func TestWriteFiles_RejectsEscapingPaths(t *testing.T) {
	mirror := newMirror(t)
	for _, path := range []string{
		"", "/a", "a/../b", "a//b", ".git/config", "a/.GIT/x", ".git./x", "GIT~1/x", ".g\u200cit/x", `a\.git`,
		".git::$DATA/x",
	} {
		_, err := mirror.WriteFiles(t.Context(), EmptyTree, []File{{Path: path, Mode: ModeFile}})
		require.ErrorAs(t, err, new(*PathError), path)
	}
}

func TestDiff_IgnoresAttributes(t *testing.T) {
	mirror, ctx := newMirror(t), t.Context()
	longContent := strings.Repeat("a line\n", 50)
	base := createTestCommit(t, mirror, "", map[string]string{
		".gitattributes": "* -diff binary ident\n*.txt text eol=crlf\n", "a.txt": "$Id$\n", "old": longContent,
		"gone": "x\n",
	})
	head := createTestCommit(t, mirror, base, map[string]string{
		"a.txt": "$Id$\nsecret\n", "old": "-", "new": longContent, "gone": "-", "bin": "\x00\x01",
	})
	changes, err := mirror.Diff(ctx, base, head)
	require.NoError(t, err)
	require.Equal(t, []FileChange{
		{Path: "a.txt", Status: 'M', OldMode: ModeFile, Mode: ModeFile, Added: 1, Size: 12},
		{Path: "bin", Status: 'A', Mode: ModeFile, Binary: true, Size: 2},
		{Path: "gone", Status: 'D', OldMode: ModeFile, Deleted: 1},
		{Path: "new", OldPath: "old", Status: 'R', OldMode: ModeFile, Mode: ModeFile, Size: 350},
	}, changes)
	patch, _, err := mirror.CreatePatch(ctx, base, head, 1<<20)
	require.NoError(t, err)
	require.Contains(t, string(patch), "\n+secret\n")
	truncatedPatch, isTruncated, err := mirror.CreatePatch(ctx, base, head, 40)
	require.NoError(t, err)
	require.True(t, isTruncated)
	require.Equal(t, "diff --git a/a.txt b/a.txt\n", string(truncatedPatch))

	dir := t.TempDir()
	require.NoError(t, mirror.Checkout(ctx, head, dir, filepath.Join(t.TempDir(), "index")))
	data, err := os.ReadFile(filepath.Join(dir, "a.txt"))
	require.NoError(t, err)
	require.Equal(t, "$Id$\nsecret\n", string(data))
}

func TestMirror_ReadsHistoryAndMerges(t *testing.T) {
	mirror, ctx := newMirror(t), t.Context()
	base := createTestCommit(t, mirror, "", map[string]string{"a b": "1\n", ".gitattributes": "* merge=union\n"})
	ourCommit := createTestCommit(t, mirror, base, map[string]string{"a b": "2\n"})
	cleanCommit := createTestCommit(t, mirror, base, map[string]string{"c": "c\n"})
	theirCommit := createTestCommit(t, mirror, cleanCommit, map[string]string{"a b": "3\n"})

	log, err := mirror.ListLogEntries(ctx, base+".."+theirCommit, 1)
	require.NoError(t, err)
	require.Equal(t,
		[]LogEntry{{theirCommit, []string{cleanCommit}, "Maintainer <m@example.invalid>", "Change", "Because."}}, log)
	mergeBase, err := mirror.FindMergeBase(ctx, ourCommit, theirCommit)
	require.NoError(t, err)
	require.Equal(t, base, mergeBase)
	for ancestor, expected := range map[string]bool{base: true, ourCommit: false} {
		actual, err := mirror.IsAncestor(ctx, ancestor, theirCommit)
		require.NoError(t, err)
		require.Equal(t, expected, actual)
	}

	mergedTree, conflicts, err := mirror.Merge(ctx, ourCommit, cleanCommit)
	require.NoError(t, err)
	require.Empty(t, conflicts)
	copiedTree, err := mirror.CopyPaths(ctx, ourCommit, theirCommit, []string{"c", "absent"})
	require.NoError(t, err)
	require.Equal(t, mergedTree, copiedTree)
	mergedTree, conflicts, err = mirror.Merge(ctx, ourCommit, theirCommit)
	require.NoError(t, err)
	require.Equal(t, []string{"a b"}, conflicts)
	data, err := mirror.ReadFile(ctx, mergedTree, "a b")
	require.NoError(t, err)
	require.Contains(t, string(data), "<<<<<<<")
	_, _, err = mirror.Merge(ctx, ourCommit, strings.Repeat("1", 40))
	require.Error(t, err)
}

// Applying the result of CompareTrees to one tree must give the other, and git must accept every tree.
func TestCompareTrees_RoundTripsWithWriteFiles(t *testing.T) {
	mirror, ctx := newMirror(t), t.Context()
	file := rapid.Custom(func(t *rapid.T) File {
		return File{
			Path: strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "a0"}), 1, 3).Draw(t, "path"),
				"/"),
			Mode: rapid.SampledFrom([]string{ModeFile, ModeExecutable, ModeSymlink}).Draw(t, "mode"),
			Data: bytes.Repeat([]byte("x"), rapid.SampledFrom([]int{0, 15, 16, 70000}).Draw(t, "size")),
		}
	})
	previousTree := EmptyTree
	for seed := range 25 {
		to, err := mirror.WriteFiles(ctx, EmptyTree, rapid.SliceOfN(file, 0, 8).Example(seed))
		require.NoError(t, err)
		deltas, err := mirror.CompareTrees(ctx, previousTree, to)
		require.NoError(t, err)
		var files []File
		for _, delta := range deltas {
			file := File{Path: delta.Path, Mode: delta.New.Mode}
			if delta.New.IsFile() {
				file.Data, err = mirror.ReadBlob(ctx, delta.New.ID)
				require.NoError(t, err)
			}
			files = append(files, file)
		}
		actual, err := mirror.WriteFiles(ctx, previousTree, files)
		require.NoError(t, err)
		require.Equal(t, to, actual)
		previousTree = to
	}
	output, err := exec.CommandContext(ctx, "git", "--git-dir", mirror.dir, "fsck", "--strict", "--no-dangling").
		CombinedOutput()
	require.NoError(t, err, string(output))
}
