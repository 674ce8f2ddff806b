package hostfs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"samovar/internal/sandbox"
)

// ResolveMounts returns the operator's mounts and the caller's, with resolved sources and clean targets.
func ResolveMounts(spec sandbox.Spec) (operatorMounts, callerMounts []sandbox.Mount, err error) {
	for _, path := range slices.Sorted(slices.Values(spec.Settings.Mounts)) {
		path = filepath.Clean(path)
		if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
			return nil, nil, fmt.Errorf(
				"sandbox.mounts lists %q, which is not the absolute path of something that exists; "+
					"correct or remove it", path)
		}
		for _, reservedPath := range []string{sandbox.Workdir, sandbox.Home, "/tmp", "/proc", "/dev", "/etc"} {
			if IsWithin(reservedPath, path) {
				return nil, nil,
					fmt.Errorf("sandbox.mounts lists %q, which would cover the sandbox's own %s; "+
						"list what is needed inside it", path, reservedPath)
			}
		}
		operatorMounts = append(operatorMounts, sandbox.Mount{
			Source: ResolveSymlinks(path), Target: sandbox.MapHostPath(path),
		})
	}
	for _, mount := range spec.Mounts {
		if _, err := os.Stat(mount.Source); err != nil {
			return nil, nil, err
		}
		callerMounts = append(callerMounts, sandbox.Mount{
			Source: ResolveSymlinks(mount.Source), Target: filepath.Clean(mount.Target), Mode: mount.Mode,
		})
	}
	return slices.Compact(operatorMounts), callerMounts, nil
}

// FindHiddenPaths returns the outermost of hiddenPaths that mount would expose, each with its path in the sandbox.
func FindHiddenPaths(mount sandbox.Mount, hiddenPaths []string) (masks []sandbox.Mount) {
	for _, path := range hiddenPaths {
		isInside := func(otherPath string) bool {
			return otherPath != path && IsWithin(path, otherPath) && IsWithin(otherPath, mount.Source)
		}
		if !IsWithin(path, mount.Source) || slices.ContainsFunc(hiddenPaths, isInside) {
			continue
		}
		if _, err := os.Stat(path); err == nil {
			masks = append(masks, sandbox.Mount{
				Source: path, Target: filepath.Join(mount.Target, strings.TrimPrefix(path, mount.Source)),
			})
		}
	}
	return masks
}

// IsWithin reports whether a clean path is dir or lies below it.
func IsWithin(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// ResolveSymlinks resolves the symlinks of as much of a path as exists.
func ResolveSymlinks(path string) string {
	path, _ = filepath.Abs(path)
	if resolvedPath, err := filepath.EvalSymlinks(path); err == nil {
		return resolvedPath
	}
	return filepath.Join(ResolveSymlinks(filepath.Dir(path)), filepath.Base(path))
}

// PasswdEntry is the line of /etc/passwd for the sandbox's user.
func PasswdEntry() string {
	return fmt.Sprintf("agent:x:%d:%[1]d::%s:/bin/sh\n", sandbox.User, sandbox.Home)
}
