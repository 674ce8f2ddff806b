// Package backlog runs the tasks of a Markdown task list, and pushes the changes that pass the gates to one work
// branch.
//
// The base and work branches say what is done. The database only adds the unfinished attempts, so that a killed run
// repeats no session, and the evidence for the pull request.
package backlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"samovar/internal/agent"
	"samovar/internal/clock"
	"samovar/internal/config"
	"samovar/internal/engine/engines"
	"samovar/internal/git"
	"samovar/internal/llm"
	"samovar/internal/publish"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

const (
	// maxTransientRetries bounds the retries of one call to a server that is unavailable.
	maxTransientRetries = 4
	// maxTaskRestarts is how often in a row a run restarts a task after a transient model error or a concurrent push.
	maxTaskRestarts = 2
)

var transientBackoff = clock.Backoff{Initial: time.Second, Max: 8 * time.Second}

var (
	errAlreadyRunning  = errors.New("another run of this backlog is in progress: wait for it to end")
	errMaxTimeExceeded = errors.New("max_time is exceeded")
	// errBaseRewritten says that a commit was not pushed because it contains commits that the base has lost.
	errBaseRewritten = errors.New("the base branch was force-pushed during the task")
)

// Runner runs backlogs. Without an implementer's token it opens no pull request.
type Runner struct {
	Config *config.Config
	Store  *store.Store
	Loader *snapshot.Loader
	Agent  *agent.Runner
	// Progress receives a copy of the lines that go to the day's log file.
	Progress io.Writer
}

// backlogRun is one run of one backlog.
type backlogRun struct {
	*Runner
	config.Backlog
	settings config.Settings
	record   store.BacklogRun
	log      *runLog
	lease    *store.Lease
	git      snapshot.RepositoryGit
	state    store.BacklogState
	// configuredBase is backlogs[].base, which resolveBase resolves into Base.
	configuredBase string
	// removedBase is the commit that caused the last errBaseRewritten, until loadBranchState has rebased the branch.
	removedBase string
	// loggedSessionIDs lists the sessions whose outcome is in the log.
	loggedSessionIDs []string
}

// Run runs a backlog now, and emits an event for the run. A failed task is no error.
func (r *Runner) Run(ctx context.Context, backlog config.Backlog) error {
	record, err := r.runFollowingRename(ctx, backlog)
	return cmp.Or(err, r.emitRunEvent(ctx, record))
}

func formatLeaseName(backlog config.Backlog) string {
	return "backlog " + strings.ToLower(backlog.Repo) + " " + backlog.Branch
}

// runFollowingRename runs backlog under its repository's current name, and continues in a second run if that changes
// meanwhile.
func (r *Runner) runFollowingRename(ctx context.Context, backlog config.Backlog) (store.BacklogRun, error) {
	// If the API is unavailable the name stays unchanged, and the run reports any error from git.
	backlog.Repo, _ = r.Loader.ResolveCurrentName(ctx, backlog.Repo)
	record, err := r.runOnce(ctx, backlog)
	if err == nil || ctx.Err() != nil || errors.Is(err, errAlreadyRunning) || errors.Is(err, errCancelled) {
		return record, err
	}
	r.Loader.InvalidateRepository(backlog.Repo)
	currentName, _ := r.Loader.ResolveCurrentName(ctx, backlog.Repo)
	if strings.EqualFold(currentName, backlog.Repo) {
		return record, err
	}
	_, _ = fmt.Fprintf(r.Progress, "%s was renamed to %s; continuing there.\n", backlog.Repo, currentName)
	backlog.Repo = currentName
	backlog.MaxTasks -= countTasks(record, store.Done) + countTasks(record, store.Failed)
	backlog.MaxTime -= time.Since(record.Started)
	return r.runOnce(ctx, backlog)
}

func (r *Runner) runOnce(ctx context.Context, backlog config.Backlog) (store.BacklogRun, error) {
	currentRun := &backlogRun{
		Runner: r, Backlog: backlog, settings: r.Config.ResolveBacklogSettings(backlog), configuredBase: backlog.Base,
		record: store.BacklogRun{
			ID: store.NewID(), Repo: backlog.Repo, File: backlog.File, Branch: backlog.Branch, Started: time.Now(),
			Outcome: store.Running,
		},
	}
	leaseCtx, err := currentRun.acquireResources(ctx)
	if err != nil {
		currentRun.recordOutcome(ctx, "", err)
		return currentRun.record, err
	}
	defer currentRun.lease.Release()
	defer currentRun.log.close()

	currentRun.log.printf("Running the tasks in %s of %s on the branch %s.", backlog.File, backlog.Repo, backlog.Branch)
	reason, err := currentRun.runTasks(leaseCtx)
	if err != nil && leaseCtx.Err() != nil {
		err = fmt.Errorf("the run was stopped (%w); the next run resumes it", context.Cause(leaseCtx))
	}
	currentRun.recordOutcome(ctx, reason, err)
	currentRun.log.printSummary(currentRun.record)
	return currentRun.record, cmp.Or(err,
		currentRun.lease.SaveBacklogRun(context.WithoutCancel(ctx), currentRun.record))
}

// acquireResources acquires the lease and opens the log. The returned context is cancelled if the lease is lost.
func (r *backlogRun) acquireResources(ctx context.Context) (leaseCtx context.Context, err error) {
	if _, err := config.ParseRepoName(r.Repo); err != nil {
		return nil, err
	}
	if err := r.Config.ValidateBacklog(r.Backlog); err != nil {
		return nil, err
	}
	leaseCtx, r.lease, err = r.Store.TryAcquireLease(ctx, formatLeaseName(r.Backlog))
	if r.lease == nil {
		return nil, cmp.Or(err, errAlreadyRunning)
	}
	if r.log, err = openRunLog(r.Config.StateDir, r.Repo, r.Progress, r.Agent.Redactor); err != nil {
		r.lease.Release()
	}
	return leaseCtx, err
}

func (r *backlogRun) recordOutcome(ctx context.Context, reason string, err error) {
	r.record.Ended, r.record.Outcome, r.record.Reason = time.Now(), store.Done, reason
	r.record.PauseRunningTask()
	if err != nil {
		r.record.Outcome, r.record.Reason = store.Failed, r.Agent.Redactor.Redact(err.Error())
		if ctx.Err() != nil || errors.Is(err, errCancelled) {
			r.record.Outcome = store.Cancelled
		}
	}
}

func (r *Runner) emitRunEvent(ctx context.Context, runRecord store.BacklogRun) error {
	return r.Store.EmitEvent(context.WithoutCancel(ctx), store.Event{
		ID: "backlog " + runRecord.ID, Kind: store.EventBacklogFinished, Repo: runRecord.Repo, WorkID: runRecord.ID,
		Title: runRecord.File + ": " + formatTaskCounts(runRecord),
		Text:  r.Agent.Redactor.Redact(r.newRenderer().RenderBacklogRun(runRecord)), URL: runRecord.PullURL,
	})
}

func (r *Runner) newRenderer() publish.Renderer {
	return publish.Renderer{Language: r.Config.Language}
}

// runTasks returns why the run ended, as a sentence or as an error.
func (r *backlogRun) runTasks(ctx context.Context) (string, error) {
	if err := r.prepareRun(ctx); err != nil {
		return "", err
	}
	for restartCount := 0; r.countFinishedTasks() < r.MaxTasks; {
		if time.Since(r.record.Started) >= r.MaxTime {
			return fmt.Sprintf("The run has reached its limit of %s (max_time).", r.MaxTime), nil
		}
		endReason, err := r.runNextTask(ctx)
		switch {
		case errors.Is(err, errMaxTimeExceeded):
		case err == nil && endReason == "":
			restartCount = 0
		case restartCount < maxTaskRestarts && errors.Is(err, git.ErrBranchMoved):
			restartCount++
			r.log.printf("Another push has moved %s; continuing from its new tip.", r.Branch)
		case restartCount < maxTaskRestarts && errors.Is(err, errBaseRewritten):
			restartCount++
			r.log.printf("%s was force-pushed; rebasing onto it.", r.Base)
		case restartCount < maxTaskRestarts && errors.Is(err, llm.ErrUnavailable):
			restartCount++
			if err := r.waitForModel(ctx); err != nil {
				return "", err
			}
		default:
			return endReason, err
		}
	}
	return fmt.Sprintf("The run has reached its limit of %d task(s) (max_tasks).", r.MaxTasks), nil
}

// countFinishedTasks counts the tasks of this run that are done or failed.
func (r *backlogRun) countFinishedTasks() int {
	return countTasks(r.record, store.Done) + countTasks(r.record, store.Failed)
}

// prepareRun loads the state, and checks the model and the push access before any session starts.
func (r *backlogRun) prepareRun(ctx context.Context) (err error) {
	if err := r.lease.SaveBacklogRun(ctx, r.record); err != nil {
		return err
	}
	var hasStoredState bool
	if r.state, hasStoredState, err = r.lease.GetBacklogState(ctx); err != nil {
		return err
	}
	// The database may have been lost between a push and its pull request.
	r.state.IsPullStale = r.state.IsPullStale || !hasStoredState
	if r.git, err = r.Loader.OpenBacklogGit(ctx, r.Backlog); err != nil {
		return err
	}
	if err := publish.WaitForPendingWrite(ctx, r.lease); err != nil {
		return err
	}
	checks, ctx := errgroup.WithContext(ctx)
	checks.Go(func() error { return r.waitForModel(ctx) })
	checks.Go(func() error {
		if err := r.retryTransient(ctx, func() error { return git.CheckAccess(ctx, r.git.Target) }); err != nil {
			return err
		}
		return r.retryTransient(ctx, func() error { return r.resolveBase(ctx) })
	})
	return checks.Wait()
}

// resolveBase sets Base, and rejects a work branch that is a base branch or is named like an issue's branch.
func (r *backlogRun) resolveBase(ctx context.Context) error {
	// Git is queried instead of the API, because a deploy key must be sufficient.
	defaultBranch, err := r.git.FetchDefaultBranch(ctx, r.git.Target)
	if err != nil {
		return err
	}
	sharedBase := r.Config.Forge.BaseBranch
	r.Base = cmp.Or(r.configuredBase, sharedBase, defaultBranch)
	switch {
	case r.Base == "":
		return fmt.Errorf("%s is empty: push a branch with a %s to it", r.Repo, r.File)
	case r.Branch == r.Base, r.Branch == sharedBase, r.Branch == defaultBranch:
		return &config.Error{
			Message: fmt.Sprintf("the backlog's branch %s is a base branch, which Samovar never pushes to: "+
				"choose another in backlogs[].branch", r.Branch),
		}
	case thread.ParseIssueNumber(r.Branch) != 0:
		return &config.Error{Message: fmt.Sprintf("the backlog's branch %s is named like an issue's: "+
			"choose one without issue-NUMBER in backlogs[].branch", r.Branch)}
	}
	return nil
}

func (r *backlogRun) waitForModel(ctx context.Context) error {
	var checker engines.Checker
	err := r.retryTransient(ctx, func() error {
		_, err := checker.Check(ctx, r.settings)
		return err
	})
	if errors.Is(err, llm.ErrUnavailable) {
		return fmt.Errorf("the model stays unreachable: %w", err)
	}
	return err
}

// retryTransient calls operation, and retries it with backoff while the git server, the forge or the model is
// unavailable.
func (r *backlogRun) retryTransient(ctx context.Context, operation func() error) error {
	for retryIndex := 0; ; retryIndex++ {
		err := operation()
		if !publish.IsUnavailable(err) || retryIndex == maxTransientRetries {
			return err
		}
		retryDelay := transientBackoff.GetDelay(retryIndex)
		r.log.printf("Retrying in %s: %v", retryDelay, err)
		if err := sleep(ctx, retryDelay); err != nil {
			return err
		}
	}
}

// runNextTask updates the work branch and runs its first open task. If there is none, it returns endReason.
func (r *backlogRun) runNextTask(ctx context.Context) (endReason string, err error) {
	branches, err := r.loadBranchState(ctx)
	if err != nil {
		return "", err
	}
	if err := r.deleteObsoleteAttempts(ctx, branches.mergedList); err != nil {
		return "", err
	}
	task, found := branches.mergedList.FindFirstOpen()
	if found || branches.hasUnpushedHead() {
		if err := r.verifyAndPushHead(ctx, branches); err != nil {
			return "", err
		}
	}
	r.updatePull(ctx, branches)
	switch {
	case len(branches.mergedList.Tasks) == 0:
		return fmt.Sprintf("%s on %s has no tasks. Write each as a line like: - [ ] Add a README", r.File, r.Base), nil
	case !found:
		return fmt.Sprintf("No open tasks are left in %s.", r.File), nil
	}
	if err := r.runTask(ctx, branches, task); err != nil {
		return "", err
	}
	r.updatePull(ctx, branches)
	return "", nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if !clock.Sleep(ctx, d) {
		return context.Cause(ctx)
	}
	return nil
}
