package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func (m *Mirror) fetchHeadPath() string { return filepath.Join(m.dir, "FETCH_HEAD") }

// LastFetch returns the time of the last fetch, or the zero time if the mirror is new or purged.
func (m *Mirror) LastFetch() time.Time {
	fileInfo, err := os.Stat(m.fetchHeadPath())
	if err != nil {
		return time.Time{}
	}
	return fileInfo.ModTime()
}

// Purge deletes every object, unless there was a fetch after idleSince. The directory stays, so that other processes
// which have the mirror open can fetch into it again.
func (m *Mirror) Purge(ctx context.Context, idleSince time.Time) error {
	return m.withRefsLock(ctx, func() error {
		if m.LastFetch().After(idleSince) {
			return nil
		}
		return m.deleteAllObjects(ctx)
	})
}

func (m *Mirror) deleteAllObjects(ctx context.Context) error {
	deletions, err := m.runGit(ctx, "for-each-ref", "--format=delete %(refname)")
	if err != nil {
		return err
	}
	update := m.newCommand(ctx, "update-ref", "--stdin")
	update.Stdin = strings.NewReader(deletions)
	if _, err := runCommand(ctx, update); err != nil {
		return err
	}
	if _, err := m.runGit(ctx, "gc", "--prune=now", "--quiet"); err != nil {
		return err
	}
	return errors.Join(m.clearPackCache(ctx), os.RemoveAll(m.fetchHeadPath()))
}

// AssignRepository records which repository the mirror belongs to. If that was another repository, its objects are
// deleted.
func (m *Mirror) AssignRepository(ctx context.Context, identity string) error {
	identityFile := filepath.Join(m.dir, "identity")
	if storedIdentity, _ := os.ReadFile(identityFile); string(storedIdentity) == identity {
		return nil
	}
	return m.withRefsLock(ctx, func() error {
		storedIdentity, err := os.ReadFile(identityFile)
		if err == nil && string(storedIdentity) != identity {
			err = m.deleteAllObjects(ctx)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return m.writeFileAtomically("identity", identity)
	})
}
