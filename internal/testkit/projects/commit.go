package projects

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/git"
)

// CreateCommit makes a commit in mirror that writes the sets of files, in order, over parent ("" for none).
func CreateCommit(t testing.TB, mirror *git.Mirror, parent string, sets ...map[string]string) string {
	t.Helper()
	c := git.CommitSpec{
		Tree: git.EmptyTree, Message: "Change the project", Author: "Maintainer <maintainer@example.invalid>",
	}
	if parent != "" {
		c.Tree, c.Parents = parent, []string{parent}
	}
	files := map[string][]byte{}
	for _, fileSet := range sets {
		for path, content := range fileSet {
			files[path] = []byte(content)
		}
	}
	var err error
	c.Tree, err = mirror.EditFiles(t.Context(), c.Tree, files)
	require.NoError(t, err)
	id, err := mirror.CreateCommit(t.Context(), c)
	require.NoError(t, err)
	return id
}
