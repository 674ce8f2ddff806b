package chat

import (
	"context"
	"time"

	"github.com/robfig/cron/v3"

	"samovar/internal/clock"
)

// maxSleep bounds a wait, because timers do not advance while the machine is suspended.
const maxSleep = time.Minute

// sendDigest sends the digest if it is due. One that was missed is sent late, and once.
func (s *Service) sendDigest(ctx context.Context, bot Bot) error {
	schedule, err := cron.ParseStandard(bot.DigestSchedule)
	if err != nil {
		return err
	}
	startTotal, err := s.Store.LoadDigestStart(ctx, bot.Name)
	if err != nil {
		return err
	}
	nextRun := schedule.Next(startTotal.At.Local())
	if nextRun.IsZero() { // For example, 30 February.
		<-ctx.Done()
		return nil
	}
	if waitDuration := time.Until(nextRun); waitDuration > 0 {
		clock.Sleep(ctx, min(waitDuration, maxSleep))
		return nil
	}
	digest, err := s.BuildDigest(ctx, startTotal)
	if err == nil {
		key := HashKey(bot.Name+" digest", startTotal.At.UnixNano())
		err = broadcast(ctx, bot.Recipients, key, Reply{Markdown: Render("digest", digest)})
	}
	if err != nil {
		return err
	}
	return s.Store.SaveDigestStart(ctx, bot.Name, digest.To)
}
