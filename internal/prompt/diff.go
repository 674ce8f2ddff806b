package prompt

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"samovar/internal/git"
)

const (
	// maxDiffBytes is how much of a diff is parsed. Findings beyond it go in the review's body.
	maxDiffBytes       = 32 << 20
	maxReviewDiffBytes = 60_000
	maxPullDiffBytes   = 20_000
)

// AddPullDiff sets t.Diff to the change from the merge base of base and head to head, as the forge shows it.
func (t *Task) AddPullDiff(ctx context.Context, mirror *git.Mirror, base, head string) error {
	_, files, err := readPullDiff(ctx, mirror, base, head)
	t.Diff, _ = formatDiff(files, maxPullDiffBytes)
	return err
}

// AddReviewDiff adds the changed files and the diff of [ReadReviewDiff] to t.
func (t *Task) AddReviewDiff(ctx context.Context, mirror *git.Mirror, base, head, reviewedCommit string) error {
	diff, err := ReadReviewDiff(ctx, mirror, base, head, reviewedCommit)
	if err != nil {
		return err
	}
	t.Diff, t.DiffTruncated, t.Incremental, t.ReviewedCommit = diff.Text, len(diff.OmittedPaths) > 0, diff.Incremental,
		reviewedCommit
	t.Files, err = mirror.Diff(ctx, diff.MergeBase, head)
	return err
}

// ReviewDiff is the diff that a review session is shown.
type ReviewDiff struct {
	MergeBase string
	// Text lacks the files in OmittedPaths, which did not fit.
	Text         string
	OmittedPaths []string
	// Incremental is true if Text starts at the last reviewed commit instead of MergeBase.
	Incremental bool

	allFiles []*gitdiff.File
}

// ReadReviewDiff returns the change of head against base. If reviewed names an earlier head that is in mirror, the
// text is limited to what changed since.
func ReadReviewDiff(
	ctx context.Context, mirror *git.Mirror, base, head, reviewedCommit string,
) (diff ReviewDiff, err error) {
	if diff.MergeBase, diff.allFiles, err = readPullDiff(ctx, mirror, base, head); err != nil {
		return diff, err
	}
	files := diff.allFiles
	diff.Incremental = reviewedCommit != "" && reviewedCommit != head && mirror.HasObject(ctx, reviewedCommit)
	if diff.Incremental {
		if files, err = readDiff(ctx, mirror, reviewedCommit, head); err != nil {
			return diff, err
		}
		// After a rebase or a merge, files also has the base's own changes, which are removed.
		_, reviewedFiles, err := readPullDiff(ctx, mirror, base, reviewedCommit)
		if err != nil {
			return diff, err
		}
		isInPull := map[string]bool{}
		for _, file := range slices.Concat(diff.allFiles, reviewedFiles) {
			isInPull[getPath(file)] = true
		}
		files = slices.DeleteFunc(files, func(file *gitdiff.File) bool { return !isInPull[getPath(file)] })
	}
	diff.Text, diff.OmittedPaths = formatDiff(files, maxReviewDiffBytes)
	return diff, nil
}

// ContainsLine reports whether the whole diff from MergeBase shows line of the new version of path.
func (d ReviewDiff) ContainsLine(path string, line int) bool {
	return slices.ContainsFunc(d.allFiles, func(file *gitdiff.File) bool {
		return file.NewName == path && slices.ContainsFunc(file.TextFragments, func(hunk *gitdiff.TextFragment) bool {
			return int64(line) >= hunk.NewPosition && int64(line) < hunk.NewPosition+hunk.NewLines
		})
	})
}

func readPullDiff(ctx context.Context, mirror *git.Mirror, base, head string) (string, []*gitdiff.File, error) {
	mergeBase, err := mirror.FindMergeBase(ctx, head, base)
	if err != nil {
		return "", nil, err
	}
	files, err := readDiff(ctx, mirror, mergeBase, head)
	return mergeBase, files, err
}

func readDiff(ctx context.Context, mirror *git.Mirror, oldTreeish, to string) ([]*gitdiff.File, error) {
	patch, isTruncated, err := mirror.CreateTextPatch(ctx, oldTreeish, to, maxDiffBytes)
	if err != nil {
		return nil, err
	}
	files, _, err := gitdiff.Parse(bytes.NewReader(patch))
	if isTruncated {
		// The parse error is about the last file; the files before it are complete.
		return files, nil
	}
	return files, err
}

func getPath(file *gitdiff.File) string { return cmp.Or(file.NewName, file.OldName) }

// formatDiff returns the diffs of the files that fit in maxBytes, and the paths of the others.
func formatDiff(files []*gitdiff.File, maxBytes int) (diff string, omittedPaths []string) {
	var output strings.Builder
	for _, file := range files {
		if fileDiff := file.String(); output.Len()+len(fileDiff) <= maxBytes {
			output.WriteString(fileDiff)
		} else {
			omittedPaths = append(omittedPaths, getPath(file))
		}
	}
	return strings.ToValidUTF8(output.String(), "\uFFFD"), omittedPaths
}
