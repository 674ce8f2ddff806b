package health

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"samovar/internal/clock"
	"samovar/internal/config"
	"samovar/internal/reconcile"
	"samovar/internal/store"
	"samovar/internal/text"
)

const (
	// sampleTimeout limits one sample, so that an unresponsive database is reported too.
	sampleTimeout = 20 * time.Second
	// alertDedupWindow is the period within which a recurring problem raises no new alert.
	alertDedupWindow = 15 * time.Minute
)

// Monitor tracks the health of one process. It is safe for concurrent use.
type Monitor struct {
	Config   *config.Config
	Store    *store.Store
	Log      *slog.Logger
	Redactor *text.Redactor
	// Phases returns the state of each startup phase.
	Phases func() []Phase

	mu sync.Mutex
	// stats is nil until startup has finished.
	stats       func() reconcile.PollStats
	leaderSince time.Time
	sample      sample
}

type sample struct {
	queue    map[string]QueueState
	lastPoll time.Time
	problems []Problem
}

// MarkLeader reports this process as the polling leader, and blocks until ctx is done.
func (m *Monitor) MarkLeader(ctx context.Context) {
	m.withLock(func() { m.leaderSince = time.Now() })
	<-ctx.Done()
	m.withLock(func() { m.leaderSince = time.Time{} })
}

func (m *Monitor) withLock(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// Watch marks startup as finished, then samples the queues and raises alerts until ctx is done. It calls heartbeat
// after each sample.
func (m *Monitor) Watch(ctx context.Context, stats func() reconcile.PollStats, heartbeat func()) {
	m.withLock(func() { m.stats = stats })
	var detector stallDetector
	alerts := alertsByKind{}
	for {
		sampleCtx, cancel := context.WithTimeout(ctx, sampleTimeout)
		var leaderSince time.Time
		m.withLock(func() { leaderSince = m.leaderSince })
		s := m.takeSample(sampleCtx, &detector, stats(), leaderSince)
		if ctx.Err() == nil {
			m.withLock(func() { m.sample = s })
			m.raiseAlerts(sampleCtx, alerts, s.problems, !leaderSince.IsZero(), time.Now())
			heartbeat()
		}
		cancel()
		if !clock.Sleep(ctx, min(max(m.Config.Forge.PollInterval, time.Second), 5*time.Second)) {
			return
		}
	}
}

func (m *Monitor) takeSample(
	ctx context.Context, detector *stallDetector, stats reconcile.PollStats, leaderSince time.Time,
) (s sample) {
	pendingThreads, err := m.Store.ListPendingThreads(ctx)
	if err == nil {
		s.queue, s.problems = summarizeQueues(pendingThreads),
			detector.detectProblems(m.Config, pendingThreads, time.Now())
		s.lastPoll, err = m.Store.GetLastPoll(ctx)
	}
	if err == nil && stats.LastSuccess.After(s.lastPoll) {
		err = m.Store.SaveLastPoll(ctx, stats.LastSuccess)
	}
	if !leaderSince.IsZero() {
		s.problems = append(detectPollProblems(m.Config, stats, leaderSince, time.Now()), s.problems...)
	}
	if err != nil {
		s.problems = append(s.problems, Problem{"database", "The database cannot be used", err.Error()})
	}
	for i, p := range s.problems {
		s.problems[i].Detail = m.Redactor.Redact(p.Detail)
	}
	return s
}

// alertsByKind maps Problem.Kind to its latest alert.
type alertsByKind map[string]*alert

type alert struct {
	Problem
	firstSeen, lastSeen time.Time
	active, emitted     bool
}

func (n *alert) formatTitle(now time.Time) string {
	if n.lastSeen != now {
		return n.Summary + " (resolved)"
	}
	return n.Summary
}

// raiseAlerts logs each new problem once. If leader is true, it also emits an event for the chat front ends.
func (m *Monitor) raiseAlerts(
	ctx context.Context, alerts alertsByKind, problems []Problem, leader bool, now time.Time,
) {
	for _, p := range problems {
		currentAlert := alerts[p.Kind]
		if currentAlert == nil || now.Sub(currentAlert.lastSeen) > alertDedupWindow {
			currentAlert = &alert{Problem: p, firstSeen: now, active: true}
			alerts[p.Kind] = currentAlert
			m.Log.Error(p.Summary, "cause", p.Detail)
		}
		currentAlert.lastSeen = now
	}
	for _, currentAlert := range alerts {
		// Retry failed emits: an alert about the database can only be stored after the database recovers.
		if leader && !currentAlert.emitted && now.Sub(currentAlert.lastSeen) <= alertDedupWindow {
			currentAlert.emitted = m.Store.EmitEvent(ctx, store.Event{
				ID:   fmt.Sprint("health ", currentAlert.Kind, " ", currentAlert.firstSeen.UnixMilli()),
				Kind: store.EventUnhealthy, Title: currentAlert.formatTitle(now),
				Text: text.FormatCodeSpan(currentAlert.Detail),
			}) == nil
		}
		if currentAlert.active && currentAlert.lastSeen != now {
			currentAlert.active = false
			m.Log.Info("problem resolved", "problem", currentAlert.Summary)
		}
	}
}

// Report returns the latest sample without doing I/O.
func (m *Monitor) Report() Report {
	report := Report{Phases: m.Phases(), Problems: []Problem{}}
	m.withLock(func() {
		report.Started, report.Leader, report.Queue, report.LastPoll = m.stats != nil, !m.leaderSince.IsZero(),
			m.sample.queue, m.sample.lastPoll
		report.Problems = append(report.Problems, m.sample.problems...)
	})
	if localPoll := m.getPollStats().LastSuccess; localPoll.After(report.LastPoll) {
		report.LastPoll = localPoll
	}
	if !report.LastPoll.IsZero() {
		report.LastPollAge = new(time.Since(report.LastPoll).Round(time.Millisecond).Seconds())
	}
	report.Ready = report.Started && len(report.Problems) == 0 &&
		!slices.ContainsFunc(report.Phases, func(p Phase) bool { return p.State != Passed })
	return report
}

func (m *Monitor) getPollStats() (stats reconcile.PollStats) {
	m.withLock(func() {
		if m.stats != nil {
			stats = m.stats()
		}
	})
	return stats
}
