package guest

import (
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"samovar/internal/sandbox/wire"
)

// writeTracker reports what may have been written under Workdir since the sandbox started. Paths are relative to
// Workdir.
type writeTracker interface {
	// isModified reports whether path may have been created, changed or removed. For a directory, false also applies to
	// everything below it.
	isModified(path string) bool
}

func newWriteTracker(skippedPaths map[string]bool) writeTracker {
	if _, err := os.Stat(wire.UpperDir); err == nil {
		return overlayTracker{}
	}
	s := snapshotTracker{}
	s.recordDirectory(".", skippedPaths)
	if len(s) > 0 {
		time.Sleep(10 * time.Millisecond) // one tick of the file system clock, so that a later write changes the ctime
	}
	return s
}

// overlayTracker checks the overlay's upper layer, so an unmodified directory costs one lstat.
type overlayTracker struct{}

func (overlayTracker) isModified(name string) bool {
	var stat unix.Stat_t
	return unix.Lstat(wire.UpperDir+"/"+name, &stat) != unix.ENOENT
}

// snapshotTracker holds the inode and ctime of each file at the start. No program can set a ctime.
type snapshotTracker map[string]fileVersion

type fileVersion struct {
	inode   uint64
	changed unix.Timespec
}

func readFileVersion(name string) (version fileVersion, isDir bool) {
	var stat unix.Stat_t
	if unix.Lstat(resolvePath(name), &stat) != nil {
		return fileVersion{}, false
	}
	return fileVersion{stat.Ino, stat.Ctim}, stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func (s snapshotTracker) recordDirectory(dir string, skippedPaths map[string]bool) {
	for _, name := range listDirectory(resolvePath(dir)) {
		if file := path.Join(dir, name); name != ".git" && !skippedPaths[file] {
			var isDir bool
			s[file], isDir = readFileVersion(file)
			if isDir {
				s.recordDirectory(file, skippedPaths)
			}
		}
	}
}

func (s snapshotTracker) isModified(name string) bool {
	currentVersion, isDir := readFileVersion(name)
	return isDir || currentVersion != s[name]
}

// getFileClockTime reads the clock that the kernel uses for file timestamps.
func getFileClockTime() (now unix.Timespec) {
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // it fails only for an unknown clock
	return now
}
