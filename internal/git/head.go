package git

import (
	"context"
	"strings"
)

// FetchDefaultBranch returns the branch that the HEAD of remote points to, or "" for an empty repository.
func (m *Mirror) FetchDefaultBranch(ctx context.Context, remote Remote) (string, error) {
	output, err := m.runRemoteCommand(ctx, remote, []string{"ls-remote", "--symref"}, "HEAD")
	for line := range strings.Lines(output) {
		target, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if branch, found := strings.CutPrefix(target, "ref: refs/heads/"); found && name == "HEAD" {
			return branch, err
		}
	}
	return "", err
}
