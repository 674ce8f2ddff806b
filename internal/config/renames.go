package config

import (
	"maps"
	"slices"
	"strings"
)

// ListSettingPatterns returns the owner/name and owner/* patterns of overrides and backlogs.
func (c *Config) ListSettingPatterns() []string {
	patterns := slices.Sorted(maps.Keys(c.Overrides))
	for _, backlog := range c.Backlogs {
		patterns = append(patterns, backlog.Repo)
	}
	return patterns
}

// SetCurrentName makes the settings for pattern also apply to current, the name that the forge has for it now.
// It reports whether that is a rename that was not known yet. It is safe for concurrent use.
func (c *Config) SetCurrentName(pattern, currentName string) bool {
	pattern, currentName = strings.ToLower(pattern), strings.ToLower(currentName)
	c.namesMutex.Lock()
	defer c.namesMutex.Unlock()
	if pattern == currentName {
		delete(c.currentNames, pattern)
		return false
	}
	if c.currentNames == nil {
		c.currentNames = map[string]string{}
	}
	previousName := c.currentNames[pattern]
	c.currentNames[pattern] = currentName
	return previousName != currentName
}

// listAliases returns the configured former names of pattern and then pattern itself, in lower case.
func (c *Config) listAliases(pattern string) []string {
	pattern = strings.ToLower(pattern)
	c.namesMutex.RLock()
	defer c.namesMutex.RUnlock()
	var aliases []string
	for formerName, currentName := range c.currentNames {
		if currentName == pattern {
			aliases = append(aliases, formerName)
		}
	}
	slices.Sort(aliases)
	return append(aliases, pattern)
}

// isBacklogOf reports whether b names repo, by its current or a former name.
func (c *Config) isBacklogOf(backlog Backlog, repo string) bool {
	return slices.Contains(c.listAliases(repo), strings.ToLower(backlog.Repo))
}
