package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"samovar/internal/git"
	"samovar/internal/sandbox"
)

const (
	// maxChangeBytes limits the total size of the files that a session has changed.
	maxChangeBytes = 64 << 20
	batchBytes     = 4 << 20
)

// ChangeError is a change that is too large, or that cannot be made into a tree or a checkout.
type ChangeError struct{ Reason string }

func (e *ChangeError) Error() string { return e.Reason }

// asChangeError converts err to a *ChangeError if the content of the change caused it.
func asChangeError(err error) error {
	if errors.Is(err, sandbox.ErrTooLarge) || errors.Is(err, git.ErrTooLarge) {
		return &ChangeError{err.Error() + "; remove what is generated, or list it in .gitignore"}
	}
	if pathErr := (*git.PathError)(nil); errors.As(err, &pathErr) {
		return &ChangeError{pathErr.Error() + "; rename or remove it"}
	}
	return err
}

// StoreTree stores the work tree in the mirror as git add would. Ignored files and the output of setup are left out,
// unless they are in the sandbox's index. Its cost is proportional to the writes in the sandbox, not to the size of the
// repository.
func (w *Workspace) StoreTree(ctx context.Context) (string, error) {
	stagedPaths, err := w.listStaged(ctx)
	if err != nil {
		return "", err
	}
	files, err := w.listChangedFiles(ctx, stagedPaths...)
	if err != nil {
		return "", err
	}
	for _, file := range files {
		if err := w.checkChangeable(ctx, file); err != nil {
			return "", err
		}
	}
	tree, err := w.request.Mirror.AddFiles(ctx, w.request.Tree, files)
	return tree, asChangeError(err)
}

// getBaseline returns the files of the request's Tree.
func (w *Workspace) getBaseline(ctx context.Context) ([]sandbox.Entry, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.baseline == nil {
		deltas, err := w.request.Mirror.CompareTrees(ctx, git.EmptyTree, w.request.Tree)
		if err != nil {
			return nil, asChangeError(err)
		}
		w.baseline = make([]sandbox.Entry, len(deltas))
		for i, delta := range deltas {
			w.baseline[i] = sandbox.Entry{Path: delta.Path, Mode: parseMode(delta.New.Mode), Blob: delta.New.ID}
		}
	}
	return w.baseline, nil
}

// listChangedFiles returns how the work tree differs from the request's Tree. New ignored files are listed only if they
// are in include.
func (w *Workspace) listChangedFiles(ctx context.Context, includedPaths ...string) ([]git.File, error) {
	baseline, err := w.getBaseline(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := w.Sandbox.ListChanges(ctx, baseline, maxChangeBytes, includedPaths...)
	if err != nil {
		return nil, asChangeError(err)
	}
	files := make([]git.File, len(changes))
	for i, change := range changes {
		files[i] = git.File{Path: change.Path, Data: change.Data}
		if !change.Deleted {
			files[i].Mode = strconv.FormatUint(uint64(change.Mode), 8)
		}
	}
	return files, nil
}

func parseMode(mode string) uint32 {
	bits, _ := strconv.ParseUint(mode, 8, 32)
	return uint32(bits)
}

// checkChangeable rejects a change to a submodule.
func (w *Workspace) checkChangeable(ctx context.Context, file git.File) error {
	if len(w.request.Project.Notices) == 0 {
		return nil
	}
	oldEntry, err := w.request.Mirror.Stat(ctx, w.request.Tree, file.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case oldEntry.Mode == git.ModeSubmodule:
		return &ChangeError{
			fmt.Sprintf("%q is a git submodule, which Samovar cannot change; make that change by hand", file.Path),
		}
	}
	return nil
}

// applyDeltas updates the sandbox's files to the New side of deltas.
func (w *Workspace) applyDeltas(ctx context.Context, deltas []git.Delta) error {
	// Deletions come first, because a file may replace a directory.
	var batch []sandbox.Change
	for _, delta := range deltas {
		if err := git.CheckPath(delta.Path); err != nil {
			return asChangeError(err)
		}
		if !delta.New.IsFile() && delta.Old.Mode != "" && delta.Old.Mode != delta.New.Mode {
			batch = append(batch, sandbox.Change{Path: delta.Path, Deleted: true})
		}
	}
	size := 0
	for _, delta := range deltas {
		if !delta.New.IsFile() {
			continue
		}
		data, err := w.request.Mirror.ReadBlob(ctx, delta.New.ID)
		if err != nil {
			return asChangeError(fmt.Errorf("%q: %w", delta.Path, err))
		}
		batch = append(batch, sandbox.Change{Path: delta.Path, Mode: parseMode(delta.New.Mode), Data: data})
		size += len(data)
		if size > batchBytes {
			if err := w.Sandbox.ApplyChanges(ctx, batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return w.Sandbox.ApplyChanges(ctx, batch)
}
