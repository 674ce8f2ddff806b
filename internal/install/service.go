package install

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Service describes how the service manager starts the daemon.
type Service struct {
	// Program is an absolute path, and so are the files in Flags.
	Program string
	Flags   []string
	// Variables are NAME=value, and may hold secrets.
	Variables []string
	// ConfigHome and RuntimeDir are XDG_CONFIG_HOME and XDG_RUNTIME_DIR, if set.
	Home, ConfigHome, RuntimeDir string
}

// EnvFilePath returns the path of the service's environment file.
func EnvFilePath(home string) string { return filepath.Join(home, ".config", "samovar", "service.env") }

// ErrUnhealthy is returned if the service was installed although doctor failed.
var ErrUnhealthy = errors.New("doctor failed in the service's environment")

// ErrUnchanged is returned if doctor failed and an existing installation was kept.
var ErrUnchanged = errors.New("doctor failed in the new environment, so the installed service was left as it was: " +
	"export the variables that it needs, and try again")

// Install runs doctor in the service's environment, then writes definition and the environment file. If doctor fails,
// an existing environment file is kept, because it may hold the only copy of a key.
func (s Service) Install(ctx context.Context, definition ServiceDefinition, report io.Writer) error {
	envFile := EnvFilePath(s.Home)
	if err := errors.Join(os.MkdirAll(filepath.Dir(envFile), 0o700),
		os.MkdirAll(filepath.Dir(definition.Path), 0o755)); err != nil {
		return err
	}
	tempFile, err := os.CreateTemp(filepath.Dir(envFile), ".service-*.env")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	_, err = tempFile.WriteString(s.renderEnvFile())
	if err := errors.Join(err, tempFile.Close()); err != nil {
		return err
	}

	argv := s.buildCommand(tempFile.Name(), "doctor")
	doctor := exec.CommandContext(ctx, argv[0], argv[1:]...)
	doctor.Dir, doctor.Stdout, doctor.Stderr = s.Home, report, report
	doctor.Env = []string{"HOME=" + s.Home, "XDG_RUNTIME_DIR=" + s.RuntimeDir}
	doctorErr := doctor.Run()
	if _, hasRun := errors.AsType[*exec.ExitError](doctorErr); ctx.Err() != nil || doctorErr != nil && !hasRun {
		return doctorErr
	}
	if _, err := os.Stat(envFile); err == nil && doctorErr != nil {
		return ErrUnchanged
	}
	if err := errors.Join(os.Rename(tempFile.Name(), envFile),
		os.WriteFile(definition.Path, []byte(definition.Content), 0o644)); err != nil || doctorErr == nil {
		return err
	}
	return ErrUnhealthy
}

// renderEnvFile formats Variables in the syntax that sh and systemd's EnvironmentFile share.
func (s Service) renderEnvFile() string {
	valueEscaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	content := "# Written by `samovar service install`. Restart the service after an edit.\n"
	for _, pair := range slices.Compact(slices.Sorted(slices.Values(s.Variables))) {
		name, value, _ := strings.Cut(pair, "=")
		content += name + `="` + valueEscaper.Replace(value) + "\"\n"
	}
	return content
}

// buildCommand returns the argv that runs subcommand with the variables of envFile, which launchd cannot load.
func (s Service) buildCommand(envFile, subcommand string) []string {
	return append([]string{"/bin/sh", "-c", `set -a && . "$0" && exec "$@"`, envFile, s.Program, subcommand},
		s.Flags...)
}
