package gate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"samovar/internal/evidence"
	"samovar/internal/workspace"
)

// failingResultTTL is how long a cached failing result is valid: its cause may be a flaky test or a missing tool.
const failingResultTTL = time.Hour

// cacheVersion must be incremented when the same settings can produce a different result.
const cacheVersion = 2

type cacheEntry struct {
	Run       checkRun  `json:"run"`
	CreatedAt time.Time `json:"at"`
	// Dependencies identifies what setup installed. A failing result is valid only for the same value.
	Dependencies string `json:"dependencies"`
}

// MeasureBaseline runs the checks on req.Tree, or returns the cached result for that tree and these settings. The
// report has Checks, Before and, if a check fails, BaseFailing and Failure. Concurrent callers share one run.
func (g *Gates) MeasureBaseline(ctx context.Context, req workspace.Request) (evidence.Report, error) {
	if len(req.Project.Checks) == 0 {
		return evidence.Report{}, nil
	}
	base, err := g.getBaseline(ctx, req, time.Time{})
	return evidence.Report{
		Checks: base.Run.Checks, Before: base.Run.Tests, BaseFailing: base.Run.Failure != nil,
		Failure: base.Run.Failure,
	}, err
}

// getBaseline runs the checks on req.Tree, unless a valid result was cached at or after notBefore.
func (g *Gates) getBaseline(ctx context.Context, req workspace.Request, notBefore time.Time) (cacheEntry, error) {
	if req.Tree == "" || req.Tree == req.Base {
		req.Tree, req.NewDependencies = req.Base, false
	}
	key, err := buildCacheKey(ctx, req)
	if err != nil {
		return cacheEntry{}, err
	}
	releaseLock, err := g.baselineLocks.lock(ctx, key)
	if err != nil {
		return cacheEntry{}, err
	}
	defer releaseLock()

	var cachedBaseline cacheEntry
	found, err := g.cache.Get(ctx, key, &cachedBaseline)
	if err != nil {
		return cacheEntry{}, err
	}
	isFailureValid := cachedBaseline.Dependencies == getDependenciesKey(req) &&
		time.Since(cachedBaseline.CreatedAt) < failingResultTTL
	if found && !cachedBaseline.CreatedAt.Before(notBefore) && (cachedBaseline.Run.Failure == nil || isFailureValid) {
		return cachedBaseline, nil
	}
	result, err := g.runChecks(ctx, req)
	if err != nil {
		return cacheEntry{}, err
	}
	return g.cacheResult(ctx, key, req, result), nil
}

func (g *Gates) cacheResult(ctx context.Context, key string, req workspace.Request, result checkRun) cacheEntry {
	entry := cacheEntry{Run: result, CreatedAt: time.Now(), Dependencies: getDependenciesKey(req)}
	if result.Failure != nil && result.Failure.Gate == evidence.GateSetup {
		return entry // not cached: a registry failure may be transient
	}
	if err := g.cache.Put(ctx, key, entry); err != nil {
		slog.WarnContext(ctx, "failed to cache the check results", "error", err)
	}
	return entry
}

func getDependenciesKey(req workspace.Request) string {
	return fmt.Sprint(req.Base, " ", req.NewDependencies)
}

// buildCacheKey uses the tree ID and not the commit ID, so that a candidate's result is reused after a commit or merge.
func buildCacheKey(ctx context.Context, req workspace.Request) (string, error) {
	tree, err := req.Mirror.ResolveTree(ctx, req.Tree)
	if err != nil {
		return "", err
	}
	p := req.Project
	settings, err := json.Marshal([]any{
		cacheVersion, p.Dir, p.Setup, p.Checks, p.Services, p.CommandTime, p.Image, req.Sandbox,
	})
	return fmt.Sprintf("checks/%s/%x", tree, sha256.Sum256(settings)), err
}

// keyedMutex is a mutex for each key. Unlike with singleflight, one caller's cancellation does not affect the others.
type keyedMutex struct{ locked sync.Map }

func (m *keyedMutex) lock(ctx context.Context, key string) (releaseLock func(), err error) {
	lockReleased := make(chan struct{})
	for {
		otherUnlocked, isLocked := m.locked.LoadOrStore(key, lockReleased)
		if !isLocked {
			return func() { m.locked.Delete(key); close(lockReleased) }, nil
		}
		select {
		case <-otherUnlocked.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
