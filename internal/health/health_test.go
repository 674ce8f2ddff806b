package health

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/reconcile"
	"samovar/internal/store"
	"samovar/internal/text"
)

var (
	startTime  = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	testConfig = &config.Config{
		Workers: 2, Forge: config.Forge{PollInterval: 5 * time.Second},
		Limits: config.Limits{SessionTime: 45 * time.Minute},
	}
)

func newPendingThread(number int64, isWorking bool) store.PendingThread {
	return store.PendingThread{
		Repo: "acme/shop", Number: number, Queue: store.QueueSessions, Step: "key", Since: startTime,
		Working: isWorking,
	}
}

func TestStallDetector_DetectsProblems(t *testing.T) {
	newFailingThread := func(failures int, retry time.Time) store.PendingThread {
		p := newPendingThread(1, false)
		p.Failures, p.RetryAt = failures, retry
		return p
	}
	for name, c := range map[string]struct {
		minutes   int
		pendingAt func(minute int64, now time.Time) []store.PendingThread
		expected  string
	}{
		"nothing is pending, as when the budget is spent": {
			600, func(int64, time.Time) []store.PendingThread { return nil }, "",
		},
		"queued behind busy workers": {120, func(int64, time.Time) []store.PendingThread {
			return []store.PendingThread{
				newPendingThread(1, true), newPendingThread(2, true), newPendingThread(3, false),
			}
		}, ""},
		"a long queue of short jobs": {120, func(minute int64, _ time.Time) []store.PendingThread {
			return []store.PendingThread{newPendingThread(minute, false), newPendingThread(1000, false)}
		}, ""},
		"an idle worker starts no job": {7, func(int64, time.Time) []store.PendingThread {
			return []store.PendingThread{newPendingThread(1, true), newPendingThread(2, false)}
		}, "stalled"},
		"the queue only grows": {7, func(minute int64, _ time.Time) (pendingThreads []store.PendingThread) {
			for n := range minute + 1 {
				pendingThreads = append(pendingThreads, newPendingThread(n, false))
			}
			return pendingThreads
		}, "stalled"},
		"no evaluation starts": {7, func(int64, time.Time) []store.PendingThread {
			return []store.PendingThread{{Queue: store.QueueEvaluations}}
		}, "stalled"},
		"a transient error": {
			1, func(_ int64, now time.Time) []store.PendingThread {
				return []store.PendingThread{newFailingThread(9, now)}
			}, "",
		},
		"persistent errors": {
			3, func(_ int64, now time.Time) []store.PendingThread {
				return []store.PendingThread{newFailingThread(9, now)}
			},
			"failing",
		},
		"one long Retry-After": {30, func(int64, time.Time) []store.PendingThread {
			return []store.PendingThread{newFailingThread(1, startTime.Add(time.Hour))}
		}, ""},
		"queued after its errors": {30, func(int64, time.Time) []store.PendingThread {
			return []store.PendingThread{
				newFailingThread(9, startTime), newPendingThread(2, true), newPendingThread(3, true),
			}
		}, ""},
		"a step that never ends": {
			200, func(int64, time.Time) []store.PendingThread {
				return []store.PendingThread{newPendingThread(1, true)}
			}, "overdue",
		},
	} {
		var s stallDetector
		actual := ""
		for minute := range c.minutes + 1 {
			now := startTime.Add(time.Duration(minute) * time.Minute)
			for _, p := range s.detectProblems(testConfig, c.pendingAt(int64(minute), now), now) {
				actual = p.Kind
				require.NotContains(t, p.Summary, "acme", name)
			}
		}
		require.Equal(t, c.expected, actual, name)
	}
}

func TestDetectPollProblems_WaitsForGracePeriod(t *testing.T) {
	failingStats := reconcile.PollStats{LastSuccess: startTime, Error: "502"}
	require.Empty(t, detectPollProblems(testConfig, failingStats, startTime, startTime.Add(30*time.Second)))
	require.Len(t, detectPollProblems(testConfig, failingStats, startTime, startTime.Add(2*time.Minute)), 1)
	require.Empty(t, detectPollProblems(testConfig, reconcile.PollStats{}, startTime, startTime.Add(2*time.Minute)),
		"the first resync may be slow")
	require.Len(t, detectPollProblems(testConfig, reconcile.PollStats{LastSuccess: startTime}, startTime,
		startTime.Add(6*time.Minute)), 1)
	require.Empty(t, detectPollProblems(testConfig, failingStats, startTime.Add(time.Hour),
		startTime.Add(time.Hour+time.Second)), "the process has just become the leader")
}

func TestRaiseAlerts_DeduplicatesPersistentProblem(t *testing.T) {
	st, err := store.Open(t.Context(), t.TempDir(), "")
	require.NoError(t, err)
	defer st.Close()
	var log bytes.Buffer
	m := &Monitor{Store: st, Log: slog.New(slog.NewTextHandler(&log, nil))}
	alerts, pollProblems := alertsByKind{}, []Problem{{"poll", "No polls", "502"}}
	countAlerts := func() []int {
		events, err := st.ListUnhandledEvents(t.Context(), time.Time{})
		require.NoError(t, err)
		return []int{strings.Count(log.String(), "level=ERROR"), len(events)}
	}
	m.raiseAlerts(t.Context(), alerts, pollProblems, false, startTime)
	require.Equal(t, []int{1, 0}, countAlerts(), "only the leader emits an event")
	for minute, problems := range [][]Problem{pollProblems, pollProblems, nil, pollProblems, nil} {
		m.raiseAlerts(t.Context(), alerts, problems, true, startTime.Add(time.Duration(minute+1)*time.Minute))
	}
	require.Equal(t, []int{1, 1}, countAlerts())
	m.raiseAlerts(t.Context(), alerts, pollProblems, true, startTime.Add(time.Hour))
	require.Equal(t, []int{2, 2}, countAlerts())

	cancelledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	m.raiseAlerts(cancelledCtx, alerts, []Problem{{"database", "No database", "refused"}}, true,
		startTime.Add(2*time.Hour))
	require.Equal(t, []int{3, 2}, countAlerts())
	m.raiseAlerts(t.Context(), alerts, nil, true, startTime.Add(2*time.Hour+time.Minute))
	require.Equal(t, []int{3, 3}, countAlerts(), "a failed emit is retried")
}

func TestMonitor_NotReadyOnDatabaseError(t *testing.T) {
	st, err := store.Open(t.Context(), t.TempDir(), "")
	require.NoError(t, err)
	m := &Monitor{
		Config: testConfig, Store: st, Log: slog.New(slog.DiscardHandler), Redactor: text.NewRedactor(nil),
		Phases: func() []Phase { return nil },
	}
	sampleReport := func() Report {
		ctx, stopWatch := context.WithCancel(t.Context())
		m.Watch(ctx, func() reconcile.PollStats { return reconcile.PollStats{} }, stopWatch)
		return m.Report()
	}
	require.True(t, sampleReport().Ready)
	require.NoError(t, st.Close())
	report := sampleReport()
	require.False(t, report.Ready)
	require.Len(t, report.Problems, 1)
	require.Equal(t, "database", report.Problems[0].Kind)
}
