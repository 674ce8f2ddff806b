package project

var rubyToolchain = &Toolchain{
	Name:          "Ruby",
	IsPartial:     true,
	LockFiles:     []string{"Gemfile.lock"},
	TestFiles:     []string{"*_{test,spec}.rb", testDirectoryGlobs + "*.rb"},
	Interpreters:  []string{"ruby"},
	HostVariables: []string{`RBENV_(ROOT|VERSION)`},
	Installations: []Installation{{"lib/ruby/gems", "lib include"}},
}
