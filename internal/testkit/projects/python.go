package projects

import "fmt"

func (r *Registry) publishPython(name string) {
	wheel, distInfoDir := name+"-1.0.0-py3-none-any.whl", name+"-1.0.0.dist-info/"
	r.files["/python/"+name+"/"] = fmt.Appendf(nil, `<!DOCTYPE html><a href="%s">%[1]s</a>`, wheel)
	r.files["/python/"+name+"/"+wheel] = createZip(map[string]string{
		name + ".py":             fmt.Sprintf("NAME = %q\n", name),
		distInfoDir + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0.0\n",
		distInfoDir + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		distInfoDir + "RECORD": name + ".py,,\n" + distInfoDir + "METADATA,,\n" + distInfoDir + "WHEEL,,\n" +
			distInfoDir + "RECORD,,\n",
	})
}

// NewPythonProject is a project with a requirements file. The registry has no pytest: the python3 on PATH must.
func NewPythonProject() Project {
	renderImportTest := func(name string) string {
		return fmt.Sprintf("import %s\n\n\ndef test_%[1]s():\n    assert %[1]s.NAME == %[1]q\n", name)
	}
	return Project{
		Files: map[string]string{
			"requirements.txt":    "greet==1.0.0\n",
			"calc.py":             "def add(a, b):\n    return a - b\n",
			"tests/test_greet.py": renderImportTest("greet"),
		},
		Test: map[string]string{
			"tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
		},
		Fix: map[string]string{"calc.py": "def add(a, b):\n    return a + b\n"},
		AddDependency: map[string]string{
			"requirements.txt": "greet==1.0.0\nshout==1.0.0\n", "tests/test_shout.py": renderImportTest("shout"),
		},
	}
}
