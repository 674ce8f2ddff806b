package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// minSecretLength excludes short values, such as a local server's dummy key, that match ordinary words.
const minSecretLength = 12

// checkCommandsForSecrets rejects a project command that contains one of Samovar's secrets, as it does
// after ${GITEA_TOKEN} is expanded. Commands run in the sandbox, where the agent's code can read them.
func (c *Config) checkCommandsForSecrets() (string, error) {
	projects := map[string]Project{"project": c.Project}
	for pattern, override := range c.Overrides {
		projects["overrides."+pattern+".project"] = override.Project
	}
	for i, backlog := range c.Backlogs {
		projects[fmt.Sprintf("backlogs[%d].project", i)] = backlog.Project
	}
	secrets := slices.DeleteFunc(c.ListSecrets(), func(secret string) bool { return len(secret) < minSecretLength })
	for _, key := range slices.Sorted(maps.Keys(projects)) {
		project := projects[key]
		commands := strings.Join(slices.Concat(project.Setup, project.Checks, project.Services), "\n")
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(commands, secret) }) {
			return key, errors.New("setup, checks or services contains one of Samovar's tokens or keys, " +
				"which code in the sandbox could read: remove it")
		}
	}
	return "", nil
}
