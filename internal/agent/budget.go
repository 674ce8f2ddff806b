package agent

import (
	"context"

	"samovar/internal/config"
	"samovar/internal/llm"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// Budget counts one session's model calls toward the daily limit, across restarts and machines.
type Budget struct {
	Store   *store.Store
	Session string
	// DailyUSD of zero means no limit.
	DailyUSD float64
	// Model is the model that is called. DailyUSD does not apply to a model that is not billed.
	Model config.Model
}

// CheckRemaining returns [store.ErrDailyLimitExceeded] once today's spend has reached DailyUSD.
func (b Budget) CheckRemaining(ctx context.Context) error {
	spent, err := b.Store.GetSpentToday(ctx)
	if err == nil && (thread.DailyLimits{DailyUSD: b.DailyUSD}).IsBudgetSpent(spent) && llm.IsBilled(b.Model) {
		return store.ErrDailyLimitExceeded
	}
	return err
}

// RecordUsage records a model call, even if ctx is cancelled, since the call is billed anyway.
func (b Budget) RecordUsage(ctx context.Context, usage session.Usage) error {
	return b.Store.RecordUsage(context.WithoutCancel(ctx), b.Session, usage)
}
