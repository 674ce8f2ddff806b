package project

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestToolchains_SetEveryField(t *testing.T) {
	for _, toolchain := range toolchains {
		if toolchain.IsPartial {
			continue
		}
		for field, value := range reflect.ValueOf(*toolchain).Fields() {
			assert.True(t, field.Name == "IsPartial" || !value.IsZero(),
				"the %s toolchain does not set %s; use an empty value if it does not apply", toolchain.Name, field.Name)
		}
	}
}

func TestToolchains_ListEveryToolchainFile(t *testing.T) {
	fileNames, err := doublestar.Glob(os.DirFS("."), "toolchain_*.go")
	require.NoError(t, err)
	expected := []string{"toolchain_test.go"}
	for _, toolchain := range toolchains {
		expected = append(expected, "toolchain_"+strings.ToLower(toolchain.Name)+".go")
	}
	assert.ElementsMatch(t, expected, fileNames, "each file needs an entry in toolchains, with a matching Name")
}

func TestToolchains_HaveValidPatterns(t *testing.T) {
	for _, toolchain := range toolchains {
		for _, glob := range slices.Concat(
			toolchain.Manifests, toolchain.LockFiles, toolchain.LockInputs, toolchain.TestFiles, toolchain.TestHelpers,
			toolchain.TestSupportFiles, toolchain.RunnerFiles,
		) {
			assert.True(t, doublestar.ValidatePattern(glob), "%s: invalid glob %q", toolchain.Name, glob)
		}
		for _, pattern := range slices.Concat(
			toolchain.FetchCommands, toolchain.RegistryVariables, toolchain.HostVariables,
		) {
			_, err := regexp.Compile(pattern)
			assert.NoError(t, err, toolchain.Name)
		}
		assert.Subset(t, toolchain.LockFiles, toolchain.RequiredLockFiles, toolchain.Name)
		assert.Subset(t, toolchain.Manifests, toolchain.RewrittenManifests, toolchain.Name)
		assert.Subset(t, toolchain.IgnorePatterns, toolchain.FixturePatterns, toolchain.Name)
	}
}

func TestToolchains_ClassifyFilesAtAnyDepth(t *testing.T) {
	for _, test := range []struct {
		classify              func(string) bool
		matching, notMatching string
	}{
		{IsLockFile, "go.sum Cargo.lock Gemfile.lock composer.lock bun.lock", "go.mod my.go.sum"},
		{
			IsManifest, "go.mod yarn.lock .cargo/config rust-toolchain .yarnrc.yml requirements/a.txt .tool-versions",
			"config.toml notes.txt requirements/deep/a.txt",
		},
		{
			IsTestFile, "a_test.go test.py tests.rs a.spec.tsx test-a.sh a_spec.rb tests/A.java test/deep/a.php",
			"a.go tests/conftest.py tests/__init__.py test/test_helper.exs tests/data.json",
		},
		{IsTestSupportFile, "conftest.py testdata/a/b __mocks__/a.js tests/data.json", "src/a.py contest/a"},
		{
			IsRunnerFile,
			"Makefile GNUmakefile justfile pytest.ini .pytest.ini jest.config.ts .cargo/config.toml go.work",
			"package.json go.mod",
		},
	} {
		for _, prefix := range []string{"", "app/", ".hidden/app/"} {
			for file := range strings.FieldsSeq(test.matching) {
				assert.True(t, test.classify(prefix+file), prefix+file)
			}
			for file := range strings.FieldsSeq(test.notMatching) {
				assert.False(t, test.classify(prefix+file), prefix+file)
			}
		}
	}
}

func TestFindSettingsExtractor_ReadsEveryTOMLNotation(t *testing.T) {
	extractSettings := FindSettingsExtractor("app/pyproject.toml")
	expected := extractSettings("[tool.pytest.ini_options]\naddopts = '-k fast'\n")
	for _, content := range []string{
		"tool.pytest.ini_options.addopts = '-k fast'",
		"\ufeff[tool]\r\npytest = {ini_options = {addopts = '-k fast'}}\r\n",
		"[project]\nname = 'a'\n  [ tool.\"pytest\".ini_options ] # comment\naddopts = '-k fast'",
	} {
		assert.Equal(t, expected, extractSettings(content), content)
	}
	assert.Equal(t, extractSettings(""), extractSettings("[project]\nname = 'a'"))
	assert.NotEqual(t, extractSettings(""), expected)
	assert.NotEqual(t, extractSettings(""), extractSettings("[tool.pytest"))
}
