package project

var shellToolchain = &Toolchain{
	Name:           "Shell",
	IsPartial:      true,
	TestFiles:      []string{"*_test.sh", "test{_,-}*.sh", "test{,s}.sh", "*.bats", testDirectoryGlobs + "*.sh"},
	Interpreters:   []string{"sh", "bash", "dash", "zsh", "source", "."},
	IgnorePatterns: []string{"nohup.out"},
}
