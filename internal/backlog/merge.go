package backlog

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"

	"samovar/internal/git"
)

// taskListFile reads and merges the backlog file at any commit.
type taskListFile struct {
	mirror *git.Mirror
	path   string
	// versions caches the results of readVersion by blob ID.
	versions map[string]TaskList
}

func (f *taskListFile) read(ctx context.Context, commit string) (TaskList, error) {
	entry, err := f.mirror.Stat(ctx, commit, f.path)
	switch {
	case err != nil:
		return TaskList{}, err
	case !entry.IsFile() || entry.Mode == git.ModeSymlink:
		return TaskList{}, errors.New("it is a directory or a symlink: name the file itself in backlogs[].file")
	}
	content, err := f.mirror.ReadBlob(ctx, entry.ID)
	if err != nil {
		return TaskList{}, err
	}
	return ParseTaskList(content)
}

// readVersion is read for earlier commits: a missing or invalid file has no tasks.
func (f *taskListFile) readVersion(ctx context.Context, commit string) (TaskList, error) {
	entry, err := f.mirror.Stat(ctx, commit, f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return TaskList{}, nil
	}
	if list, isCached := f.versions[entry.ID]; isCached || err != nil || !entry.IsFile() {
		return list, err
	}
	content, err := f.mirror.ReadBlob(ctx, entry.ID)
	if err != nil {
		return TaskList{}, err
	}
	if f.versions == nil {
		f.versions = map[string]TaskList{}
	}
	f.versions[entry.ID], _ = ParseTaskList(content)
	return f.versions[entry.ID], nil
}

// mergeResult is the base merged into the work branch.
type mergeResult struct {
	tree      string
	conflicts []string
	// fullyMerged says that the base has all changes of the branch, and upToDate that the branch contains the base.
	fullyMerged, upToDate bool
}

// merge merges the code as git does, and the backlog file by task.
func (f *taskListFile) merge(ctx context.Context, base, tip string) (mergeOutcome mergeResult, err error) {
	ancestor, err := f.mirror.FindMergeBase(ctx, tip, base)
	if err != nil || ancestor == tip {
		return mergeResult{fullyMerged: true}, err
	}
	mergeOutcome.upToDate = ancestor == base
	edits, err := f.listEdits(ctx, ancestor, base)
	if err != nil {
		return mergeOutcome, err
	}
	squashedCommit, err := f.findLastSquashed(ctx, ancestor, tip, edits)
	if err != nil {
		return mergeOutcome, err
	}
	theirCommit := base
	if squashedCommit != "" {
		// Git is given a merge commit in place of the squash. Otherwise it would report conflicts between the branch's
		// changes and later commits that build on them, and would undo reverts.
		ancestor = squashedCommit
		theirCommit, err = f.mirror.CreateCommit(ctx, git.CommitSpec{
			Tree: base, Parents: []string{base, squashedCommit}, Author: "Samovar <samovar@localhost>",
			Message: "Squash",
		})
		if err != nil {
			return mergeOutcome, err
		}
	}
	if mergeOutcome.tree, mergeOutcome.conflicts, err = f.mergeCode(ctx, tip, theirCommit); err != nil {
		return mergeOutcome, err
	}
	var lists [3]TaskList
	for i, commit := range []string{ancestor, base, tip} {
		if lists[i], err = f.readVersion(ctx, commit); err != nil {
			return mergeOutcome, err
		}
	}
	var history []TaskList
	for _, e := range edits {
		history = append(history, e.after)
	}
	if mergeOutcome.tree, err = f.mirror.EditFiles(ctx, mergeOutcome.tree,
		map[string][]byte{f.path: MergeTaskLists(lists[0], lists[1], lists[2], history...)}); err != nil {
		return mergeOutcome, err
	}
	baseTree, err := f.mirror.ResolveTree(ctx, base)
	mergeOutcome.fullyMerged = squashedCommit != "" && mergeOutcome.tree == baseTree
	return mergeOutcome, err
}

// mergeCode is git's merge, with the backlog file as theirs has it.
func (f *taskListFile) mergeCode(
	ctx context.Context, ourCommit, theirCommit string,
) (tree string, conflicts []string, err error) {
	if tree, conflicts, err = f.mirror.Merge(ctx, ourCommit, theirCommit); err != nil {
		return "", nil, err
	}
	tree, err = f.mirror.CopyPaths(ctx, tree, theirCommit, []string{f.path})
	return tree, slices.DeleteFunc(conflicts, func(path string) bool { return path == f.path }), err
}

// taskListEdit is a commit of the base that changed the backlog file.
type taskListEdit struct {
	commit        string
	before, after TaskList
}

// listEdits lists the edits in ancestor..base, newest first.
func (f *taskListFile) listEdits(ctx context.Context, ancestor, base string) ([]taskListEdit, error) {
	commits, err := f.mirror.ListLogEntries(ctx, ancestor+".."+base, 0)
	if err != nil {
		return nil, err
	}
	var edits []taskListEdit
	for _, c := range slices.DeleteFunc(commits, func(c git.LogEntry) bool { return len(c.Parents) == 0 }) {
		listBefore, errBefore := f.readVersion(ctx, c.Parents[0])
		listAfter, errAfter := f.readVersion(ctx, c.ID)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return nil, err
		}
		if !bytes.Equal(listBefore.Bytes(), listAfter.Bytes()) {
			edits = append(edits, taskListEdit{c.ID, listBefore, listAfter})
		}
	}
	return edits, nil
}

// findLastSquashed returns the newest commit of the branch that a squash or rebase merge has brought into the base, or
// "". Such a merge is an edit that introduces the commit's task states and contains its code.
func (f *taskListFile) findLastSquashed(
	ctx context.Context, ancestor, tip string, edits []taskListEdit,
) (string, error) {
	if len(edits) == 0 {
		return "", nil
	}
	origin, errOrigin := f.readVersion(ctx, ancestor)
	commits, errLog := f.mirror.ListLogEntries(ctx, ancestor+".."+tip, 0)
	if err := errors.Join(errOrigin, errLog); err != nil {
		return "", err
	}
	for _, c := range commits {
		updatedList, err := f.readVersion(ctx, c.ID)
		if err != nil {
			return "", err
		}
		hasTaskStates := func(list TaskList) bool {
			return bytes.Equal(MergeTaskLists(origin, list, updatedList), list.Bytes())
		}
		for _, e := range edits {
			if !hasTaskStates(e.after) || hasTaskStates(e.before) {
				continue
			}
			if isContained, err := f.containsCode(ctx, e.commit, c.ID); isContained || err != nil {
				return c.ID, err
			}
		}
	}
	return "", nil
}

// containsCode reports whether merging work into commit would change nothing but the backlog file.
func (f *taskListFile) containsCode(ctx context.Context, commit, workCommit string) (bool, error) {
	tree, conflicts, err := f.mergeCode(ctx, workCommit, commit)
	if err != nil || len(conflicts) > 0 {
		return false, err
	}
	commitTree, err := f.mirror.ResolveTree(ctx, commit)
	return tree == commitTree, err
}
