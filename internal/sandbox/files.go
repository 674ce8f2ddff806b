package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"samovar/internal/sandbox/wire"
)

// maxChangedFiles bounds the changes that carry no data, such as deletions.
const maxChangedFiles = 100_000

// The limits of [Instance.ListOmitted], whose result is shown in a pull request.
const (
	maxOmittedPaths     = 50
	maxOmittedPathBytes = 200
)

// ReadFile reads a regular file, at an absolute path or relative to Workdir.
// A file of more than limit bytes gives ErrTooLarge, a missing one fs.ErrNotExist.
func (i *Instance) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	data := []byte{}
	err := i.callGuest(ctx, wire.Request{Op: wire.OpRead, Path: path, Max: limit},
		func(_ wire.FrameKind, payload []byte) error {
			data = append(data, payload...)
			if int64(len(data)) > limit {
				return ErrTooLarge
			}
			return nil
		})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// WriteFile writes a file, at an absolute path or relative to Workdir. It keeps
// the mode of an existing file, and creates missing directories.
func (i *Instance) WriteFile(ctx context.Context, path string, data []byte) error {
	return i.callGuest(ctx, wire.Request{Op: wire.OpWrite, Path: path, Data: data}, nil)
}

// ApplyChanges writes and deletes files under Workdir in one round trip. Like a checkout, it replaces conflicting paths
// and removes emptied directories.
func (i *Instance) ApplyChanges(ctx context.Context, changes []Change) error {
	for _, change := range changes {
		if !isWorkTreePath(change.Path) {
			return fmt.Errorf("%q is not a path in the work tree", change.Path)
		}
	}
	return i.callGuest(ctx, wire.Request{Op: wire.OpApply, Changes: changes}, nil)
}

// ListChanges reports how Workdir differs from the baseline, sorted by path.
//
// It compares only the files that were written since the sandbox started, including by ApplyChanges. An unmodified file
// of the mount is assumed to match baseline, and is not reported if baseline lacks it. New files that git would ignore
// are left out unless they are in include. .git, the contents of submodules and other mounts are always left out. More
// than maxBytes of data gives ErrTooLarge.
//
// Every path returned is clean, relative, unique and has no .git in it; every mode
// is that of a file, an executable or a symlink.
func (i *Instance) ListChanges(
	ctx context.Context, baseline []Entry, maxBytes int64, includedPaths ...string,
) ([]Change, error) {
	list := changeCollector{dataBytesLeft: maxBytes, pathBytesLeft: 16 << 20}
	req := wire.Request{Op: wire.OpChanges, Max: maxBytes, Include: includedPaths}
	if err := i.scanTree(ctx, req, baseline, list.handleFrame); err != nil {
		return nil, err
	}
	return list.changes, nil
}

// ListOmitted returns, sorted, up to maxOmittedPaths paths that were written and that [Instance.ListChanges] leaves
// out. A directory with many such files is one path, with a trailing slash. Paths that match unreported, which has the
// syntax of .gitignore, are not listed.
func (i *Instance) ListOmitted(
	ctx context.Context, baseline []Entry, includedPaths []string, unreportedPatterns string,
) ([]string, error) {
	var paths []string
	req := wire.Request{Op: wire.OpOmitted, Include: includedPaths, Unreported: unreportedPatterns}
	err := i.scanTree(ctx, req, baseline, func(_ wire.FrameKind, path []byte) error {
		if len(paths) < maxOmittedPaths {
			paths = append(paths, strings.ToValidUTF8(string(path[:min(len(path), maxOmittedPathBytes)]), "?"))
		}
		return nil
	})
	slices.Sort(paths)
	return paths, err
}

// scanTree sends req with the baseline, unless the guest has that already.
func (i *Instance) scanTree(ctx context.Context, req wire.Request, baseline []Entry, handleFrame frameHandler) error {
	i.changesMu.Lock()
	defer i.changesMu.Unlock()
	req.Include = slices.DeleteFunc(slices.Clone(req.Include), func(path string) bool { return !isWorkTreePath(path) })
	req.SameBaseline = i.baseline != nil && slices.Equal(baseline, i.baseline)
	if !req.SameBaseline {
		req.Baseline, i.baseline = baseline, nil
	}
	if err := i.callGuest(ctx, req, handleFrame); err != nil {
		return err
	}
	if !req.SameBaseline {
		i.baseline = slices.Clone(baseline)
	}
	return nil
}

// changeCollector collects and validates the changes that the guest reports.
type changeCollector struct {
	changes                      []Change
	dataBytesLeft, pathBytesLeft int64
}

func (l *changeCollector) handleFrame(kind wire.FrameKind, payload []byte) error {
	lastIndex := len(l.changes) - 1
	if kind == wire.FrameData && lastIndex >= 0 && !l.changes[lastIndex].Deleted {
		l.dataBytesLeft -= int64(len(payload))
		if l.dataBytesLeft < 0 {
			return fmt.Errorf("the changed files are %w", ErrTooLarge)
		}
		l.changes[lastIndex].Data = append(l.changes[lastIndex].Data, payload...)
		return nil
	}
	octal, path, _ := strings.Cut(string(payload), " ")
	mode, err := strconv.ParseUint(octal, 8, 32)
	isKnownMode := mode == 0 || mode == wire.ModeFile || mode == wire.ModeExecutable || mode == wire.ModeSymlink
	if kind != wire.FrameFile || err != nil || !isKnownMode || !isWorkTreePath(path) ||
		lastIndex >= 0 && path <= l.changes[lastIndex].Path {
		return errProtocol
	}
	l.pathBytesLeft -= int64(len(payload))
	if l.pathBytesLeft < 0 || len(l.changes) == maxChangedFiles {
		return fmt.Errorf("the list of changed files is %w", ErrTooLarge)
	}
	change := Change{Path: path, Mode: uint32(mode), Deleted: mode == 0}
	if !change.Deleted {
		change.Data = []byte{}
	}
	l.changes = append(l.changes, change)
	return nil
}

func isWorkTreePath(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") ||
			strings.Contains(name, "\x00") {
			return false
		}
	}
	return true
}
