package project

// commonToolchain has the conventions and tools that belong to no single ecosystem.
var commonToolchain = &Toolchain{
	Name:              "Common",
	IsPartial:         true,
	ListedPrograms:    []string{"git"},
	Manifests:         []string{".tool-versions"},
	TestSupportFiles:  []string{"{test,tests,testdata,fixtures}/**"},
	Interpreters:      []string{"perl", "run"}, // run is a subcommand of go, uv, poetry and others
	IgnorePatterns:    []string{".DS_Store"},
	FixturePatterns:   []string{".DS_Store"},
	CABundleVariables: []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"},
	HostVariables:     []string{`(ASDF|MISE)_DATA_DIR`},
	Installations:     []Installation{{"Cellar", "Cellar opt lib include share"}}, // Homebrew
}
