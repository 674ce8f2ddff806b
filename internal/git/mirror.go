// Package git maintains a bare mirror of a repository with the git executable (2.38 or later), isolated from the user's
// git configuration.
package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// PlainAttributes is a git attributes file that overrides a repository's own, so that those cannot hide a change from a
// diff, select a merge driver or convert a checkout.
const PlainAttributes = "* -text -filter -ident !eol !crlf !working-tree-encoding !diff !merge !conflict-marker-size\n"

const mirrorConfig = `[core]
	repositoryformatversion = 0
	bare = true
	hooksPath = /dev/null
	quotePath = false
	protectHFS = true
	fsync = objects
	fsyncMethod = batch
[checkout]
	workers = 0
[fetch]
	# A pack appears all at once, so no commit is ever there without its files.
	unpackLimit = 1
[maintenance]
	auto = false
[gc]
	autoDetach = false
	pruneExpire = 60.days.ago
`

// Mirror is a bare repository. Several goroutines and processes may share one.
type Mirror struct {
	dir     string
	objects objectReader
	// stallTimeout is how long a remote may send no data.
	stallTimeout time.Duration
}

// OpenMirror returns the mirror in dir, and creates it if it does not exist.
func OpenMirror(dir string) (*Mirror, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	mirror := &Mirror{dir: dir, stallTimeout: 90 * time.Second}
	if _, err := os.Stat(filepath.Join(dir, "HEAD")); err != nil {
		if err := mirror.create(); err != nil {
			return nil, fmt.Errorf("create the mirror: %w", err)
		}
	}
	mirror.objects.mirror = mirror
	return mirror, nil
}

// create writes HEAD last: a mirror that has one is complete.
func (m *Mirror) create() error {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	for _, subdirectory := range []string{"objects/pack", "objects/info", "refs", "info", "tmp"} {
		if err := os.MkdirAll(filepath.Join(m.dir, subdirectory), 0o755); err != nil {
			return err
		}
	}
	for _, f := range [][2]string{
		{"config", mirrorConfig}, {"info/attributes", PlainAttributes}, {"HEAD", "ref: refs/heads/none\n"},
	} {
		if err := m.writeFileAtomically(f[0], f[1]); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mirror) writeFileAtomically(name, content string) error {
	tempFile, err := os.CreateTemp(filepath.Join(m.dir, "tmp"), "new")
	if err != nil {
		return err
	}
	_, err = tempFile.WriteString(content)
	if err := errors.Join(err, tempFile.Close()); err != nil {
		return err
	}
	return os.Rename(tempFile.Name(), filepath.Join(m.dir, name))
}

// ObjectsDir is the mirror's object store. No sandbox may see it: use [Mirror.ExportObjects].
func (m *Mirror) ObjectsDir() string { return filepath.Join(m.dir, "objects") }

// Compact runs git gc if the mirror needs it. Call it periodically, because every fetch adds a pack. Trees and commits
// that were created here and never pushed are kept for 60 days.
func (m *Mirror) Compact(ctx context.Context) error {
	leftovers, _ := os.ReadDir(filepath.Join(m.dir, "tmp"))
	for _, entry := range leftovers {
		if fileInfo, err := entry.Info(); err == nil && time.Since(fileInfo.ModTime()) > time.Hour {
			_ = os.RemoveAll(filepath.Join(m.dir, "tmp", entry.Name()))
		}
	}
	return errors.Join(m.removeAbandonedExports(), m.withRefsLock(ctx, func() error {
		_, err := m.runGit(ctx, "gc", "--auto", "--quiet")
		return err
	}))
}

// withRefsLock runs change with exclusive access to the refs. Any git lock file is then from a killed process, so after
// a failure such files are removed and change is retried.
func (m *Mirror) withRefsLock(ctx context.Context, change func() error) error {
	lock := flock.New(filepath.Join(m.dir, "refs.flock"))
	if _, err := lock.TryLockContext(ctx, 3*time.Millisecond); err != nil {
		return fmt.Errorf("lock the mirror: %w", err)
	}
	defer func() { _ = lock.Close() }()
	err := change()
	if err != nil && ctx.Err() == nil && m.removeStaleLocks() {
		return change()
	}
	return err
}

func (m *Mirror) removeStaleLocks() (hasRemoved bool) {
	_ = filepath.WalkDir(m.dir, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case path == filepath.Join(m.dir, "tmp"),
			d.IsDir() && len(d.Name()) == 2 && filepath.Dir(path) == m.ObjectsDir():
			return fs.SkipDir
		case strings.HasSuffix(path, ".lock"), d.Name() == "packed-refs.new":
			hasRemoved = os.Remove(path) == nil || hasRemoved
		}
		return nil
	})
	return hasRemoved
}
