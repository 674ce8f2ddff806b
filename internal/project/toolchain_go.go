package project

var goToolchain = &Toolchain{
	Name:           "Go",
	detect:         detectGo,
	Program:        "go",
	ListedPrograms: []string{"go"},
	FetchCommands:  []string{`go mod download`},

	Manifests:          []string{"go.mod", "go.work"},
	LockFiles:          []string{"go.sum", "go.work.sum"},
	RequiredLockFiles:  []string{"go.sum"},
	RewrittenManifests: []string{"go.mod"},
	LockInputs:         []string{"*.go"},

	TestFiles:        []string{"*_test.go"},
	TestHelpers:      notApplicable,
	TestSupportFiles: notApplicable,
	// This makes go test name each test, however deep in a script it runs. Other go commands ignore the flag, and test
	// results stay cached.
	CheckPrelude: []string{`export GOFLAGS="${GOFLAGS:+$GOFLAGS }-test.v"`},

	RunnerFiles:    []string{"go.work", ".golangci.*"},
	RunnerSettings: map[string]func(string) any{},
	ScriptRunners:  []ScriptRunner{},
	Interpreters:   notApplicable,

	IgnorePatterns:  notApplicable,
	BuildOutputs:    notApplicable,
	FixturePatterns: notApplicable,

	RegistryVariables: []string{`GO(PROXY|SUMDB|NOPROXY|NOSUMDB|PRIVATE|INSECURE)`},
	CABundleVariables: notApplicable,
	HostVariables:     notApplicable,
	Installations:     []Installation{{"pkg/tool/*/compile", "api go.env lib misc pkg src VERSION"}},
}

func detectGo(dir *treeReader) *detection {
	if !dir.hasAny("go.mod", "go.work") {
		return nil
	}
	packages := "./..."
	if dir.hasAny("go.work") {
		packages = "$(go list -m -f '{{.Path}}/...')"
	}
	detectedToolchain := &detection{image: "golang:1", checks: []string{"go test -v " + packages}}
	// This compiles the tests without running them, which fills the build cache. Otherwise every sandbox would build
	// the standard library. The cache is content-addressed, so it is never stale.
	detectedToolchain.setup = []string{"go test -exec=true " + packages + " || true"}
	switch {
	case dir.hasAny("vendor/modules.txt"):
	case dir.hasAny("go.work") || matchesRegexp(`(?m)^\s*require\b`, dir.readText("go.mod")):
		detectedToolchain.setup = append([]string{"go mod download"}, detectedToolchain.setup...)
		detectedToolchain.updateLocks = []string{"go mod tidy"}
	default:
		detectedToolchain.setupOnlyFor = "go test"
	}
	return detectedToolchain
}
