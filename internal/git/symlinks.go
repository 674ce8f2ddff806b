package git

import (
	"context"
	"strings"
)

// ListSymlinks maps each symbolic link of a tree to its target.
func (m *Mirror) ListSymlinks(ctx context.Context, treeish string) (map[string]string, error) {
	if err := checkRevisions(treeish); err != nil {
		return nil, err
	}
	output, err := m.runGit(ctx, "ls-tree", "-r", "-z", treeish)
	if err != nil {
		return nil, err
	}
	links := map[string]string{}
	for line := range strings.SplitSeq(output, "\x00") {
		if remainingFields, isLink := strings.CutPrefix(line, ModeSymlink+" blob "); isLink {
			id, path, _ := strings.Cut(remainingFields, "\t")
			target, err := m.ReadBlob(ctx, id)
			if err != nil {
				return nil, err
			}
			links[path] = string(target)
		}
	}
	return links, nil
}
