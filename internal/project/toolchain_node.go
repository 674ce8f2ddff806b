package project

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

var nodeToolchain = &Toolchain{
	Name:           "Node",
	detect:         detectNode,
	Program:        "node",
	ListedPrograms: []string{"node", "npm"},
	FetchCommands:  []string{`npm (ci|install)( --(no-audit|no-fund|ignore-scripts))*`},

	Manifests: []string{"package.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc{,.yml}", ".nvmrc", ".node-version"},
	LockFiles: []string{
		"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "deno.lock",
	},
	RequiredLockFiles:  notApplicable,
	RewrittenManifests: notApplicable,
	LockInputs:         notApplicable,

	TestFiles: []string{
		"*{.test,.spec,-test,_test}.{js,jsx,mjs,cjs,ts,tsx,mts,cts}", "test{,s}.{js,mjs,cjs,ts}", "test-*.{js,mjs,cjs}",
		testDirectoryGlobs + "*.{js,jsx,mjs,cjs,ts,tsx}",
	},
	TestHelpers:      notApplicable,
	TestSupportFiles: []string{"{__tests__,__fixtures__,__mocks__,__snapshots__}/**"},
	CheckPrelude:     notApplicable,

	RunnerFiles: []string{
		"jest.{config,setup}.*", "vitest.{config,workspace,setup}.*", "vite.config.*", ".mocharc*", ".npmrc",
	},
	RunnerSettings: map[string]func(string) any{
		"package.json": func(content string) any { return parseNodeRunnerSettings(content) },
	},
	ScriptRunners: []ScriptRunner{{
		Programs: []string{"npm", "yarn", "pnpm", "bun"},
		FileName: "package.json",
		ExtractScripts: func(content string) string {
			return strings.Join(slices.Sorted(maps.Values(parseNodeRunnerSettings(content).Scripts)), "\n")
		},
	}},
	Interpreters: []string{"node", "tsx"},

	IgnorePatterns:  []string{"node_modules/", ".eslintcache", ".nyc_output/", "*.tsbuildinfo"},
	BuildOutputs:    notApplicable,
	FixturePatterns: []string{"node_modules/"},

	RegistryVariables: []string{
		`(?i:npm_config_registry)`, `YARN_(REGISTRY|NPM_REGISTRY_SERVER)`, `COREPACK_NPM_REGISTRY`,
	},
	CABundleVariables: []string{"NODE_EXTRA_CA_CERTS"},
	HostVariables:     []string{`NODENV_(ROOT|VERSION)`},
	// nvm, fnm and npm prefixes have this layout too.
	Installations: []Installation{{"lib/node_modules", "lib/node_modules include/node"}},
}

// installCorepackCommand provides the pnpm or Yarn version that package.json asks for.
const installCorepackCommand = `npm install --global --prefix "$HOME/node" corepack`

func detectNode(dir *treeReader) *detection {
	if !dir.hasAny("package.json") {
		return nil
	}
	content := dir.readText("package.json")
	var manifest struct {
		Scripts                                                               map[string]string
		Dependencies, DevDependencies, OptionalDependencies, PeerDependencies map[string]any
		Workspaces                                                            any
	}
	// The package manager reports an invalid file when the checks run.
	isInvalid := json.Unmarshal([]byte(content), &manifest) != nil
	dependencyCount := len(manifest.Dependencies) + len(manifest.DevDependencies) +
		len(manifest.OptionalDependencies) + len(manifest.PeerDependencies)
	detectedToolchain := &detection{image: "node:" + readPinnedVersion(dir, "lts", ".nvmrc", ".node-version")}
	packageManager := "npm"
	switch {
	case dir.hasAny("pnpm-lock.yaml"):
		packageManager, detectedToolchain.binDir = "pnpm", "node/bin"
		detectedToolchain.setup = []string{installCorepackCommand, "pnpm install --frozen-lockfile"}
		detectedToolchain.updateLocks = []string{
			installCorepackCommand, "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
		}
	case dir.hasAny("yarn.lock"):
		packageManager, detectedToolchain.binDir = "yarn", "node/bin"
		detectedToolchain.setup = []string{installCorepackCommand, "yarn install --frozen-lockfile"}
		detectedToolchain.updateLocks = []string{
			installCorepackCommand, "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install",
		}
	case manifest.Workspaces == nil && dependencyCount == 0:
	case dir.hasAny("package-lock.json", "npm-shrinkwrap.json"):
		detectedToolchain.setup = []string{"npm ci --no-audit --no-fund"}
		detectedToolchain.updateLocks = []string{
			"npm install --package-lock-only --ignore-scripts --omit-lockfile-registry-resolved --no-audit --no-fund",
		}
	default:
		detectedToolchain.setup = []string{"npm install --no-package-lock --no-audit --no-fund"}
	}
	if script := manifest.Scripts["test"]; isInvalid || script != "" && !strings.Contains(script, "no test specified") {
		detectedToolchain.checks = []string{packageManager + " test"}
	}
	// Installation runs the lifecycle scripts of the project and of its workspaces, which can read any file.
	lifecycleScripts := []string{"preinstall", "install", "postinstall", "prepublish", "prepare"}
	detectedToolchain.readsSources = manifest.Workspaces != nil ||
		dir.hasAny("pnpm-workspace.yaml", "binding.gyp", "patches") ||
		strings.Contains(content, `"file:`) ||
		slices.ContainsFunc(lifecycleScripts, func(name string) bool {
			return !slices.Contains([]string{"", "husky", "husky install"}, manifest.Scripts[name])
		})
	return detectedToolchain
}

// nodeRunnerSettings is the part of package.json that decides what the checks run.
type nodeRunnerSettings struct {
	Scripts          map[string]string
	Jest, Mocha, Ava any
}

func parseNodeRunnerSettings(content string) nodeRunnerSettings {
	var settings nodeRunnerSettings
	_ = json.Unmarshal([]byte(strings.TrimPrefix(content, "\ufeff")), &settings) // an invalid file has no settings
	return settings
}
