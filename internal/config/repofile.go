package config

import (
	"cmp"
	"slices"
)

// RepoFile is the name of a repository's own settings, at its root.
const RepoFile = ".samovar.yaml"

// WithRepoFile returns p with a repository's .samovar.yaml applied. The file can add commands and restrictions and
// lower limits, but cannot remove any.
func (p Project) WithRepoFile(samovarYAML []byte) (Project, error) {
	repoSettings, err := parseRepoFile(samovarYAML)
	if err != nil {
		return Project{}, err
	}
	if p.Dir == "" || p.Dir == "." {
		p.Dir = cmp.Or(repoSettings.Dir, p.Dir)
	}
	p.Setup = unionLists(p.Setup, repoSettings.Setup)
	p.Checks = unionLists(p.Checks, repoSettings.Checks)
	p.Services = unionLists(p.Services, repoSettings.Services)
	p.ProtectedPaths = unionLists(p.ProtectedPaths, repoSettings.ProtectedPaths)
	if len(repoSettings.AllowedPaths) > 0 {
		p.RepoAllowedPaths = repoSettings.AllowedPaths
	}
	p.MaxChangedLines = minLimit(p.MaxChangedLines, repoSettings.MaxChangedLines)
	p.MaxBinaryBytes = minLimit(p.MaxBinaryBytes, repoSettings.MaxBinaryBytes)
	p.CommandTime = minLimit(p.CommandTime, repoSettings.CommandTime)
	return p, nil
}

func parseRepoFile(data []byte) (Project, error) {
	text, err := decodeText(RepoFile, data)
	if err != nil {
		return Project{}, err
	}
	root, err := parseYAML(RepoFile, text)
	if err != nil {
		return Project{}, err
	}
	decoder := &decoder{file: RepoFile}
	if projectNode := root.getValue("project"); projectNode != nil {
		if len(root.entries) > 1 {
			return Project{}, decoder.newError(root.entries[1].key, "",
				`there are keys beside "project": put all under it, or none`)
		}
		root = projectNode
	}
	var repoSettings Project
	if err := decoder.decodeRoot(root, &repoSettings); err != nil {
		return Project{}, err
	}
	if len(repoSettings.UnprotectedPaths) > 0 {
		return Project{}, decoder.newError(root.getValue("unprotected_paths"), "unprotected_paths",
			"only the operator's configuration can lift a protection: remove it here")
	}
	return repoSettings, nil
}

// unionLists appends the items of second that first lacks. The result is nil only if both are.
func unionLists(firstList, secondList []string) []string {
	if firstList == nil {
		return secondList
	}
	addedItems := slices.DeleteFunc(slices.Clone(secondList), func(item string) bool {
		return slices.Contains(firstList, item)
	})
	return append(slices.Clip(firstList), addedItems...)
}

// minLimit returns the lower of two limits, where zero is unset.
func minLimit[T ~int | ~int64](a, b T) T {
	return min(cmp.Or(a, b), cmp.Or(b, a))
}
