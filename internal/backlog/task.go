package backlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"samovar/internal/agent"
	"samovar/internal/evidence"
	"samovar/internal/prompt"
	"samovar/internal/publish"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// maxTitleBytes bounds a task's title where it only serves to name the task.
const maxTitleBytes = 300

var errCancelled = errors.New("an operator cancelled the session; its task stays open")

// runTask runs task and pushes a commit that marks it as done or failed. After an error the task stays open.
func (r *backlogRun) runTask(ctx context.Context, branches *branchState, task Task) error {
	row := r.startTaskRecord(task)
	attempt, result, err := r.loadResultOrRunAgent(ctx, branches, task, row)
	if err != nil {
		return err
	}
	if result.Failure == nil {
		if err := r.markTaskDone(ctx, branches, task, &result); err != nil {
			return err
		}
	}
	// Neither a cancellation nor a failed setup is caused by the task, so it stays open and the run ends.
	if result.Stopped {
		return errors.Join(errCancelled, r.deleteAttempt(ctx, task.ID))
	}
	if failure := result.Failure; failure != nil && failure.Gate == evidence.GateSetup && result.Tree == "" {
		r.log.printQuoted(failure.Output)
		return errors.Join(errors.New(failure.Reason), r.deleteAttempt(ctx, task.ID))
	}

	if attempt.CommitDate.IsZero() {
		attempt.CommitDate = time.Now()
	}
	commit, err := r.createTaskCommit(ctx, branches, task, attempt, result)
	if err != nil {
		return err
	}
	attempt.MarkedFailed, r.state.IsPullStale = result.Failure != nil, true
	if err := r.saveAttempt(ctx, task.ID, attempt); err != nil {
		return err
	}
	if err := r.pushCommit(ctx, branches, commit); err != nil {
		return err
	}
	row.State, row.Commit = store.Done, commit
	if result.Failure != nil {
		row.State, row.Reason = store.Failed, result.Failure.Reason
		r.log.printf("Failed, and marked [!] in %.10s: %s", commit, row.Reason)
		r.log.printQuoted(result.Failure.Output)
	} else {
		r.log.printf("Done, and pushed as %.10s.", commit)
	}
	return errors.Join(r.deleteAttempt(ctx, task.ID), r.lease.SaveBacklogRun(ctx, r.record))
}

func formatTitle(task Task) string {
	return text.TruncateMiddle(text.StripControls(task.Title), maxTitleBytes)
}

// startTaskRecord returns the task's row in the run's record. A restarted task keeps its row.
func (r *backlogRun) startTaskRecord(task Task) *store.BacklogTask {
	title := r.Agent.Redactor.Redact(formatTitle(task))
	if n := len(r.record.Tasks); n == 0 || r.record.Tasks[n-1].State != store.Running ||
		r.record.Tasks[n-1].Title != title {
		r.record.PauseRunningTask()
		r.record.Tasks = append(r.record.Tasks, store.BacklogTask{Title: title, State: store.Running})
		r.log.printf("Task %d (line %d): %s", r.countFinishedTasks()+1, task.Line, title)
	}
	return &r.record.Tasks[len(r.record.Tasks)-1]
}

// loadResultOrRunAgent returns a result that is valid on branches.head. It resumes an earlier attempt where it can.
func (r *backlogRun) loadResultOrRunAgent(
	ctx context.Context, branches *branchState, task Task, row *store.BacklogTask,
) (store.BacklogAttempt, agent.Result, error) {
	attempt, hasAttempt := r.state.Attempts[task.ID]
	// An open task whose [!] was pushed has been reset by a person, and gets a new attempt.
	if hasAttempt && (attempt.Head == branches.head ||
		!attempt.MarkedFailed && r.git.HasObject(ctx, attempt.Head) && r.git.HasObject(ctx, attempt.Base)) {
		r.log.printf("Resuming session %s.", attempt.ID)
		result, err := r.runAgent(ctx, attempt, task, row)
		if err != nil || result.Failure != nil || attempt.Head == branches.head && attempt.Base == branches.base {
			return attempt, result, err
		}
		if rebasedResult, hasPassed, err := r.newRepository().RebaseChange(ctx, result, branches.base,
			branches.head); hasPassed ||
			err != nil {
			return attempt, rebasedResult, err
		}
		r.log.printf("That change does not apply or fails the gates on the branch's new tip.")
	}
	attempt = store.BacklogAttempt{ID: store.NewID(), Base: branches.base, Head: branches.head}
	if err := errors.Join(r.deleteAttempt(ctx, task.ID), r.saveAttempt(ctx, task.ID, attempt)); err != nil {
		return attempt, agent.Result{}, err
	}
	r.log.printf("Starting session %s.", attempt.ID)
	result, err := r.runAgent(ctx, attempt, task, row)
	return attempt, result, err
}

func (r *backlogRun) runAgent(
	ctx context.Context, attempt store.BacklogAttempt, task Task, row *store.BacklogTask,
) (agent.Result, error) {
	candidate, err := r.newRepository().BuildCandidate(ctx, attempt.Base, attempt.Head)
	if err != nil {
		return agent.Result{}, err
	}
	cfg := r.Config
	deadlineCtx, cancel := context.WithDeadline(ctx, r.record.Started.Add(r.MaxTime))
	defer cancel()
	result, err := r.Agent.Run(deadlineCtx, agent.Job{
		Session: store.Session{
			ID: attempt.ID, Ref: thread.Ref{Repo: r.Repo}, Kind: session.Backlog, Title: row.Title,
			TaskKey: r.File + " " + task.ID,
		},
		Lease: r.lease, Settings: r.settings, Limits: cfg.Limits,
		Instructions: cfg.Personalities.Implementer.Instructions,
		Prompt: prompt.RenderBacklogTask(candidate.Request.Project, cfg.Language, r.File,
			task.Title+"\n"+task.Details, task.Headings),
		SubmitTools: []string{session.SubmitChange}, Candidate: candidate,
		OnProgress: func(stage string) {
			_ = r.recordSessions(ctx, attempt, row) // The call is repeated at the end, where its error is checked.
			r.log.printf("… %s", stage)
		},
	})
	recordErr := r.recordSessions(context.WithoutCancel(ctx), attempt, row)
	switch {
	case err == nil:
		return result, recordErr
	case errors.Is(deadlineCtx.Err(), context.DeadlineExceeded):
		return result, errMaxTimeExceeded
	case errors.Is(err, store.ErrDailyLimitExceeded):
		return result, fmt.Errorf("%w (limits.daily_usd or limits.daily_sessions): run again tomorrow, or raise it",
			err)
	}
	return result, err
}

// recordSessions adds an attempt's sessions to the run's record, and logs each one that has ended, once.
func (r *backlogRun) recordSessions(ctx context.Context, attempt store.BacklogAttempt, row *store.BacklogTask) error {
	sessions, err := r.Store.ListAttemptSessions(ctx, attempt.ID)
	if err != nil {
		return err
	}
	row.Usage = session.Usage{}
	for _, s := range sessions {
		row.Session, row.Usage = s.ID, row.Usage.Add(s.Usage)
		if s.Ended.IsZero() || slices.Contains(r.loggedSessionIDs, s.ID) {
			continue
		}
		entries, _, err := r.Agent.Transcripts.Read(ctx, s.ID, 0)
		if err != nil {
			return err
		}
		r.log.printSession(s, entries)
		r.loggedSessionIDs = append(r.loggedSessionIDs, s.ID)
	}
	return r.lease.SaveBacklogRun(ctx, r.record)
}

// markTaskDone adds the [x] to the result's tree. The checks run again, so that they have passed on the exact tree that
// is pushed; the next task finds that run in the gates' cache.
func (r *backlogRun) markTaskDone(ctx context.Context, branches *branchState, task Task, result *agent.Result) error {
	request, err := r.buildWorkspaceRequest(ctx, branches.base, branches.head)
	if err != nil {
		return err
	}
	if request.Tree, err = r.git.EditFiles(ctx, result.Tree,
		map[string][]byte{r.File: branches.mergedList.WithState(task, TaskDone)}); err != nil {
		return err
	}
	report, err := r.Agent.Gates.MeasureBaseline(ctx, request)
	if failure := report.Failure; failure != nil && failure.Gate == evidence.GateSetup {
		return errors.New(failure.Reason)
	}
	result.Tree, result.Failure = request.Tree, report.Failure
	return err
}

// createTaskCommit creates the task's commit in the mirror, and stores its evidence under the commit's key.
func (r *backlogRun) createTaskCommit(
	ctx context.Context, branches *branchState, task Task, attempt store.BacklogAttempt, result agent.Result,
) (commit string, err error) {
	outcome := publish.TaskOutcome{
		Title: formatTitle(task), Failure: result.Failure,
		Evidence: new(publish.NewEvidence(result)),
	}
	if result.Change != nil {
		outcome.Summary = result.Change.Summary
	}
	key := commitKey{TaskID: task.ID, AttemptID: attempt.ID, Failed: result.Failure != nil}.String()
	var message string
	if result.Failure == nil {
		message = publish.BuildCommitMessage(result.Change.Title, result.Change.Summary, key)
	} else {
		message = publish.BuildFailureCommitMessage(outcome, key)
		if result.Tree, err = r.git.EditFiles(ctx, branches.head,
			map[string][]byte{r.File: branches.mergedList.WithState(task, TaskFailed)}); err != nil {
			return "", err
		}
	}
	if err := r.Store.SaveTaskOutcome(ctx, key, outcome); err != nil {
		return "", err
	}
	spec := agent.CommitSpec{Base: branches.base, Head: branches.head, Date: attempt.CommitDate, Message: message}
	return r.newRepository().CommitChange(ctx, result, spec)
}
