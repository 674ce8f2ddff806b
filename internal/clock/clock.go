// Package clock waits.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d, and reports whether that came before the end of ctx.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
