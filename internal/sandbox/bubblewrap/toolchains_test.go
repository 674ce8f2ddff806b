//go:build !unit

package bubblewrap_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/backends"
	"samovar/internal/testkit/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func TestToolchains_RunHostGo(t *testing.T) {
	instance := sandboxtest.Open(t, sandboxtest.NewBackend(t),
		sandbox.Spec{Settings: config.Sandbox{MemoryMB: 1024, Processes: 256}})
	require.NoError(t, instance.WriteFile(t.Context(), "main.go", []byte("package main\nfunc main(){println(1)}")))
	require.Equal(t, "package main\n\nfunc main() { println(1) }\n",
		sandboxtest.RequireOutput(t, instance,
			`go tool compile -o /tmp/main.o main.go && "$(go env GOROOT)/bin/gofmt" main.go`))
}

// The home directory has the layouts of the version managers, with scripts in place of programs.
func TestToolchains_MountHomeInstallationsWithoutSecrets(t *testing.T) {
	const secret = "SECRET"
	catScript := func(path string) string { return "#!/bin/sh\ncat " + path }
	catRelativeScript := func(path string) string {
		return catScript(`"$(dirname "$(readlink -f "$0")")/` + path + `"`)
	}
	home := sandboxtest.CreateDirectory(t, map[string]string{
		".pyenv/shims/python":         catScript(`"$PYENV_ROOT/versions/$(cat "$PYENV_ROOT/version")/lib/os.py"`),
		".pyenv/version":              "3",
		".pyenv/versions/3/lib/os.py": "python ",

		".nvm/versions/node/v22/lib/node_modules/npm/bin/npm-cli.js": catRelativeScript("../data"),
		".nvm/versions/node/v22/lib/node_modules/npm/data":           "npm ",
		".nvm/versions/node/v22/etc/npmrc":                           secret,

		".cargo/bin/rustup":               catScript(`"$RUSTUP_HOME/toolchains/stable/cargo"`),
		".rustup/toolchains/stable/cargo": "cargo ",
		".cargo/credentials.toml":         secret,

		".asdf/shims/mix":             catScript(`"$ASDF_DATA_DIR/installs/$(tr ' ' / </.tool-versions)/mix"`),
		".asdf/installs/elixir/1/mix": "mix ",
		".tool-versions":              "elixir 1",

		".local/share/mise/shims/deno": catScript(
			`"$MISE_DATA_DIR/installs/$(grep -o deno /etc/mise/config.toml)/data"`),
		".local/share/mise/installs/deno/data": "deno ",
		".config/mise/config.toml":             "[tools]\ndeno = '2'\n[env]\nTOKEN = '" + secret + "'\n",

		"conda/bin/ruby": catRelativeScript("../lib/ruby.so"), "conda/lib/ruby.so": "ruby ",
		"conda/conda-meta/history": secret, "conda/.condarc": secret,

		".local/share/pipx/venvs/poetry/bin/poetry":    catRelativeScript("../lib/poetry.py"),
		".local/share/pipx/venvs/poetry/lib/poetry.py": "poetry ",
		".local/share/pipx/venvs/poetry/pyvenv.cfg":    "",
		".local/share/keyring":                         secret,

		"bin/own": "#!/bin/sh\nprintf 'own '", "bin/samovar.yaml": secret, "lib/notes": secret,
		"Downloads/loose": "#!/bin/sh\nprintf 'loose '", "Downloads/letter": secret,
		"repository/bin/tool": "#!/bin/sh\nprintf 'tool '", "repository/lib/modules/source": secret,
		"repository/pkg/tool/main.go": secret, "repository/.env": secret,
		"another/bin/linked": "#!/bin/sh\nprintf linked", "another/bin/notes": secret,
		"state/bin/program": "#!/bin/sh\n" + secret, "script": "#!/bin/sh\n" + secret, ".ssh/id": secret,
	})
	for link, target := range map[string]string{
		".nvm/versions/node/v22/bin/npm": "../lib/node_modules/npm/bin/npm-cli.js",
		".cargo/bin/cargo":               "rustup",
		".local/bin/poetry":              home + "/.local/share/pipx/venvs/poetry/bin/poetry",
		"bin/linked":                     "../another/bin/linked",
		"bin/key":                        "../.ssh/id",
		"bin/home":                       "..",
		"bin/loop":                       "loop",
		"aliases/bin":                    "..",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, link)), 0o755))
		require.NoError(t, os.Symlink(target, filepath.Join(home, link)))
	}
	path := ".::"
	for dir := range strings.FieldsSeq(
		`.pyenv/shims .nvm/versions/node/v22/bin .cargo/bin .asdf/shims .local/share/mise/shims conda/bin
		.local/bin bin Downloads repository/bin state/bin aliases/bin missing . ..`) {
		path += home + "/" + dir + ":"
	}
	for name, value := range map[string]string{
		"HOME": home, "PATH": path + os.Getenv("PATH"), "RUSTUP_HOME": "", "XDG_CONFIG_HOME": "",
	} {
		t.Setenv(name, value)
	}
	// The daemon's real toolchains come later on PATH, and must not override these.
	backend, err := backends.New(backends.Options{
		StateDir: home + "/state", HiddenPaths: []string{home + "/bin/samovar.yaml"},
	}).Select(t.Context(), config.Sandbox{Kind: "bubblewrap"})
	require.NoError(t, err)
	instance := sandboxtest.Open(t, backend, sandbox.Spec{})

	require.Equal(t, "python npm cargo mix deno ruby poetry own loose tool linked",
		sandboxtest.RequireOutput(t, instance, "python; npm; cargo; mix; deno; ruby; poetry; own; loose; tool; linked"))
	_, matchingFiles := sandboxtest.RunShell(t, instance, "grep -rls "+secret+" "+home+" /etc/mise")
	require.Empty(t, matchingFiles)
	require.Empty(t, sandboxtest.RequireOutput(t, instance, "find "+home+" -type f -writable"))
}
