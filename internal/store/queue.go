package store

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"samovar/internal/thread"
)

// QueueName is a queue with its own workers, so that a short notice never waits behind a session.
type QueueName string

// The queues.
const (
	QueueSessions QueueName = "sessions"
	QueueNotices  QueueName = "notices"
)

const (
	noticeWorkers = 4
	// maxQueuedPerRepo is how many of one repository's jobs of one priority wait in River at a time. River is FIFO, so
	// this limit is what schedules repositories fairly.
	maxQueuedPerRepo = 2
	// riverPriorities is how many priorities River has.
	riverPriorities = 4
)

// Dispatcher passes threads with a pending step to workers. The threads table says what is pending and a lease says who
// works on it, so a River job that is lost or duplicated has no effect.
type Dispatcher struct {
	store  *Store
	client riverClient
	// dispatchMutex keeps this process from enqueueing one thread twice.
	dispatchMutex sync.Mutex
}

// riverClient is a River client for either database.
type riverClient interface {
	Start(context.Context) error
	StopAndCancel(context.Context) error
	Insert(context.Context, river.JobArgs, *river.InsertOpts) (*rivertype.JobInsertResult, error)
}

type queueConfig struct {
	sessionWorkers int
	work           func(context.Context, thread.Ref, QueueName)
	log            *slog.Logger
}

type threadJob struct{ thread.Ref }

func (threadJob) Kind() string { return "thread" }

func newRiverClient[Tx any](driver riverdriver.Driver[Tx], config queueConfig) (riverClient, error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[threadJob]) error {
		config.work(ctx, job.Args.Ref, QueueName(job.Queue))
		return nil
	}))
	return river.NewClient(driver, &river.Config{
		Queues: map[string]river.QueueConfig{
			string(QueueSessions): {MaxWorkers: config.sessionWorkers},
			string(QueueNotices):  {MaxWorkers: noticeWorkers},
		},
		Workers:       workers,
		Logger:        config.log,
		FetchCooldown: 2 * time.Millisecond,
		// An insert notifies the workers; polling only finds the jobs that another process has left.
		FetchPollInterval: 3 * time.Second,
		MaxAttempts:       1,
		// Sessions have their own timeout; this one only lets River clean up the jobs of killed processes.
		JobTimeout:                  48 * time.Hour,
		RescueStuckJobsAfter:        49 * time.Hour,
		CompletedJobRetentionPeriod: 10 * time.Minute,
	})
}

// StartDispatcher starts this process's workers, which call work for each thread with a pending step. sessions is the
// number of workers of [QueueSessions].
func (s *Store) StartDispatcher(
	ctx context.Context, sessions int, log *slog.Logger, processThread func(context.Context, thread.Ref, QueueName),
) (*Dispatcher, error) {
	client, err := s.backend.newRiverClient(queueConfig{sessions, processThread, log})
	if err != nil {
		return nil, err
	}
	d := &Dispatcher{store: s, client: client}
	// Otherwise the queued jobs would take the workers before the interrupted sessions.
	if err := d.Resume(ctx); err != nil {
		return nil, err
	}
	return d, client.Start(context.WithoutCancel(ctx))
}

// Stop cancels the running jobs and waits for them.
func (d *Dispatcher) Stop(ctx context.Context) error { return d.client.StopAndCancel(ctx) }

// Dispatch enqueues the threads that have a pending step and are neither leased nor enqueued.
func (d *Dispatcher) Dispatch(ctx context.Context) error { return d.dispatch(ctx, "TRUE") }

// Resume is Dispatch for the steps that have an attempt. They have the highest priority.
func (d *Dispatcher) Resume(ctx context.Context) error { return d.dispatch(ctx, hasAttemptSQL) }

const hasAttemptSQL = `EXISTS (SELECT 1 FROM attempts AS a WHERE a.repo = threads.repo AND a.number = threads.number
	AND threads.pending_key = a.step)`

// prioritySQL is lower for what runs first. A thread whose priority has risen above that of its queued job gets another
// job.
const prioritySQL = `(CASE WHEN ` + hasAttemptSQL + ` THEN 0 ELSE threads.priority END)`

func (d *Dispatcher) dispatch(ctx context.Context, condition string) error {
	d.dispatchMutex.Lock()
	defer d.dispatchMutex.Unlock()
	type group struct {
		repo     string
		queue    QueueName
		priority int
	}
	type candidate struct {
		group
		number       int64
		countByGroup bool
	}
	threads, err := d.store.queryRows(ctx, func(pendingThread *candidate) []any {
		return []any{
			&pendingThread.repo, &pendingThread.number, &pendingThread.queue, &pendingThread.priority,
			&pendingThread.countByGroup,
		}
	}, `
		SELECT repo, number, pending_queue, `+prioritySQL+` AS effective_priority, EXISTS (
			SELECT 1 FROM river_job WHERE id = job_id AND state = 'available' AND queue = pending_queue
			AND river_job.priority <= `+prioritySQL+` + 1) AS waiting
		FROM threads WHERE pending_key <> '' AND retry_at <= `+d.store.backend.getNowSQL()+` AND `+condition+`
		AND NOT `+d.store.buildIsLeasedSQL(threadLeaseSQL)+`
		ORDER BY waiting DESC, effective_priority, pending_since, number`)
	if err != nil {
		return err
	}
	countByGroup := map[group]int{}
	for _, pendingThread := range threads {
		countByGroup[pendingThread.group]++
		if pendingThread.countByGroup || countByGroup[pendingThread.group] > maxQueuedPerRepo {
			continue
		}
		job, err := d.client.Insert(ctx, threadJob{thread.Ref{Repo: pendingThread.repo, Number: pendingThread.number}},
			&river.InsertOpts{
				Queue: string(pendingThread.queue), Priority: min(pendingThread.priority+1, riverPriorities),
			})
		if err == nil {
			err = d.store.exec(ctx, `UPDATE threads SET job_id = $3 WHERE repo = $1 AND number = $2`,
				pendingThread.repo, pendingThread.number, job.Job.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
