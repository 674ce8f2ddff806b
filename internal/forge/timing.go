package forge

import (
	"context"
	"net/http"
	"time"

	"samovar/internal/clock"
)

const (
	// maxRateLimitWait bounds a Retry-After, which may be a date from a wrong clock.
	maxRateLimitWait = time.Hour
	// clockTolerance is the largest clock skew that is treated as 0, since the Date header has whole seconds.
	clockTolerance = 10 * time.Second
)

// ClockSkew returns how far the server's clock was ahead of this machine's at its latest response.
func (c *Reader) ClockSkew() time.Duration { return time.Duration(c.clockSkew.Load()) }

func (c *Reader) recordClockSkew(sentAt time.Time, resp *http.Response) {
	date, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil || resp.StatusCode >= http.StatusMultipleChoices {
		return // An error response may come from a proxy, which has its own clock.
	}
	skew := time.Until(date)
	if skew < clockTolerance && date.After(sentAt.Add(-clockTolerance)) {
		skew = 0
	}
	c.clockSkew.Store(int64(skew))
}

func (c *Reader) recordRateLimit(resp *http.Response) {
	if resp != nil && resp.StatusCode == http.StatusTooManyRequests {
		c.rateLimitedUntil.Store(new(time.Now().Add(parseRetryAfter(resp))))
	}
}

// waitForRateLimit applies to every call of the account the Retry-After that one of them received.
func (c *Reader) waitForRateLimit(ctx context.Context, r request) error {
	until := c.rateLimitedUntil.Load()
	if until == nil {
		return nil
	}
	remainingDelay := time.Until(*until)
	if remainingDelay > maxRetryAfter {
		e := newError(Transient, http.StatusTooManyRequests,
			"%s limits the rate of requests, and has asked for no requests until %s", c.baseURL,
			until.Format(time.TimeOnly))
		e.RetryAfter = remainingDelay
		return e
	}
	if !clock.Sleep(ctx, remainingDelay) {
		return c.newTransportError(ctx, r, ctx.Err())
	}
	return nil
}
