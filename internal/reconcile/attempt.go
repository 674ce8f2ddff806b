package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"samovar/internal/agent"
	"samovar/internal/clock"
	"samovar/internal/evidence"
	"samovar/internal/project"
	"samovar/internal/publish"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

const (
	// maxErrorCount is the number of non-transient errors after which a step is reported as failed.
	maxErrorCount = 3
	// The bounds of the interval at which a thread is reloaded while its session runs.
	minWatchInterval = 250 * time.Millisecond
	maxWatchBackoff  = 30 * time.Second
)

var (
	errObsolete           = errors.New("the step is no longer pending")
	errStartCommitRemoved = errors.New("the commit that the attempt started from is no longer on the forge")
)

// storedAttempt is the JSON of an in-flight attempt, which is a stored format.
type storedAttempt struct {
	// Step is as it was when the attempt began, so that later comments stay unanswered.
	Step *thread.Step `json:"step"`
	attemptState
}

// attemptState is the progress of a step that runs an agent.
type attemptState struct {
	// ID is also the ID of the attempt's first session.
	ID string `json:"session"`
	// Base is the commit whose settings apply. Head is the commit that the change builds on.
	Base string `json:"base"`
	Head string `json:"head"`
	// Branch receives the change, and BaseBranch is the target of its pull request.
	Branch     string `json:"branch"`
	BaseBranch string `json:"base_branch"`
	// Result and Finished are set when the agent has finished.
	Result   *agent.Result `json:"result,omitempty"`
	Finished time.Time     `json:"finished,omitzero"`
	// Commit is the result's commit. It is stored just before the push.
	Commit string `json:"commit,omitempty"`
	// Pushed is true if Commit is known to be on Branch.
	Pushed bool `json:"pushed,omitempty"`
	// RebaseReport is the gates' report on Commit if that was rebased because the base branch was force-pushed.
	RebaseReport *evidence.Report `json:"rebase_report,omitempty"`
	// RebaseOnly is true if the step is such a rebase of Head, and has no session or commit of its own.
	RebaseOnly bool `json:"rebase_only,omitempty"`
}

// attempt is one execution of a step that runs an agent. It survives restarts.
type attempt struct {
	*stepContext
	attemptState
	// proposal is the issue's current proposal, if any.
	proposal thread.BotComment
	git      snapshot.RepositoryGit
	// wasInterrupted is true if an earlier worker may have made some of the result's writes.
	wasInterrupted bool
}

// loadAttempt returns the stored attempt on the thread of snap, or nil.
func (w *Worker) loadAttempt(ctx context.Context, lease *store.Lease, snap *thread.Snapshot) (*attempt, error) {
	var attemptRecord storedAttempt
	if found, err := w.Store.LoadAttempt(ctx, snap.Ref, &attemptRecord); err != nil || !found {
		return nil, err
	}
	c, err := w.newStepContext(lease, snap, attemptRecord.Step)
	if err != nil {
		return nil, err
	}
	return newAttempt(ctx, c, attemptRecord.attemptState)
}

func newAttempt(ctx context.Context, c *stepContext, state attemptState) (*attempt, error) {
	repository, err := c.Loader.OpenThreadGit(ctx, c.snap.Repo)
	return &attempt{stepContext: c, attemptState: state, git: repository, wasInterrupted: state.Commit != ""}, err
}

// runSessionStep resumes the stored attempt or starts one, and runs it to its end.
func runSessionStep(ctx context.Context, c *stepContext, proposal thread.BotComment) error {
	a, err := c.loadAttempt(ctx, c.lease, c.snap)
	if a == nil && err == nil {
		if _, isDone := thread.FindPosted(c.snap, c.step.Key()); isDone {
			return fmt.Errorf("step %s is pending although its comment exists", c.step.Kind())
		}
		if isClosed, err := closeDuplicateIssue(ctx, c); isClosed || err != nil {
			return err
		}
		a, err = newAttempt(ctx, c, attemptState{ID: store.NewID()})
	}
	if err != nil {
		return err
	}
	a.proposal = proposal
	err = a.run(ctx)
	switch {
	case errors.Is(err, errObsolete):
		return nil
	case errors.Is(err, errStartCommitRemoved):
		return a.discard(ctx, err.Error())
	case errors.Is(err, store.ErrDailyLimitExceeded):
		return a.saveState(ctx, false)
	case err != nil && ctx.Err() == nil && !publish.IsTransient(err):
		return a.countError(ctx, err)
	}
	return err
}

func (a *attempt) run(ctx context.Context) error {
	if err := a.fetchStoredCommits(ctx); err != nil {
		return err
	}
	if a.Result == nil {
		if err := a.runAgent(ctx); err != nil {
			return err
		}
	}
	return a.publishIfPending(ctx)
}

// saveState stores the attempt. isCounted is true if it already counts toward the daily session limits.
func (a *attempt) saveState(ctx context.Context, isCounted bool) error {
	return a.lease.SaveAttempt(ctx, a.snap.Ref, store.Attempt{
		Key: a.step.Key(), Counted: isCounted, HasResult: a.Result != nil,
		State: storedAttempt{Step: a.step, attemptState: a.attemptState},
	})
}

func (a *attempt) saveResult(ctx context.Context, result agent.Result) error {
	a.Result, a.Finished = &result, time.Now()
	return a.saveState(ctx, true)
}

// runAgent runs the agent while the step stays pending, and stores the result.
func (a *attempt) runAgent(ctx context.Context) error {
	job, err := prepareJob(ctx, a)
	if projectErr, ok := errors.AsType[*project.Error](err); ok {
		return a.saveFailure(ctx, store.Failed, projectErr.Reason)
	}
	if err != nil || a.Result != nil {
		return err
	}
	if err := a.saveState(ctx, true); err != nil {
		return err
	}
	sessionCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go a.cancelWhenObsolete(sessionCtx, a.snap.Ref, cancel)
	result, err := a.Agent.Run(sessionCtx, job)
	if err != nil {
		return cmp.Or(context.Cause(sessionCtx), err)
	}
	return a.saveResult(ctx, result)
}

// cancelWhenObsolete reloads the thread at every poll interval, because edits and deletions raise no event.
func (w *Worker) cancelWhenObsolete(ctx context.Context, ref thread.Ref, cancel context.CancelCauseFunc) {
	backoff := clock.Backoff{Initial: max(w.Config.Forge.PollInterval, minWatchInterval), Max: maxWatchBackoff}
	for failureCount := 0; clock.Sleep(ctx, backoff.GetDelay(failureCount)); {
		_, err := w.reloadIfPending(ctx, ref)
		switch {
		case errors.Is(err, errObsolete):
			cancel(err)
		case err != nil:
			failureCount++
		default:
			failureCount = 0
		}
	}
}

// reloadIfPending returns a new snapshot of ref, or errObsolete if the step of its attempt is no longer pending.
func (w *Worker) reloadIfPending(ctx context.Context, ref thread.Ref) (*thread.Snapshot, error) {
	snap, err := w.loadCanonicalThread(ctx, ref)
	if getGoneReason(err) != "" || err == nil && thread.Next(snap).AbandonAttempt {
		return nil, errObsolete
	}
	return snap, err
}
