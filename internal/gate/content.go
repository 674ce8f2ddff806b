package gate

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"samovar/internal/evidence"
	"samovar/internal/git"
)

// maxConcurrentReads bounds how many files are in memory at once.
const maxConcurrentReads = 4

// fileScan is the result of scanning one changed file.
type fileScan struct {
	path string
	// opaqueBytes is the size of a binary file, or of the long lines that the change added to a text file.
	opaqueBytes int64
	secrets     []secret
}

// readFileOrEmpty returns the content of a file, or "" if tree has no such file or it exceeds git.MaxFileBytes.
func readFileOrEmpty(ctx context.Context, mirror *git.Mirror, tree, name string) (string, error) {
	data, err := mirror.ReadFile(ctx, tree, name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, git.ErrTooLarge) {
		return "", nil
	}
	return string(data), err
}

func (c candidateDiff) readOldContent(ctx context.Context, file git.FileChange) (string, error) {
	if file.Status == 'A' {
		return "", nil
	}
	return readFileOrEmpty(ctx, c.Request.Mirror, c.StartTreeish, getOldPath(file))
}

func (g *Gates) scanFiles(ctx context.Context, diff candidateDiff) ([]fileScan, error) {
	scans := make([]fileScan, len(diff.files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentReads)
	for i, file := range diff.files {
		if file.Status != 'D' {
			group.Go(func() (err error) {
				scans[i], err = g.scanFile(ctx, diff, file)
				return err
			})
		}
	}
	return scans, group.Wait()
}

func (g *Gates) scanFile(ctx context.Context, diff candidateDiff, file git.FileChange) (fileScan, error) {
	scan := fileScan{path: file.Path, secrets: g.scanner.findSecrets(file.Path)}
	if file.Mode == git.ModeSubmodule {
		return scan, nil
	}
	if (file.Binary && file.Status == 'A' || file.Size > git.MaxFileBytes) &&
		file.Size > diff.Request.Project.MaxBinaryBytes {
		scan.opaqueBytes = file.Size // over the limit, so it need not be read
		return scan, nil
	}
	data, err := diff.Request.Mirror.ReadFile(ctx, diff.Request.Tree, file.Path)
	if err != nil {
		return scan, err
	}
	content := string(data)
	scan.secrets = append(scan.secrets, g.scanner.findSecrets(content)...)
	newLongLines := countLongLines(content)
	if !file.Binary && len(newLongLines) == 0 {
		return scan, nil
	}
	oldContent, err := diff.readOldContent(ctx, file)
	if file.Binary {
		if oldContent != content {
			scan.opaqueBytes = int64(len(content))
		}
		return scan, err
	}
	oldLongLines := countLongLines(oldContent)
	for line, count := range newLongLines {
		scan.opaqueBytes += int64(len(line) * max(0, count-oldLongLines[line]))
	}
	return scan, err
}

func countLongLines(content string) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(content) {
		line = strings.TrimRight(line, "\r\n")
		if len(line) > longLineBytes {
			counts[line]++
		}
	}
	return counts
}

// checkSecrets rejects a secret that occurs more often in the changed files than before, so that an existing test key
// may stay or move.
func (g *Gates) checkSecrets(ctx context.Context, diff candidateDiff, files []fileScan) (*evidence.Failure, error) {
	addedSecrets := map[secret]int{}
	for _, file := range files {
		for _, match := range file.secrets {
			addedSecrets[match]++
		}
	}
	if len(addedSecrets) == 0 {
		return nil, nil
	}
	for _, file := range diff.files {
		if file.Status == 'A' {
			continue
		}
		oldContent, err := diff.readOldContent(ctx, file)
		if err != nil {
			return nil, err
		}
		for _, match := range slices.Concat(g.scanner.findSecrets(getOldPath(file)),
			g.scanner.findSecrets(oldContent)) {
			addedSecrets[match]--
		}
	}
	var locations []string
	for _, file := range files {
		for _, match := range file.secrets {
			if addedSecrets[match] > 0 {
				locations = append(locations, match.kind+" in "+file.path)
			}
		}
	}
	if len(locations) == 0 {
		return nil, nil
	}
	return newFailure(evidence.GateSecret,
		"The change adds %s. Take it out: read credentials from the environment, and let tests generate their keys.",
		summarizeList(locations)), nil
}

// checkConflictMarkers searches for conflict markers in the files that git could not merge, and follows renames.
func checkConflictMarkers(ctx context.Context, diff candidateDiff) (*evidence.Failure, error) {
	var unresolvedPaths []string
	for _, name := range diff.Conflicts {
		if i := slices.IndexFunc(diff.files, func(file git.FileChange) bool { return file.OldPath == name }); i >= 0 {
			name = diff.files[i].Path
		}
		content, err := readFileOrEmpty(ctx, diff.Request.Mirror, diff.Request.Tree, name)
		if err != nil {
			return nil, err
		}
		if hasConflictMarker(content) {
			unresolvedPaths = append(unresolvedPaths, name)
		}
	}
	if len(unresolvedPaths) == 0 {
		return nil, nil
	}
	return newFailure(evidence.GateConflictMarkers,
		"Conflict markers are left in %s. Resolve every conflict of the merge.",
		summarizeList(unresolvedPaths)), nil
}

// hasConflictMarker ignores "=======", which also underlines headings.
func hasConflictMarker(content string) bool {
	for line := range strings.Lines(content) {
		if marker, _, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " "); marker == "<<<<<<<" ||
			marker == "|||||||" || marker == ">>>>>>>" {
			return true
		}
	}
	return false
}
