package backlog

import (
	"context"
	"slices"

	"samovar/internal/store"
)

func (r *backlogRun) saveState(ctx context.Context) error {
	return r.lease.SaveBacklogState(ctx, r.state)
}

func (r *backlogRun) saveAttempt(ctx context.Context, taskID string, attempt store.BacklogAttempt) error {
	if r.state.Attempts == nil {
		r.state.Attempts = map[string]store.BacklogAttempt{}
	}
	r.state.Attempts[taskID] = attempt
	return r.saveState(ctx)
}

// deleteAttempt cancels and deletes a task's attempt, so that the task next starts from scratch.
func (r *backlogRun) deleteAttempt(ctx context.Context, taskID string) error {
	attempt, hasAttempt := r.state.Attempts[taskID]
	if !hasAttempt {
		return nil
	}
	if err := r.lease.EndAttemptSessions(ctx, attempt.ID, store.Cancelled, "The task was abandoned."); err != nil {
		return err
	}
	delete(r.state.Attempts, taskID)
	return r.saveState(ctx)
}

// deleteObsoleteAttempts deletes the attempts at tasks that are no longer open, and those that were cancelled between
// runs.
func (r *backlogRun) deleteObsoleteAttempts(ctx context.Context, list TaskList) error {
	for id, attempt := range r.state.Attempts {
		task, _ := list.Find(id)
		sessions, err := r.Store.ListAttemptSessions(ctx, attempt.ID)
		if err != nil {
			return err
		}
		if task.State != TaskOpen ||
			slices.ContainsFunc(sessions, func(s store.Session) bool { return s.StopRequested }) {
			if err := r.deleteAttempt(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}
