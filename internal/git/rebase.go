package git

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// FindRemovedBase detects a force push to the base branch, whose tip is base. It returns the newest commit that a
// signed commit of head records as its base and that base no longer contains, or "" if there is none.
func (s Signer) FindRemovedBase(ctx context.Context, base, head string) (string, error) {
	commits, err := s.ListSignedCommits(ctx, base, head)
	if err != nil {
		return "", err
	}
	checkedBases := map[string]bool{base: true}
	for _, commit := range commits {
		if checkedBases[commit.Base] {
			continue
		}
		checkedBases[commit.Base] = true
		isAncestor, err := s.Mirror.IsAncestor(ctx, commit.Base, base)
		if err != nil {
			return "", err
		}
		if !isAncestor {
			return commit.Base, nil
		}
	}
	return "", nil
}

// MergeFunc has the signature of [Mirror.Merge].
type MergeFunc func(ctx context.Context, base, commit string) (tree string, conflicts []string, err error)

// RebaseResult is the result of [Signer.Rebase].
type RebaseResult struct {
	// Head is the new tip, and Parent its only parent. Both are empty if there are Conflicts.
	Head, Parent string
	Conflicts    []string
}

// Rebase moves the commits of oldBase..head onto newBase, so that the result contains no commit of oldBase that
// newBase lacks. Authors, dates and messages are kept, and signed commits are signed again. A commit that is empty
// or conflicts on newBase is squashed into the next one. Equal arguments give the same IDs.
func (s Signer) Rebase(ctx context.Context, head, oldBase, newBase string, merge MergeFunc) (RebaseResult, error) {
	ids, err := s.Mirror.listCommits(ctx, oldBase, head, "--first-parent", "--reverse")
	if err != nil {
		return RebaseResult{}, err
	}
	previousTree, err := s.Mirror.ResolveTree(ctx, newBase)
	if err != nil {
		return RebaseResult{}, err
	}
	result := RebaseResult{Head: newBase}
	for _, id := range ids {
		tree, conflicts, err := s.rebaseTree(ctx, id, oldBase, newBase, merge)
		switch {
		case err != nil:
			return RebaseResult{}, err
		case id != head && (len(conflicts) > 0 || tree == previousTree):
			continue
		case len(conflicts) > 0:
			return RebaseResult{Conflicts: conflicts}, nil
		}
		result.Parent, previousTree = result.Head, tree
		if result.Head, err = s.copyCommit(ctx, id, tree, result.Parent, newBase); err != nil {
			return RebaseResult{}, err
		}
	}
	return result, nil
}

// rebaseTree applies to newBase what commit has changed since it forked from oldBase.
func (s Signer) rebaseTree(
	ctx context.Context, commit, oldBase, newBase string, merge MergeFunc,
) (tree string, conflicts []string, err error) {
	forkPoint, err := s.Mirror.FindMergeBase(ctx, commit, oldBase)
	if err != nil {
		return "", nil, err
	}
	// git merge-tree has no --merge-base before 2.40, so a temporary commit makes forkPoint the merge base.
	temporaryCommit, err := s.Mirror.CreateCommit(ctx, CommitSpec{
		Tree: newBase, Parents: []string{forkPoint},
		Author: "Samovar <samovar@localhost>", Message: "Rebase", When: time.Unix(1, 0),
	})
	if err != nil {
		return "", nil, err
	}
	return merge(ctx, temporaryCommit, commit)
}

// copyCommit returns a commit like id, with another tree and parent. It drops GPG signatures, which no longer hold.
func (s Signer) copyCommit(ctx context.Context, id, tree, parent, base string) (string, error) {
	originalCommit, err := s.Mirror.objects.readObject(ctx, id)
	if err != nil {
		return "", err
	}
	content, _, isSigned := s.cutTrailers(string(originalCommit.data))
	headers, message, _ := strings.Cut(content, "\n\n")
	lines := []string{fmt.Sprintf("tree %s\nparent %s", tree, parent)}
	for header := range strings.SplitSeq(headers, "\n") {
		if name, _, _ := strings.Cut(header, " "); name == "author" || name == "committer" || name == "encoding" {
			lines = append(lines, header)
		}
	}
	content = strings.Join(lines, "\n") + "\n\n" + message
	if isSigned {
		content = s.appendTrailers(content, base)
	}
	return s.Mirror.writeCommitObject(ctx, content)
}
