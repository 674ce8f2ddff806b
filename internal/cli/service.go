package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"samovar/internal/app"
	"samovar/internal/install"
)

func (c *cli) newServiceCommands() []*cobra.Command {
	return []*cobra.Command{
		newCommandGroup("service", "Run Samovar as a service of this user", "  samovar service install", &cobra.Command{
			Use:   "install",
			Short: "Write a systemd user unit or a launchd agent, and print how to enable it",
			Long: "Write a systemd user unit or, on macOS, a launchd agent. " +
				"PATH and the variables that Samovar needs are\n" +
				"copied from this shell to ~/.config/samovar/service.env, and doctor runs with only those. " +
				"Nothing is started.",
			Example: "  samovar service install", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return c.installService(cmd.Context()) },
		}),
	}
}

func (c *cli) installService(ctx context.Context) error {
	if err := c.app.Start(ctx, app.PhaseConfig); err != nil {
		return err
	}
	service, err := c.buildService()
	if err != nil {
		return err
	}
	definition, err := service.BuildDefinition(runtime.GOOS)
	if err != nil {
		return err
	}
	fmt.Println("$ samovar doctor   # in the service's environment")
	err = service.Install(ctx, definition, os.Stdout)
	if err != nil && !errors.Is(err, install.ErrUnhealthy) {
		return err
	}
	nextStep := "Start it with:"
	if err != nil {
		nextStep, err = "Fix what failed and run 'samovar service install' again. Then start it with:",
			exitError(exitFailed)
	}
	fmt.Printf("\nWrote %s\nWrote %s, which only you can read\n\n%s\n%s\n", definition.Path,
		install.EnvFilePath(service.Home), nextStep, definition.EnableInstructions)
	return err
}

func (c *cli) buildService() (install.Service, error) {
	program, programErr := findProgramPath()
	home, homeErr := os.UserHomeDir()
	settings, err := c.app.Config.SelectVariables(c.source.Environ)
	service := install.Service{
		Program: program, Home: home, ConfigHome: os.Getenv("XDG_CONFIG_HOME"),
		RuntimeDir: os.Getenv("XDG_RUNTIME_DIR"),
		// --config replaces SAMOVAR_CONFIG with an absolute path.
		Variables: slices.DeleteFunc(append(install.SelectHostVariables(c.source.Environ), settings...),
			func(pair string) bool {
				return strings.HasPrefix(pair, "SAMOVAR_CONFIG=")
			}),
	}
	if c.app.Config.Path != "" {
		service.Flags = []string{"--config", c.app.Config.Path}
	}
	if err == nil && c.source.EnvFile != "" {
		var envFile string
		envFile, err = filepath.Abs(c.source.EnvFile)
		service.Flags = append(service.Flags, "--env-file", envFile)
	}
	return service, errors.Join(programErr, homeErr, err)
}

// findProgramPath avoids os.Executable, which resolves a package manager's symlink to a versioned directory.
func findProgramPath() (string, error) {
	program, err := exec.LookPath(os.Args[0])
	if err != nil {
		return "", err
	}
	return filepath.Abs(program)
}
