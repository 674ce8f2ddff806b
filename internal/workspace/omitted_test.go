//go:build !unit

package workspace_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
)

func TestStoreTree_IncludesOrListsEveryWrittenFile(t *testing.T) {
	f := newFixture(t)
	base := f.createCommit("", fileContents{".gitignore": "*.log\nout/\n"})
	req := f.newRequest(base,
		config.Project{Setup: []string{"mkdir generated; touch generated/a generated/b; git add -A"}})
	w := f.openWorkspace(req)
	f.runShell(w, `set -e; mkdir -p out/deep pkg/testdata/node_modules node_modules __pycache__
		touch forced.log committed.log other.log out/deep/{forced,other} main.c.orig node_modules/f __pycache__/m.pyc
		touch pkg/testdata/{merge.orig,object.o,node_modules/f}; echo edit >generated/a
		git add -f committed.log; git commit -qm Commit; git add -f forced.log out/deep/forced`)
	expected := []string{
		"A committed.log", "A forced.log", "A out/deep/forced", "A pkg/testdata/merge.orig", "A pkg/testdata/object.o",
	}
	require.Equal(t, expected, f.listChanges(w, base))
	omittedPaths, err := w.ListOmitted(t.Context())
	require.NoError(t, err)
	require.Equal(t,
		[]string{"generated/a", "main.c.orig", "other.log", "out/deep/other", "pkg/testdata/node_modules/f"},
		omittedPaths)

	req.Tree, err = w.StoreTree(t.Context())
	require.NoError(t, err)
	require.Equal(t, expected, f.listChanges(f.openWorkspace(req), base), "a resumed session keeps the files")
}
