package workspace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"samovar/internal/git"
	"samovar/internal/project"
)

// layerPlan describes the layer that a request needs.
type layerPlan struct {
	Request
	// tree is what setup runs on.
	tree   string
	recipe project.SetupRecipe
	// isTemporary is true if tree differs from the base's, so that the layer must not be cached.
	isTemporary bool
}

func (f *Factory) planLayer(ctx context.Context, req Request) (plan layerPlan, err error) {
	plan.Request = req
	if plan.tree, err = req.Mirror.ResolveTree(ctx, req.Base); err != nil {
		return plan, err
	}
	if req.NewDependencies {
		base := plan.tree
		if plan.tree, err = req.mergeIntoBase(ctx, project.IsManifest); err != nil {
			return plan, err
		}
		plan.isTemporary = plan.tree != base
	}
	if plan.recipe, err = req.Project.BuildRecipe(ctx, req.Mirror, plan.tree); err != nil {
		return plan, err
	}
	if len(plan.recipe.Commands) == 0 {
		return req.planCheckoutOnly(ctx)
	}
	return plan, nil
}

func (r Request) planCheckoutOnly(ctx context.Context) (layerPlan, error) {
	tree, err := r.Mirror.ResolveTree(ctx, r.Base)
	return layerPlan{Request: r, tree: tree}, err
}

// mergeIntoBase returns the tree of Base with those changes of Tree whose path satisfies include.
func (r Request) mergeIntoBase(ctx context.Context, includesPath func(path string) bool) (string, error) {
	deltas, err := r.Mirror.CompareTrees(ctx, r.Base, r.Tree)
	if err != nil {
		return "", asChangeError(err)
	}
	var paths []string
	for _, delta := range deltas {
		if !includesPath(delta.Path) {
			continue
		}
		// CopyPaths would copy all of a directory that has replaced a manifest.
		if entry, err := r.Mirror.Stat(ctx, r.Tree, delta.Path); err != nil || entry.Mode != git.ModeDir {
			paths = append(paths, delta.Path)
		}
	}
	tree, err := r.Mirror.CopyPaths(ctx, r.Base, r.Tree, paths)
	return tree, asChangeError(err)
}

// buildCacheKey hashes every input of a layer except the repository's files.
func (f *Factory) buildCacheKey(ctx context.Context, plan layerPlan) (string, error) {
	parts := []any{gitConfig, plan.Mirror.ObjectsDir()}
	if len(plan.recipe.Commands) > 0 {
		backend, err := f.backends.Select(ctx, plan.Sandbox)
		if err != nil {
			return "", err
		}
		parts = append(parts, plan.Project.Dir, plan.recipe.Commands, plan.recipe.BinDir, f.registries.env,
			backend.Name(), plan.Sandbox.Image, plan.Project.Image, getProgramVersion(plan.recipe.Program))
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))), nil
}

// getProgramVersion returns a value that changes when the host's executable called name does.
func getProgramVersion(name string) string {
	path, _ := exec.LookPath(name)
	fileInfo, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(path, fileInfo.Size(), fileInfo.ModTime().Unix())
}

// Each sandbox applies the difference from a layer's tree. Above these limits, building a new layer is cheaper.
const (
	maxDriftFiles = 500
	maxDriftBytes = 16 << 20
)

// canReuse reports whether the layer that candidate describes can be used for the plan.
func (p layerPlan) canReuse(ctx context.Context, candidate layerMetadata) bool {
	deltas, err := p.Mirror.CompareTrees(ctx, candidate.Tree, p.tree)
	if err != nil || len(deltas) > maxDriftFiles || slices.ContainsFunc(deltas, func(delta git.Delta) bool {
		return p.recipe.DependsOn(delta.Path)
	}) {
		return false
	}
	var total int64
	for _, delta := range deltas {
		if delta.New.IsFile() {
			size, err := p.Mirror.GetBlobSize(ctx, delta.New.ID)
			total += size
			if err != nil || total > maxDriftBytes {
				return false
			}
		}
	}
	if candidate.Commit == p.Base {
		return true
	}
	// A layer from a commit that a force push removed still has that commit's files, also in build caches.
	isAncestor, err := p.Mirror.IsAncestor(ctx, candidate.Commit, p.Base)
	return err == nil && isAncestor
}
