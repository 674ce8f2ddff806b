package project

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var pythonToolchain = &Toolchain{
	Name:           "Python",
	detect:         detectPython,
	Program:        "python3",
	ListedPrograms: []string{"python3"},
	FetchCommands: []string{
		`python3? -m venv [\w./-]+`,
		`([\w./-]+/)?(pip3?|python3? -m pip) install( -q| pytest| -r requirements(-dev|-test)?\.txt)+`,
	},

	Manifests:          pythonManifests,
	LockFiles:          []string{"uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml"},
	RequiredLockFiles:  notApplicable,
	RewrittenManifests: notApplicable,
	LockInputs:         notApplicable,

	TestFiles:        []string{"*_test.py", "test_*.py", "test{,s}.py", testDirectoryGlobs + "*.py"},
	TestHelpers:      []string{"conftest.py", "__init__.py"},
	TestSupportFiles: []string{"conftest.py"},
	CheckPrelude:     notApplicable,

	RunnerFiles: []string{"conftest.py", "{,.}pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", "sitecustomize.py"},
	RunnerSettings: map[string]func(string) any{
		"pyproject.toml": newTOMLExtractor([]string{"tool", "pytest"}, []string{"tool", "tox"}),
		"setup.cfg":      func(content string) any { return extractINISection(content, "tool:pytest") },
	},
	ScriptRunners: []ScriptRunner{},
	Interpreters:  []string{"python", "python3"},

	IgnorePatterns: []string{
		"__pycache__/", "*.py[co]", "*.egg-info/", ".coverage", ".hypothesis/", ".mypy_cache/", ".nox/",
		".pytest_cache/", ".ruff_cache/", ".tox/", ".venv/",
	},
	BuildOutputs:    notApplicable,
	FixturePatterns: []string{"*.egg-info/"},

	RegistryVariables: []string{
		`PIP_(INDEX_URL|EXTRA_INDEX_URL|TRUSTED_HOST)`, `UV_(INDEX|INDEX_URL|DEFAULT_INDEX|EXTRA_INDEX_URL)`,
	},
	CABundleVariables: []string{"REQUESTS_CA_BUNDLE", "PIP_CERT"},
	HostVariables:     []string{`PYENV_(ROOT|VERSION)`},
	Installations: []Installation{
		{"pyvenv.cfg", "pyvenv.cfg lib lib64 include"},
		{"lib/python[23]*", "lib/python[23]* lib/libpython* include/python*"},
		{"lib/python[23]*/os.py", "lib"},
		{"conda-meta", "bin lib lib64 libexec include share ssl go *-conda-*"},
	},
}

var pythonManifests = []string{
	"pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "uv.toml", "poetry.toml", ".python-version",
	"requirements/*.txt", "*requirements*.txt", "constraints*.txt",
}

const (
	// createVenvCommand includes the host's packages, so that an installed pytest needs no download.
	createVenvCommand    = `python3 -m venv --system-site-packages "$HOME/venv"`
	installPytestCommand = `python -m pip install pytest && ` +
		`printf '#!/bin/sh\nexec python -m pytest "$@"\n' >"$HOME/venv/bin/pytest" && chmod +x "$HOME/venv/bin/pytest"`
	// sourceBuildPattern matches the signs of a native extension or of a dependency on a local file.
	sourceBuildPattern = `(?i)ext[_-]modules|maturin|scikit[_-]build|meson|cython|setuptools[_-]rust|file:`
)

func detectPython(dir *treeReader) *detection {
	requirementsFiles := slices.DeleteFunc([]string{
		"requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "requirements-test.txt",
		"requirements_test.txt", "dev-requirements.txt", "test-requirements.txt", "requirements/base.txt",
		"requirements/dev.txt", "requirements/test.txt", "tests/requirements.txt",
	}, func(name string) bool { return !matchesRegexp(`(?m)^\s*[^#\s]`, dir.readText(name)) })
	hasManifest := len(requirementsFiles) > 0 || dir.hasAny("pyproject.toml", "setup.py", "setup.cfg")
	hasTests := hasPythonTests(dir, hasManifest)
	if !hasManifest && !hasTests {
		return nil
	}
	detectedToolchain := &detection{
		image: "python:" + readPinnedVersion(dir, "3", ".python-version"), binDir: "venv/bin",
	}
	if hasTests {
		detectedToolchain.checks = []string{"python3 -m pytest -v"}
	}
	pyproject := parseTOML(dir.readText("pyproject.toml"))
	var installCommands []string
	switch {
	case dir.hasAny("uv.lock"):
		const installUV = "python -m pip install uv"
		installCommands = []string{
			installUV, `UV_PROJECT_ENVIRONMENT="$HOME/venv" python -m uv sync --locked --inexact --all-extras`,
		}
		detectedToolchain.updateLocks = []string{createVenvCommand, installUV, "python -m uv lock"}
	case dir.hasAny("poetry.lock"):
		const installPoetry = `python -m venv "$HOME/poetry" && "$HOME/poetry/bin/pip" install poetry`
		installCommands = []string{
			installPoetry, `VIRTUAL_ENV="$HOME/venv" "$HOME/poetry/bin/poetry" install --no-interaction --all-extras`,
		}
		detectedToolchain.updateLocks = []string{
			createVenvCommand, installPoetry, `"$HOME/poetry/bin/poetry" lock --no-interaction`,
		}
	default:
		installCommands = buildPipCommands(dir, pyproject, requirementsFiles)
	}
	if len(installCommands) == 0 {
		detectedToolchain.setupOnlyFor = "pytest"
		detectedToolchain.setup = []string{
			"python3 -c 'import pytest' 2>/dev/null || { " + createVenvCommand + " && hash -r && " +
				installPytestCommand + "; }",
		}
		return detectedToolchain
	}
	detectedToolchain.setup = slices.Concat([]string{createVenvCommand}, installCommands,
		[]string{installPytestCommand})
	detectedToolchain.readsSources = buildsFromSources(pyproject) ||
		matchesRegexp(sourceBuildPattern+`|path\s*=\s*"\.`, dir.readText("setup.py")) ||
		slices.ContainsFunc(requirementsFiles, func(name string) bool {
			return referencesLocalFiles(name, dir.readText(name))
		})
	return detectedToolchain
}

// hasPythonTests searches the conventional directories and, if hasManifest, the whole tree.
func hasPythonTests(dir *treeReader, hasManifest bool) bool {
	for _, prefix := range []string{"", "tests/", "test/"} {
		if len(dir.matchGlob(prefix+"test_*.py"))+len(dir.matchGlob(prefix+"*_test.py")) > 0 ||
			dir.hasAny(prefix+"conftest.py", prefix+"pytest.ini") {
			return true
		}
	}
	return hasManifest && slices.ContainsFunc(dir.listFiles(), func(file string) bool {
		return matchesAnyGlob(file, []string{"test_*.py", "*_test.py"})
	})
}

func buildPipCommands(dir *treeReader, pyproject tomlTable, requirementsFiles []string) []string {
	var commands, args []string
	for _, name := range requirementsFiles {
		args = append(args, "-r "+name)
	}
	isPackage := pyproject["project"] != nil || pyproject["build-system"] != nil ||
		getTOMLValue(pyproject, "tool", "poetry") != nil
	if dir.hasAny("setup.py") || isPackage && (dir.isDir("src") || declaresDependencies(pyproject)) {
		setuptoolsExtras := extractINISection(dir.readText("setup.cfg"), "options.extras_require") + "\n" +
			dir.readText("setup.py")
		extras := selectTestGroups(func(name string) bool {
			return getTOMLValue(pyproject, "project", "optional-dependencies", name) != nil ||
				matchesRegexp(`(?m)^\s*"?`+name+`"?\s*=|["']`+name+`["']\s*:`, setuptoolsExtras)
		})
		// The install is editable, so that tests run the code in the tree and not an installed copy of the base's.
		args = append(args, "-e '"+strings.TrimSuffix(".["+strings.Join(extras, ",")+"]", "[]")+"'")
	}
	groups := selectTestGroups(func(name string) bool {
		return getTOMLValue(pyproject, "dependency-groups", name) != nil
	})
	if len(groups) > 0 {
		commands = append(commands, "python -m pip install 'pip>=25.1'")
		args = append(args, "--group "+strings.Join(groups, " --group "))
	}
	if len(args) == 0 {
		return nil
	}
	return append(commands, "python -m pip install "+strings.Join(args, " "))
}

func declaresDependencies(pyproject tomlTable) bool {
	return containsTOMLEntry("", pyproject, func(key string, value any) bool {
		return strings.HasSuffix(key, "dependencies") ||
			key == "dynamic" && (value == "dependencies" || value == "optional-dependencies")
	})
}

// buildsFromSources reports whether installing the project compiles an extension or installs a local path.
func buildsFromSources(pyproject tomlTable) bool {
	sourceBuild := regexp.MustCompile(sourceBuildPattern)
	return containsTOMLEntry("", pyproject, func(key string, value any) bool {
		text, _ := value.(string)
		return sourceBuild.MatchString(key+" "+text) || strings.HasSuffix(key, "path") && strings.HasPrefix(text, ".")
	})
}

// extractINISection returns the non-blank lines of every section called name, trimmed.
func extractINISection(content, name string) string {
	var lines []string
	inSection := false
	for line := range strings.Lines(content) {
		if strings.HasPrefix(line, "[") {
			inSection = strings.HasPrefix(line, "["+name+"]")
		}
		line = strings.TrimSpace(line)
		if inSection && line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// selectTestGroups returns the conventional names of test extras and dependency groups for which isDeclared holds.
func selectTestGroups(isDeclared func(name string) bool) []string {
	names := []string{"dev", "test", "testing", "tests"}
	return slices.DeleteFunc(names, func(name string) bool { return !isDeclared(name) })
}

// referencesLocalFiles reports whether a requirements file installs from, or includes, a file that is not a manifest.
func referencesLocalFiles(fileName, content string) bool {
	includePattern := regexp.MustCompile(`(?m)^\s*(?:-r|-c|--requirement|--constraint)[ =]*(\S+)`)
	for _, match := range includePattern.FindAllStringSubmatch(content, -1) {
		if !matchesAnyGlob(path.Join(path.Dir(fileName), match[1]), pythonManifests) {
			return true
		}
	}
	return matchesRegexp(`(?m)^\s*(\.|[\w.-]+/|-f\b|--find-links|\S+\.(whl|zip|tar\.gz)\s*$)|file:`, content)
}
