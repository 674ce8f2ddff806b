package app

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"samovar/internal/clock"
	"samovar/internal/git"
)

const (
	pruneInterval = 6 * time.Hour
	// pruneGracePeriod protects files in use by work that the database does not record, such as an external agent that
	// reads images, or a backlog run between two tasks.
	pruneGracePeriod = 6 * time.Hour
)

// runPruneLoop keeps state_dir and the database within the retention settings until ctx ends.
func (d *daemon) runPruneLoop(ctx context.Context) {
	for {
		d.pruneIfDue(ctx)
		if !clock.Sleep(ctx, pruneInterval/12) {
			return
		}
	}
}

// pruneIfDue costs one stat, unless no process with this state_dir has pruned for a while.
func (a *App) pruneIfDue(ctx context.Context) {
	stampPath := filepath.Join(a.Config.StateDir, "pruned")
	if stampInfo, err := os.Stat(stampPath); err == nil && time.Since(stampInfo.ModTime()).Abs() < pruneInterval {
		return
	}
	lock := flock.New(stampPath + ".flock")
	defer func() { _ = lock.Close() }()
	if isLocked, _ := lock.TryLock(); !isLocked {
		return
	}
	retention, now := a.Config.Retention, time.Now()
	err := errors.Join(
		a.Store.PruneHistory(ctx, now.Add(-retention.History)),
		a.Store.PruneSessionData(ctx, retention.MaxMB<<20),
		a.Store.PruneChecks(ctx, now.Add(-retention.Caches)),
		a.pruneTranscripts(ctx),
		a.pruneDirectory("images", retention.Caches),
		a.pruneDirectory("logs", retention.History),
		a.Workspaces.Prune(ctx, retention.Caches, retention.MaxMB<<20),
		a.pruneMirrors(ctx),
	)
	if ctx.Err() != nil {
		return
	}
	if err := errors.Join(err, os.WriteFile(stampPath, []byte(now.Format(time.RFC3339)+"\n"), 0o600)); err != nil {
		a.Log.Warn("some old data could not be pruned", "error", err)
	}
}

func (a *App) pruneTranscripts(ctx context.Context) error {
	retainedIDs, err := a.Store.ListRetainedSessionIDs(ctx)
	if err != nil {
		return err
	}
	files := listFiles(filepath.Join(a.Config.StateDir, "sessions"))
	for i, file := range files {
		files[i].isNeeded = retainedIDs[strings.TrimSuffix(filepath.Base(file.path), ".jsonl")]
	}
	for _, file := range selectForPruning(files, a.Config.Retention.History, a.Config.Retention.MaxMB) {
		err = errors.Join(err, os.Remove(file.path))
	}
	return err
}

func (a *App) pruneDirectory(name string, maxAge time.Duration) (err error) {
	root := filepath.Join(a.Config.StateDir, name)
	for _, file := range selectForPruning(listFiles(root), maxAge, a.Config.Retention.MaxMB) {
		err = errors.Join(err, os.Remove(file.path))
		for dir := filepath.Dir(file.path); dir != root && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	return err
}

func (a *App) pruneMirrors(ctx context.Context) error {
	busy, err := a.Store.ListBusyRepositories(ctx)
	if err != nil {
		return err
	}
	root := filepath.Join(a.Config.StateDir, "mirrors")
	names, _ := fs.Glob(os.DirFS(root), "*/*.git") // only a malformed pattern fails
	mirrors := map[string]*git.Mirror{}
	var nonEmpty []pruneCandidate
	for _, name := range names {
		dir := filepath.Join(root, name)
		mirror, openErr := git.OpenMirror(dir)
		err = errors.Join(err, openErr)
		if openErr != nil || mirror.LastFetch().IsZero() {
			continue
		}
		err = errors.Join(err, mirror.Compact(ctx))
		item := pruneCandidate{
			path: dir, lastUsedAt: mirror.LastFetch(), isNeeded: busy[strings.TrimSuffix(name, ".git")],
		}
		for _, file := range listFiles(mirror.ObjectsDir()) {
			item.size += file.size
		}
		mirrors[dir], nonEmpty = mirror, append(nonEmpty, item)
	}
	for _, item := range selectForPruning(nonEmpty, a.Config.Retention.Caches, a.Config.Retention.MaxMB) {
		err = errors.Join(err, mirrors[item.path].Purge(ctx, item.lastUsedAt))
	}
	return err
}

// pruneCandidate is a file or a mirror in state_dir.
type pruneCandidate struct {
	path       string
	lastUsedAt time.Time
	size       int64
	isNeeded   bool
}

func listFiles(root string) (files []pruneCandidate) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if fileInfo, err := entry.Info(); err == nil {
				files = append(files, pruneCandidate{path: path, lastUsedAt: fileInfo.ModTime(), size: fileInfo.Size()})
			}
		}
		return nil
	})
	return files
}

// selectForPruning selects the items older than maxAge, and then the least recently used until the rest fit in maxMB.
func selectForPruning(items []pruneCandidate, maxAge time.Duration, maxMB int64) (selectedItems []pruneCandidate) {
	var total int64
	for _, item := range items {
		total += item.size
	}
	slices.SortFunc(items, func(a, b pruneCandidate) int { return a.lastUsedAt.Compare(b.lastUsedAt) })
	for _, item := range items {
		if age := time.Since(item.lastUsedAt); !item.isNeeded && age > pruneGracePeriod &&
			(age > maxAge || total > maxMB<<20) {
			selectedItems, total = append(selectedItems, item), total-item.size
		}
	}
	return selectedItems
}
