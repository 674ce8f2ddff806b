package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/hostfs"
	"samovar/internal/sandbox/wire"
)

// Start implements sandbox.Backend.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) (io.ReadWriteCloser, error) {
	stream, err := b.startContainer(ctx, spec)
	if err != nil && ctx.Err() == nil {
		if _, pingErr := b.client.Ping(ctx, client.PingOptions{}); pingErr != nil {
			err = fmt.Errorf("%w: %w", sandbox.ErrUnavailable, pingErr)
		}
	}
	return stream, err
}

func (b *Backend) startContainer(ctx context.Context, spec sandbox.Spec) (io.ReadWriteCloser, error) {
	operatorMounts, callerMounts, err := hostfs.ResolveMounts(spec)
	if err != nil {
		return nil, err
	}
	image, err := b.ensureImage(ctx, cmp.Or(spec.Settings.Image, spec.Image, defaultImage))
	if err != nil {
		return nil, err
	}
	guest, err := findGuestExecutable(image.Architecture)
	if err != nil {
		return nil, err
	}
	content := containerFiles{
		mounts: slices.Concat(operatorMounts, callerMounts, []sandbox.Mount{{Source: guest, Target: wire.Executable}}),
	}
	for _, mount := range operatorMounts {
		for _, mask := range hostfs.FindHiddenPaths(mount, b.hiddenPaths) {
			content.hiddenPaths = append(content.hiddenPaths, mask.Target)
		}
	}
	slices.SortStableFunc(content.mounts, func(mount, b sandbox.Mount) int {
		return strings.Compare(mount.Target, b.Target)
	})

	// If no image can be built, the files are copied into the container.
	if id, err := b.ensureCheckoutImage(ctx, image, spec.PersistentSources, content); err == nil {
		image.ID, content.inImage = id, content.listScratchMounts()
	}
	if !b.cannotBindMount.Load() {
		boundContent := content
		boundContent.bindMounts = slices.DeleteFunc(slices.Clone(content.mounts), func(mount sandbox.Mount) bool {
			return !content.canBindMount(mount)
		})
		if s, err := b.launchContainer(ctx, image.ID, spec.Settings, boundContent); err == nil ||
			len(boundContent.bindMounts) == 0 || ctx.Err() != nil {
			return s, err
		}
	}
	// A remote engine, or one that shares few directories, needs a copy of every mount.
	s, err := b.launchContainer(ctx, image.ID, spec.Settings, content)
	if err == nil {
		b.cannotBindMount.Store(true)
	}
	return s, err
}

// canBindMount reports whether the container's user can read the source of mount in place, and may see all of it.
func (c containerFiles) canBindMount(mount sandbox.Mount) bool {
	fileInfo, err := os.Stat(mount.Source)
	home, _ := os.UserHomeDir()
	isSharedWithEngine := runtime.GOOS == "linux" || hostfs.IsWithin(mount.Source, home)
	isNested := func(path string) bool { return path != mount.Target && hostfs.IsWithin(path, mount.Target) }
	return mount.Mode == sandbox.ReadOnly && err == nil && fileInfo.Mode()&0o004 != 0 && isSharedWithEngine &&
		!slices.ContainsFunc(c.hiddenPaths, func(path string) bool { return hostfs.IsWithin(path, mount.Target) }) &&
		!slices.ContainsFunc(c.mounts, func(otherMount sandbox.Mount) bool { return isNested(otherMount.Target) })
}

func (b *Backend) launchContainer(
	ctx context.Context, image string, settings config.Sandbox, content containerFiles,
) (_ io.ReadWriteCloser, err error) {
	dir, err := b.newDir()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = b.RemoveContainer(ctx, dir) // any remains are reaped later
		}
	}()
	// If the request were canceled, the container could be created after the cleanup.
	createdContainer, err := b.client.ContainerCreate(context.WithoutCancel(ctx), client.ContainerCreateOptions{
		Config: &container.Config{
			Image: image, Entrypoint: []string{wire.Executable, wire.Command}, WorkingDir: "/", Hostname: "sandbox",
			User: fmt.Sprintf("%d:%[1]d", sandbox.User), Env: b.inherited.Env,
			Labels: map[string]string{Label: dir.Path},
			// With StdinOnce, the guest reads EOF when the daemon dies.
			OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		},
		HostConfig: buildHostConfig(settings, content),
	})
	if err != nil {
		return nil, err
	}
	if err := b.copyIn(ctx, createdContainer.ID, image, content); err != nil {
		return nil, fmt.Errorf("copy files into the container: %w", err)
	}
	attachResult, err := b.client.ContainerAttach(ctx, createdContainer.ID, client.ContainerAttachOptions{
		Stream: true, Stdin: true, Stdout: true, Stderr: true,
	})
	if err != nil {
		return nil, err
	}
	if _, err := b.client.ContainerStart(ctx, createdContainer.ID, client.ContainerStartOptions{}); err != nil {
		attachResult.Close()
		return nil, err
	}
	r, w := io.Pipe()
	stream := &containerStream{
		PipeReader: r, Writer: attachResult.Conn, backend: b, dir: dir, id: createdContainer.ID, files: content,
		attached: attachResult.HijackedResponse,
	}
	go func() {
		stderr := hostfs.NewMessageBuffer()
		_, err := stdcopy.StdCopy(w, stderr, attachResult.Reader)
		stream.stderr.Store(hostfs.FormatMessage(stderr))
		_ = w.CloseWithError(err)
	}()
	return stream, nil
}

func buildHostConfig(settings config.Sandbox, content containerFiles) *container.HostConfig {
	host := &container.HostConfig{
		NetworkMode: "none",
		IpcMode:     container.IPCModePrivate,
		CapDrop:     []string{"ALL"},
		// SELinux would refuse every bound file, unless the operator's own were relabelled.
		SecurityOpt: []string{"no-new-privileges", "label=disable"},
		Init:        new(false),
		AutoRemove:  len(content.listWritableMounts()) == 0,
		LogConfig:   container.LogConfig{Type: "none"},
		ShmSize:     256 << 20,
	}
	// The guest enforces the limits and reports them. Control groups, if the engine has them, are a second limit.
	if mb := int64(settings.MemoryMB); mb > 0 {
		host.Memory = (mb + mb/4 + 256) << 20
		host.MemorySwap = host.Memory
	}
	if settings.Processes > 0 {
		host.PidsLimit = new(int64(wire.GetKernelTaskLimit(settings.Processes)))
	}
	for _, m := range content.bindMounts {
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: true,
		})
	}
	return host
}

// containerStream is a running container's standard input and output.
type containerStream struct {
	*io.PipeReader
	io.Writer
	backend  *Backend
	dir      *hostfs.Dir
	id       string
	files    containerFiles
	attached client.HijackedResponse
	// stderr is stored when the container's output ends, before a reader of the pipe sees that end.
	stderr atomic.Value
}

func (s *containerStream) Close() error {
	defer s.attached.Close()
	_ = s.PipeReader.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	return errors.Join(s.getGuestError(), s.copyOutWritable(ctx), s.stopContainer(ctx))
}

// stopContainer stops the container. It does not wait for an auto-removed container's files to be deleted.
func (s *containerStream) stopContainer(ctx context.Context) error {
	if len(s.files.listWritableMounts()) == 0 {
		if _, err := s.backend.client.ContainerKill(ctx, s.id, client.ContainerKillOptions{}); err == nil {
			return s.dir.Remove()
		}
	}
	return s.backend.RemoveContainer(ctx, s.dir)
}

func (s *containerStream) getGuestError() error {
	switch text, _ := s.stderr.Load().(string); {
	case text == "":
		return nil
	case strings.Contains(text, "no such file or directory") || strings.Contains(text, "GLIBC"):
		return fmt.Errorf("%s; the image cannot run this build of Samovar: build it with CGO_ENABLED=0", text)
	default:
		return errors.New(text)
	}
}

func (s *containerStream) copyOutWritable(ctx context.Context) error {
	writable := s.files.listWritableMounts()
	if len(writable) == 0 {
		return nil
	}
	if _, err := s.backend.client.ContainerStop(ctx, s.id, client.ContainerStopOptions{Timeout: new(0)}); err != nil {
		return err
	}
	for _, mount := range writable {
		if err := s.backend.copyOut(ctx, s.id, mount, s.files); err != nil {
			return fmt.Errorf("copy %s out of the container: %w", mount.Target, err)
		}
	}
	return nil
}
