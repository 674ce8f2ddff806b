package projects

import (
	"crypto/sha256"
	"fmt"
)

func formatCargoManifest(name string) string {
	return fmt.Sprintf("[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n", name)
}

func (r *Registry) publishRust(name string) {
	crate := createTarGz(map[string]string{
		name + "-1.0.0/Cargo.toml": formatCargoManifest(name),
		name + "-1.0.0/src/lib.rs": fmt.Sprintf("pub const NAME: &str = %q;\n", name),
	})
	r.files["/cargo/crates/"+name+"/1.0.0/download"] = crate
	r.files["/cargo/"+name[:2]+"/"+name[2:4]+"/"+name] = fmt.Appendf(nil,
		`{"name":%q,"vers":"1.0.0","deps":[],"cksum":"%x","features":{},"yanked":false}`+"\n", name,
		sha256.Sum256(crate))
}

// NewRustProject is a library crate without a lock file.
func NewRustProject() Project {
	test := func(name, actual, expected string) string {
		return fmt.Sprintf("#[test]\nfn %s() {\n    assert_eq!(%s, %s);\n}\n", name, actual, expected)
	}
	const source = " = { version = \"1\", registry = \"local\" }\n"
	manifest := formatCargoManifest("calc") + "\n[dependencies]\ngreet" + source
	return Project{
		Files: map[string]string{
			"Cargo.toml":          manifest,
			"src/lib.rs":          "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n",
			"tests/greet_test.rs": test("greets", "greet::NAME", `"greet"`),
		},
		Test: map[string]string{"tests/calc_test.rs": test("adds", "calc::add(2, 3)", "5")},
		Fix:  map[string]string{"src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"},
		AddDependency: map[string]string{
			"Cargo.toml": manifest + "shout" + source, "tests/shout_test.rs": test("shouts", "shout::NAME", `"shout"`),
		},
	}
}
