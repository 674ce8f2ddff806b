//go:build interop

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// runScript runs script in dir with args, and returns its output.
func runScript(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-euc", script, "bash"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, out)
	return strings.TrimSpace(string(out))
}

// deliverPullWithProgram takes the bug to its pull request with an installed program instead of the test build.
func deliverPullWithProgram(t *testing.T, program string) *testEnv {
	env := newTestEnvOn(t, sharedGitea)
	env.Binary = program
	issue := env.createBugIssue()
	env.runOnce()
	env.postComment(env.Maintainer, issue, "/approve")
	env.runOnce()
	env.requireCommentKinds(issue, "proposal pr_ready")
	require.Equal(t, strings.TrimSpace(fixedTotal), env.runGit("show", bugBranch+":total.sh"))
	return env
}

func TestInteropPackages_InstallRunAndPublish(t *testing.T) {
	const asRoot = `if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi`
	out, name := t.TempDir(), "samovar_1.2.3~rc.1_linux_"+runtime.GOARCH
	runScript(t, "..",
		`make packages VERSION=v1.2.3-rc.1 PLATFORMS="linux-$1" PACKAGES="$2" && CGO_ENABLED=0 go -C `+
			`packaging test .`, runtime.GOARCH, out)
	require.Equal(t, 3, strings.Count(runScript(t, out, "sha256sum --check SHA256SUMS"), ": OK"))
	require.Equal(t, "samovar v1.2.3-rc.1",
		runScript(t, t.TempDir(), `tar -xzf "$1" && */samovar version`, filepath.Join(out, name+".tar.gz")))
	rpm := runScript(t, out, `rpm --checksig "$1" && rpm --query --package --queryformat '%{VERSION}\n' --list "$1"`,
		name+".rpm")
	require.Contains(t, rpm, "1.2.3~rc.1\n")

	require.NoFileExists(t, "/usr/bin/samovar", "this test installs and removes the package: remove yours first")
	t.Cleanup(func() {
		runScript(t, out, asRoot, "dpkg", "--purge", "samovar")
		require.NoFileExists(t, "/usr/bin/samovar")
	})
	runScript(t, out, asRoot, "apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "-y", "--no-install-recommends",
		"./"+name+".deb")
	for _, path := range []string{
		"/usr/bin/samovar", "/usr/lib/systemd/user/samovar.service", "/usr/share/bash-completion/completions/samovar",
	} {
		require.FileExists(t, path)
		require.Contains(t, rpm, path)
	}
	require.Empty(t,
		runScript(t, out, "systemd-analyze verify /usr/lib/systemd/user/samovar.service 2>&1 | grep samovar || true"))
	env := deliverPullWithProgram(t, "/usr/bin/samovar")

	env.callAPI(env.Maintainer, "POST", "/tags", object{"tag_name": "v1.2.3-rc.1", "target": "main"}, nil)
	const publishScript = `RELEASE_TOKEN=$1 packaging/publish.sh "$2" "$3" v1.2.3-rc.1 "$4"`
	runScript(t, "..", "! "+publishScript, env.Bot.Token, env.URL, env.repo, filepath.Join(out, "missing"))
	runScript(t, "..", publishScript, env.Bot.Token, env.URL, env.repo, out)
	var releases []struct {
		Draft, Prerelease bool
		Assets            []struct {
			Name string
			Size int64
		}
	}
	env.callAPI(env.Maintainer, "GET", "/releases", nil, &releases)
	require.Len(t, releases, 1)
	require.False(t, releases[0].Draft)
	require.True(t, releases[0].Prerelease)
	require.Len(t, releases[0].Assets, 4)
	for _, asset := range releases[0].Assets {
		fileInfo, err := os.Stat(filepath.Join(out, asset.Name))
		require.NoError(t, err)
		require.Equal(t, fileInfo.Size(), asset.Size)
	}
}

func TestInteropGoInstall_WorksFromClone(t *testing.T) {
	dir := t.TempDir()
	runScript(t, "..", `git clone --quiet "file://$PWD" "$1/clone" && cd "$1/clone" &&
		CGO_ENABLED=0 GOBIN="$1/bin" go install -buildvcs=true ./cmd/samovar && cd .. && rm -rf clone`, dir)
	env := deliverPullWithProgram(t, filepath.Join(dir, "bin", "samovar"))
	require.Regexp(t, `^samovar v\d`, env.readOutput("version"))
}
