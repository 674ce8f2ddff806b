package project

import (
	"cmp"
	"regexp"
	"strings"
)

// defaultImage has a shell, git, make and a C compiler.
const defaultImage = "buildpack-deps:stable"

// detection is the image and the commands that a toolchain derives from a project's files.
type detection struct {
	// toolchain is set by detectToolchain.
	toolchain     *Toolchain
	image         string
	setup, checks []string
	// setupOnlyFor, if set, is the only command that benefits from setup.
	setupOnlyFor string
	// readsSources is true if the result of setup depends on more than the manifests.
	readsSources bool
	// updateLocks has the commands that bring the lock files up to date with the manifests.
	updateLocks []string
	// binDir is the directory, relative to the sandbox's home, in which setup installs programs.
	binDir string
}

// selectSetup returns the setup commands, or nil if none of checks benefits from them.
func (d *detection) selectSetup(checks []string) []string {
	if !strings.Contains(strings.Join(checks, "\n"), d.setupOnlyFor) {
		return nil
	}
	return d.setup
}

// detectToolchain selects the first toolchain that has checks to run in dir, or else the first that is detected.
// A partial toolchain, such as Make, only supplies the checks that an earlier one lacks.
func detectToolchain(dir *treeReader) *detection {
	var firstDetection *detection
	for _, toolchain := range toolchains {
		if toolchain.detect == nil {
			continue
		}
		detectedToolchain := toolchain.detect(dir)
		if detectedToolchain == nil {
			continue
		}
		detectedToolchain.toolchain = toolchain
		if toolchain.IsPartial && firstDetection != nil {
			firstDetection.checks = detectedToolchain.checks
			detectedToolchain = firstDetection
		}
		if len(detectedToolchain.checks) > 0 {
			return detectedToolchain
		}
		firstDetection = cmp.Or(firstDetection, detectedToolchain)
	}
	return cmp.Or(firstDetection, &detection{toolchain: &Toolchain{}, image: defaultImage})
}

// readPinnedVersion returns the version in the first of fileNames (such as .nvmrc) that has one, or else fallback.
func readPinnedVersion(dir *treeReader, fallback string, fileNames ...string) string {
	version := regexp.MustCompile(`^v?(\d+(\.\d+)?)(\.\d+)?\s`)
	for _, name := range fileNames {
		if match := version.FindStringSubmatch(dir.readText(name) + "\n"); match != nil {
			return match[1]
		}
	}
	return fallback
}
