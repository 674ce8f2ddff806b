package agent

import (
	"context"
	"errors"
	"time"

	"samovar/internal/engine"
	"samovar/internal/prompt"
)

// finalCheckpointTimeout bounds reading the work tree after a limit, which may have stopped a command halfway.
const finalCheckpointTimeout = time.Minute

// inheritUnfinishedPatch starts the session from the patch of an earlier one on the same task that reached a limit.
func (s *sessionRun) inheritUnfinishedPatch(ctx context.Context) error {
	unfinishedChange, err := s.Store.GetUnfinishedChange(ctx, s.Session)
	patch := unfinishedChange.Patch
	if err != nil || len(patch) == 0 {
		return err
	}
	tree, err := s.Candidate.Request.Mirror.ApplyPatch(ctx, s.Candidate.StartTreeish, patch)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// A patch that no longer applies to the base still goes into the prompt.
	if err == nil {
		s.tree, s.inheritedPatch, s.earlierOmitted = tree, patch, unfinishedChange.Omitted
	}
	s.Prompt += prompt.RenderUnfinished(patch, err == nil)
	return nil
}

// saveUnfinishedPatch stores the work tree if cause is a limit, and returns cause with that fact added.
func (s *sessionRun) saveUnfinishedPatch(ctx context.Context, checkout Workspace, cause error) error {
	failure, ok := errors.AsType[*engine.Failure](cause)
	if !ok || !failure.IsLimit() {
		return cause
	}
	checkpointCtx, cancel := context.WithTimeout(ctx, finalCheckpointTimeout)
	defer cancel()
	// If this fails, the checkpoint of the last finished turn remains.
	if err := s.saveCheckpoint(checkpointCtx, checkout); err != nil {
		s.Log.Warn("the last turn's changes could not be stored", "session", s.Session.ID, "error", err)
	}
	if len(s.patch) == 0 {
		return cause
	}
	if err := s.Lease.MarkLimitReached(ctx, s.Session.ID); err != nil {
		return err
	}
	return &engine.Failure{
		Cause: failure.Cause, Reason: failure.Reason + "; its patch is kept, and a retry continues from it",
	}
}
