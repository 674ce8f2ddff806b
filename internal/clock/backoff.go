package clock

import "time"

// Backoff is an exponential schedule of retries. It has no state, since some failure counts are stored.
type Backoff struct{ Initial, Max time.Duration }

// GetDelay returns the wait before retry number retryIndex, from 0: Initial * 2^retryIndex, at most Max.
func (b Backoff) GetDelay(retryIndex int) time.Duration {
	delay := b.Initial
	for ; retryIndex > 0 && delay < b.Max; retryIndex-- {
		delay *= 2
	}
	return min(delay, max(b.Max, b.Initial))
}
