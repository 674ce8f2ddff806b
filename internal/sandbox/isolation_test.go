//go:build !unit

package sandbox_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/testkit/sandboxtest"
)

func (s *conformanceSuite) testIsolation(t *testing.T) {
	otherDir := sandboxtest.CreateDirectory(t, map[string]string{"repository": "another"})
	instance := s.openSandbox(t, sandbox.Spec{Settings: config.Sandbox{Mounts: []string{s.sharedDir}}})
	output := func(script string) string { return sandboxtest.RequireOutput(t, instance, script) }

	require.Equal(t, "1000 agent\n", output("echo $(id -u) $(id -un)"))
	require.Equal(t, "CapInh:0\nCapPrm:0\nCapEff:0\nCapAmb:0\nNoNewPrivs:1\n",
		output(`grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status | sed -E 's/\s+0*(.)/\1/'`))
	require.NotContains(t, output("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true"), "daemon-secret")
	require.Equal(t, "0\n", output(`tail -n +2 /proc/net/route | wc -l`))

	// The operator's mount shows all but the daemon's own files.
	require.Equal(t, "for all\n", output("find "+s.sharedDir+" -type f | xargs cat"))
	for _, path := range []string{
		otherDir, s.stateDir + "/database", "/etc/shadow", "/etc/ssh", "/etc/ssl/private", "/run/user",
	} {
		output("test ! -e " + path)
	}
	for _, path := range []string{
		"/", "/usr", "/etc", "/etc/passwd", "/dev", "/.samovar/guest", "/proc/sys/kernel/core_pattern", "/proc/1/fd/1",
		s.sharedDir, s.sharedDir + "/public",
	} {
		output("test ! -w " + path)
	}
	output("touch ~/a /tmp/a /dev/shm/a /work/a")
	if s.backend.Name() == "bubblewrap" { // scratch data lies under state_dir, not in memory
		writtenPaths, err := filepath.Glob(s.stateDir + "/sandboxes/*/*/a")
		require.NoError(t, err)
		require.Len(t, writtenPaths, 4)
	}

	for _, path := range []string{"/", "/no/such/path"} {
		settings := s.settings
		settings.Mounts = []string{path}
		_, err := s.set.Check(t.Context(), settings)
		require.ErrorContains(t, err, fmt.Sprintf("sandbox.mounts lists %q", path))
	}
}

//nolint:lll // The lines of a multi-line fixture cannot be wrapped.
func (s *conformanceSuite) testMounts(t *testing.T) {
	dir := func() string {
		return sandboxtest.CreateDirectory(t, map[string]string{"sub/old": "old\n", "gone": "gone\n"})
	}
	scratch, writable, readOnly, privateDir := dir(), dir(), dir(), dir()
	modTime := time.Unix(1_600_000_000, 123_456_789)
	require.NoError(t, os.Chtimes(filepath.Join(scratch, "gone"), modTime, modTime))
	require.NoError(t, os.Chmod(privateDir, 0o700))
	instance := s.openSandbox(t, sandbox.Spec{Mounts: []sandbox.Mount{
		{Source: readOnly, Target: "/work/.git/objects"},
		{Source: scratch, Target: sandbox.Workdir, Mode: sandbox.Scratch},
		{Source: writable, Target: sandbox.Home + "/.cache/tool", Mode: sandbox.Writable},
		{Source: privateDir, Target: "/opt/private"},
		{Source: filepath.Join(readOnly, "gone"), Target: "/opt/file"},
	}})
	require.Equal(t, "1600000000.123456789\nold\nold\ngone\n",
		sandboxtest.RequireOutput(t, instance,
			"stat -c %.9Y gone; cat .git/objects/sub/old /opt/private/sub/old /opt/file"))
	sandboxtest.RequireOutput(t, instance, `set -e
		for f in .git/objects/sub/old /opt/private/sub/old /opt/private /opt/file; do test ! -w $f; done
		touch .git/index ~/.cache/other
		for d in /work ~/.cache/tool; do
			cd $d; echo new >sub/old; rm gone; echo made >made; chmod +x made; ln made hard; ln -s /etc/passwd link; touch -d @1600000000 made
		done`)
	require.NoError(t, instance.Close())

	require.Equal(t, map[string]string{"sub/old": "old\n", "gone": "gone\n"}, readTree(t, scratch))
	require.Equal(t, map[string]string{
		"sub/old": "new\n", "made": "+x made\n", "hard": "+x made\n", "link": "-> /etc/passwd",
	}, readTree(t, writable))
	fileInfo, err := os.Stat(filepath.Join(writable, "made"))
	require.NoError(t, err)
	require.Equal(t, int64(1_600_000_000), fileInfo.ModTime().Unix())
}

func readTree(t *testing.T, dir string) map[string]string {
	tree := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, fileInfo os.FileInfo, err error) error {
		if err != nil || fileInfo.IsDir() {
			return err
		}
		name := strings.TrimPrefix(path, dir+"/")
		if target, err := os.Readlink(path); err == nil {
			tree[name] = "-> " + target
			return nil
		}
		if fileInfo.Mode()&0o100 != 0 {
			tree[name] = "+x "
		}
		data, err := os.ReadFile(path)
		tree[name] += string(data)
		return err
	}))
	return tree
}

func (s *conformanceSuite) testNetwork(t *testing.T) {
	instance := s.openSandbox(t, sandbox.Spec{})
	countBody := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, "got %d", n)
	})
	const couldNotConnect = 7

	host := httptest.NewServer(countBody)
	defer host.Close()
	exitCode, output := sandboxtest.RunShell(t, instance, "curl -sS "+host.URL)
	require.Equal(t, couldNotConnect, exitCode, output)

	l, err := instance.Listen(t.Context())
	require.NoError(t, err)
	serveResult := make(chan error)
	go func() { serveResult <- (&http.Server{Handler: countBody, ReadHeaderTimeout: time.Minute}).Serve(l) }()
	url := "http://" + l.Addr().String()
	require.Equal(t, "got 3000000got 3000000",
		sandboxtest.RequireOutput(t, instance, "head -c 3000000 /dev/zero | curl -sS --data-binary @- "+url+" "+url))
	// Closed connections release their slots.
	require.Equal(t, "300\n", sandboxtest.RequireOutput(t, instance,
		"curl -sS -H 'Connection: close' '"+url+"/[1-300]' | grep -o got | wc -l"))

	require.NoError(t, l.Close())
	require.ErrorIs(t, <-serveResult, net.ErrClosed)
	require.Eventually(t, func() bool {
		exitCode, _ := sandboxtest.RunShell(t, instance, "curl -sS -m 1 "+url)
		return exitCode == couldNotConnect
	}, time.Minute, 10*time.Millisecond)
}
