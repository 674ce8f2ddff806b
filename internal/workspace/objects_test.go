//go:build !unit

package workspace_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
)

// printAllObjectsScript prints the content of every object that git can find.
const printAllObjectsScript = "git cat-file --batch-all-objects --batch"

func TestOpen_ExposesOnlyReachableObjects(t *testing.T) {
	verifyObjectVisibility(newFixture(t))
}

func verifyObjectVisibility(f *fixture) {
	settings := config.Project{Setup: []string{printAllObjectsScript + " >~/seen"}}
	root := f.createCommit("", fileContents{"a": "first version\n"})
	purgedCommit := f.createCommit(root, fileContents{"leaked": "purged content\n"})
	require.Contains(f, f.runShell(f.openWorkspace(f.newRequest(purgedCommit, settings)), "cat ~/seen"),
		"purged content")

	f.createCommit(root, fileContents{"other": "another branch\n"})
	req := f.newRequest(f.createCommit(root, fileContents{"a": "second version\n"}), settings)
	req.Head = f.createCommit(root, fileContents{"b": "own branch\n"})
	req.Tree = req.Head
	w := f.openWorkspace(req)
	visibleContent := f.runShell(w, "git fsck && cat ~/seen && "+printAllObjectsScript)
	for _, expected := range []string{"first version", "second version", "own branch"} {
		require.Contains(f, visibleContent, expected)
	}
	require.NotContains(f, visibleContent, "purged content")
	require.NotContains(f, visibleContent, "another branch")
}

func TestOpen_DoesNotReuseSetupFromPurgedCommit(t *testing.T) {
	f := newFixture(t)
	settings := config.Project{Setup: []string{"go mod download"}}
	root := f.createCommit("", fileContents{"go.mod": "module example.test/m\n"})
	f.openWorkspace(f.newRequest(f.createCommit(root, fileContents{"leaked": "purged content\n"}), settings))
	f.openWorkspace(f.newRequest(root, settings))
	require.Equal(t, 2, f.countNotes("Setup:"))
}
