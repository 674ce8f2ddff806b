package project

import (
	"regexp"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
)

// toolchains lists every ecosystem. Detection tries them in this order.
var toolchains = []*Toolchain{
	goToolchain, rustToolchain, elixirToolchain, pythonToolchain, nodeToolchain, makeToolchain,
	cToolchain, javaToolchain, phpToolchain, rubyToolchain, shellToolchain, commonToolchain,
}

// Toolchain is everything that Samovar knows about one ecosystem. Every field must be set unless IsPartial is: a list
// or map that does not apply is empty but not nil. Globs match at any depth of the repository.
//
// The globs, ignore rules and variables of all toolchains apply to every project, because a repository can mix
// languages. Only detect, Program, FetchCommands, LockInputs and BuildOutputs depend on the detected toolchain.
type Toolchain struct {
	Name string
	// IsPartial marks an ecosystem for which Samovar has no setup of its own, so that fields may be left out.
	IsPartial bool

	// detect returns the image and the commands for a directory, or nil if it is not a project of this toolchain.
	detect func(dir *treeReader) *detection
	// Program is the executable whose version is part of the cache key of setup.
	Program string
	// ListedPrograms are the executables that a sandbox check looks for on PATH.
	ListedPrograms []string
	// FetchCommands are regular expressions for the project.setup commands that read nothing but manifests.
	FetchCommands []string

	// Manifests are globs for the files, other than LockFiles, that decide which dependencies are installed and how.
	Manifests []string
	// LockFiles are globs for the manifests that a package manager generates.
	LockFiles []string
	// RequiredLockFiles are the LockFiles that a lock update may create. It updates the others only if they exist.
	RequiredLockFiles []string
	// RewrittenManifests are the Manifests that a lock update also edits.
	RewrittenManifests []string
	// LockInputs are globs for the source files that a lock update reads, but never runs.
	LockInputs []string

	// TestFiles are globs for the files that contain tests.
	TestFiles []string
	// TestHelpers are globs for the files that match TestFiles but contain no tests.
	TestHelpers []string
	// TestSupportFiles are globs for the fixtures and helpers that tests need.
	TestSupportFiles []string
	// CheckPrelude has shell commands that run before each check, to make the test runner print countable results.
	CheckPrelude []string

	// RunnerFiles are globs for the files that configure a build tool or test runner without being its arguments.
	RunnerFiles []string
	// RunnerSettings maps the name of a manifest to a function that extracts the test runner's settings from it.
	RunnerSettings map[string]func(content string) any
	// ScriptRunners are the programs that run scripts which a file of the project defines.
	ScriptRunners []ScriptRunner
	// Interpreters are the command words whose first argument is a script to run.
	Interpreters []string

	// IgnorePatterns are .gitignore lines for the files that tools generate.
	IgnorePatterns []string
	// BuildOutputs are IgnorePatterns whose names mean something else in other ecosystems.
	BuildOutputs []string
	// FixturePatterns are the IgnorePatterns that can be fixtures: in test data, their omission is reported.
	FixturePatterns []string

	// RegistryVariables are regular expressions for the names of the variables that select a package registry or proxy.
	RegistryVariables []string
	// CABundleVariables name a file of CA certificates. A sandbox gets the daemon's certificates through each.
	CABundleVariables []string
	// HostVariables are regular expressions for the names of the variables that locate the host's installation.
	HostVariables []string
	// Installations are the directory layouts of the host's installation, which bubblewrap mounts.
	Installations []Installation
}

// ScriptRunner is a tool, such as make or npm, that runs the scripts in a file of the project directory.
type ScriptRunner struct {
	Programs []string
	FileName string
	// ExtractScripts returns the shell commands in the file's content.
	ExtractScripts func(content string) string
}

// Installation is a directory layout. Its globs are relative to the parent of a bin directory on PATH.
type Installation struct {
	// Marker is the glob that identifies the layout.
	Marker string
	// Contents has the space-separated globs to mount. They must exclude every file that can hold a credential, such
	// as etc, conf, .condarc, conda-meta and credentials.toml.
	Contents string
}

// notApplicable is the value of a list that does not apply to a toolchain.
var notApplicable = []string{}

// testDirectoryGlobs starts a glob for the files in a directory of tests.
const testDirectoryGlobs = "{test,tests,__tests__}/**/"

// CollectFromToolchains concatenates the lists that getList returns for every toolchain.
func CollectFromToolchains[T any](getList func(*Toolchain) []T) []T {
	var allItems []T
	for _, toolchain := range toolchains {
		allItems = append(allItems, getList(toolchain)...)
	}
	return allItems
}

// matchesAnyToolchain reports whether file matches a glob that getGlobs returns for any toolchain.
func matchesAnyToolchain(file string, getGlobs func(*Toolchain) []string) bool {
	return slices.ContainsFunc(toolchains, func(t *Toolchain) bool { return matchesAnyGlob(file, getGlobs(t)) })
}

func matchesAnyGlob(file string, globs []string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated("**/"+glob, file) })
}

func matchesRegexp(pattern, content string) bool {
	return regexp.MustCompile(pattern).MatchString(content)
}
