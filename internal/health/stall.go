package health

import (
	"fmt"
	"time"

	"samovar/internal/config"
	"samovar/internal/reconcile"
	"samovar/internal/store"
	"samovar/internal/thread"
)

const (
	// Errors are reported after a grace period of gracePollCount poll intervals.
	gracePollCount   = 12
	minGracePeriod   = 3 * time.Second
	maxGracePeriod   = 5 * time.Minute
	failureThreshold = 4
	// stallTimeout is how long a poll or a queue may make no progress without returning an error.
	stallTimeout = 5 * time.Minute
	// A step's session, setup and gates fit in sessionsPerStep times limits.session_time.
	sessionsPerStep = 4
	minStepTimeout  = 3 * time.Hour
)

func computeGracePeriod(cfg *config.Config) time.Duration {
	return min(max(gracePollCount*cfg.Forge.PollInterval, minGracePeriod), maxGracePeriod)
}

// detectPollProblems reports failing or hung polls of a process that became the leader at since.
func detectPollProblems(cfg *config.Config, stats reconcile.PollStats, leaderSince, now time.Time) []Problem {
	if stats.LastSuccess.After(leaderSince) {
		leaderSince = stats.LastSuccess
	}
	switch delay := now.Sub(leaderSince) - cfg.Forge.PollInterval; {
	case stats.Error != "" && delay > computeGracePeriod(cfg):
		return []Problem{{"poll", "The forge cannot be polled", stats.Error}}
	case delay > stallTimeout:
		return []Problem{
			{"poll", "The forge cannot be polled", "a poll has been running for " + delay.Round(time.Minute).String()},
		}
	}
	return nil
}

// stallDetector compares consecutive samples of the pending threads to find jobs that make no progress.
type stallDetector struct {
	wasWorking map[jobKey]bool // Whether each job was running in the previous sample.
	// startedAt is when each job was first seen running. idleSince is when a queue began to have both ready jobs and
	// free capacity without progress.
	startedAt map[jobKey]time.Time
	idleSince map[store.QueueName]time.Time
}

type jobKey struct {
	thread.Ref
	queue store.QueueName
	step  string
}

func (s *stallDetector) detectProblems(
	cfg *config.Config, pendingThreads []store.PendingThread, now time.Time,
) []Problem {
	var failingThreads, overdueThreads []store.PendingThread
	isWorking, startedAt := map[jobKey]bool{}, map[jobKey]time.Time{}
	workingCounts, readyThreads := map[store.QueueName]int{}, map[store.QueueName][]store.PendingThread{}
	for _, p := range pendingThreads {
		key := jobKey{p.Ref, p.Queue, p.Step}
		isWorking[key] = p.Working
		// One grace period after RetryAt, a thread counts as running or queued, not as failing.
		if p.Failures >= failureThreshold && now.Sub(p.Since) > computeGracePeriod(cfg) &&
			now.Sub(p.RetryAt) < computeGracePeriod(cfg) {
			failingThreads = append(failingThreads, p)
		}
		if p.Working {
			workingCounts[p.Queue]++
			startedAt[key] = now
			if s.wasWorking[key] {
				startedAt[key] = s.startedAt[key]
			}
			if now.Sub(startedAt[key]) > max(minStepTimeout, sessionsPerStep*cfg.Limits.SessionTime) {
				overdueThreads = append(overdueThreads, p)
			}
		} else if now.After(p.RetryAt) {
			readyThreads[p.Queue] = append(readyThreads[p.Queue], p)
		}
	}
	for key, wasWorking := range s.wasWorking {
		if isWorkingNow, isStillPending := isWorking[key]; !isStillPending || isWorkingNow != wasWorking {
			delete(s.idleSince, key.queue)
		}
	}
	var stalledThreads []store.PendingThread
	idleSince := map[store.QueueName]time.Time{}
	for _, queue := range queueNames {
		if len(readyThreads[queue]) == 0 || queue == store.QueueSessions && workingCounts[queue] >= cfg.Workers {
			continue
		}
		if idleSince[queue] = s.idleSince[queue]; idleSince[queue].IsZero() {
			idleSince[queue] = now
		}
		if now.Sub(idleSince[queue]) > stallTimeout {
			stalledThreads = append(stalledThreads, readyThreads[queue]...)
		}
	}
	s.wasWorking, s.startedAt, s.idleSince = isWorking, startedAt, idleSince

	var problems []Problem
	if len(failingThreads) > 0 {
		problems = append(problems, Problem{
			"failing", "Jobs keep failing for " + formatThreadCount(failingThreads),
			fmt.Sprintf("%s: %s", failingThreads[0].Ref, failingThreads[0].Error),
		})
	}
	if len(stalledThreads) > 0 {
		problems = append(problems, Problem{
			"stalled", "Workers are idle, but no job starts for " + formatThreadCount(stalledThreads),
			fmt.Sprintf("for example %s; restart Samovar", stalledThreads[0].Ref),
		})
	}
	if len(overdueThreads) > 0 {
		problems = append(problems, Problem{
			"overdue", "Jobs have been running for hours on " + formatThreadCount(overdueThreads),
			fmt.Sprintf("for example %s; cancel its session", overdueThreads[0].Ref),
		})
	}
	return problems
}

var queueNames = []store.QueueName{store.QueueEvaluations, store.QueueNotices, store.QueueSessions}

func formatThreadCount(threads []store.PendingThread) string {
	if len(threads) == 1 {
		return "1 thread"
	}
	return fmt.Sprintf("%d threads", len(threads))
}

func summarizeQueues(pendingThreads []store.PendingThread) map[string]QueueState {
	states := map[string]QueueState{}
	for _, name := range queueNames {
		states[string(name)] = QueueState{}
	}
	for _, p := range pendingThreads {
		state := states[string(p.Queue)]
		if p.Working {
			state.Working++
		} else {
			state.Waiting++
			if state.Oldest.IsZero() {
				state.Oldest = p.Since
			}
		}
		states[string(p.Queue)] = state
	}
	return states
}
