package gate

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"samovar/internal/config"
	"samovar/internal/evidence"
	"samovar/internal/git"
)

// builtInProtectedPaths are the globs that a change may not touch, unless project.unprotected_paths lists them.
var builtInProtectedPaths = []string{
	// The forge runs these with its secrets as soon as the branch is pushed. It reads them only at the root.
	".gitea/workflows", ".gitea/actions", ".forgejo/workflows", ".forgejo/actions", ".github/workflows",
	".github/actions",
	".woodpecker", ".woodpecker.*", ".drone", ".drone.*", ".gitlab-ci.yml",
	".gitmodules", ".lfsconfig",
	// Agents read instructions from these, in any directory in which they start.
	"**/.samovar.yaml", "**/AGENTS.md", "**/AGENTS.override.md", "**/CLAUDE.md", "**/CLAUDE.local.md", "**/GEMINI.md",
	"**/.agents", "**/.claude", "**/.codex", "**/.gemini", "**/.mcp.json", "**/.opencode", "**/opencode.json",
	"**/opencode.jsonc",
	"**/.cursor", "**/.cursorrules", "**/.windsurf", "**/.windsurfrules", "**/.clinerules", "**/.aider.conf.yml",
	"**/.hermes.md",
	".github/copilot-instructions.md", ".github/instructions",
}

// touchedPath is one path that a change touches, with its mode before or after.
type touchedPath struct{ path, mode string }

// listTouchedPaths lists both sides of every change, so that a rename or a deletion counts as an edit.
func listTouchedPaths(changes []git.FileChange) []touchedPath {
	var entries []touchedPath
	for _, file := range changes {
		if file.Status != 'A' {
			entries = append(entries, touchedPath{getOldPath(file), file.OldMode})
		}
		if file.Status != 'D' {
			entries = append(entries, touchedPath{file.Path, file.Mode})
		}
	}
	return slices.Compact(entries)
}

func getOldPath(file git.FileChange) string {
	if file.OldPath != "" {
		return file.OldPath
	}
	return file.Path
}

func checkAllowedPaths(settings config.Project, entries []touchedPath) *evidence.Failure {
	for _, list := range []struct {
		globs   []string
		setting string
	}{
		{settings.AllowedPaths, "project.allowed_paths in Samovar's configuration"},
		{settings.RepoAllowedPaths, "allowed_paths in .samovar.yaml"},
	} {
		var disallowedPaths []string
		for _, entry := range entries {
			if len(list.globs) > 0 && !matchesAllowList(list.globs, entry.path) {
				disallowedPaths = append(disallowedPaths, entry.path)
			}
		}
		if len(disallowedPaths) > 0 {
			return newFailure(evidence.GateAllowedPaths,
				"The change touches %s, outside the allowed paths (%s). Leave that out, or widen %s.",
				summarizeList(disallowedPaths), summarizeList(list.globs), list.setting)
		}
	}
	return nil
}

// protectionRules holds the case-folded globs that decide which paths are protected.
type protectionRules struct{ configured, builtIn, unprotected []string }

func newProtectionRules(settings config.Project, extraGlobs []string) protectionRules {
	return protectionRules{
		configured:  foldGlobs(settings.ProtectedPaths),
		builtIn:     foldGlobs(slices.Concat(builtInProtectedPaths, extraGlobs)),
		unprotected: foldGlobs(settings.UnprotectedPaths),
	}
}

// getRemedy returns how the entry could be allowed, or "" if it is not protected.
func (p protectionRules) getRemedy(entry touchedPath) string {
	entry.path = foldCase(entry.path)
	switch {
	case slices.ContainsFunc(p.configured, entry.affects):
		return "take it off protected_paths (in .samovar.yaml or Samovar's configuration)"
	case matchesAllowList(p.unprotected, entry.path):
		return ""
	// A submodule's commit adds code that no gate checks, so it is protected along with .gitmodules.
	case slices.ContainsFunc(p.builtIn, entry.affects),
		entry.mode == git.ModeSubmodule && !matchesAllowList(p.unprotected, ".gitmodules"):
		return "have the operator list it under project.unprotected_paths in Samovar's configuration"
	}
	return ""
}

// affects reports whether the entry matches glob, or replaces one of its parent directories.
func (e touchedPath) affects(glob string) bool {
	if matchesPathOrParent(glob, e.path) {
		return true
	}
	canHaveChildren := e.mode == git.ModeSymlink || e.mode == git.ModeSubmodule
	for dir := path.Dir(glob); dir != "."; dir = path.Dir(dir) {
		if path.Base(dir) != "**" && (canHaveChildren || !endsInWildcard(dir)) &&
			doublestar.MatchUnvalidated(dir, e.path) {
			return true
		}
	}
	return false
}

// checkPaths also rejects a path that an existing symlink exposes under a protected name, such as CLAUDE.md ->
// docs/agents.md.
func (p protectionRules) checkPaths(entries []touchedPath, existingSymlinks symlinkMap) *evidence.Failure {
	aliases := existingSymlinks.buildAliases()
	var names []string
	var remedy string
	for _, entry := range entries {
		name, entryRemedy := entry.path, p.getRemedy(entry)
		if entryRemedy == "" && !matchesAllowList(p.unprotected, foldCase(entry.path)) {
			for _, alias := range aliases.listAliases(entry.path) {
				entryRemedy = p.getRemedy(touchedPath{alias, entry.mode})
				if entryRemedy != "" {
					name = fmt.Sprintf("%s (through a symlink it is %s)", entry.path, alias)
					break
				}
			}
		}
		if entryRemedy != "" && (remedy == "" || remedy == entryRemedy) {
			names, remedy = append(names, name), entryRemedy
		}
	}
	if remedy == "" {
		return nil
	}
	return newFailure(evidence.GateProtectedPaths,
		"The change touches what is protected: %s. Leave that to a person, or %s.", summarizeList(names), remedy)
}

func newFailure(gate evidence.Gate, format string, args ...any) *evidence.Failure {
	return &evidence.Failure{Gate: gate, Reason: fmt.Sprintf(format, args...)}
}

// summarizeList joins the first few of names on one line, and counts the rest.
func summarizeList(names []string) string {
	const maxNames = 5
	names = slices.Compact(slices.Clone(names))
	list := strings.Join(names[:min(len(names), maxNames)], ", ")
	if len(names) > maxNames {
		list += fmt.Sprintf(" and %d more", len(names)-maxNames)
	}
	return strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(list)
}
