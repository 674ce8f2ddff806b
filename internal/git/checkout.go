package git

import (
	"context"
	"errors"
	"path/filepath"
)

// Checkout writes the files of treeish, byte for byte, into the empty directory dir, and their git index to the file
// index. No other process may be able to write to dir meanwhile.
func (m *Mirror) Checkout(ctx context.Context, treeish, dir, index string) error {
	tree, errTree := m.ResolveTree(ctx, treeish)
	dir, errDir := filepath.Abs(dir)
	index, errIndex := filepath.Abs(index)
	if err := errors.Join(errTree, errDir, errIndex); err != nil {
		return err
	}
	cmd := m.newCommand(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, "GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+index)
	_, err := runCommand(ctx, cmd)
	return err
}
