package project

import (
	"path"
	"slices"
)

// IsManifest reports whether file decides which dependencies are installed, or how. Lock files are manifests.
func IsManifest(file string) bool {
	return IsLockFile(file) || matchesAnyToolchain(file, func(t *Toolchain) []string { return t.Manifests })
}

// IsLockFile reports whether file is a manifest that a package manager generates.
func IsLockFile(file string) bool {
	return matchesAnyToolchain(file, func(t *Toolchain) []string { return t.LockFiles })
}

// IsLockUpdateOutput reports whether a lock update's change to file is kept. isTracked is whether the tree has file.
func IsLockUpdateOutput(file string, isTracked bool) bool {
	if !isTracked {
		return matchesAnyToolchain(file, func(t *Toolchain) []string { return t.RequiredLockFiles })
	}
	return IsLockFile(file) || matchesAnyToolchain(file, func(t *Toolchain) []string { return t.RewrittenManifests })
}

// IsTestFile reports whether file contains tests, judging by its path.
func IsTestFile(file string) bool {
	return matchesAnyToolchain(file, func(t *Toolchain) []string { return t.TestFiles }) &&
		!matchesAnyToolchain(file, func(t *Toolchain) []string { return t.TestHelpers })
}

// IsTestSupportFile reports whether file is a fixture or a helper of tests.
func IsTestSupportFile(file string) bool {
	return matchesAnyToolchain(file, func(t *Toolchain) []string { return t.TestSupportFiles })
}

// IsRunnerFile reports whether file configures a build tool or a test runner.
func IsRunnerFile(file string) bool {
	return matchesAnyToolchain(file, func(t *Toolchain) []string { return t.RunnerFiles })
}

// IsInterpreter reports whether the first argument of program is a script to run.
func IsInterpreter(program string) bool {
	name := path.Base(program)
	return slices.ContainsFunc(toolchains, func(t *Toolchain) bool { return slices.Contains(t.Interpreters, name) })
}

// FindSettingsExtractor returns the function that extracts a test runner's settings from file, or nil if it has none.
func FindSettingsExtractor(file string) func(content string) any {
	for _, toolchain := range toolchains {
		if extractSettings, found := toolchain.RunnerSettings[path.Base(file)]; found {
			return extractSettings
		}
	}
	return nil
}

// FindScriptRunner returns the ScriptRunner whose Programs include program.
func FindScriptRunner(program string) (runner ScriptRunner, found bool) {
	for _, runner := range CollectFromToolchains(func(t *Toolchain) []ScriptRunner { return t.ScriptRunners }) {
		if slices.Contains(runner.Programs, program) {
			return runner, true
		}
	}
	return ScriptRunner{}, false
}

// ListIgnorePatterns returns the .gitignore lines for the files that tools generate in this project.
func (p Project) ListIgnorePatterns() []string {
	return CollectFromToolchains(func(t *Toolchain) []string {
		if t.Name == p.Language {
			return slices.Concat(t.IgnorePatterns, t.BuildOutputs)
		}
		return t.IgnorePatterns
	})
}
