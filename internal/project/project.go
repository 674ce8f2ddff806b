// Package project determines how a repository is set up and checked, from the
// operator's settings and the files of the base commit.
package project

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"samovar/internal/config"
	"samovar/internal/git"
	"samovar/internal/text"
)

const maxInstructionsBytes = 32 << 10

// Project is a repository's settings, with Setup and Checks detected if they are not configured.
type Project struct {
	config.Project
	// Language is the Name of the detected Toolchain, or "".
	Language string
	// Image is the Docker image to use when the operator names none.
	Image string
	// Instructions is the nearest AGENTS.md, else the nearest CLAUDE.md.
	Instructions string
	// SetupDetected is true if Setup is derived from the files, and so changes with them.
	SetupDetected bool
	// Notices tell the agent and users which repository features a workspace does not support.
	Notices []string
}

// Error is an error in the repository's own files, which is reported on the thread.
type Error struct{ Reason string }

func (e *Error) Error() string { return e.Reason }

// Resolve applies the .samovar.yaml of the commit base to settings, and detects the values that remain unset.
func Resolve(ctx context.Context, mirror *git.Mirror, base string, settings config.Project) (Project, error) {
	root := &treeReader{ctx: ctx, mirror: mirror, tree: base, dir: "."}
	settings, err := applyRepoFile(root, settings)
	if err != nil {
		return Project{}, err
	}
	settings.Dir = path.Clean(settings.Dir)
	projectDir := &treeReader{ctx: ctx, mirror: mirror, tree: base, dir: settings.Dir}
	if !projectDir.isDir(".") && projectDir.err == nil {
		return Project{}, &Error{
			fmt.Sprintf("project.dir is %q, but the base branch has no such directory; correct the setting",
				settings.Dir),
		}
	}
	detectedToolchain := detectToolchain(projectDir)
	resolvedProject := Project{
		Project: settings, Language: detectedToolchain.toolchain.Name, Image: detectedToolchain.image,
		SetupDetected: settings.Setup == nil,
		Instructions:  readInstructions(root, settings.Dir), Notices: listNotices(root, projectDir),
	}
	if resolvedProject.Checks == nil {
		resolvedProject.Checks = detectedToolchain.checks
	}
	if resolvedProject.SetupDetected {
		resolvedProject.Setup = detectedToolchain.selectSetup(resolvedProject.Checks)
	}
	// A no-op command disables setup.
	resolvedProject.Setup = slices.DeleteFunc(slices.Clone(resolvedProject.Setup), func(command string) bool {
		return command == "true" || command == ":"
	})
	if root.err != nil {
		return Project{}, root.err
	}
	return resolvedProject, projectDir.err
}

func applyRepoFile(root *treeReader, settings config.Project) (config.Project, error) {
	data, found := root.readBytes(config.RepoFile)
	switch {
	case root.err != nil:
		return settings, root.err
	case found:
		settings, err := settings.WithRepoFile(data)
		if err != nil {
			return settings, &Error{err.Error()}
		}
		return settings, nil
	case root.hasAny(config.RepoFile):
		return settings, &Error{config.RepoFile + " is a directory, or a symlink to no file in the repository; " +
			"make it a regular file"}
	case root.hasAny(".samovar.yml"):
		return settings, &Error{".samovar.yml is not read; rename it to " + config.RepoFile}
	}
	return settings, root.err
}

func readInstructions(root *treeReader, dir string) string {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		for currentDir := dir; ; currentDir = path.Dir(currentDir) {
			if content := strings.TrimSpace(root.readText(path.Join(currentDir, name))); content != "" {
				return text.TruncateMiddle(content, maxInstructionsBytes)
			}
			if currentDir == path.Dir(currentDir) {
				break
			}
		}
	}
	return ""
}

func listNotices(root, projectDir *treeReader) []string {
	var notices []string
	if strings.Contains(root.readText(".gitmodules"), "[submodule") {
		notices = append(notices, "This repository has git submodules. Samovar does not fetch or change them: "+
			"their directories are empty unless project.setup fills them, "+
			"for example with `git submodule update --init` for public ones.")
	}
	if slices.ContainsFunc([]*treeReader{root, projectDir}, func(f *treeReader) bool {
		return strings.Contains(f.readText(".gitattributes"), "filter=lfs")
	}) {
		notices = append(notices, "This repository uses Git LFS. Samovar does not fetch or change those files: "+
			"each holds only its pointer, so leave tests that need them out of project.checks.")
	}
	return notices
}
