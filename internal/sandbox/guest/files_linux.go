package guest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"samovar/internal/sandbox/wire"
)

func resolvePath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(wire.Workdir, path)
}

// openRegular rejects pipes and devices, on which a read or write might never
// end, and /proc, through which the guest would open its own stream.
func openRegular(path string, flags int) (*os.File, int64, error) {
	f, err := os.OpenFile(path, flags|unix.O_NONBLOCK, 0o644)
	if err != nil {
		return nil, 0, err
	}
	var fileSystem unix.Statfs_t
	fileInfo, err := f.Stat()
	switch {
	case err != nil:
	case fileInfo.IsDir():
		err = fmt.Errorf("%s is a directory", path)
	case !fileInfo.Mode().IsRegular() || unix.Fstatfs(int(f.Fd()), &fileSystem) != nil ||
		fileSystem.Type == unix.PROC_SUPER_MAGIC:
		err = fmt.Errorf("%s is not a regular file", path)
	default:
		return f, fileInfo.Size(), nil
	}
	return nil, 0, errors.Join(err, f.Close())
}

func readFile(w io.Writer, path string, limit int64) error {
	f, size, err := openRegular(resolvePath(path), os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	if size > limit {
		return fmt.Errorf("%s is %w: %d bytes, and the limit is %d", path, errTooLarge, size, limit)
	}
	_, err = io.Copy(w, io.LimitReader(f, size))
	return err
}

func writeFile(path string, data []byte) error {
	path = resolvePath(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, _, err := openRegular(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// applyChanges applies the deletions first, so that a directory can replace a file and vice versa.
func applyChanges(changes []wire.Change) error {
	for _, change := range changes {
		if change.Deleted {
			if err := removePath(change.Path); err != nil {
				return err
			}
		}
	}
	for _, change := range changes {
		if !change.Deleted {
			if err := createEntry(change); err != nil {
				return err
			}
		}
	}
	return nil
}

func removePath(path string) error {
	if !isRealDirectory(filepath.Dir(path)) {
		return nil
	}
	if err := os.RemoveAll(resolvePath(path)); err != nil {
		return err
	}
	for dir := filepath.Dir(path); dir != "." && unix.Rmdir(resolvePath(dir)) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}

// isRealDirectory reports whether dir is reached without following a symlink.
func isRealDirectory(dir string) bool {
	resolvedPath, err := filepath.EvalSymlinks(resolvePath(dir))
	if err != nil || resolvedPath != resolvePath(dir) {
		return false
	}
	fileInfo, err := os.Stat(resolvedPath)
	return err == nil && fileInfo.IsDir()
}

// makeDirectory creates dir and its parents, and replaces any conflicting file or symlink.
func makeDirectory(dir string) error {
	if dir == "." || isRealDirectory(dir) {
		return nil
	}
	if err := makeDirectory(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Remove(resolvePath(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Mkdir(resolvePath(dir), 0o755)
}

func createEntry(change wire.Change) error {
	if change.Mode == wire.ModeSubmodule {
		return makeDirectory(change.Path)
	}
	path := resolvePath(change.Path)
	if err := errors.Join(makeDirectory(filepath.Dir(change.Path)), os.RemoveAll(path)); err != nil {
		return err
	}
	switch change.Mode {
	case wire.ModeSymlink:
		return os.Symlink(string(change.Data), path)
	case wire.ModeExecutable:
		return os.WriteFile(path, change.Data, 0o755)
	default:
		return os.WriteFile(path, change.Data, 0o644)
	}
}
