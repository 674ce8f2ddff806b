package install

import (
	"cmp"
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
)

// packagedUnit is not a template, because the deb and RPM packages install the file verbatim.
//
//go:embed samovar.service
var packagedUnit string

// ServiceDefinition is a systemd unit or a launchd property list.
type ServiceDefinition struct {
	Path, Content string
	// EnableInstructions lists the commands that start the service and show its log.
	EnableInstructions string
}

// BuildDefinition returns the definition for the service manager of goos.
func (s Service) BuildDefinition(goos string) (ServiceDefinition, error) {
	if goos == "darwin" {
		return s.buildLaunchdAgent(), nil
	}
	return s.buildSystemdUnit()
}

func (s Service) buildSystemdUnit() (ServiceDefinition, error) {
	if strings.ContainsAny(s.Program, "\"'\\\n") {
		return ServiceDefinition{},
			fmt.Errorf("systemd cannot run a program with a quote or a backslash in its path: move %q", s.Program)
	}
	// Variables are expanded in the arguments, and not in the program's path.
	argv := []string{`"` + strings.ReplaceAll(s.Program, "%", "%%") + `"`, "run"}
	valueEscaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "%", "%%", "$", "$$")
	for _, flag := range s.Flags {
		argv = append(argv, `"`+valueEscaper.Replace(flag)+`"`)
	}
	return ServiceDefinition{
		Path: filepath.Join(cmp.Or(s.ConfigHome, filepath.Join(s.Home, ".config")), "systemd", "user",
			"samovar.service"),
		Content: strings.Replace(packagedUnit, "/usr/bin/samovar run", strings.Join(argv, " "), 1),
		EnableInstructions: `  systemctl --user daemon-reload
  systemctl --user enable samovar
  systemctl --user restart samovar
  loginctl enable-linger            # keep it running while you are logged out
  journalctl --user -u samovar -f   # its log`,
	}, nil
}

func (s Service) buildLaunchdAgent() ServiceDefinition {
	plist := templates.Render("launchdAgent", map[string]any{
		"Arguments": s.buildCommand(EnvFilePath(s.Home), "run"),
		"Log":       filepath.Join(s.Home, "Library", "Logs", "samovar.log"),
	})
	return ServiceDefinition{
		Path:    filepath.Join(s.Home, "Library", "LaunchAgents", "samovar.plist"),
		Content: plist,
		EnableInstructions: `  launchctl bootout gui/$(id -u)/samovar   # only if it is running already
  launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/samovar.plist
  tail -f ~/Library/Logs/samovar.log`,
	}
}
