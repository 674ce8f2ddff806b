package backlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/robfig/cron/v3"
	"golang.org/x/sync/semaphore"

	"samovar/internal/config"
	"samovar/internal/store"
)

// pollInterval is how often the clock and the requests are checked. A timer would miss the time that the machine was
// suspended.
const pollInterval = time.Second

// Serve runs the backlogs when they are scheduled or requested, until ctx is cancelled. Only one process may call it at
// a time.
func (r *Runner) Serve(ctx context.Context) {
	s := scheduler{r, semaphore.NewWeighted(int64(r.Config.Workers))}
	var waitGroup sync.WaitGroup
	defer waitGroup.Wait()
	for _, backlog := range r.Config.Backlogs {
		if backlog.Schedule != "" {
			waitGroup.Go(func() { s.runOnSchedule(ctx, backlog) })
		}
	}
	var activeRepos sync.Map // The repositories whose request is being served.
	for sleep(ctx, pollInterval) == nil {
		// After a database error the requests are still there for the next poll.
		requests, _ := r.Store.ListBacklogRequests(ctx)
		for _, request := range requests {
			if _, busy := activeRepos.LoadOrStore(request.Repo, true); busy {
				continue
			}
			waitGroup.Go(func() {
				defer activeRepos.Delete(request.Repo)
				s.serveRequest(ctx, request)
			})
		}
	}
}

// serveRequest runs a repository's backlogs and then completes request, so that a restart resumes an interrupted run.
func (s scheduler) serveRequest(ctx context.Context, request store.BacklogRequest) {
	// The request may have been completed between its listing and this call.
	if currentRequests, err := s.Store.ListBacklogRequests(ctx); err != nil ||
		!slices.Contains(currentRequests, request) {
		return
	}
	var waitGroup sync.WaitGroup
	for _, backlog := range s.Config.ListBacklogs(request.Repo) {
		waitGroup.Go(func() {
			// The lease may be that of a killed process, so a requested run waits for it.
			for errors.Is(s.runAndReport(ctx, backlog, true), errAlreadyRunning) {
				_ = sleep(ctx, pollInterval)
			}
		})
	}
	waitGroup.Wait()
	for ctx.Err() == nil && s.Store.CompleteBacklogRequest(ctx, request) != nil {
		_ = sleep(ctx, pollInterval)
	}
}

type scheduler struct {
	*Runner
	slots *semaphore.Weighted
}

func (s scheduler) runOnSchedule(ctx context.Context, backlog config.Backlog) {
	for ctx.Err() == nil {
		if err := s.runNextScheduled(ctx, backlog); err != nil && ctx.Err() == nil {
			s.Agent.Log.Warn("the backlog's schedule failed; retrying in a minute", "repo", backlog.Repo, "error", err)
			_ = sleep(ctx, time.Minute)
		}
	}
}

// runNextScheduled waits for the first scheduled time that has had no run, and runs once for all that have passed. An
// interrupted run does not count, and so continues after a restart.
func (s scheduler) runNextScheduled(ctx context.Context, backlog config.Backlog) error {
	schedule, err := cron.ParseStandard(backlog.Schedule)
	if err != nil {
		return err
	}
	servedUntil, err := s.Store.GetScheduleProgress(ctx, formatLeaseName(backlog), backlog.Schedule)
	if err != nil {
		return err
	}
	if !servedUntil.IsZero() {
		nextRun := schedule.Next(servedUntil)
		if nextRun.IsZero() {
			return fmt.Errorf("backlogs[].schedule %q has no next run time", backlog.Schedule)
		}
		for time.Now().Before(nextRun) {
			if err := sleep(ctx, pollInterval); err != nil {
				return err
			}
		}
		_ = s.runAndReport(ctx, backlog, false) // It reports its own error.
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return s.Store.SaveScheduleProgress(ctx, formatLeaseName(backlog), backlog.Schedule, time.Now())
}

// runAndReport runs backlog, logs the run and emits its event. It returns the run's error.
func (s scheduler) runAndReport(ctx context.Context, backlog config.Backlog, isRequested bool) error {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.slots.Release(1)
	runRecord, err := s.runFollowingRename(ctx, backlog)
	if errors.Is(err, errAlreadyRunning) {
		return err
	}
	s.Agent.Log.Info("backlog run ended", "repo", backlog.Repo, "outcome", runRecord.Outcome, "tasks",
		formatTaskCounts(runRecord),
		"reason", runRecord.Reason)
	// A scheduled run without tasks or errors causes no notification.
	if len(runRecord.Tasks) == 0 && runRecord.Outcome != store.Failed && !isRequested {
		return err
	}
	if err := s.emitRunEvent(ctx, runRecord); err != nil {
		s.Agent.Log.Warn("the backlog run's event could not be stored", "repo", backlog.Repo, "error", err)
	}
	return err
}
