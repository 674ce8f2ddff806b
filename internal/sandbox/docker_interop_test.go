//go:build interop

package sandbox_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/backends"
	"samovar/internal/sandbox/docker"
	"samovar/internal/testkit/sandboxtest"
)

func TestInteropDocker_Conformance(t *testing.T) {
	engine := sandboxtest.StartDocker(t)
	engine.ImportImage(t, "shell", "curl")
	t.Setenv("DOCKER_HOST", engine.Host)
	listContainers := func() []container.Summary {
		list, err := engine.Client.ContainerList(t.Context(), client.ContainerListOptions{All: true})
		require.NoError(t, err)
		return list.Items
	}
	s := newSuite(t, config.Sandbox{Kind: docker.Name, Image: "shell"})
	s.runAll(t)
	require.Eventually(t, func() bool { return len(listContainers()) == 0 }, time.Minute, 50*time.Millisecond)

	t.Run("container has its label and control group limits", func(t *testing.T) {
		sandboxtest.Open(t, s.backend, sandbox.Spec{
			Image: "shell", Settings: config.Sandbox{MemoryMB: 1024, Processes: 100},
		})
		require.Len(t, listContainers(), 1)
		containerInfo, err := engine.Client.ContainerInspect(t.Context(), listContainers()[0].ID,
			client.ContainerInspectOptions{})
		require.NoError(t, err)
		require.Contains(t, containerInfo.Container.Config.Labels[docker.Label], s.stateDir)
		require.EqualValues(t, 1536<<20, containerInfo.Container.HostConfig.Memory)
		require.EqualValues(t, 564, *containerInfo.Container.HostConfig.PidsLimit)
	})

	t.Run("auto falls back to Docker", func(t *testing.T) {
		t.Setenv("PATH", t.TempDir())
		detail, err := backends.New(backends.Options{StateDir: t.TempDir()}).Check(t.Context(),
			config.Sandbox{Kind: "auto", Image: "shell"})
		require.NoError(t, err)
		require.Regexp(t, `^docker, engine \d.*, image shell; tools: none$`, detail)
	})

	t.Run("an engine that cannot see the host's files gets copies", func(t *testing.T) {
		// The engine has its own mount namespace, so only the engine loses the hidden directory.
		parent := sandboxtest.CreateDirectory(t, map[string]string{"tools/file": "copied\n"})
		engine.HideDirectory(t, parent)
		backend, err := backends.New(backends.Options{StateDir: t.TempDir()}).Select(t.Context(), s.settings)
		require.NoError(t, err)
		instance := sandboxtest.Open(t, backend, sandbox.Spec{
			Image: "shell", Mounts: []sandbox.Mount{{Source: parent + "/tools", Target: "/opt/tools"}},
		})
		require.Equal(t, "copied\n",
			sandboxtest.RequireOutput(t, instance, "test ! -w /opt/tools/file && cat /opt/tools/file"))
	})

	t.Run("a persistent checkout is cached as an image until it is deleted", func(t *testing.T) {
		backendSet := backends.New(backends.Options{StateDir: t.TempDir()})
		backend, err := backendSet.Select(t.Context(), s.settings)
		require.NoError(t, err)
		countImages := func() int {
			list, err := engine.Client.ImageList(t.Context(),
				client.ImageListOptions{Filters: client.Filters{}.Add("label", docker.SourceLabel)})
			require.NoError(t, err)
			return len(list.Items)
		}
		engine.ImportImage(t, "newer")
		// The second name is a whiteout in an image layer, so that checkout is copied instead.
		for _, name := range []string{"file", ".wh.file"} {
			persistentDir := sandboxtest.CreateDirectory(t, map[string]string{
				"work/" + name: "as it was\n", "work/large": strings.Repeat("x", 32<<20),
			})
			spec := sandbox.Spec{
				Image: "shell", PersistentSources: persistentDir,
				Mounts: []sandbox.Mount{
					{Source: persistentDir + "/work", Target: sandbox.Workdir, Mode: sandbox.Scratch},
				},
			}
			for range 2 {
				instance := sandboxtest.Open(t, backend, spec)
				require.Equal(t, "as it was\n", sandboxtest.RequireOutput(t, instance,
					"test ! -e new && cat "+name+" && echo changed | tee new >"+name))
				changes, err := instance.ListChanges(t.Context(), nil, 1000)
				require.NoError(t, err)
				require.Len(t, changes, 2)
				require.NoError(t, instance.Close())
				require.NoError(t, backendSet.RemoveCachedImages(t.Context()))
				require.Equal(t, map[string]int{"file": 1}[name], countImages())
			}
			require.Eventually(t, func() bool { return len(listContainers()) == 0 }, time.Minute, 50*time.Millisecond)
			spec.Image = "newer"
			require.NoError(t, sandboxtest.Open(t, backend, spec).Close())
			require.Equal(t, map[string]int{"file": 1}[name], countImages(), "the copy on the earlier base is dropped")
			require.NoError(t, os.RemoveAll(persistentDir))
			require.Eventually(t, func() bool {
				return backendSet.RemoveCachedImages(t.Context()) == nil && countImages() == 0
			}, time.Minute, 50*time.Millisecond)
		}
	})

	t.Run("an unreachable engine gives ErrUnavailable", func(t *testing.T) {
		relay := httptest.NewServer(&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
			Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return engine.Client.Dialer()(ctx)
			}},
		})
		t.Setenv("DOCKER_HOST", "tcp://"+relay.Listener.Addr().String())
		backend, err := backends.New(backends.Options{StateDir: t.TempDir()}).Select(t.Context(), s.settings)
		require.NoError(t, err)
		relay.Close()
		_, err = sandbox.Open(t.Context(), backend, sandbox.Spec{Image: "shell"})
		require.ErrorIs(t, err, sandbox.ErrUnavailable)
	})

	t.Run("a missing image is pulled", func(t *testing.T) {
		name := serveImage(t, engine, "shell")
		instance := sandboxtest.Open(t, s.backend, sandbox.Spec{Image: name})
		require.Equal(t, "pulled\n", sandboxtest.RequireOutput(t, instance, "echo pulled"))

		_, err := sandbox.Open(t.Context(), s.backend, sandbox.Spec{Image: name + "-unknown"})
		require.ErrorContains(t, err, "correct sandbox.image")
	})
}

// serveImage offers an image's files from a registry on loopback, and returns its name there.
func serveImage(t *testing.T, engine *sandboxtest.Docker, image string) string {
	script := `export DOCKER_HOST=$0; id=$(docker create $1 true); docker export $id; docker rm $id >&2`
	layer, err := exec.CommandContext(t.Context(), "sh", "-c", script, engine.Host, image).Output()
	require.NoError(t, err)
	blobs := map[string][]byte{}
	store := func(data []byte) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
		blobs["/v2/shell/blobs/"+digest] = data
		return digest
	}
	settings := fmt.Appendf(nil,
		`{"os":"linux","architecture":%q,"config":{},"rootfs":{"type":"layers","diff_ids":[%q]}}`, runtime.GOARCH,
		store(layer))
	const kind = "application/vnd.oci.image."
	manifest := fmt.Appendf(nil,
		`{"schemaVersion":2,"mediaType":%q,"config":{"mediaType":%q,"size":%d,"digest":%q},`+
			`"layers":[{"mediaType":%q,"size":%d,"digest":%q}]}`,
		kind+"manifest.v1+json", kind+"config.v1+json", len(settings), store(settings), kind+"layer.v1.tar",
		len(layer), store(layer))
	blobs["/v2/"], blobs["/v2/shell/manifests/1"], blobs["/v2/shell/manifests/"+store(manifest)] = nil, manifest,
		manifest
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, ok := blobs[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", kind+"manifest.v1+json")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}))
	t.Cleanup(registry.Close)
	return registry.Listener.Addr().String() + "/shell:1"
}
