package sandboxtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"
)

// imagePrograms is what ImportImage adds to the programs that a test asks for.
const imagePrograms = `sh bash env cat ls cp mv rm mkdir rmdir ln chmod touch head tail tr cut sort wc sleep
	id true false test grep sed find mkfifo dd stat readlink dirname basename uname setsid tee xargs`

// Docker is an engine of the test's own, with no network and no images.
type Docker struct {
	// Host is the value for DOCKER_HOST.
	Host   string
	Client *client.Client
	pid    int
}

// StartDocker runs dockerd until the test ends. That takes root, and scripts/interop/docker.sh.
func StartDocker(t testing.TB) *Docker {
	t.Helper()
	dir, err := os.MkdirTemp("", "dockerd") // t.TempDir is too long for a socket's name
	require.NoError(t, err)
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	settings := filepath.Join(dir, "daemon.json")
	require.NoError(t, os.WriteFile(settings, []byte("{}"), 0o600))
	d := &Docker{Host: "unix://" + dir + "/docker.sock"}
	// In namespaces of its own, the engine's mounts and processes all end with the
	// shell, which waits for its input to close: at clean-up, or if the test dies.
	// stopped below
	cmd := exec.Command("unshare", "--mount", "--pid", "--fork", "--mount-proc", "--propagation", "slave",
		"sh", "-c", `"$@" & read -r _`, "sh",
		"dockerd", "--host", d.Host, "--config-file", settings, "--data-root", dir+"/data", "--exec-root", dir+"/exec",
		"--pidfile", dir+"/pid",
		"--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false")
	cmd.Stdout, cmd.Stderr = log, log
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	d.pid = cmd.Process.Pid
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
		require.NoError(t, os.RemoveAll(dir))
	})

	d.Client, err = client.New(client.WithHost(d.Host))
	require.NoError(t, err)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if _, err := d.Client.Ping(t.Context(), client.PingOptions{}); err == nil {
			return d
		}
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("dockerd did not start (it needs root, and scripts/interop/docker.sh):\n%s", text)
		}
	}
}

// ImportImage imports an image made of this machine's shell, its basic tools and the
// named programs, each with its libraries.
func (d *Docker) ImportImage(t testing.TB, name string, programs ...string) {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.Chmod(root, 0o755))
	var paths []string
	for _, program := range slices.Concat(strings.Fields(imagePrograms), programs) {
		path, err := exec.LookPath(program)
		require.NoError(t, err)
		paths = append(paths, path)
	}
	for _, dir := range []string{"bin", "usr", "etc"} {
		require.NoError(t, os.Mkdir(filepath.Join(root, dir), 0o755))
	}
	require.NoError(t, os.Symlink("../bin", filepath.Join(root, "usr", "bin")))
	require.NoError(t, os.WriteFile(filepath.Join(root, "etc", "passwd"), []byte("root:x:0:0::/root:/bin/sh\n"), 0o644))
	runCommand(t, "cp", slices.Concat([]string{"-L", "-t", filepath.Join(root, "bin")}, paths)...)

	// The test binary is the guest, and under the race detector it needs libraries too.
	executablePath, err := os.Executable()
	require.NoError(t, err)
	// fails if one of them is static
	lddOutput, _ := exec.CommandContext(t.Context(), "ldd", append(paths, executablePath)...).Output()
	var libraries []string
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(lddOutput), -1) {
		libraries = append(libraries, match[1])
	}
	slices.Sort(libraries)
	runCommand(t, "cp", slices.Concat([]string{"-L", "--parents", "-t", root}, slices.Compact(libraries))...)

	archive := filepath.Join(t.TempDir(), "image.tar")
	runCommand(t, "tar", "-C", root, "-cf", archive, ".")
	runCommand(t, "docker", "--host", d.Host, "import", "--change", "ENV PATH=/bin", archive, name)
}

// HideDirectory makes a directory look empty to the engine alone, as if it ran on another machine.
func (d *Docker) HideDirectory(t testing.TB, dir string) {
	t.Helper()
	runCommand(t, "nsenter", "--mount", "--target", strconv.Itoa(d.pid), "mount", "-n", "-t", "tmpfs", "none", dir)
}

func runCommand(t testing.TB, program string, args ...string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	require.NoError(t, err, "%s: %s", program, out)
}
