package botapi

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"samovar/internal/clock"
)

// Telegram allows one message a second in a chat, apart from short bursts, and 30 a second in all.
const (
	chatRate  = 1
	chatBurst = 8
	botRate   = 25
)

// rateLimiter keeps a bot's messages within Telegram's limits.
type rateLimiter struct {
	bot *rate.Limiter

	mu          sync.Mutex
	chats       map[int64]*rate.Limiter
	pausedUntil time.Time
}

func newRateLimiter() *rateLimiter {
	return &rateLimiter{bot: rate.NewLimiter(botRate, 1), chats: map[int64]*rate.Limiter{}}
}

// wait blocks until a message may be sent to chatID.
func (l *rateLimiter) wait(ctx context.Context, chatID int64) error {
	if err := l.getChatLimiter(chatID).Wait(ctx); err != nil {
		return err
	}
	for l.getRemainingPause() > 0 && ctx.Err() == nil {
		clock.Sleep(ctx, l.getRemainingPause())
	}
	return l.bot.Wait(ctx)
}

func (l *rateLimiter) getChatLimiter(chatID int64) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.chats, func(_ int64, limiter *rate.Limiter) bool { return limiter.Tokens() >= chatBurst })
	if l.chats[chatID] == nil {
		l.chats[chatID] = rate.NewLimiter(chatRate, chatBurst)
	}
	return l.chats[chatID]
}

// pause delays the messages of all chats, because Telegram does not report which limit was exceeded.
func (l *rateLimiter) pause(duration time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if until := time.Now().Add(duration); until.After(l.pausedUntil) {
		l.pausedUntil = until
	}
}

func (l *rateLimiter) getRemainingPause() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.pausedUntil)
}
