package projects

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
)

func buildNodePackage(name string) (tarball []byte, integrity string) {
	tarball = createTarGz(map[string]string{
		"package/package.json": fmt.Sprintf(`{"name":%q,"version":"1.0.0"}`, name),
		"package/index.js":     fmt.Sprintf("exports.name = %q;\n", name),
	})
	sum := sha512.Sum512(tarball)
	return tarball, "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

func (r *Registry) publishNode(name string) {
	tarball, integrity := buildNodePackage(name)
	at := "/node/" + name + "/-/" + name + "-1.0.0.tgz"
	r.files[at] = tarball
	r.files["/node/"+name] = fmt.Appendf(nil,
		`{"name":%q,"dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":%[1]q,"version":"1.0.0",`+
			`"dist":{"tarball":%q,"integrity":%q}}}}`,
		name, r.url+at, integrity)
}

// NewNodeProject is an npm package with a lock file.
func NewNodeProject() Project {
	test := func(name, actual, expected string) string {
		return fmt.Sprintf("const { test } = require(\"node:test\");\nconst assert = require(\"node:assert\");\n\n"+
			"test(%q, () => assert.equal(%s, %s));\n", name, actual, expected)
	}
	manifest := func(dependencies string) string {
		return `{"name": "calc", "version": "1.0.0", "scripts": {"test": "node --test"}, "dependencies": {` +
			dependencies + "}}\n"
	}
	_, integrity := buildNodePackage("greet")
	return Project{
		Files: map[string]string{
			"package.json": manifest(`"greet": "1.0.0"`),
			"package-lock.json": `{"name": "calc", "version": "1.0.0", "lockfileVersion": 3, "requires": true, ` +
				`"packages": {` +
				`"": {"name": "calc", "version": "1.0.0", "dependencies": {"greet": "1.0.0"}},` +
				`"node_modules/greet": {"version": "1.0.0", "integrity": "` + integrity + "\"}}}\n",
			"calc.js":       "exports.add = (a, b) => a - b;\n",
			"greet.test.js": test("greet", `require("greet").name`, `"greet"`),
		},
		Test: map[string]string{"calc.test.js": test("add", `require("./calc").add(2, 3)`, "5")},
		Fix:  map[string]string{"calc.js": "exports.add = (a, b) => a + b;\n"},
		AddDependency: map[string]string{
			"package.json":  manifest(`"greet": "1.0.0", "shout": "1.0.0"`),
			"shout.test.js": test("shout", `require("shout").name`, `"shout"`),
		},
	}
}
