package workspace

import (
	"context"
	"errors"
	"io/fs"

	"samovar/internal/git"
	"samovar/internal/project"
)

// UpdateLocks returns req.Tree with its lock files updated, which an agent cannot do without a network. Like
// NewDependencies, it is for changes that may add dependencies. The package manager runs in a temporary sandbox, on the
// base's code with the changed manifests.
func (f *Factory) UpdateLocks(ctx context.Context, req Request) (string, error) {
	req = req.withDefaults()
	req.NewDependencies = true
	plan, err := f.planLayer(ctx, req)
	if err != nil {
		return "", err
	}
	if !plan.isTemporary || len(plan.recipe.UpdateLockCommands) == 0 {
		return req.Mirror.ResolveTree(ctx, req.Tree)
	}
	changedFiles, err := f.runLockUpdate(ctx, plan)
	if err != nil {
		return "", err
	}
	var locks []git.File
	for _, file := range changedFiles {
		_, err := req.Mirror.Stat(ctx, req.Tree, file.Path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if project.IsLockUpdateOutput(file.Path, err == nil) {
			locks = append(locks, file)
		}
	}
	tree, err := req.Mirror.AddFiles(ctx, req.Tree, locks)
	return tree, asChangeError(err)
}

// runLockUpdate returns the files that the package manager changes.
func (f *Factory) runLockUpdate(ctx context.Context, plan layerPlan) (_ []git.File, err error) {
	req := plan.Request
	req.Project.Services = nil
	if req.Tree, err = req.mergeIntoBase(ctx, plan.recipe.IsLockInput); err != nil {
		return nil, err
	}
	checkout, err := req.planCheckoutOnly(ctx)
	if err != nil {
		return nil, err
	}
	w, err := f.openPlan(ctx, checkout, true)
	if err != nil {
		return nil, err
	}
	defer func() { _ = w.Close() }()
	if _, err := f.runInstallCommands(ctx, w, plan.recipe.BinDir, plan.recipe.UpdateLockCommands); err != nil {
		return nil, err
	}
	return w.listChangedFiles(ctx)
}
