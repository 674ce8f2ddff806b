// Package backends selects the sandbox backend that the settings specify.
package backends

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/bubblewrap"
	"samovar/internal/sandbox/docker"
	"samovar/internal/sandbox/hostfs"
)

// Options locates the daemon's own files.
type Options struct {
	// StateDir contains the directory for the sandboxes' scratch data. It is hidden from sandboxes.
	StateDir string
	// HiddenPaths lists paths that stay invisible even inside a toolchain or one of sandbox.mounts.
	HiddenPaths []string
}

// Set holds the backends, each initialized at its first use. It is safe for concurrent use.
type Set struct {
	dirs        hostfs.DirPool
	hiddenPaths []string

	mu         sync.Mutex
	bubblewrap *bubblewrap.Backend
	docker     *docker.Backend
	auto       sandbox.Backend
}

// New returns a Set. It probes no backend.
func New(options Options) *Set {
	stateDir := hostfs.ResolveSymlinks(options.StateDir)
	s := &Set{dirs: hostfs.DirPool(filepath.Join(stateDir, "sandboxes")), hiddenPaths: []string{stateDir}}
	for _, path := range options.HiddenPaths {
		if path != "" {
			s.hiddenPaths = append(s.hiddenPaths, hostfs.ResolveSymlinks(path))
		}
	}
	return s
}

// Select returns the backend for settings.Kind. "auto" selects bubblewrap, or else Docker.
func (s *Set) Select(ctx context.Context, settings config.Sandbox) (sandbox.Backend, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch settings.Kind {
	case bubblewrap.Name:
		return s.getBubblewrap(ctx)
	case docker.Name:
		return s.getDocker(ctx)
	case "auto", "":
		return s.selectAuto(ctx)
	}
	return nil, fmt.Errorf("sandbox.kind is %q; use auto, bubblewrap or docker", settings.Kind)
}

func (s *Set) selectAuto(ctx context.Context) (sandbox.Backend, error) {
	if s.auto != nil {
		return s.auto, nil
	}
	var bubblewrapErr, dockerErr error
	if s.auto, bubblewrapErr = s.getBubblewrap(ctx); bubblewrapErr == nil || ctx.Err() != nil {
		return s.auto, bubblewrapErr
	}
	if s.auto, dockerErr = s.getDocker(ctx); dockerErr != nil {
		return nil,
			fmt.Errorf("no sandbox works here, and agents never run without one. Either bubblewrap: %w. Or Docker: %w",
				bubblewrapErr, dockerErr)
	}
	return s.auto, nil
}

func (s *Set) getBubblewrap(ctx context.Context) (_ sandbox.Backend, err error) {
	if s.bubblewrap == nil {
		if s.bubblewrap, err = bubblewrap.New(ctx, s.dirs, s.hiddenPaths); err != nil {
			return nil, err
		}
	}
	return s.bubblewrap, nil
}

func (s *Set) getDocker(ctx context.Context) (_ sandbox.Backend, err error) {
	if s.docker == nil {
		if s.docker, err = docker.New(ctx, s.dirs, s.hiddenPaths); err != nil {
			return nil, err
		}
	}
	return s.docker, nil
}

// Reap removes the leftovers of sandboxes whose process has died. What it cannot remove stays for the next call.
func (s *Set) Reap(ctx context.Context) {
	for _, dir := range s.dirs.ListAbandoned() {
		if !docker.IsContainerDirectory(dir) {
			_ = dir.Remove()
		} else if engine, err := s.Select(ctx, config.Sandbox{Kind: docker.Name}); err == nil {
			_ = engine.(*docker.Backend).RemoveContainer(ctx, dir)
		} else {
			dir.Release()
		}
	}
}

// RemoveCachedImages removes the images that were built from a [sandbox.Spec]'s PersistentSources which no longer
// exists.
func (s *Set) RemoveCachedImages(ctx context.Context) error {
	s.mu.Lock()
	engine := s.docker
	s.mu.Unlock()
	if engine == nil {
		return nil
	}
	return engine.RemoveStaleImages(ctx)
}
