package gate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"unicode/utf8"

	"samovar/internal/evidence"
	"samovar/internal/git"
)

const (
	filterReason = "%s has the attribute filter=%s in .gitattributes. Samovar cannot run that filter, " +
		"so the content would be pushed unfiltered. Leave this file to a person."
	encodingReason = "%s has the attribute working-tree-encoding=%s in .gitattributes, so git stores it as UTF-8. " +
		"Write it as UTF-8; git converts it on checkout."
)

// checkAttributes rejects content that git add would pass through a filter or re-encode, which Samovar cannot do. It
// uses the attributes from both before and after the change.
func checkAttributes(ctx context.Context, diff candidateDiff) (*evidence.Failure, error) {
	var files []git.FileChange
	var paths []string
	for _, file := range diff.files {
		if file.Mode == git.ModeFile || file.Mode == git.ModeExecutable {
			files, paths = append(files, file), append(paths, file.Path, getOldPath(file))
		}
	}
	mirror := diff.Request.Mirror
	attributesBefore, err := mirror.ReadAttributes(ctx, diff.StartTreeish, paths)
	if err != nil {
		return nil, err
	}
	attributesAfter, err := mirror.ReadAttributes(ctx, diff.Request.Tree, paths)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		oldFilter, newFilter := attributesBefore[getOldPath(file)].GetValue("filter"),
			attributesAfter[file.Path].GetValue("filter")
		filter := cmp.Or(newFilter, oldFilter, attributesBefore[file.Path].GetValue("filter"))
		if filter != "" && (filter != "lfs" || file.Size > 0) { // Git LFS stores an empty file as it is
			isStored, err := isAlreadyStored(ctx, diff, file)
			if err != nil {
				return nil, err
			}
			if !isStored || oldFilter != newFilter {
				return newFailure(evidence.GateAttributes, filterReason, summarizeList([]string{file.Path}),
					filter), nil
			}
		}
		if encoding := attributesAfter[file.Path].GetValue("working-tree-encoding"); encoding != "" {
			content, err := readFileOrEmpty(ctx, mirror, diff.Request.Tree, file.Path)
			if err != nil {
				return nil, err
			}
			if !utf8.ValidString(content) || strings.Contains(content, "\x00") {
				return newFailure(evidence.GateAttributes, encodingReason, summarizeList([]string{file.Path}),
					encoding), nil
			}
		}
	}
	return nil, nil
}

// isAlreadyStored reports whether the file's content is what the repository had at its old path:
// after a rename, a mode change, or a conflict that was resolved by taking one side.
func isAlreadyStored(ctx context.Context, diff candidateDiff, file git.FileChange) (bool, error) {
	currentEntry, err := diff.Request.Mirror.Stat(ctx, diff.Request.Tree, file.Path)
	if err != nil {
		return false, err
	}
	for _, treeish := range []string{
		diff.StartTreeish, diff.Request.Base, cmp.Or(diff.Request.Head, diff.Request.Base),
	} {
		storedEntry, err := diff.Request.Mirror.Stat(ctx, treeish, getOldPath(file))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		if storedEntry.ID == currentEntry.ID {
			return true, nil
		}
	}
	return false, nil
}
