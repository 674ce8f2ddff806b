package project

import (
	"context"
	"slices"
	"strings"

	"samovar/internal/git"
)

// SetupRecipe describes the setup of one tree.
type SetupRecipe struct {
	Commands []string
	// UpdateLockCommands bring the lock files up to date with the manifests.
	UpdateLockCommands []string
	// Program is the executable whose version the result depends on, or "" if it is unknown.
	Program string
	// BinDir is the directory, relative to the sandbox's home, to prepend to PATH, or "".
	BinDir string
	// ReadsSources is true if the result can depend on any file, and not only on the manifests.
	ReadsSources bool

	lockInputs []string
}

// BuildRecipe returns the setup for tree, which is the base's tree, possibly with changed manifests.
func (p Project) BuildRecipe(ctx context.Context, mirror *git.Mirror, tree string) (SetupRecipe, error) {
	if !p.SetupDetected && len(p.Setup) == 0 {
		return SetupRecipe{}, nil
	}
	dir := &treeReader{ctx: ctx, mirror: mirror, tree: tree, dir: p.Dir}
	detectedToolchain := detectToolchain(dir)
	toolchain := detectedToolchain.toolchain
	recipe := SetupRecipe{
		Commands: p.Setup, Program: toolchain.Program, ReadsSources: detectedToolchain.readsSources,
		lockInputs: toolchain.LockInputs,
	}
	if p.SetupDetected {
		recipe.Commands, recipe.BinDir = detectedToolchain.selectSetup(p.Checks), detectedToolchain.binDir
	} else if slices.ContainsFunc(p.Setup, toolchain.mayReadSources) {
		recipe.ReadsSources = true
	}
	if p.SetupDetected || detectedToolchain.binDir == "" {
		recipe.UpdateLockCommands = detectedToolchain.updateLocks
	}
	if len(recipe.Commands) == 0 {
		return SetupRecipe{}, dir.err
	}
	return recipe, dir.err
}

// mayReadSources reports whether a setup command is not one of t.FetchCommands.
func (t *Toolchain) mayReadSources(command string) bool {
	return !slices.ContainsFunc(t.FetchCommands, func(pattern string) bool {
		return matchesRegexp(`^(`+pattern+`)$`, strings.TrimSpace(command))
	})
}

// DependsOn reports whether a change to file invalidates the result of setup.
func (r SetupRecipe) DependsOn(file string) bool {
	return len(r.Commands) > 0 && (r.ReadsSources || IsManifest(file))
}

// IsLockInput reports whether UpdateLockCommands need the changed version of file.
func (r SetupRecipe) IsLockInput(file string) bool {
	return IsManifest(file) || matchesAnyGlob(file, r.lockInputs)
}
