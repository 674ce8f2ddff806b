package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"samovar/internal/engine"
	"samovar/internal/evidence"
	"samovar/internal/prompt"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/workspace"
)

// sessionRun is one session of a job.
type sessionRun struct {
	*Runner
	Job
	mounts []string
	// task holds what [Session.Run] provides.
	task engine.Task
	// tree is the current work tree and patch its diff from Candidate.From. inheritedPatch is the previous session's
	// patch.
	tree                  string
	patch, inheritedPatch []byte
	// earlierOmitted are the paths that were omitted in the earlier sandboxes of this task.
	earlierOmitted []string
}

func (s *sessionRun) runSession(ctx context.Context) (Result, error) {
	lifecycle := Session{
		Store: s.Store, Lease: s.Lease, Transcripts: s.Transcripts, Record: s.Session, Settings: s.Settings,
		Limits: s.Limits,
	}
	var result Result
	record, err := lifecycle.Run(ctx, func(ctx context.Context, task engine.Task) (_ *evidence.Failure, err error) {
		s.Log.Info("session started", "session", task.ID, "kind", task.Kind, "thread", s.Session.String())
		s.task = task
		result, err = s.runInSlot(ctx)
		return result.Failure, err
	})
	if err != nil {
		return Result{}, err
	}
	if record.StopRequested {
		result = NewFailedResult(store.StopReason)
		result.Stopped, result.Usage = true, record.Usage
	}
	result.Session, result.Model, result.Notices = record.ID, s.Settings.Model.Name, s.Candidate.Request.Project.Notices
	s.Log.Info("session ended", "session", record.ID, "outcome", record.Outcome, "tokens", result.Usage.Tokens())
	return result, nil
}

// runInSlot waits for one of Slots and does the work. An error that ends the session becomes the result's failure.
func (s *sessionRun) runInSlot(ctx context.Context) (Result, error) {
	if !s.Slots.TryAcquire(1) {
		s.reportProgress("waiting for a free worker")
		if err := s.Slots.Acquire(ctx, 1); err != nil {
			return Result{}, err
		}
	}
	defer s.Slots.Release(1)
	result, err := s.produceResult(ctx)
	if failure := convertToFailure(err); failure != nil && ctx.Err() == nil {
		result.Failure, err = failure, s.checkDiskFull(failure.Reason+failure.Output)
	}
	if failure := result.Failure; failure != nil {
		failure.Reason, failure.Output = s.Redactor.Redact(failure.Reason), s.Redactor.Redact(failure.Output)
	}
	return result, err
}

func (s *sessionRun) produceResult(ctx context.Context) (Result, error) {
	mayChangeCode := slices.Contains(s.SubmitTools, session.SubmitChange)
	var report *evidence.Report
	if mayChangeCode {
		var err error
		if report, err = s.restoreCheckpoint(ctx); err != nil {
			return Result{}, err
		}
		defer s.startBaselineChecks(ctx)()
	}
	outcome, refusedHosts, err := s.runEngine(ctx, mayChangeCode)
	result := Result{
		Result: outcome.Result, Usage: outcome.Usage,
		SkippedImages: slices.Concat(s.SkippedImages, outcome.SkippedImages),
	}
	if err != nil || result.Change == nil {
		return result, err
	}
	if len(s.patch) == 0 && strings.EqualFold(strings.TrimSpace(result.Change.Title), prompt.NoChangeTitle) &&
		s.Session.Kind != session.Backlog {
		result.Result = session.Result{Reply: &session.Reply{Text: result.Change.Summary}}
		return result, nil
	}
	if report == nil {
		if report, err = s.runGates(ctx, refusedHosts); err != nil {
			return result, err
		}
	}
	result.Tree, result.Patch, result.Report, result.Failure = s.tree, s.patch, *report, report.Failure
	return result, nil
}

// runEngine runs the engine in a workspace, and also returns the hosts that the sandbox refused.
func (s *sessionRun) runEngine(ctx context.Context, mayChangeCode bool) (engine.Outcome, []string, error) {
	request := s.buildWorkspaceRequest(ctx)
	request.Sandbox.Mounts = slices.Concat(request.Sandbox.Mounts, s.mounts)
	task := s.task
	task.System, task.Instructions = prompt.System,
		strings.TrimSpace(request.Project.Instructions+"\n\n"+s.Instructions)
	task.Prompt, task.Images, task.SubmitTools = s.Redactor.Redact(s.Prompt), s.Images, s.SubmitTools
	task.Settings.Project = request.Project.Project

	checkout, err := s.Workspaces.Open(ctx, request)
	if setupErr, ok := errors.AsType[*workspace.SetupError](err); ok && s.canRunWithoutSetup(mayChangeCode) {
		task.Prompt += prompt.RenderSetupFailure(setupErr.Command, setupErr.Output)
		request.Project.Setup, request.Project.SetupDetected = []string{}, false
		request.Project.Services, request.NewDependencies = nil, false
		checkout, err = s.Workspaces.Open(ctx, request)
	}
	if err != nil {
		return engine.Outcome{}, nil, err
	}
	defer checkout.CloseAsync()
	if mayChangeCode {
		task.Checkpoint = func(ctx context.Context) error { return s.saveCheckpoint(ctx, checkout) }
		task.ListOmitted = checkout.ListOmitted
	}
	s.reportProgress("the agent is working")
	outcome, err := checkout.RunEngine(ctx, task)
	if err == nil && outcome.Result.Change != nil {
		err = s.saveCheckpoint(ctx, checkout)
	} else if mayChangeCode {
		err = s.saveUnfinishedPatch(ctx, checkout, err)
	}
	return outcome, checkout.RefusedHosts(), err
}

// canRunWithoutSetup reports whether the session is useful if the project's setup fails: reading needs no dependencies,
// and a second session may have to fix the manifest that the first broke.
func (s *sessionRun) canRunWithoutSetup(mayChangeCode bool) bool {
	return !mayChangeCode || s.inheritedPatch != nil
}

func (s *sessionRun) buildWorkspaceRequest(ctx context.Context) workspace.Request {
	request := s.Candidate.Request
	request.Tree = s.tree
	request.OnNote = func(note string) { _ = s.task.Transcripts.Append(ctx, s.Session.ID, session.NewNote(note)) }
	return request
}

func (s *sessionRun) reportProgress(stage string) {
	if s.OnProgress != nil {
		s.OnProgress(stage)
	}
}
