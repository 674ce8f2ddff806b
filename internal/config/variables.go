package config

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
)

var secretVariables = []string{"GITEA_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY"}

// SelectVariables returns the variables of environ that these settings depend on. It leaves out a token or key that
// they do not use.
func (c *Config) SelectVariables(environ []string) ([]string, error) {
	var file string
	if c.Path != "" {
		text, err := readTextFile(c.Path, "--config")
		if err != nil {
			return nil, err
		}
		file = regexp.MustCompile(`(?m)^\s*#.*`).ReplaceAllString(text, "")
	}
	settings := regexp.MustCompile(
		`^(SAMOVAR_\w+|GITEA_(BASE_URL|REPOS|DEFAULT_BASE_BRANCH|APPROVER_LOGIN|AGENT_\w+)|OLLAMA_HOST)$`)
	references, secrets := variableReferencePattern().FindAllString(file, -1), collectSecrets(reflect.ValueOf(c), "")
	return slices.DeleteFunc(slices.Clone(environ), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		usedSecret := slices.Contains(secretVariables, name) && c.env.getTrimmed(name) != "" &&
			slices.Contains(secrets, c.env.getTrimmed(name))
		return !usedSecret && !settings.MatchString(name) && !slices.Contains(references, "${"+name+"}")
	}), nil
}
