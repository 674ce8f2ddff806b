package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	metadataFile = "layer.json"
	// setupTTL bounds how long a layer hides a change outside the repository, such as a new image or a new release of
	// an unpinned dependency.
	setupTTL = 7 * 24 * time.Hour
)

// cachedLayer is a checkout and the result of its setup, if any. It is immutable once its metadata file is written.
// Each user holds a shared lock on its directory.
type cachedLayer struct {
	layerMetadata
	dir      string
	lock     *os.File
	isCached bool
}

type layerMetadata struct {
	Tree string
	// Commit is the base commit whose files and history setup could read.
	Commit    string
	CreatedAt time.Time `json:"Made"`
	HasHome   bool
	// Path is the sandbox's PATH, if setup adds to it.
	Path string
	// SetupOutputs are the files and directories that setup added to the checkout.
	SetupOutputs []string `json:"Products"`
}

func (l *cachedLayer) workDir() string { return filepath.Join(l.dir, "work") }
func (l *cachedLayer) homeDir() string { return filepath.Join(l.dir, "home") }

// release unlocks the layer, and removes it unless it is cached.
func (l *cachedLayer) release() (err error) {
	if !l.isCached {
		err = removeLayer(l.dir)
	}
	return errors.Join(err, l.lock.Close())
}

// lockDir takes a lock (syscall.LOCK_SH or LOCK_EX) without blocking. The lock is released when the process exits.
func lockDir(dir string, lockMode int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), lockMode|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// acquireLayer returns a cached layer for plan, or builds one.
func (f *Factory) acquireLayer(ctx context.Context, plan layerPlan) (*cachedLayer, error) {
	key, err := f.buildCacheKey(ctx, plan)
	if err != nil {
		return nil, err
	}
	bucket, err := f.cache.ensureBucket(key)
	if err != nil {
		return nil, err
	}
	if plan.isTemporary {
		return f.buildLayer(ctx, plan, bucket)
	}
	if layer := findLayer(ctx, plan, bucket); layer != nil {
		return layer, nil
	}
	// Concurrent sessions wait for one setup.
	buildLock := flock.New(filepath.Join(bucket, "build.flock"))
	if _, err := buildLock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	defer func() { _ = buildLock.Close() }()
	if layer := findLayer(ctx, plan, bucket); layer != nil {
		return layer, nil
	}
	layer, err := f.buildLayer(ctx, plan, bucket)
	if err != nil {
		return nil, err
	}
	data, _ := json.Marshal(layer.layerMetadata)
	if err := os.WriteFile(filepath.Join(layer.dir, metadataFile), data, 0o600); err != nil {
		return nil, errors.Join(err, layer.release())
	}
	layer.isCached = true
	trimBucket(bucket)
	return layer, nil
}

func findLayer(ctx context.Context, plan layerPlan, bucket string) *cachedLayer {
	for _, entry := range listLayers(bucket) {
		lock, err := lockDir(entry.dir, syscall.LOCK_SH)
		if err != nil {
			continue
		}
		layer := &cachedLayer{dir: entry.dir, lock: lock, isCached: true}
		path := filepath.Join(entry.dir, metadataFile)
		data, err := os.ReadFile(path)
		if err == nil && json.Unmarshal(data, &layer.layerMetadata) == nil &&
			(!layer.HasHome || time.Since(layer.CreatedAt) < setupTTL) && plan.canReuse(ctx, layer.layerMetadata) {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // only affects the eviction order
			return layer
		}
		_ = lock.Close()
	}
	return nil
}

func (f *Factory) buildLayer(ctx context.Context, plan layerPlan, bucket string) (*cachedLayer, error) {
	dir, err := os.MkdirTemp(bucket, "layer")
	if err != nil {
		return nil, err
	}
	layer := &cachedLayer{dir: dir, Tree: plan.tree, Commit: plan.Base}
	if layer.lock, err = lockDir(dir, syscall.LOCK_SH); err != nil {
		return nil, err
	}
	err = createCheckout(ctx, plan.Mirror, plan.tree, layer.workDir())
	layer.CreatedAt = time.Now()
	if err == nil && len(plan.recipe.Commands) > 0 {
		err = f.runSetup(ctx, plan, layer)
	}
	if err != nil {
		_ = layer.release() // Prune removes any remains
		return nil, err
	}
	return layer, nil
}
