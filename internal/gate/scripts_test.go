//go:build !unit

package gate

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEvaluateChange_ReportsChangedScripts(t *testing.T) {
	t.Parallel()
	base := fileContents{
		"app/Makefile":       "test:\n\t@CI=1 ../ci/all --fast data.txt\n\tnpm test\n",
		"ci/all":             "python3 -u tools/lint.py src/main.py\n",
		"app/package.json":   `{"scripts": {"test": "node harness.js"}, "dependencies": {}}`,
		"app/pyproject.toml": "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = ''\n",
	}
	f := newFixture(t, base, "true || make test", "true || bash -e verify")
	f.settings.Dir = "app"
	changedScripts := fileContents{
		"app/Makefile": deletedFile, "ci/all": "x", "app/tools/lint.py": "x", "app/harness.js": "x", "app/verify": "x",
		"app/tests/conftest.py": "x",
		"app/package.json":      `{"scripts": {"test": "true"}}`,
		"app/pyproject.toml":    "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = '-k nothing'\n",
	}
	var expected []string
	for name := range changedScripts {
		expected = append(expected, name)
	}
	require.ElementsMatch(t, expected, f.requirePass(changedScripts).ChangedScripts)

	require.Empty(t, f.requirePass(fileContents{
		"app/data.txt": "x", "app/src/main.py": "x", "app/unrelated.sh": "x",
		"app/package.json":   `{"scripts": {"test": "node harness.js"}, "dependencies": {"left": "1"}}`,
		"app/pyproject.toml": "[project]\nname = 'b'\n[tool.pytest.ini_options]\naddopts = ''\n",
	}).ChangedScripts)
}
