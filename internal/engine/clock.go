package engine

import (
	"math"
	"time"
)

// sessionClock counts a session's time, across runs, and can leave out time spent waiting for the model.
type sessionClock struct {
	limit     time.Duration
	used      time.Duration
	resumedAt time.Time // zero while stopped
	timer     *time.Timer
}

// startSessionClock calls onTimeout when the time used reaches limit, unless limit is zero.
func startSessionClock(usedTime, limit time.Duration, onTimeout func()) *sessionClock {
	if limit <= 0 {
		limit = math.MaxInt64
	}
	return &sessionClock{
		limit: limit, used: usedTime, resumedAt: time.Now(), timer: time.AfterFunc(limit-usedTime, onTimeout),
	}
}

func (c *sessionClock) getElapsed() time.Duration {
	if c.resumedAt.IsZero() {
		return c.used
	}
	return c.used + time.Since(c.resumedAt)
}

func (c *sessionClock) stop() { c.stopAt(c.getElapsed()) }

// stopAt stops the clock and resets the elapsed time to used.
func (c *sessionClock) stopAt(usedTime time.Duration) {
	c.timer.Stop()
	c.used, c.resumedAt = usedTime, time.Time{}
}

func (c *sessionClock) resume() {
	c.resumedAt = time.Now()
	c.timer.Reset(c.limit - c.used)
}
