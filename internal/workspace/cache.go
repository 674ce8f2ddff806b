package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"samovar/internal/sandbox/hostfs"
)

// layerCache is a directory with one bucket, a subdirectory, for each cache key. The layers in a bucket differ in their
// trees.
type layerCache string

const maxLayersPerBucket = 4

func (c layerCache) ensureBucket(key string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(string(c), key))
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// layerEntry is what a directory listing shows of a layer.
type layerEntry struct {
	dir        string
	lastUsed   time.Time
	isComplete bool
}

func compareByLastUse(entry, b layerEntry) int { return b.lastUsed.Compare(entry.lastUsed) }

func listLayers(bucket string) []layerEntry {
	entries, _ := os.ReadDir(bucket) // an unreadable bucket counts as empty
	var layers []layerEntry
	for _, entry := range entries {
		dir := filepath.Join(bucket, entry.Name())
		if fileInfo, err := os.Stat(filepath.Join(dir, metadataFile)); err == nil {
			layers = append(layers, layerEntry{dir, fileInfo.ModTime(), true})
		} else if fileInfo, err := entry.Info(); err == nil && entry.IsDir() {
			layers = append(layers, layerEntry{dir, fileInfo.ModTime(), false})
		}
	}
	slices.SortFunc(layers, compareByLastUse)
	return layers
}

// trimBucket limits the disk use, between calls of Prune, of a project whose setup runs for every commit.
func trimBucket(bucket string) {
	layers := slices.DeleteFunc(listLayers(bucket), func(entry layerEntry) bool { return !entry.isComplete })
	for _, entry := range layers[min(len(layers), maxLayersPerBucket):] {
		_ = entry.removeIfIdle() // Prune retries and reports the error
	}
}

// Prune removes the layers that are unused for maxAge, incomplete layers, and then the least recently used until the
// rest fit in maxBytes. It keeps layers that are in use.
func (f *Factory) Prune(ctx context.Context, maxAge time.Duration, maxBytes int64) error {
	buckets, err := os.ReadDir(string(f.cache))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	var layers []layerEntry
	for _, bucket := range buckets {
		layers = append(layers, listLayers(filepath.Join(string(f.cache), bucket.Name()))...)
	}
	slices.SortFunc(layers, compareByLastUse)
	var total int64
	for _, entry := range layers {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A new directory is briefly unlocked.
		shouldKeep := time.Since(entry.lastUsed) < time.Minute
		if entry.isComplete {
			shouldKeep = time.Since(entry.lastUsed) < maxAge && total <= maxBytes
			if shouldKeep {
				total += measureDiskUsage(entry.dir)
				shouldKeep = total <= maxBytes
			}
		}
		if !shouldKeep {
			err = errors.Join(err, entry.removeIfIdle())
		}
	}
	return errors.Join(err, f.backends.RemoveCachedImages(ctx))
}

func (e layerEntry) removeIfIdle() error {
	lock, err := lockDir(e.dir, syscall.LOCK_EX)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(removeLayer(e.dir), lock.Close())
}

// removeLayer deletes the metadata file first, so that a partly removed layer is never used.
func removeLayer(dir string) error {
	if err := os.Remove(filepath.Join(dir, metadataFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return hostfs.RemoveAll(dir)
}

func measureDiskUsage(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if fileInfo, err := entry.Info(); err == nil {
				total += fileInfo.Size()
			}
		}
		return nil
	})
	return total
}
