package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os/user"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/joho/godotenv"
)

type environment map[string]string

func newEnvironment(environ []string) environment {
	env := environment{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

// getTrimmed returns the variable called name, without surrounding white space.
func (e environment) getTrimmed(name string) string { return strings.TrimSpace(e[name]) }

// addFile adds a dotenv file's variables, except those that have a value already.
func (e environment) addFile(path string) error {
	text, err := readTextFile(path, "--env-file")
	if err != nil {
		return err
	}
	vars, ok := parseDotenv(text)
	if !ok {
		// The library's error quotes the rest of the file, including secrets.
		location := path
		for i, line := range strings.Split(text, "\n") {
			if _, ok := parseDotenv(line); !ok {
				location = formatLocation(path, i+1)
				break
			}
		}
		return errorf(location, "expected NAME=value, with any quote closed")
	}
	for name, value := range vars {
		e[name] = cmp.Or(e[name], value)
	}
	return nil
}

func parseDotenv(text string) (map[string]string, bool) {
	vars, err := godotenv.Unmarshal(text + "\n")
	for name := range vars {
		if name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			return nil, false
		}
	}
	return vars, err == nil
}

// variableReferencePattern matches ${NAME}, and $${NAME}, which stands for that text itself.
var variableReferencePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$?\$\{[A-Za-z_]\w*\}`)
})

// expand substitutes the variables in text, the value of key. Their values are not expanded again.
func (e environment) expand(text, key string) (string, error) {
	if e == nil {
		return text, nil
	}
	var err error
	expandedText := variableReferencePattern().ReplaceAllStringFunc(text, func(ref string) string {
		if strings.HasPrefix(ref, "$$") {
			return ref[1:]
		}
		name := ref[2 : len(ref)-1]
		value, isSet := e[name]
		isDefault := name == "GITEA_TOKEN" && key == "personalities.implementer.token"
		if !isSet && !isDefault && err == nil {
			err = fmt.Errorf("the variable %s is not set: export it or use --env-file (write $%s for the text itself)",
				name, ref)
		}
		return value
	})
	return expandedText, err
}

// resolveHostPath creates a path absolute: ~ is the home directory, and a relative path starts at dir.
func (e environment) resolveHostPath(path, dir string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home := e["HOME"]
		if home == "" {
			account, err := user.Current()
			if err != nil {
				return "", errors.New("HOME is not set: set it, or write the whole path")
			}
			home = account.HomeDir
		}
		path = filepath.Join(home, path[1:])
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

// variableBinding is an environment variable that sets target.
type variableBinding struct {
	name   string
	target any
	rule   string
}

// applyEnvironment lets the variables that are set replace the file's values.
func (c *Config) applyEnvironment() error {
	var model Model
	variables := []variableBinding{
		{"GITEA_BASE_URL", &c.Forge.URL, "forge"},
		{"GITEA_REPOS", &c.Forge.Repos, "repos"},
		{"GITEA_DEFAULT_BASE_BRANCH", &c.Forge.BaseBranch, "branch"},
		{"SAMOVAR_ALLOWED_AUTHORS", &c.AllowedAuthors, "login"},
		{"GITEA_APPROVER_LOGIN", &c.Approval.Approvers, "login"},
		{"GITEA_AGENT_REPO_LIMIT", &c.Tools.RepoLimit, ""},
		{"GITEA_AGENT_ISSUE_LIMIT_PER_REPO", &c.Tools.IssueLimitPerRepo, ""},
		{"MAX_TASKS", &c.MaxTasks, ""},
		{"SAMOVAR_MODEL_URL", &model.BaseURL, "url"},
	}
	if implementer := &c.Personalities.Implementer; implementer.Credential == (Credential{}) {
		variables = append(variables, variableBinding{"GITEA_TOKEN", &implementer.Token, "secret"})
	}
	for _, binding := range variables {
		if err := c.env.applyVariable(binding); err != nil {
			return err
		}
	}
	if text := c.env.getTrimmed("SAMOVAR_MODEL"); text != "" {
		provider, name, _ := strings.Cut(text, "/")
		provider, err := new(decoder).normalizeValue(provider, "provider")
		if err != nil || name == "" {
			return errorf("SAMOVAR_MODEL",
				"%.60q is not provider/name: start it with anthropic/, "+
					"ollama/ or (for any compatible server) openai/", text)
		}
		model.Provider, model.Name = provider, name
	}
	if c.Engine == "claude-code" {
		model.Provider = cmp.Or(model.Provider, c.Model.Provider, "anthropic")
	}
	// The file and the variables describe one model, so each supplies the fields that the other lacks.
	c.Model.Provider = cmp.Or(c.Model.Provider, model.Provider)
	c.Model.BaseURL = cmp.Or(c.Model.BaseURL, model.BaseURL)
	c.Model.Name = cmp.Or(c.Model.Name, model.Name)
	c.Model = c.env.addProviderKeys(c.Model.withOverride(&model))
	return nil
}

func (e environment) applyVariable(binding variableBinding) error {
	text, target := e.getTrimmed(binding.name), reflect.ValueOf(binding.target).Elem()
	if text == "" {
		return nil
	}
	source := &yamlNode{kind: scalarNode, text: text}
	if target.Kind() == reflect.Slice {
		source.kind = sequenceNode
		for _, item := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			source.items = append(source.items, &yamlNode{kind: scalarNode, text: item})
		}
		// An empty list would replace the file's, and an empty forge.repos means every repository.
		if len(source.items) == 0 {
			return errorf(binding.name, "%.40q has no item: list one, or unset the variable", text)
		}
	}
	return (&decoder{file: binding.name}).decodeValue(source, target, "", binding.rule)
}

// addProviderKeys fills in the key from the provider's environment variables, if model has none.
func (e environment) addProviderKeys(model Model) Model {
	if model.APIKey != "" || model.OAuthToken != "" {
		return model
	}
	switch model.Provider {
	case "anthropic":
		model.APIKey, model.OAuthToken = e.getTrimmed("ANTHROPIC_API_KEY"), e.getTrimmed("CLAUDE_CODE_OAUTH_TOKEN")
	case "openai":
		model.APIKey = e.getTrimmed("OPENAI_API_KEY")
	}
	return model
}

// getOllamaURL reads OLLAMA_HOST as Ollama does: the scheme, the host and the port may each be missing.
func (e environment) getOllamaURL() string {
	text := strings.TrimRight(e.getTrimmed("OLLAMA_HOST"), "/")
	if text == "" || strings.Contains(text, "://") {
		return text
	}
	address, path, _ := strings.Cut(text, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "11434"
	}
	// The same variable sets the server's listen address.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return strings.TrimRight("http://"+net.JoinHostPort(host, port)+"/"+path, "/")
}
