package project

var javaToolchain = &Toolchain{
	Name:           "Java",
	IsPartial:      true,
	ListedPrograms: []string{"java"},
	TestFiles:      []string{testDirectoryGlobs + "*.{java,kt}"},
	HostVariables:  []string{"JAVA_HOME"},
	Installations: []Installation{
		{"lib/jrt-fs.jar", "lib conf include jmods release"}, // a JDK
		{"bin/m2.conf", "boot lib conf/logging"},             // Maven
		{"lib/gradle-*.jar", "lib"},
	},
}
