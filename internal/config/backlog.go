package config

import (
	"slices"
	"strings"
)

// ResolvePush returns the push settings of backlog.
func (c *Config) ResolvePush(backlog Backlog) Push {
	if backlog.Push != nil {
		return *backlog.Push
	}
	return c.Push
}

// ValidateBacklog returns an error if backlog cannot be processed. Unlike issues, a backlog needs no API token.
func (c *Config) ValidateBacklog(backlog Backlog) error {
	isListed := slices.ContainsFunc(c.Backlogs, func(otherBacklog Backlog) bool {
		return c.isBacklogOf(otherBacklog, backlog.Repo)
	})
	if !isListed && !c.IncludesRepository(backlog.Repo) {
		return errorf(c.Path, "%s is in neither forge.repos nor backlogs: add it to one of them", backlog.Repo)
	}
	pushSettings := c.ResolvePush(backlog)
	if pushSettings.SSHKey != "" || pushSettings.Token != "" && (pushSettings.URL != "" || c.Forge.URL != "") {
		return nil
	}
	return c.ValidateForge()
}

// ParseRepoName validates input and returns it as owner/name.
func ParseRepoName(input string) (string, error) {
	name, err := new(decoder).normalizeValue(strings.TrimSpace(input), "repo")
	if owner, repo, _ := strings.Cut(name, "/"); err == nil &&
		(strings.Trim(owner, ".") == "" || strings.Trim(repo, ".") == "") {
		return "", errorf("", "%q is not a repository: write owner/name", input)
	}
	return name, err
}
