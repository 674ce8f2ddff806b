package chat

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"samovar/internal/clock"
	"samovar/internal/config"
)

// Platform describes a chat platform.
type Platform struct {
	Name         string
	IsConfigured func(*config.Config) bool
	// Check verifies the credentials, and returns a summary for samovar doctor.
	Check  func(context.Context, *config.Config) (string, error)
	NewBot func(*Service, *slog.Logger) Bot
}

// Bot is the configured bot of one platform.
type Bot struct {
	// Name is the key of the bot's stored state.
	Name       string
	Recipients []Recipient
	// DigestSchedule is a cron expression, or "" for no digest.
	DigestSchedule string
	// Serve receives and delivers messages until its context is done.
	Serve func(context.Context)
}

// Recipient is the durable outbox of one user. A second call with the same key has no effect.
type Recipient interface {
	Send(ctx context.Context, key string, reply Reply) error
	// ShowProgress replaces the silent message of topic. It creates that message unless onlyEdit is set.
	ShowProgress(ctx context.Context, key, topic string, reply Reply, onlyEdit bool) error
}

// Serve runs the bots of the configured platforms until ctx is done. Only one process at a time may call it.
func Serve(ctx context.Context, service Service, log *slog.Logger, platforms ...Platform) {
	var group sync.WaitGroup
	events := &notifier{store: service.Store}
	for _, platform := range platforms {
		if !platform.IsConfigured(service.Config) {
			continue
		}
		service := service
		service.Platform = platform.Name
		bot := platform.NewBot(&service, log)
		events.bots = append(events.bots, bot)
		group.Go(func() { bot.Serve(ctx) })
		if bot.DigestSchedule != "" {
			sendDigest := func(ctx context.Context) error { return service.sendDigest(ctx, bot) }
			group.Go(func() { RunLoop(ctx, log, bot.Name+": sending the digest", sendDigest) })
		}
	}
	if len(events.bots) > 0 {
		RunLoop(ctx, log, "chat: sending notifications", events.sendNotifications)
	}
	group.Wait()
}

// RetryBackoff is the schedule on which failed chat operations are retried.
var RetryBackoff = clock.Backoff{Initial: time.Second, Max: time.Minute}

// rateLimitError is a platform's error that sets a minimum delay before the next attempt.
type rateLimitError interface {
	error
	GetRetryAfter() time.Duration
}

// RunLoop calls step until ctx is done, with backoff while it fails. Consecutive identical errors are logged once.
func RunLoop(ctx context.Context, log *slog.Logger, operation string, step func(context.Context) error) {
	lastError, failureCount := "", 0
	for ctx.Err() == nil {
		err := step(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			if lastError != err.Error() {
				log.Warn(operation+" failed; will try again", "error", err)
			}
			delay := RetryBackoff.GetDelay(failureCount)
			if limitErr, ok := errors.AsType[rateLimitError](err); ok {
				delay = max(delay, limitErr.GetRetryAfter())
			}
			clock.Sleep(ctx, delay)
			lastError, failureCount = err.Error(), failureCount+1
		case lastError != "":
			log.Info(operation + " works again")
			lastError, failureCount = "", 0
		}
	}
}
