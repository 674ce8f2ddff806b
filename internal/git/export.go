package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// packCacheDir holds packs, and for recent base commits a manifest: the names of the packs that
	// together hold exactly the objects which that commit reaches. Git ignores the directory.
	packCacheDir   = "objects/reachable"
	manifestSuffix = ".manifest"
	maxManifests   = 16
	// maxManifestPacks is the number of incremental packs after which the history is packed again as one.
	maxManifestPacks = 100
	exportsDir       = "exports"
)

// Export is an object directory with only the objects that some commits reach. The mirror's own
// also has other branches, unpublished changes and commits that were force-pushed away.
type Export struct {
	Dir  string
	lock *flock.Flock
}

// Close removes the export.
func (e *Export) Close() error { return errors.Join(os.RemoveAll(e.Dir), e.lock.Close()) }

// ExportObjects exports the objects that the commits base and head reach. The history of base is
// packed once and then hard-linked, so later calls take time only for the commits that are new.
func (m *Mirror) ExportObjects(ctx context.Context, base, head string) (*Export, error) {
	if !isObjectID(base) || !isObjectID(head) {
		return nil, fmt.Errorf("export objects: base %q and head %q must be commit IDs", base, head)
	}
	if err := os.MkdirAll(filepath.Join(m.dir, exportsDir), 0o755); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(filepath.Join(m.dir, exportsDir), "")
	if err != nil {
		return nil, err
	}
	export := &Export{Dir: dir, lock: newDirectoryLock(dir)}
	packDir := filepath.Join(dir, "pack")
	// Under Docker, another user reads the directory.
	err = errors.Join(export.lock.Lock(), os.Mkdir(packDir, 0o755), os.Chmod(dir, 0o755), os.Chmod(packDir, 0o755))
	if err == nil {
		err = m.withPackCache(ctx, func(cacheDir string) error { return m.linkHistory(ctx, base, cacheDir, packDir) })
	}
	if err == nil && head != base {
		_, err = m.writePack(ctx, packDir, "none", head, "^"+base)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("export the objects of %s: %w", head, err), export.Close())
	}
	return export, nil
}

func newDirectoryLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// withPackCache runs use while no other goroutine or process uses the pack cache.
func (m *Mirror) withPackCache(ctx context.Context, action func(cacheDir string) error) error {
	lock := flock.New(filepath.Join(m.dir, "reachable.flock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("lock the pack cache: %w", err)
	}
	defer func() { _ = lock.Close() }()
	cacheDir := filepath.Join(m.dir, packCacheDir)
	if err := os.MkdirAll(cacheDir, 0o755); err != nil {
		return err
	}
	return action(cacheDir)
}

// linkHistory hard-links the packs with the history of commit into packDir.
func (m *Mirror) linkHistory(ctx context.Context, commit, cacheDir, packDir string) error {
	packs := readManifest(cacheDir, commit)
	if len(packs) == 0 {
		var err error
		if packs, err = m.packHistory(ctx, commit, cacheDir); err != nil {
			return err
		}
	}
	_ = os.Chtimes(filepath.Join(cacheDir, commit+manifestSuffix), time.Time{}, time.Now()) // only orders eviction
	for _, pack := range packs {
		for _, name := range []string{pack + ".pack", pack + ".idx"} {
			if err := os.Link(filepath.Join(cacheDir, name), filepath.Join(packDir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// packHistory writes the manifest of commit, which extends that of an ancestor if there is one.
func (m *Mirror) packHistory(ctx context.Context, commit, cacheDir string) ([]string, error) {
	var packs []string
	revisions := []string{commit}
	for _, cachedCommit := range listManifests(cacheDir) {
		// An error means that the cached commit has been pruned, so it is no ancestor.
		isAncestor, _ := m.IsAncestor(ctx, cachedCommit, commit)
		if inheritedPacks := readManifest(cacheDir, cachedCommit); isAncestor && len(inheritedPacks) > 0 {
			if len(inheritedPacks) < maxManifestPacks {
				packs, revisions = inheritedPacks, append(revisions, "^"+cachedCommit)
			}
			break
		}
	}
	pack, err := m.writePack(ctx, cacheDir, "pack,pack-metadata", revisions...)
	if err != nil {
		return nil, err
	}
	packs = append(packs, pack)
	if err := m.writeFileAtomically(filepath.Join(packCacheDir, commit+manifestSuffix),
		strings.Join(packs, "\n")); err != nil {
		return nil, err
	}
	return packs, trimPackCache(cacheDir, commit)
}

// writePack packs the objects of revisions into dir, and returns the pack's name. fsync is a value of core.fsync.
func (m *Mirror) writePack(ctx context.Context, dir, fsync string, revisions ...string) (string, error) {
	// Existing deltas are reused. With no window, git searches for no new ones.
	prefix := filepath.Join(dir, "pack")
	cmd := m.newCommand(ctx, "pack-objects", "--revs", "--quiet", "--delta-base-offset", "--window=0", prefix)
	cmd.Env = append(cmd.Env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.fsync", "GIT_CONFIG_VALUE_0="+fsync)
	cmd.Stdin = strings.NewReader(strings.Join(revisions, "\n") + "\n")
	hash, err := runCommand(ctx, cmd)
	return "pack-" + strings.TrimSpace(hash), err
}

// readManifest returns nothing if commit has no manifest.
func readManifest(cacheDir, commit string) []string {
	content, _ := os.ReadFile(filepath.Join(cacheDir, commit+manifestSuffix))
	return strings.Fields(string(content))
}

// listManifests returns the commits that have a manifest, the most recently used first.
func listManifests(cacheDir string) (commits []string) {
	entries, _ := os.ReadDir(cacheDir) // an unreadable cache is an empty one
	lastUse := map[string]time.Time{}
	for _, entry := range entries {
		if commit, isManifest := strings.CutSuffix(entry.Name(), manifestSuffix); isManifest {
			if fileInfo, err := entry.Info(); err == nil {
				commits, lastUse[commit] = append(commits, commit), fileInfo.ModTime()
			}
		}
	}
	slices.SortFunc(commits, func(a, b string) int { return lastUse[b].Compare(lastUse[a]) })
	return commits
}

// trimPackCache keeps the manifest of commit, the most recently used others, and their packs.
func trimPackCache(cacheDir, commit string) error {
	retainedFiles := map[string]bool{}
	for index, cachedCommit := range listManifests(cacheDir) {
		if index < maxManifests || cachedCommit == commit {
			for _, name := range append(readManifest(cacheDir, cachedCommit), cachedCommit) {
				retainedFiles[name] = true
			}
		} else if err := os.Remove(filepath.Join(cacheDir, cachedCommit+manifestSuffix)); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(cacheDir)
	for _, entry := range entries {
		if name, _, _ := strings.Cut(entry.Name(), "."); !retainedFiles[name] {
			err = errors.Join(err, os.Remove(filepath.Join(cacheDir, entry.Name())))
		}
	}
	return err
}

// clearPackCache removes the manifests first, so that an interruption leaves none without its packs.
func (m *Mirror) clearPackCache(ctx context.Context) error {
	return m.withPackCache(ctx, func(cacheDir string) error {
		for _, commit := range listManifests(cacheDir) {
			if err := os.Remove(filepath.Join(cacheDir, commit+manifestSuffix)); err != nil {
				return err
			}
		}
		return os.RemoveAll(cacheDir)
	})
}

// removeAbandonedExports removes the exports of processes that have died.
func (m *Mirror) removeAbandonedExports() error {
	entries, err := os.ReadDir(filepath.Join(m.dir, exportsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		// A new export has no lock for an instant.
		if fileInfo, err := entry.Info(); err != nil || time.Since(fileInfo.ModTime()) < time.Minute {
			continue
		}
		dir := filepath.Join(m.dir, exportsDir, entry.Name())
		export := &Export{Dir: dir, lock: newDirectoryLock(dir)}
		if isAbandoned, _ := export.lock.TryLock(); isAbandoned {
			err = errors.Join(err, export.Close())
		}
	}
	return err
}
