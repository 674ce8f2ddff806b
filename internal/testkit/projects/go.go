package projects

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
)

func formatGoMod(name string) string { return "module example.test/" + name + "\n\ngo 1.21\n" }

func buildGoModule(name string) map[string]string {
	root := "example.test/" + name + "@v1.0.0/"
	return map[string]string{
		root + "go.mod":     formatGoMod(name),
		root + name + ".go": fmt.Sprintf("package %s\n\nconst Name = %[1]q\n", name),
	}
}

func (r *Registry) publishGo(name string) {
	at := "/go/example.test/" + name + "/@v/"
	r.files[at+"list"] = []byte("v1.0.0\n")
	r.files[at+"v1.0.0.info"] = []byte(`{"Version":"v1.0.0"}`)
	r.files[at+"v1.0.0.mod"] = []byte(formatGoMod(name))
	r.files[at+"v1.0.0.zip"] = createZip(buildGoModule(name))
}

// computeGoSum is the hash of a set of files as go.sum has it.
func computeGoSum(files map[string]string) string {
	h := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_, _ = fmt.Fprintf(h, "%x  %s\n", sha256.Sum256([]byte(files[name])), name)
	}
	return "h1:" + base64.StdEncoding.EncodeToString(h.Sum(nil))
}

// NewGoProject is a Go module.
func NewGoProject() Project {
	test := func(imports, name, condition string) string {
		return fmt.Sprintf("package calc\n\nimport (\n\t\"testing\"\n%s)\n\nfunc Test%s(t *testing.T) {\n\tif %s {\n"+
			"\t\tt.Fail()\n\t}\n}\n", imports, name, condition)
	}
	manifest := formatGoMod("calc") + "\nrequire example.test/greet v1.0.0\n"
	return Project{
		Files: map[string]string{
			"go.mod": manifest,
			"go.sum": "example.test/greet v1.0.0 " + computeGoSum(buildGoModule("greet")) +
				"\nexample.test/greet v1.0.0/go.mod " +
				computeGoSum(map[string]string{"go.mod": formatGoMod("greet")}) + "\n",
			"calc.go":       "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
			"greet_test.go": test("\n\t\"example.test/greet\"\n", "Greet", `greet.Name != "greet"`),
		},
		Test: map[string]string{"calc_test.go": test("", "Add", "Add(2, 3) != 5")},
		Fix:  map[string]string{"calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n"},
		AddDependency: map[string]string{
			"go.mod":        manifest + "require example.test/shout v1.0.0\n",
			"shout_test.go": test("\n\t\"example.test/shout\"\n", "Shout", `shout.Name != "shout"`),
		},
	}
}
