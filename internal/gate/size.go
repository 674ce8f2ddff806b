package gate

import (
	"samovar/internal/config"
	"samovar/internal/evidence"
	"samovar/internal/git"
	"samovar/internal/project"
)

const (
	// lockFileLimitFactor multiplies max_changed_lines for lock files, where one new dependency can rewrite thousands
	// of lines.
	lockFileLimitFactor = 25
	// longLineBytes is the length above which a line counts toward max_binary_bytes.
	longLineBytes = 1000
)

func measureSize(changes []git.FileChange) evidence.Size {
	size := evidence.Size{Files: len(changes)}
	for _, file := range changes {
		size.Added += file.Added
		size.Deleted += file.Deleted
	}
	return size
}

func checkChangedLines(settings config.Project, changes []git.FileChange) *evidence.Failure {
	var lines, lockFileLines int
	for _, file := range changes {
		if project.IsLockFile(file.Path) {
			lockFileLines += file.Added + file.Deleted
		} else {
			lines += file.Added + file.Deleted
		}
	}
	if limit := settings.MaxChangedLines * lockFileLimitFactor; lockFileLines > limit {
		return newFailure(evidence.GateChangedLines, "The change adds or deletes %d lines of lock files; "+
			"the limit is %d, which is %d times max_changed_lines. "+
			"Update fewer dependencies, or raise project.max_changed_lines.",
			lockFileLines, limit, lockFileLimitFactor)
	}
	return checkLineCount(settings, lines)
}

func checkLineCount(settings config.Project, lines int) *evidence.Failure {
	if lines <= settings.MaxChangedLines {
		return nil
	}
	return newFailure(evidence.GateChangedLines, "The change adds or deletes %d lines; the limit is %d. "+
		"Make it smaller, split it, or raise project.max_changed_lines.", lines, settings.MaxChangedLines)
}

func checkBinaryBytes(settings config.Project, files []fileScan) *evidence.Failure {
	var total int64
	var names []string
	for _, scan := range files {
		if scan.opaqueBytes > 0 {
			total, names = total+scan.opaqueBytes, append(names, scan.path)
		}
	}
	if total <= settings.MaxBinaryBytes {
		return nil
	}
	return newFailure(evidence.GateBinaryBytes,
		"The change adds %d bytes in binary files or in lines longer than %d bytes (%s); the limit is %d. "+
			"Leave out what is generated, or raise project.max_binary_bytes.",
		total, longLineBytes, summarizeList(names), settings.MaxBinaryBytes)
}
