package web

import (
	"slices"
	"sync"
	"time"
)

const (
	cacheCapacity = 4
	cacheTTL      = time.Minute
)

// sessionCache is an LRU cache of cacheCapacity values, keyed by session ID. An entry expires cacheTTL after its last
// use.
type sessionCache[T any] struct {
	mu      sync.Mutex
	entries []*cacheEntry[T]
}

type cacheEntry[T any] struct {
	id          string
	value       T
	expiryTimer *time.Timer
	mu          sync.Mutex
}

// withValue calls callback with the value for id, which is initially zero. Calls for the same id are serialized.
func (r *sessionCache[T]) withValue(id string, callback func(*T) error) error {
	entry := r.getOrCreateEntry(id)
	entry.mu.Lock()
	defer entry.mu.Unlock()
	return callback(&entry.value)
}

func (r *sessionCache[T]) getOrCreateEntry(id string) *cacheEntry[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	k := &cacheEntry[T]{id: id}
	if i := slices.IndexFunc(r.entries, func(k *cacheEntry[T]) bool { return k.id == id }); i >= 0 {
		k = r.entries[i]
		k.expiryTimer.Stop()
		r.entries = slices.Delete(r.entries, i, i+1)
	} else if len(r.entries) == cacheCapacity {
		r.entries[0].expiryTimer.Stop()
		r.entries = slices.Delete(r.entries, 0, 1)
	}
	k.expiryTimer = time.AfterFunc(cacheTTL, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.entries = slices.DeleteFunc(r.entries, func(otherEntry *cacheEntry[T]) bool { return otherEntry == k })
	})
	r.entries = append(r.entries, k)
	return k
}
