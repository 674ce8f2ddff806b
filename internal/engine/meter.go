package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"samovar/internal/clock"
	"samovar/internal/llm"
	"samovar/internal/session"
)

// An unavailable model is retried in place this often, 0.5 s to 8 s apart unless the server asks
// for more. After that the worker is freed, and the session is resumed later.
const (
	maxRetries   = 5
	retryTimeout = 2 * time.Minute
)

var retryBackoff = clock.Backoff{Initial: 500 * time.Millisecond, Max: 8 * time.Second}

// maxIncompleteReplies is how many replies in a row may break off, across restarts. Each one is billed.
const maxIncompleteReplies = 4

// A session is near a limit when less than nearLimitFraction of it is left, or too little for nearLimitCallCount calls.
const (
	nearLimitFraction  = 0.1
	nearLimitCallCount = 3
)

// CallModel makes one model call within the session's limits and the day's budget, and counts what it used.
func (s *Session) CallModel(ctx context.Context, call func(context.Context) (llm.Reply, error)) (llm.Reply, error) {
	var totalDelay time.Duration
	for attempt := 0; ; attempt++ {
		if err := s.checkLimits(ctx); err != nil {
			return llm.Reply{}, err
		}
		elapsedBefore := s.clock.getElapsed()
		reply, err := call(ctx)
		// A reply that Samovar itself interrupted costs tokens, but is not the server's failure.
		isIncomplete := reply.Incomplete && ctx.Err() == nil
		if isIncomplete {
			reply.Usage.Turns = 1
		}
		if spendErr := s.recordUsage(ctx, reply.Usage, isIncomplete); spendErr != nil {
			return reply, spendErr
		}
		if !errors.Is(err, llm.ErrUnavailable) {
			return reply, err
		}
		if s.incompleteReplies >= maxIncompleteReplies {
			return reply, &Failure{CauseIncomplete, fmt.Sprintf("%d replies in a row broke off, and each is billed; "+
				"check the timeouts of any proxy in front of the model server. The last error: %v",
				s.incompleteReplies, err)}
		}
		if isIncomplete {
			elapsedBefore = s.clock.getElapsed()
		}
		s.clock.stopAt(elapsedBefore)
		retryDelay := max(retryBackoff.GetDelay(attempt), llm.GetRetryAfter(err))
		totalDelay += retryDelay
		if attempt == maxRetries || totalDelay > retryTimeout {
			return reply, err
		}
		if err := s.AppendNote(ctx, fmt.Sprintf("Waiting %s: %v", retryDelay, err)); err != nil {
			return reply, err
		}
		if !clock.Sleep(ctx, retryDelay) {
			return reply, context.Cause(ctx)
		}
		s.clock.resume()
	}
}

// RefreshCache renews the provider's cache entry for request, within the limits.
func (s *Session) RefreshCache(ctx context.Context, request llm.Request) error {
	if err := s.checkLimits(ctx); err != nil {
		return err
	}
	usage, err := s.Model.RefreshCache(ctx, request)
	return errors.Join(err, s.recordUsage(ctx, usage, false))
}

func (s *Session) checkLimits(ctx context.Context) error {
	switch l, currentUsage := s.Limits, s.usage; {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case l.SessionTime > 0 && s.clock.getElapsed() >= l.SessionTime:
		return s.newTimeLimitError()
	case l.SessionTurns > 0 && currentUsage.Turns >= l.SessionTurns:
		return newLimitError(CauseTurns, fmt.Sprintf("%d turns", l.SessionTurns))
	case l.SessionTokens > 0 && currentUsage.Tokens() >= l.SessionTokens:
		return newLimitError(CauseTokens, fmt.Sprintf("%d tokens", l.SessionTokens))
	case l.SessionUSD > 0 && currentUsage.USD >= l.SessionUSD:
		return newLimitError(CauseUSD, fmt.Sprintf("$%g", l.SessionUSD))
	case s.Budget == nil:
		return nil
	}
	if err := s.Budget.CheckRemaining(ctx); err != nil {
		return fmt.Errorf("no further model call: %w", err)
	}
	return nil
}

func (s *Session) newTimeLimitError() error {
	return newLimitError(CauseTime, s.Limits.SessionTime.String())
}

func newLimitError(cause, limit string) error {
	return &Failure{cause, fmt.Sprintf("the session reached its limit of %s (limits.session_%s)", limit, cause)}
}

// BuildLimitNotice returns the text that tells the model what remains of each limit that is near, or "".
func (s *Session) BuildLimitNotice() string {
	var remainingBudgets []string
	addBudget := func(format string, limit, usedAmount, lastCall float64) {
		if remainingAmount := limit - usedAmount; remainingAmount > 0 &&
			remainingAmount <= max(limit*nearLimitFraction, lastCall*nearLimitCallCount) {
			remainingBudgets = append(remainingBudgets, fmt.Sprintf(format, remainingAmount))
		}
	}
	if l := s.Limits; s.usage.Turns > 0 {
		addBudget("%.0f turn(s)", float64(l.SessionTurns), float64(s.usage.Turns), 1)
		addBudget("%.0f tokens", float64(l.SessionTokens), float64(s.usage.Tokens()), float64(s.lastUsage.Tokens()))
		addBudget("$%.2f", l.SessionUSD, s.usage.USD, s.lastUsage.USD)
		addBudget("%.0f seconds", l.SessionTime.Seconds(), math.Floor(s.clock.getElapsed().Seconds()),
			s.lastTurnTime.Seconds())
	}
	if remainingBudgets == nil {
		return ""
	}
	return RenderText("near_limit", map[string]any{
		"Remaining": strings.Join(remainingBudgets, ", "), "IsChat": s.Kind == session.Chat,
	})
}

func (s *Session) recordUsage(ctx context.Context, usage session.Usage, isIncomplete bool) error {
	if usage == (session.Usage{}) {
		return nil
	}
	err := s.appendEntry(ctx, session.Entry{Type: session.TypeUsage, Usage: &usage, Incomplete: isIncomplete})
	if s.Budget != nil {
		err = errors.Join(err, s.Budget.RecordUsage(context.WithoutCancel(ctx), usage))
	}
	return err
}

// usageMeter is what a session has used of its limits.
type usageMeter struct {
	usage, lastUsage session.Usage
	// lastTurnTime is the time between the last two replies, and elapsedAtLastReply the session's time at the last.
	elapsed, lastTurnTime, elapsedAtLastReply time.Duration
	// incompleteReplies counts the replies that have broken off since the last whole one.
	incompleteReplies int
}

func (m *usageMeter) apply(e session.Entry) {
	m.elapsed = max(m.elapsed, e.Elapsed)
	if e.Usage == nil {
		return
	}
	m.usage = m.usage.Add(*e.Usage)
	switch {
	case e.Incomplete:
		m.incompleteReplies++
	case e.Usage.Turns > 0:
		m.incompleteReplies, m.lastUsage = 0, *e.Usage
		m.lastTurnTime, m.elapsedAtLastReply = e.Elapsed-m.elapsedAtLastReply, e.Elapsed
	}
}
