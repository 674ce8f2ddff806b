// Package docker isolates the guest in a temporary container, through the API of
// Docker or Podman.
//
// Writable files are copied in and out, not bind-mounted. That needs no shared directory and no matching user, so it
// also works on an engine that is rootless, remote, or in a virtual machine like Docker Desktop's.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
	"golang.org/x/sync/singleflight"

	"samovar/internal/sandbox/hostfs"
)

const (
	// Name is this backend's sandbox.kind.
	Name = "docker"
	// Label is on every container. Its value is the sandbox's directory under state_dir.
	Label = "samovar.sandbox"
	// defaultImage is for a project that names no image and has no known language.
	defaultImage = "buildpack-deps:stable"
	// markerFile is in the directory of each sandbox that may have a container.
	markerFile = "container"
)

// Backend starts containers.
type Backend struct {
	client          *client.Client
	engine          client.ServerVersionResult
	dirs            hostfs.DirPool
	hiddenPaths     []string
	inherited       hostfs.InheritedEnvironment
	passwdByImage   sync.Map    // maps an image ID to its /etc/passwd, with the sandbox's user
	cannotBindMount atomic.Bool // true if the engine cannot bind-mount this host's files
	imageBuilds     singleflight.Group
	failedBuilds    sync.Map // maps an image name to the time of its last failed build
}

// New connects to the engine at DOCKER_HOST, or else to the first of the default sockets that responds.
func New(ctx context.Context, dirs hostfs.DirPool, hiddenPaths []string) (*Backend, error) {
	var firstErr error
	for _, host := range listEngineHosts() {
		engineClient, engine, err := connectEngine(ctx, host)
		if err == nil {
			return &Backend{
				client: engineClient, engine: engine, dirs: dirs, hiddenPaths: hiddenPaths,
				inherited: hostfs.InheritEnvironment(),
			}, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, fmt.Errorf("%w; start Docker or Podman's API service, and check DOCKER_HOST",
		cmp.Or(firstErr, errors.New("there is no Docker socket")))
}

func listEngineHosts() (engineHosts []string) {
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return []string{host}
	}
	for _, socket := range []string{
		"/var/run/docker.sock", "$HOME/.docker/run/docker.sock", "$HOME/.docker/desktop/docker.sock",
		"$HOME/.colima/default/docker.sock", "$HOME/.orbstack/run/docker.sock", "$HOME/.rd/docker.sock",
		"$XDG_RUNTIME_DIR/docker.sock", "$XDG_RUNTIME_DIR/podman/podman.sock", "/run/podman/podman.sock",
	} {
		if _, err := os.Stat(os.ExpandEnv(socket)); err == nil {
			engineHosts = append(engineHosts, "unix://"+os.ExpandEnv(socket))
		}
	}
	return engineHosts
}

func connectEngine(
	ctx context.Context, host string,
) (engineClient *client.Client, engine client.ServerVersionResult, err error) {
	if engineClient, err = client.New(client.FromEnv, client.WithHost(host)); err != nil {
		return nil, engine, err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if engine, err = engineClient.ServerVersion(ctx, client.ServerVersionOptions{}); err != nil {
		return nil, engine, errors.Join(err, engineClient.Close())
	}
	return engineClient, engine, nil
}

// Name implements sandbox.Backend.
func (b *Backend) Name() string { return Name }

// Describe returns the engine's version and address. It fails if there is no guest executable for its architecture.
func (b *Backend) Describe() (string, error) {
	_, err := findGuestExecutable(b.engine.Arch)
	return fmt.Sprintf("engine %s at %s", b.engine.Version, b.client.DaemonHost()), err
}

// ensureImage finds an image, and pulls it if it is missing.
func (b *Backend) ensureImage(ctx context.Context, name string) (client.ImageInspectResult, error) {
	image, err := b.client.ImageInspect(ctx, name)
	if !errdefs.IsNotFound(err) {
		return image, err
	}
	pullProgress, err := b.client.ImagePull(ctx, name, client.ImagePullOptions{})
	if err == nil {
		defer pullProgress.Close()
		err = pullProgress.Wait(ctx)
	}
	if err != nil {
		return image, fmt.Errorf(
			"pull the image %s: %w; correct sandbox.image or, if it needs a login, pull it yourself", name, err)
	}
	return b.client.ImageInspect(ctx, name)
}

// findGuestExecutable returns the guest executable for arch. It prefers the static Linux build next to this executable.
func findGuestExecutable(arch string) (string, error) {
	ownExecutable, err := os.Executable()
	if err != nil {
		return "", err
	}
	ownExecutable = hostfs.ResolveSymlinks(ownExecutable)
	siblingExecutable := filepath.Join(filepath.Dir(ownExecutable), "samovar-linux-"+arch)
	if _, err := os.Stat(siblingExecutable); err == nil {
		return hostfs.ResolveSymlinks(siblingExecutable), nil
	}
	if runtime.GOOS == "linux" && runtime.GOARCH == arch {
		return ownExecutable, nil
	}
	return "", fmt.Errorf("containers need Samovar's Linux build; make it with: "+
		"CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %s ./cmd/samovar", arch, siblingExecutable)
}

// newDir creates the directory of a new container.
func (b *Backend) newDir() (*hostfs.Dir, error) {
	dir, err := b.dirs.New()
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir.Path, markerFile), nil, 0o600); err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	return dir, nil
}

// IsContainerDirectory reports whether a sandbox's directory belonged to a container.
func IsContainerDirectory(dir *hostfs.Dir) bool {
	_, err := os.Stat(filepath.Join(dir.Path, markerFile))
	return err == nil
}

// RemoveContainer removes the container of dir, if any, and then dir. If the engine fails, dir stays so that Reap
// retries.
func (b *Backend) RemoveContainer(ctx context.Context, dir *hostfs.Dir) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	list, err := b.client.ContainerList(ctx, client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", Label+"="+dir.Path),
	})
	for _, c := range list.Items {
		_, removeErr := b.client.ContainerRemove(ctx, c.ID,
			client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		// a conflict means that auto-removal is in progress
		if !errdefs.IsNotFound(removeErr) && !errdefs.IsConflict(removeErr) {
			err = errors.Join(err, removeErr)
		}
	}
	if err != nil {
		dir.Release()
		return err
	}
	return dir.Remove()
}
