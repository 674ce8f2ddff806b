package bubblewrap

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"samovar/internal/project"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/hostfs"
)

// hostToolchains is what the programs on the daemon's PATH need in order to run.
type hostToolchains struct {
	home  string
	paths []string          // host paths to mount
	env   []string          // PATH, and the data directories of version managers
	files map[string]string // generated config files, by path in the sandbox
}

// installations are the known layouts. Beside a bin directory that matches none, nothing is mounted, because its
// parent can be any directory.
var installations = project.CollectFromToolchains(func(t *project.Toolchain) []project.Installation {
	return t.Installations
})

// versionManagerGlobs is what the shims of pyenv, rbenv and similar tools, asdf and mise need.
const versionManagerGlobs = "bin libexec lib plugins versions version installs *env.d"

type toolchainFinder struct {
	hostToolchains
	hiddenPaths    []string
	isInstallation map[string]bool
}

func findToolchains(hiddenPaths []string) hostToolchains {
	finder := &toolchainFinder{hiddenPaths: hiddenPaths, isInstallation: map[string]bool{}}
	finder.home, finder.files = hostfs.ResolveSymlinks(filepath.Join("/", os.Getenv("HOME"))), map[string]string{}
	var path []string
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/local/bin", "/usr/bin", "/bin") {
		dir = filepath.Clean(dir)
		if filepath.IsAbs(dir) && !slices.Contains(path, dir) && finder.isMountable(dir) {
			path = append(path, dir)
			finder.addPathDirectory(dir)
		}
	}
	finder.setVariables("PATH=" + strings.Join(path, ":"))
	if java := os.Getenv("JAVA_HOME"); filepath.IsAbs(java) && finder.addInstallation(filepath.Join(java, "bin")) {
		finder.setVariables("JAVA_HOME=" + java)
	}
	return finder.hostToolchains
}

// isMountable rejects a path that is missing or hidden, is the home directory or one of its parents, or would be
// mounted in the work tree.
func (f *toolchainFinder) isMountable(path string) bool {
	resolvedPath, err := filepath.EvalSymlinks(path)
	return err == nil && !hostfs.IsWithin(f.home, resolvedPath) && !hostfs.IsWithin(path, sandbox.Workdir) &&
		!hostfs.IsWithin(resolvedPath, sandbox.Workdir) &&
		!slices.ContainsFunc(f.hiddenPaths, func(hidden string) bool { return hostfs.IsWithin(resolvedPath, hidden) })
}

// addPath mounts path under both its given and its resolved name, because scripts use either.
func (f *toolchainFinder) addPath(path string) {
	if f.isMountable(path) {
		for _, name := range []string{path, hostfs.ResolveSymlinks(path)} {
			if !slices.Contains(f.paths, name) {
				f.paths = append(f.paths, name)
			}
		}
	}
}

func (f *toolchainFinder) addGlobs(root, patterns string) {
	for pattern := range strings.FieldsSeq(patterns) {
		for _, path := range matchGlob(root, pattern) {
			f.addPath(path)
		}
	}
}

// addPathDirectory mounts what one directory of PATH needs.
func (f *toolchainFinder) addPathDirectory(dir string) {
	resolvedDir := hostfs.ResolveSymlinks(dir)
	if slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, resolvedDir) {
		return
	}
	// A directory with another name may also hold documents, so only its executables are mounted.
	isBinDir := slices.Contains([]string{"bin", "sbin", "shims", ".bin"}, filepath.Base(resolvedDir)) &&
		!hasGlobMatch(resolvedDir, ".git") &&
		!slices.ContainsFunc(f.hiddenPaths, func(hidden string) bool { return hostfs.IsWithin(hidden, resolvedDir) })
	if isBinDir {
		f.addPath(dir)
		f.addInstallation(dir)
		f.addVersionManager(dir)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if isBinDir && entry.Type().IsRegular() || !isExecutable(path) {
			continue
		}
		if !isBinDir {
			f.addPath(path)
		}
		f.addSymlinkTargets(path)
	}
}

// addSymlinkTargets mounts each target in the chain from link to its executable.
func (f *toolchainFinder) addSymlinkTargets(link string) {
	target, err := os.Readlink(link)
	if err != nil {
		return
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(hostfs.ResolveSymlinks(filepath.Dir(link)), target)
	}
	if parentDir, _, found := strings.Cut(target, "/node_modules/"); found {
		f.addPath(parentDir + "/node_modules")
	} else if dir := filepath.Dir(target); !f.addInstallation(dir) &&
		dir != hostfs.ResolveSymlinks(filepath.Dir(link)) {
		f.addPath(target)
	}
	f.addSymlinkTargets(target) // terminates, because the caller has checked that the chain ends at a file
}

// addInstallation mounts the installation that binDir belongs to, and reports whether there is one.
func (f *toolchainFinder) addInstallation(binDir string) (found bool) {
	if found, isSeen := f.isInstallation[binDir]; isSeen {
		return found
	}
	defer func() { f.isInstallation[binDir] = found }()
	if name := filepath.Base(binDir); name != "bin" && name != "condabin" {
		return false
	}
	for _, root := range []string{filepath.Dir(binDir), filepath.Dir(hostfs.ResolveSymlinks(binDir))} {
		for _, layout := range installations {
			if !hasGlobMatch(root, layout.Marker) {
				continue
			}
			found = true
			f.addPath(binDir)
			if hostfs.IsWithin(f.home, hostfs.ResolveSymlinks(root)) {
				f.addGlobs(root, layout.Marker)
			} else {
				f.addGlobs(root, layout.Contents)
			}
		}
	}
	if python := filepath.Join(binDir, "python"); found && isExecutable(python) {
		f.isInstallation[binDir] = true
		f.addSymlinkTargets(python) // a virtual environment's interpreter is outside it
	}
	return found
}

// addVersionManager mounts the version manager whose shims or proxies are in dir.
func (f *toolchainFinder) addVersionManager(dir string) {
	root := filepath.Dir(dir)
	name := strings.ToUpper(strings.TrimPrefix(filepath.Base(root), "."))
	switch {
	case hasGlobMatch(dir, "rustup"):
		rustup := f.getDirectoryVariable("RUSTUP_HOME", ".rustup")
		f.addGlobs(rustup, "toolchains settings.toml")
		f.inheritVariable("RUSTUP_TOOLCHAIN")
		f.setVariables("RUSTUP_HOME="+rustup, "RUSTUP_AUTO_INSTALL=0")
	case filepath.Base(dir) != "shims" || !f.isMountable(root):
	case hasGlobMatch(root, "versions"):
		f.addGlobs(root, versionManagerGlobs)
		if strings.HasSuffix(name, "ENV") {
			f.setVariables(name + "_ROOT=" + root)
			f.inheritVariable(name + "_VERSION")
		}
	case hasGlobMatch(root, "installs"):
		f.addGlobs(root, versionManagerGlobs)
		if versions, err := os.ReadFile(filepath.Join(f.home, ".tool-versions")); err == nil {
			f.files["/.tool-versions"] = string(versions) // both tools search upwards from the work tree
		}
		if name != "MISE" {
			f.setVariables("ASDF_DATA_DIR=" + root)
			return
		}
		settings, _ := os.ReadFile(filepath.Join(f.getDirectoryVariable("XDG_CONFIG_HOME", ".config"), "mise",
			"config.toml"))
		f.files["/etc/mise/config.toml"] = extractMiseTools(settings)
		f.setVariables("MISE_DATA_DIR="+root, "MISE_TRUSTED_CONFIG_PATHS=/", "MISE_OFFLINE=1")
	}
}

// extractMiseTools returns only the [tools] table of mise's config, whose [env] table often holds tokens.
func extractMiseTools(content []byte) string {
	var settings struct {
		Tools map[string]any `toml:"tools"`
	}
	if toml.Unmarshal(content, &settings) != nil {
		return ""
	}
	encodedSettings, _ := toml.Marshal(settings) // decoded values always encode
	return string(encodedSettings)
}

func (f *toolchainFinder) getDirectoryVariable(name, inHome string) string {
	if value := os.Getenv(name); filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return filepath.Join(f.home, inHome)
}

// setVariables keeps the value of a variable that an earlier directory on PATH has set.
func (f *toolchainFinder) setVariables(variables ...string) {
	for _, pair := range variables {
		name, _, _ := strings.Cut(pair, "=")
		if !slices.ContainsFunc(f.env, func(existingVariable string) bool {
			return strings.HasPrefix(existingVariable, name+"=")
		}) {
			f.env = append(f.env, pair)
		}
	}
}

func (f *toolchainFinder) inheritVariable(name string) {
	if value := os.Getenv(name); value != "" {
		f.setVariables(name + "=" + value)
	}
}

// matchGlob matches a pattern below root, whose own name is taken literally.
func matchGlob(root, pattern string) []string {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(root)
	paths, _ := filepath.Glob(filepath.Join(literal, pattern))
	return paths
}

func hasGlobMatch(root, pattern string) bool { return len(matchGlob(root, pattern)) > 0 }

func isExecutable(path string) bool {
	fileInfo, err := os.Stat(path)
	return err == nil && fileInfo.Mode().IsRegular() && fileInfo.Mode()&0o111 != 0
}
