package project

// makeToolchain also has the files of other task runners.
var makeToolchain = &Toolchain{
	Name:           "Make",
	IsPartial:      true,
	detect:         detectMake,
	ListedPrograms: []string{"make"},
	RunnerFiles:    []string{"{M,m,GNUm}akefile", "*.mk", "{j,J}ustfile", "Taskfile.{yml,yaml}"},
	ScriptRunners: []ScriptRunner{{
		Programs:       []string{"make"},
		FileName:       "Makefile",
		ExtractScripts: func(content string) string { return content },
	}},
}

func detectMake(dir *treeReader) *detection {
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if !dir.hasAny(name) {
			continue
		}
		for _, target := range []string{"test", "check"} {
			if matchesRegexp(`(?m)^([\w.-]+ +)*`+target+`( +[\w.-]+)* *::?([^=:]|$)`, dir.readText(name)) {
				return &detection{image: defaultImage, checks: []string{"make " + target}}
			}
		}
		break
	}
	return nil
}
