package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// Fetch fetches refs (full names; a trailing * is allowed) and returns the commit of each. A ref that remote lacks is
// absent from the map.
func (m *Mirror) Fetch(ctx context.Context, remote Remote, refs ...string) (map[string]string, error) {
	var prefixes, refspecs []string
	for _, ref := range refs {
		prefix, isPattern := strings.CutSuffix(ref, "*")
		if isPattern {
			ref = prefix + "x"
		}
		if err := checkRef(ref); err != nil {
			return nil, err
		}
		prefixes = append(prefixes, prefix)
		// The refspec is a pattern, because git fails on a missing literal name. Each has its own local directory, so
		// that a branch a/b cannot conflict with a deleted branch a.
		refspecs = append(refspecs, fmt.Sprintf("+%s*:refs/fetched/%.10x/ref*", prefix, sha256.Sum256([]byte(prefix))))
	}
	if len(refs) == 0 {
		return map[string]string{}, nil
	}
	filterRequested := func(tips map[string]string) map[string]string {
		maps.DeleteFunc(tips, func(ref, _ string) bool {
			return !slices.ContainsFunc(refs, func(requestedRef string) bool {
				prefix, isPattern := strings.CutSuffix(requestedRef, "*")
				return ref == requestedRef || isPattern && strings.HasPrefix(ref, prefix)
			})
		})
		return tips
	}
	// Usually nothing is new, which one request shows without starting git. After any error, git fetch reports the
	// cause.
	if tips, err := remote.listRefs(ctx, min(m.stallTimeout, listRefsTimeout), prefixes); err == nil &&
		m.hasCommits(ctx, filterRequested(tips)) {
		return tips, nil
	}
	var fetchHead []byte
	err := m.withRefsLock(ctx, func() error {
		_ = os.Remove(m.fetchHeadPath()) // the git of a killed daemon may still have it open
		_, err := m.runRemoteCommand(ctx, remote, []string{
			"fetch", "--prune", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--no-show-forced-updates",
		}, refspecs...)
		if err == nil {
			fetchHead, err = os.ReadFile(m.fetchHeadPath())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	tips := map[string]string{}
	for line := range strings.Lines(string(fetchHead)) {
		ref, id := parseFetchHeadLine(line)
		tips[ref] = id
	}
	return filterRequested(tips), nil
}

// hasCommits reports whether the mirror has the commits of tips. It updates LastFetch, so that the mirror is not purged
// next.
func (m *Mirror) hasCommits(ctx context.Context, tips map[string]string) bool {
	isRefreshed := false
	err := m.withRefsLock(ctx, func() error {
		isRefreshed = os.Chtimes(m.fetchHeadPath(), time.Time{}, time.Now()) == nil
		return nil
	})
	if err != nil || !isRefreshed {
		return false
	}
	for _, commit := range tips {
		if !m.HasObject(ctx, commit) {
			return false
		}
	}
	return true
}

// parseFetchHeadLine parses a line of FETCH_HEAD: ID, a flag, and "branch 'NAME' of URL".
func parseFetchHeadLine(line string) (ref, id string) {
	id, _, _ = strings.Cut(line, "\t")
	kind, name, _ := strings.Cut(line, "'")
	name, _, _ = strings.Cut(name, "' of ")
	switch {
	case strings.HasSuffix(kind, "\tbranch "):
		name = "refs/heads/" + name
	case strings.HasSuffix(kind, "\ttag "):
		name = "refs/tags/" + name
	}
	return name, id
}

// Push sets branch to commit if it points to expectedCommit ("" if it must not exist), and otherwise returns
// ErrBranchMoved. It succeeds if branch already points to commit.
func (m *Mirror) Push(ctx context.Context, remote Remote, commit, branch, expectedCommit string) error {
	ref := "refs/heads/" + branch
	if err := errors.Join(checkRevisions(commit), checkRef(ref)); err != nil {
		return err
	}
	output, err := m.runRemoteCommand(ctx, remote,
		[]string{"push", "--porcelain", "--force-with-lease=" + ref + ":" + expectedCommit}, commit+":"+ref)
	switch {
	case err == nil:
		return nil
	case strings.Contains(output, "(stale info)"),
		strings.Contains(output, "[remote rejected]") && isConcurrentUpdate(err.Error()):
		return fmt.Errorf("push %s: %w", branch, ErrBranchMoved)
	case strings.Contains(output, "[remote rejected]"):
		_, reason, _ := strings.Cut(output, "[remote rejected]")
		reason, _, _ = strings.Cut(reason, "\n")
		if gitErr, ok := errors.AsType[*gitError](err); ok {
			reason += ": " + formatOneLine(gitErr.stderr)
		}
		return fmt.Errorf("%w to %s%s", ErrRejected, branch, reason)
	}
	return err
}

// isConcurrentUpdate reports whether the branch moved between the server's listing and its update.
func isConcurrentUpdate(message string) bool {
	return strings.Contains(message, "cannot lock ref") &&
		(strings.Contains(message, "but expected") || strings.Contains(message, "reference already exists") ||
			strings.Contains(message, "File exists"))
}

// CheckAccess returns an error unless the server lets remote start a push. It sends no objects.
func CheckAccess(ctx context.Context, remote Remote) error {
	dir, err := os.MkdirTemp("", "samovar-access")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	mirror, err := OpenMirror(dir)
	if err != nil {
		return err
	}
	_, err = mirror.runRemoteCommand(ctx, remote, []string{"push", "--dry-run"}, ":refs/heads/samovar-access-check")
	return err
}
