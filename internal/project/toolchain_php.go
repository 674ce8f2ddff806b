package project

var phpToolchain = &Toolchain{
	Name:      "PHP",
	IsPartial: true,
	LockFiles: []string{"composer.lock"},
	TestFiles: []string{testDirectoryGlobs + "*.php"},
}
