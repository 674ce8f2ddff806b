// Package hostfs has the host-side code that the sandbox backends share: working directories that are removed after a
// crash, mounts, and the environment that a sandbox inherits from the daemon.
package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// DirPool is the directory that holds a working directory for each sandbox.
type DirPool string

// Dir is one sandbox's working directory. Its process holds a lock on it.
type Dir struct {
	Path string
	lock *flock.Flock
}

// New creates a working directory.
func (d DirPool) New() (*Dir, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	// The parent's lock keeps ListAbandoned from seeing the directory before it is locked.
	parent := newDirectoryLock(string(d))
	if err := parent.RLock(); err != nil {
		return nil, err
	}
	defer parent.Close()
	path, err := os.MkdirTemp(string(d), "")
	if err != nil {
		return nil, err
	}
	dir := &Dir{path, newDirectoryLock(path)}
	return dir, dir.lock.Lock()
}

// ListAbandoned returns, locked, the directories of processes that have died.
func (d DirPool) ListAbandoned() (dirs []*Dir) {
	parent := newDirectoryLock(string(d))
	if parent.Lock() != nil {
		return nil
	}
	defer parent.Close()
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		path := filepath.Join(string(d), entry.Name())
		lock := newDirectoryLock(path)
		if isAbandoned, _ := lock.TryLock(); isAbandoned {
			dirs = append(dirs, &Dir{path, lock})
		}
	}
	return dirs
}

func newDirectoryLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// Remove deletes the directory.
func (d *Dir) Remove() error {
	return errors.Join(RemoveAll(d.Path), d.lock.Close())
}

// RemoveAll also removes directories without write permission, such as Go's module cache.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// Release unlocks the directory and leaves it for a later cleanup.
func (d *Dir) Release() { _ = d.lock.Close() }
