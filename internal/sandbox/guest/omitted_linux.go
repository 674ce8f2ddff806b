package guest

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"samovar/internal/sandbox/wire"
)

// maxFilesPerDirectory is how many files of an omitted directory are listed. With more, only the directory is listed.
const maxFilesPerDirectory = 3

// reportOmitted sends the paths that were written since the start and that reportChanges leaves out, except those that
// match the request's Unreported patterns.
func (t *workTree) reportOmitted(call *call) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	scan, err := t.scanTree(call)
	if err != nil {
		return err
	}
	unreportedRules := parseIgnoreRules("", call.Unreported)
	for _, omittedPath := range scan.omitted {
		files := scan.collectWrittenFiles(nil, omittedPath, unreportedRules)
		if len(files) > maxFilesPerDirectory {
			files = []string{omittedPath + "/"}
		}
		for _, file := range files {
			if err := call.sendFrame(wire.FrameFile, []byte(file)); err != nil {
				return err
			}
		}
	}
	return nil
}

// collectWrittenFiles appends the omitted files at or below file, and stops after maxFilesPerDirectory+1.
func (s *treeScan) collectWrittenFiles(files []string, file string, unreportedRules ignoreRules) []string {
	var stat unix.Stat_t
	if len(files) > maxFilesPerDirectory || s.mounted[file] || s.included[file] ||
		!s.writes.isModified(file) || unix.Lstat(resolvePath(file), &stat) != nil {
		return files
	}
	fileType := stat.Mode & unix.S_IFMT
	switch {
	case unreportedRules.isIgnored(file, fileType == unix.S_IFDIR):
	case fileType == unix.S_IFREG || fileType == unix.S_IFLNK:
		// A snapshot has no record of what is in a .git, so the change time decides.
		if !strings.Contains(file+"/", "/.git/") || stat.Ctim.Nano() >= s.startTime.Nano() {
			files = append(files, file)
		}
	case fileType == unix.S_IFDIR:
		for _, name := range listDirectory(resolvePath(file)) {
			files = s.collectWrittenFiles(files, path.Join(file, name), unreportedRules)
		}
	}
	return files
}
