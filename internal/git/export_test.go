//go:build !unit

package git_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/git"
	"samovar/internal/testkit/projects"
)

func TestExportObjects_HasExactlyTheReachableObjects(t *testing.T) {
	mirrorDir := t.TempDir()
	mirror, err := git.OpenMirror(mirrorDir)
	require.NoError(t, err)
	exportAndVerify := func(base, head string) *git.Export {
		t.Helper()
		export, err := mirror.ExportObjects(t.Context(), base, head)
		require.NoError(t, err)
		reader := t.TempDir()
		runGitIn(t, reader, "init", "-q", "--bare")
		require.NoError(t, os.WriteFile(reader+"/objects/info/alternates", []byte(export.Dir), 0o644))
		reachableObjects := strings.Fields(runGitIn(t, mirrorDir, "rev-list", "--objects", "--no-object-names", base,
			head))
		exportedObjects := runGitIn(t, reader, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
		require.Equal(t, slices.Sorted(slices.Values(reachableObjects)), strings.Fields(exportedObjects))
		return export
	}
	root := projects.CreateCommit(t, mirror, "", map[string]string{"a": "1"})
	purgedCommit := projects.CreateCommit(t, mirror, root, map[string]string{"leaked": "secret"})
	inUse := exportAndVerify(purgedCommit, purgedCommit)

	base := root
	for i := range 20 {
		base = projects.CreateCommit(t, mirror, base, map[string]string{"a": fmt.Sprint("version ", i)})
		require.NoError(t, exportAndVerify(base, base).Close())
	}
	require.NoError(t,
		exportAndVerify(base, projects.CreateCommit(t, mirror, root, map[string]string{"b": "branch"})).Close())
	require.NoError(t, exportAndVerify(root, root).Close())

	// Compact removes the export of a dead process, and leaves one that is in use.
	abandonedDir := filepath.Join(filepath.Dir(inUse.Dir), "abandoned")
	require.NoError(t, os.Mkdir(abandonedDir, 0o755))
	for _, dir := range []string{abandonedDir, inUse.Dir} {
		require.NoError(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-2*time.Hour)))
	}
	require.NoError(t, mirror.Compact(t.Context()))
	require.NoDirExists(t, abandonedDir)
	require.DirExists(t, inUse.Dir)
	require.NoError(t, inUse.Close())
	require.NoDirExists(t, inUse.Dir)
}

// BenchmarkExportObjects uses a history of 20,000 commits to 10,000 files.
func BenchmarkExportObjects(b *testing.B) {
	mirrorDir := b.TempDir()
	mirror, err := git.OpenMirror(mirrorDir)
	require.NoError(b, err)
	var stream strings.Builder
	for i := range 20_000 {
		content := strings.Repeat(fmt.Sprintln("line of version", i), 50)
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter M <m@example.invalid> %d +0000\ndata 0\n", i)
		fmt.Fprintf(&stream, "M 644 inline %d/%d/%d\ndata %d\n%s\n", i%20, i%400, i%10_000, len(content), content)
	}
	importer := exec.CommandContext(b.Context(), "git", "-C", mirrorDir, "fast-import", "--quiet")
	importer.Stdin = strings.NewReader(stream.String())
	require.NoError(b, importer.Run())
	log, err := mirror.ListLogEntries(b.Context(), "main", 1)
	require.NoError(b, err)
	base := log[0].ID
	head := projects.CreateCommit(b, mirror, base, map[string]string{"0/0/0": "changed"})
	exportAndClose := func(b *testing.B, head string) {
		export, err := mirror.ExportObjects(b.Context(), base, head)
		require.NoError(b, err)
		require.NoError(b, export.Close())
	}
	b.Run("uncached", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, os.RemoveAll(filepath.Join(mirror.ObjectsDir(), "reachable")))
			exportAndClose(b, base)
		}
	})
	for name, commit := range map[string]string{"base": base, "branch": head} {
		b.Run(name, func(b *testing.B) {
			exportAndClose(b, commit)
			for b.Loop() {
				exportAndClose(b, commit)
			}
		})
	}
}
