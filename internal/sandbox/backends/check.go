package backends

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"samovar/internal/config"
	"samovar/internal/project"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/bubblewrap"
	"samovar/internal/sandbox/docker"
	"samovar/internal/sandbox/hostfs"
)

// buildListToolsScript returns a script that prints which of the toolchains' programs are on PATH. It does not run
// them, which would slow down every start.
func buildListToolsScript() string {
	programs := project.CollectFromToolchains(func(t *project.Toolchain) []string { return t.ListedPrograms })
	slices.Sort(programs)
	return "for tool in " + strings.Join(programs, " ") + "; do command -v $tool >/dev/null && echo $tool; done; true"
}

// Check starts a sandbox with settings, and returns one line that describes its backend and tools.
func (s *Set) Check(ctx context.Context, settings config.Sandbox) (detail string, err error) {
	backend, err := s.Select(ctx, settings)
	if err != nil {
		return "", err
	}
	switch b := backend.(type) {
	case *bubblewrap.Backend:
		detail = "bubblewrap, with overlays"
		if !b.SupportsOverlays() {
			detail = "bubblewrap, copying each checkout (overlays need bwrap 0.11 and a local file system under " +
				"state_dir)"
		}
	case *docker.Backend:
		engine, err := b.Describe()
		if err != nil {
			return "", err
		}
		if settings.Image == "" { // each project selects its own image, so there is none to start
			_, _, err := hostfs.ResolveMounts(sandbox.Spec{Settings: settings})
			return "docker, " + engine + ", with the image of each project's language", err
		}
		detail = "docker, " + engine + ", image " + settings.Image
	}
	instance, err := sandbox.Open(ctx, backend, sandbox.Spec{Settings: settings})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, instance.Close()) }()
	output := hostfs.NewMessageBuffer()
	exitCode, err := instance.Run(ctx, sandbox.Command{
		Args: sandbox.ShellArgs(buildListToolsScript()), Stdout: output, Stderr: output,
	})
	if err == nil && exitCode != 0 {
		err = fmt.Errorf("exit status %d: %s", exitCode, hostfs.FormatMessage(output))
	}
	if err != nil {
		return "",
			fmt.Errorf("the sandbox has no working /bin/sh (%w); with Docker, set sandbox.image to one that has", err)
	}
	return detail + "; tools: " + cmp.Or(hostfs.FormatMessage(output), "none"), nil
}
