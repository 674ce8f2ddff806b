package guest

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"samovar/internal/sandbox/wire"
)

// maxIgnoreFileBytes is the size above which an ignore file is not read.
const maxIgnoreFileBytes = 4 << 20

// workTree compares Workdir with a git tree, without git.
type workTree struct {
	mu        sync.Mutex
	mounted   map[string]bool
	writes    writeTracker
	baseline  []wire.Entry // sorted by path
	startTime unix.Timespec
}

func newWorkTree(mounts []string) *workTree {
	mountedPaths := map[string]bool{}
	for _, target := range mounts {
		if relativePath, ok := strings.CutPrefix(path.Clean(target), wire.Workdir+"/"); ok {
			mountedPaths[relativePath] = true
		}
	}
	return &workTree{mounted: mountedPaths, writes: newWriteTracker(mountedPaths), startTime: getFileClockTime()}
}

func (t *workTree) reportChanges(call *call) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	scan, err := t.scanTree(call)
	if err != nil {
		return err
	}
	slices.SortFunc(scan.changes, func(change, b wire.Change) int { return strings.Compare(change.Path, b.Path) })
	for _, change := range scan.changes {
		if err := call.sendFrame(wire.FrameFile, fmt.Appendf(nil, "%o %s", change.Mode, change.Path)); err != nil {
			return err
		}
		if len(change.Data) > 0 {
			if err := call.sendFrame(wire.FrameData, change.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

type treeScan struct {
	*workTree
	maxBytes, usedBytes int64
	// namesOnly skips the reading of files, and so leaves changes incomplete.
	namesOnly bool
	changes   []wire.Change
	// included are the files that were compared, and omitted the outermost written paths that were not.
	included map[string]bool
	omitted  []string
}

// scanTree compares Workdir with the request's baseline. The caller holds t.mu.
func (t *workTree) scanTree(call *call) (*treeScan, error) {
	if !call.SameBaseline {
		t.baseline = call.Baseline
		slices.SortFunc(t.baseline, func(a, b wire.Entry) int { return strings.Compare(a.Path, b.Path) })
	}
	scan := &treeScan{
		workTree: t, maxBytes: call.Max, namesOnly: call.Op == wire.OpOmitted, included: map[string]bool{},
	}
	if err := scan.compareDirectory("", t.baseline, readIgnoreFile(nil, "", ".git/info/exclude"), false); err != nil {
		return nil, err
	}
	for _, file := range call.Include {
		if scan.canInclude(file) {
			if err := scan.compareFile(file, wire.Entry{}); err != nil {
				return nil, err
			}
		}
	}
	return scan, nil
}

// canInclude reports whether file is a new file or symlink that the scan has skipped,
// outside submodules and other mounts.
func (s *treeScan) canInclude(file string) bool {
	for name := file; name != "."; name = path.Dir(name) {
		index, isTracked := slices.BinarySearchFunc(s.baseline, name, func(e wire.Entry, name string) int {
			return strings.Compare(e.Path, name)
		})
		if s.mounted[name] || isTracked && (name == file || s.baseline[index].Mode == wire.ModeSubmodule) {
			return false
		}
	}
	fileInfo, err := os.Lstat(resolvePath(file))
	return !s.included[file] && err == nil && fileInfo.Mode().Type()&^fs.ModeSymlink == 0 &&
		isRealDirectory(path.Dir(file))
}

// compareDirectory compares the directory prefix, which is empty or ends in a slash, with tracked, the baseline's
// entries below it. If ignored is true, only those entries are compared.
func (s *treeScan) compareDirectory(
	prefix string, trackedEntries []wire.Entry, rules ignoreRules, isParentIgnored bool,
) error {
	entries, err := os.ReadDir(resolvePath(prefix))
	if err != nil {
		return err
	}
	rules = readIgnoreFile(rules, prefix, prefix+".gitignore")
	directEntries, nestedEntries := splitEntries(prefix, trackedEntries)
	for _, entry := range entries {
		name, file := entry.Name(), prefix+entry.Name()
		baselineEntry, isTracked := directEntries[name]
		childEntries := nestedEntries[name]
		switch {
		case file == ".git" || s.mounted[file] || !s.writes.isModified(file):
			delete(directEntries, name)
			delete(nestedEntries, name)
		case strings.EqualFold(name, ".git") || entry.IsDir() && baselineEntry.Mode == wire.ModeSubmodule:
			delete(directEntries, name)
			delete(nestedEntries, name)
			s.omitted = append(s.omitted, file)
		case entry.IsDir():
			delete(nestedEntries, name)
			if isIgnored := isParentIgnored || rules.isIgnored(file, true); !isIgnored || len(childEntries) > 0 {
				err = s.compareDirectory(file+"/", childEntries, rules, isIgnored)
			} else {
				s.omitted = append(s.omitted, file)
			}
		case entry.Type()&^fs.ModeSymlink != 0: // git cannot store pipes and sockets
		case isTracked || !isParentIgnored && !rules.isIgnored(file, false):
			delete(directEntries, name)
			err = s.compareFile(file, baselineEntry)
		default:
			s.omitted = append(s.omitted, file)
		}
		if err != nil {
			return err
		}
	}
	for _, baselineEntry := range directEntries {
		s.addDeletion(baselineEntry)
	}
	for _, entries := range nestedEntries {
		for _, baselineEntry := range entries {
			s.addDeletion(baselineEntry)
		}
	}
	return nil
}

// splitEntries splits tracked, which is sorted, into the entries directly in prefix and those below each subdirectory.
func splitEntries(
	prefix string, trackedEntries []wire.Entry,
) (directEntries map[string]wire.Entry, nestedEntries map[string][]wire.Entry) {
	directEntries, nestedEntries = map[string]wire.Entry{}, map[string][]wire.Entry{}
	for len(trackedEntries) > 0 {
		name, _, isNested := strings.Cut(trackedEntries[0].Path[len(prefix):], "/")
		n := 1
		if isNested {
			// '0' follows '/', so this is the first path past the subdirectory.
			n, _ = slices.BinarySearchFunc(trackedEntries, prefix+name+"0", func(e wire.Entry, end string) int {
				return strings.Compare(e.Path, end)
			})
			nestedEntries[name] = trackedEntries[:n]
		} else {
			directEntries[name] = trackedEntries[0]
		}
		trackedEntries = trackedEntries[n:]
	}
	return directEntries, nestedEntries
}

func (s *treeScan) addDeletion(baselineEntry wire.Entry) {
	// A submodule that was never checked out has not been deleted.
	if baselineEntry.Mode != wire.ModeSubmodule || s.writes.isModified(baselineEntry.Path) {
		s.changes = append(s.changes, wire.Change{Path: baselineEntry.Path, Deleted: true})
	}
}

func (s *treeScan) compareFile(file string, baselineEntry wire.Entry) error {
	s.included[file] = true
	if s.namesOnly {
		return nil
	}
	content, size, mode, err := openBlob(resolvePath(file))
	if os.IsNotExist(err) { // a process in the background has just removed it
		if baselineEntry.Path != "" {
			s.addDeletion(baselineEntry)
		}
		return nil
	} else if err != nil {
		return err
	}
	defer content.Close()
	if mode == baselineEntry.Mode &&
		computeBlobID(io.NewSectionReader(content, 0, size), size, len(baselineEntry.Blob)) == baselineEntry.Blob {
		return nil
	}
	s.usedBytes += size
	if s.usedBytes > s.maxBytes {
		return fmt.Errorf("the changed files are %w: %s takes them past %d bytes", errTooLarge, file, s.maxBytes)
	}
	data, err := io.ReadAll(io.NewSectionReader(content, 0, size))
	s.changes = append(s.changes, wire.Change{Path: file, Mode: mode, Data: data})
	return err
}

type blob interface {
	io.ReaderAt
	io.Closer
}

type linkTarget struct{ *strings.Reader }

func (linkTarget) Close() error { return nil }

// openBlob opens what git would store for a file or symlink.
func openBlob(file string) (content blob, size int64, mode uint32, err error) {
	fileInfo, err := os.Lstat(file)
	if err != nil {
		return nil, 0, 0, err
	}
	if fileInfo.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(file)
		return linkTarget{strings.NewReader(target)}, int64(len(target)), wire.ModeSymlink, err
	}
	mode = wire.ModeFile
	if fileInfo.Mode()&0o100 != 0 {
		mode = wire.ModeExecutable
	}
	content, size, err = openRegular(file, os.O_RDONLY)
	return content, size, mode, err
}

// computeBlobID returns git's object ID for content. hexDigits selects SHA-1 or SHA-256.
func computeBlobID(content io.Reader, size int64, hexDigits int) string {
	h := sha1.New()
	if hexDigits == 2*sha256.Size {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", size)
	_, _ = io.Copy(h, io.LimitReader(content, size)) // a short read gives another id, and the next read reports it
	return hex.EncodeToString(h.Sum(nil))
}

// readIgnoreFile adds the rules of a file, if there is one, that apply below prefix.
func readIgnoreFile(rules ignoreRules, prefix, file string) ignoreRules {
	var text bytes.Buffer
	if readFile(&text, file, maxIgnoreFileBytes) != nil {
		return rules
	}
	return slices.Concat(rules, parseIgnoreRules(prefix, text.String()))
}
