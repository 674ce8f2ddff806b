package project

import "strings"

var rustToolchain = &Toolchain{
	Name:           "Rust",
	detect:         detectRust,
	Program:        "cargo",
	ListedPrograms: []string{"cargo"},
	FetchCommands:  []string{`cargo fetch( --locked)?`},

	Manifests:          []string{"Cargo.toml", "rust-toolchain{,.toml}", ".cargo/config{,.toml}"},
	LockFiles:          []string{"Cargo.lock"},
	RequiredLockFiles:  notApplicable,
	RewrittenManifests: notApplicable,
	LockInputs:         notApplicable,

	TestFiles:        []string{"*_test.rs", "test{,s}.rs", testDirectoryGlobs + "*.rs"},
	TestHelpers:      notApplicable,
	TestSupportFiles: notApplicable,
	CheckPrelude:     notApplicable,

	RunnerFiles:    []string{"build.rs", ".cargo/config{,.toml}"},
	RunnerSettings: map[string]func(string) any{"Cargo.toml": newTOMLExtractor([]string{"test"}, []string{"lib"})},
	ScriptRunners:  []ScriptRunner{},
	Interpreters:   notApplicable,

	IgnorePatterns:  notApplicable,
	BuildOutputs:    []string{"target/", "Cargo.lock"},
	FixturePatterns: notApplicable,

	RegistryVariables: []string{`CARGO_REGISTRIES_\w+_INDEX`},
	CABundleVariables: []string{"CARGO_HTTP_CAINFO"},
	HostVariables:     []string{`RUSTUP_(HOME|TOOLCHAIN)`},
	Installations:     []Installation{{"lib/rustlib", "lib libexec"}},
}

func detectRust(dir *treeReader) *detection {
	if !dir.hasAny("Cargo.toml") {
		return nil
	}
	detectedToolchain := &detection{image: "rust:1", checks: []string{"cargo test --workspace --no-fail-fast"}}
	manifest := parseTOML(dir.readText("Cargo.toml"))
	hasDependencies := containsTOMLEntry("", manifest, func(key string, value any) bool {
		table, _ := value.(tomlTable)
		return strings.HasSuffix(key, "dependencies") && len(table) > 0
	})
	if hasDependencies || manifest["workspace"] != nil {
		// The build is safe to cache: Cargo rebuilds every file that is newer than it, as all later writes are.
		detectedToolchain.setup = []string{"cargo fetch", "cargo test --workspace --no-run || true"}
		detectedToolchain.updateLocks = []string{"cargo fetch"}
	}
	return detectedToolchain
}
