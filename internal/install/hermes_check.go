package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"samovar/internal/config"
)

// Check returns the installation's problems, each with its fix, and informational notes. It is read-only.
func (p HermesProfile) Check(environ []string) (problems, notes []string) {
	reinstall := "run `samovar hermes install --profile " + p.Name + "`"
	contents, err := readHermesFiles()
	if err != nil {
		return []string{err.Error()}, nil
	}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		switch installedContent, err := os.ReadFile(p.resolvePath(name)); {
		case err != nil:
			problems = append(problems, fmt.Sprintf("%v: %s", err, reinstall))
		case bytes.Equal(installedContent, contents[name]):
		case strings.HasSuffix(name, ".py"):
			problems = append(problems,
				fmt.Sprintf("%s does not match this version: %s", p.resolvePath(name), reinstall))
		default:
			notes = append(notes,
				fmt.Sprintf("%s differs from this version; to replace it, %s", p.resolvePath(name), reinstall))
		}
	}
	program, _ := os.ReadFile(p.resolvePath(programFile))
	if _, err := exec.LookPath(strings.TrimSpace(string(program))); err != nil {
		problems = append(problems,
			fmt.Sprintf("%s does not name a program: %s", p.resolvePath(programFile), reinstall))
	}
	for _, err := range []error{p.checkEnabled(), p.checkVariables(environ)} {
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	return problems, notes
}

func (p HermesProfile) checkEnabled() error {
	path := p.resolvePath("config.yaml")
	var settings struct {
		Plugins struct{ Enabled, Disabled []string }
	}
	content, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(content, &settings)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		// Omit err: the parser's message may quote a secret from Hermes's configuration.
		return fmt.Errorf("%s cannot be read as YAML with a list under plugins.enabled: correct it", path)
	case slices.Contains(settings.Plugins.Disabled, pluginName):
		return fmt.Errorf("the plugin is disabled: remove %s from plugins.disabled in %s", pluginName, path)
	case !slices.Contains(settings.Plugins.Enabled, pluginName):
		return fmt.Errorf("the plugin is not enabled: add %s to plugins.enabled in %s", pluginName, path)
	}
	return nil
}

// checkVariables loads the configuration as a tool that Hermes starts would.
func (p HermesProfile) checkVariables(environ []string) error {
	source := config.Source{Environ: environ}
	if _, err := os.Stat(p.resolvePath(".env")); err == nil {
		source.EnvFile = p.resolvePath(".env")
	}
	cfg, err := config.Load(source)
	if err == nil {
		err = cfg.ValidateForge()
	}
	switch {
	case err != nil:
		return fmt.Errorf("with %s: %w", p.resolvePath(".env"), err)
	case len(cfg.AllowedAuthors)+len(cfg.Approval.Approvers)+len(cfg.Overrides) == 0:
		return fmt.Errorf("no approver or allowed author is configured: set GITEA_APPROVER_LOGIN in %s",
			p.resolvePath(".env"))
	}
	return nil
}
