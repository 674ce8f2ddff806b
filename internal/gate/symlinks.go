package gate

import (
	"maps"
	"path"
	"slices"
	"strings"

	"samovar/internal/evidence"
)

// maxSymlinkHops is the number of symlinks that Linux follows in one path.
const maxSymlinkHops = 40

// symlinkMap maps each symlink of a tree to its target.
type symlinkMap map[string]string

func (l symlinkMap) foldCase() symlinkMap {
	foldedSymlinks := make(symlinkMap, len(l))
	for name, target := range l {
		foldedSymlinks[foldCase(name)] = foldCase(target)
	}
	return foldedSymlinks
}

// resolve resolves link as the kernel would. It returns the path after each hop, and whether the last is inside the
// tree.
func (l symlinkMap) resolve(link string) (visitedPaths []string, isInside bool) {
	var resolvedComponents []string
	remainingComponents := strings.Split(link, "/")
	for hops := 0; len(remainingComponents) > 0; {
		pathComponent := remainingComponents[0]
		remainingComponents = remainingComponents[1:]
		switch {
		case pathComponent == "" || pathComponent == ".":
			continue
		case pathComponent == ".." && len(resolvedComponents) == 0, strings.EqualFold(pathComponent, ".git"):
			return visitedPaths, false
		case pathComponent == "..":
			resolvedComponents = resolvedComponents[:len(resolvedComponents)-1]
			continue
		}
		resolvedComponents = append(resolvedComponents, pathComponent)
		currentPath := strings.Join(resolvedComponents, "/")
		target, isLink := l[currentPath]
		if !isLink {
			continue
		}
		if hops > 0 {
			visitedPaths = append(visitedPaths, path.Join(currentPath, strings.Join(remainingComponents, "/")))
		}
		hops++
		if hops > maxSymlinkHops || path.IsAbs(target) {
			return visitedPaths, false
		}
		resolvedComponents = resolvedComponents[:len(resolvedComponents)-1]
		remainingComponents = append(strings.Split(target, "/"), remainingComponents...)
	}
	return append(visitedPaths, strings.Join(resolvedComponents, "/")), true
}

// findEscaping returns the symlinks that resolve outside the tree, on a case-sensitive or a case-insensitive file
// system.
func (l symlinkMap) findEscaping() map[string]bool {
	foldedSymlinks, escapingSymlinks := l.foldCase(), map[string]bool{}
	for name := range l {
		_, isInside := l.resolve(name)
		if _, isInsideFolded := foldedSymlinks.resolve(foldCase(name)); !isInside || !isInsideFolded {
			escapingSymlinks[name] = true
		}
	}
	return escapingSymlinks
}

// aliasMap maps a case-folded path to the symlinks that resolve to it.
type aliasMap map[string][]string

func (l symlinkMap) buildAliases() aliasMap {
	foldedSymlinks, foundAliases := l.foldCase(), aliasMap{}
	for _, name := range slices.Sorted(maps.Keys(l)) {
		visitedPaths, _ := foldedSymlinks.resolve(foldCase(name))
		for _, visitedPath := range visitedPaths {
			foundAliases[visitedPath] = append(foundAliases[visitedPath], name)
		}
	}
	return foundAliases
}

// listAliases returns the other paths under which name can be opened.
func (a aliasMap) listAliases(name string) []string {
	var names []string
	name = foldCase(name)
	for dir := name; dir != "."; dir = path.Dir(dir) {
		for _, link := range a[dir] {
			names = append(names, link+name[len(dir):])
		}
	}
	return names
}

// checkSymlinks checks every symlink, because a change to one can make another escape the tree. It allows an unchanged
// symlink that escaped before.
func checkSymlinks(symlinksBefore, symlinksAfter symlinkMap) *evidence.Failure {
	alreadyEscaping := symlinksBefore.findEscaping()
	var escapingSymlinks []string
	for _, name := range slices.Sorted(maps.Keys(symlinksAfter.findEscaping())) {
		if !alreadyEscaping[name] || symlinksBefore[name] != symlinksAfter[name] {
			escapingSymlinks = append(escapingSymlinks, name+" -> "+symlinksAfter[name])
		}
	}
	if len(escapingSymlinks) == 0 {
		return nil
	}
	return newFailure(evidence.GateSymlink, "A symlink leads out of the repository's files, or forms a cycle: %s. "+
		"Use a relative link that stays inside, or a copy.", summarizeList(escapingSymlinks))
}
