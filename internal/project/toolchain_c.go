package project

var cToolchain = &Toolchain{
	Name:           "C",
	IsPartial:      true,
	ListedPrograms: []string{"cc"},
	TestFiles:      []string{"*_test.{c,cc,cpp}"},
}
