package project

import "slices"

var elixirToolchain = &Toolchain{
	Name:           "Elixir",
	detect:         detectElixir,
	Program:        "mix",
	ListedPrograms: []string{"mix"},
	FetchCommands:  []string{`mix (deps\.get|local\.(hex|rebar) --force)`},

	Manifests:          []string{"mix.exs"},
	LockFiles:          []string{"mix.lock"},
	RequiredLockFiles:  notApplicable,
	RewrittenManifests: notApplicable,
	LockInputs:         notApplicable,

	TestFiles:        []string{"*_test.exs", testDirectoryGlobs + "*.exs"},
	TestHelpers:      []string{"test_helper.exs"},
	TestSupportFiles: notApplicable,
	CheckPrelude:     notApplicable,

	RunnerFiles:    []string{"mix.exs", "test_helper.exs"},
	RunnerSettings: map[string]func(string) any{},
	ScriptRunners:  []ScriptRunner{},
	Interpreters:   []string{"elixir"},

	IgnorePatterns:  []string{"erl_crash.dump"},
	BuildOutputs:    []string{"_build/", "deps/"},
	FixturePatterns: notApplicable,

	RegistryVariables: []string{`HEX_(MIRROR|BUILDS_URL)`},
	CABundleVariables: []string{"HEX_CACERTS_PATH"},
	HostVariables:     notApplicable,
	Installations: []Installation{
		{"lib/elixir/ebin", "lib"},
		{"lib/erlang", "lib/erlang"},
		{"erts-*", "erts-* lib releases"},
	},
}

func detectElixir(dir *treeReader) *detection {
	if !dir.hasAny("mix.exs") {
		return nil
	}
	detectedToolchain := &detection{image: "elixir:latest", checks: []string{"mix test"}}
	if dir.hasAny("mix.lock") || matchesRegexp(`\{\s*:\w+\s*,\s*("|\w+:)`, dir.readText("mix.exs")) {
		detectedToolchain.updateLocks = []string{
			"mix local.hex --force --if-missing", "mix local.rebar --force --if-missing", "mix deps.get",
		}
		detectedToolchain.setup = append(slices.Clone(detectedToolchain.updateLocks), "MIX_ENV=test mix deps.compile")
	}
	return detectedToolchain
}
