package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// DetectedEnvironment holds the settings that are available before a config file exists.
type DetectedEnvironment struct {
	// Config has only the environment's settings, which take precedence over a file.
	Config *Config
	// TeaConfig is the file that has TeaLogins.
	TeaConfig string
	TeaLogins []TeaLogin
}

// DetectEnvironment reads the environment and tea's logins. It fails if the file at path exists.
func DetectEnvironment(source Source, path string) (DetectedEnvironment, error) {
	if _, err := os.Lstat(path); err == nil {
		return DetectedEnvironment{}, newFileExistsError(path)
	}
	config := Default()
	config.env = newEnvironment(source.Environ)
	if source.EnvFile != "" {
		if err := config.env.addFile(source.EnvFile); err != nil {
			return DetectedEnvironment{}, err
		}
	}
	dir := "~/.config"
	if runtime.GOOS == "darwin" {
		dir = "~/Library/Application Support"
	}
	// Missing or invalid tea settings give an empty list.
	file, _ := config.env.resolveHostPath(filepath.Join(cmp.Or(config.env["XDG_CONFIG_HOME"], dir), "tea",
		"config.yml"), "")
	logins, _ := readTeaLogins(file, "")
	return DetectedEnvironment{Config: config, TeaConfig: file, TeaLogins: logins}, config.applyEnvironment()
}

// GetAPIKey returns the environment's key for a provider.
func (s DetectedEnvironment) GetAPIKey(provider string) string {
	return s.Config.env.addProviderKeys(Model{Provider: provider}).APIKey
}

// OllamaURL returns the URL in OLLAMA_HOST, or "".
func (s DetectedEnvironment) OllamaURL() string { return s.Config.env.getOllamaURL() }

// ValidateValue returns value in its normal form, or an error if it violates rule, such as "forge", "url" or "login".
func ValidateValue(value, rule string) (string, error) {
	return new(decoder).normalizeValue(value, rule)
}

// InitAnswers are the settings for a new config file. An empty token or key is read from the environment.
type InitAnswers struct {
	ForgeURL         string
	Credential       Credential
	Approver         string
	ApprovalRequired bool
	Model            Model
}

// Write writes the commented template with the answers filled in. It never replaces a file.
func (a InitAnswers) Write(path string) error {
	quoteValue := func(value string) string {
		return strconv.Quote(variableReferencePattern().ReplaceAllString(value, "$$$0"))
	}
	text := string(configTemplate)
	// fill replaces the start of a line, and keeps its comment in its column if there is room.
	fillLine := func(start, filledLine string) {
		precedingText, followingText, _ := strings.Cut(text, "\n"+start)
		if comment := strings.TrimLeft(followingText, " "); comment != followingText {
			followingText = strings.Repeat(" ",
				max(2, len(start)+len(followingText)-len(comment)-len(filledLine))) + comment
		}
		text = precedingText + "\n" + filledLine + followingText
	}
	fillLine(`  url: ""`, "  url: "+quoteValue(a.ForgeURL))
	if credential := a.Credential; credential.TeaConfig != "" {
		fillLine(`    token: "${GITEA_TOKEN}"`,
			"    tea_config: "+quoteValue(credential.TeaConfig)+"\n    tea_login: "+quoteValue(credential.TeaLogin))
	} else if credential.Token != "" {
		fillLine(`    token: "${GITEA_TOKEN}"`, "    token: "+quoteValue(credential.Token))
	}
	fillLine("  approvers: []", "  approvers: ["+quoteValue(a.Approver)+"]")
	fillLine("  # required: true", "  required: "+strconv.FormatBool(a.ApprovalRequired))
	fillLine(`  provider: ""`, "  provider: "+quoteValue(a.Model.Provider))
	fillLine(`  name: ""`, "  name: "+quoteValue(a.Model.Name))
	for key, value := range map[string]string{
		"base_url": a.Model.BaseURL, "api_key": a.Model.APIKey, "api": a.Model.API,
	} {
		if value != "" {
			fillLine("  # "+key+`: ""`, "  "+key+": "+quoteValue(value))
		}
	}
	return writeNewFile(path, []byte(text))
}
