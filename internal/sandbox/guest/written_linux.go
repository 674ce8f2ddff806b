package guest

import (
	"errors"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"samovar/internal/sandbox/wire"
)

// sendTimestamp responds with the file system's time after its clock has advanced, so that every later write is newer.
func sendTimestamp(call *call) error {
	probeFile, err := os.CreateTemp("/tmp", ".samovar-mark")
	if err != nil {
		return err
	}
	defer os.Remove(probeFile.Name())
	defer probeFile.Close()
	initialInfo, err := probeFile.Stat()
	for now := initialInfo; err == nil && !now.ModTime().After(initialInfo.ModTime()); {
		time.Sleep(time.Millisecond)
		if _, err = probeFile.Write([]byte{0}); err == nil {
			now, err = probeFile.Stat()
		}
	}
	if err != nil {
		return err
	}
	return call.sendResult(strconv.FormatInt(initialInfo.ModTime().UnixNano(), 10))
}

// reportWritten sends the paths of the matching files below dir. It follows no symlink, and on an overlay enters only
// modified directories.
func (t *workTree) reportWritten(call *call, dir string) error {
	if errors.Is(unix.Access(dir, unix.W_OK), unix.EROFS) {
		return nil // a toolchain, or one of sandbox.mounts
	}
	entries, _ := os.ReadDir(dir) // a temporary directory may be gone by now
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		relativePath, inTree := strings.CutPrefix(file, wire.Workdir+"/")
		var err error
		switch {
		case entry.IsDir():
			if entry.Name() != ".git" && entry.Name() != "node_modules" &&
				(!inTree || t.writes.isModified(relativePath)) {
				err = t.reportWritten(call, file)
			}
		case entry.Type().IsRegular() && strings.HasSuffix(file, call.Suffix):
			if fileInfo, statErr := entry.Info(); statErr == nil && fileInfo.ModTime().UnixNano() > call.Since {
				err = call.sendFrame(wire.FrameFile, []byte(file))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
