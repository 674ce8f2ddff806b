package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"samovar/internal/llm"
	"samovar/internal/session"
)

// AgentFunc is an engine's own part of a session.
type AgentFunc func(context.Context, *Session) (session.Result, error)

// Session is a running task. It writes the transcript and meters every model call. It is not safe for concurrent use.
type Session struct {
	Task
	// Model is nil for a command engine that has none.
	Model *llm.Client
	Conversation
	runState
}

// runState is the state that a chat resets for each question.
type runState struct {
	usageMeter
	started       bool
	outcome       *session.Outcome
	imageFallback *session.ImageFallback
	clock         *sessionClock
}

// Run calls agent for task, resuming from its transcript. A session that has already ended returns its stored result or
// failure without a model call. In a chat, each Run is a new exchange with its own limits.
func Run(ctx context.Context, task Task, agent AgentFunc) (Outcome, error) {
	s := &Session{Task: task, Conversation: Conversation{callIDs: map[string]bool{}}}
	entries, _, err := task.Transcripts.Read(ctx, task.ID, 0)
	if err != nil {
		return Outcome{}, fmt.Errorf("reading the transcript: %w", err)
	}
	s.replay(entries)
	if s.outcome == nil {
		if err := s.run(ctx, agent); err != nil {
			return Outcome{Usage: s.usage}, err
		}
	}
	outcome := Outcome{Usage: s.outcome.Usage, SkippedImages: s.outcome.SkippedImages}
	if s.outcome.Result == nil {
		return outcome, &Failure{s.outcome.Cause, s.outcome.Reason}
	}
	outcome.Result = *s.outcome.Result
	return outcome, nil
}

func (s *Session) replay(entries []session.Entry) {
	for _, e := range entries {
		s.apply(e)
	}
	if s.Kind == session.Chat {
		s.runState = runState{}
	}
}

// apply is the only way in which a session's state changes, so a resumed one cannot differ.
func (s *Session) apply(e session.Entry) {
	s.Conversation.apply(e)
	s.usageMeter.apply(e)
	switch {
	case e.Start != nil && s.Kind == session.Chat:
		s.started = true
	case e.Start != nil:
		s.started, s.System, s.Instructions, s.Prompt = true, e.Start.System, e.Start.Instructions, e.Start.Prompt
	case e.Prefix != nil && len(e.Prefix.Images) > 0:
		s.Images = e.Prefix.Images
	case e.ImageFallback != nil:
		s.imageFallback = e.ImageFallback
	case e.Outcome != nil:
		s.outcome = e.Outcome
	}
}

// run returns nil once the session has an outcome.
func (s *Session) run(parent context.Context, agent AgentFunc) (err error) {
	if UsesModel(s.Settings) {
		if s.Model, err = llm.Open(parent, s.Settings.Model); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	s.clock = startSessionClock(s.elapsed, s.Limits.SessionTime, func() { cancel(s.newTimeLimitError()) })
	defer s.clock.stop()

	if err := s.recordStart(ctx); err != nil {
		return err
	}
	result, err := agent(ctx, s)
	outcome := session.Outcome{Usage: s.usage}
	if s.imageFallback != nil {
		outcome.SkippedImages = s.imageFallback.SkippedImages
	}
	if err == nil {
		outcome.Result = &result
		return s.appendEntry(ctx, session.Entry{Type: session.TypeOutcome, Outcome: &outcome})
	}
	if parent.Err() != nil {
		return wrapContextError(parent)
	}
	err = cmp.Or(context.Cause(ctx), err)
	failure := convertToFailure(err)
	if failure == nil {
		return errors.Join(err, s.AppendNote(ctx, "Interrupted: "+err.Error()))
	}
	outcome.Cause, outcome.Reason = failure.Cause, failure.Reason
	return s.appendEntry(ctx, session.Entry{Type: session.TypeOutcome, Outcome: &outcome})
}

// wrapContextError returns an error that matches both ctx.Err() and the context's cause.
func wrapContextError(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}

// convertToFailure returns nil if err is transient.
func convertToFailure(err error) *Failure {
	switch failure, ok := errors.AsType[*Failure](err); {
	case ok:
		return failure
	case errors.Is(err, llm.ErrTooLong):
		return &Failure{
			CauseContext, err.Error() + "; use a model with a larger context, or raise model.context_tokens",
		}
	case errors.Is(err, llm.ErrRejected), errors.Is(err, llm.ErrImages), errors.Is(err, llm.ErrMalformedCall),
		errors.Is(err, llm.ErrSignature):
		return &Failure{CauseRefused, err.Error()}
	}
	return nil
}

func (s *Session) recordStart(ctx context.Context) error {
	if s.started {
		return s.AppendNote(ctx, "Resumed.")
	}
	start := session.Start{
		Kind: s.Kind, Engine: s.Settings.Engine, Model: path.Join(s.Settings.Model.Provider, s.Settings.Model.Name),
		Prompt: s.Prompt, Images: listImageNames(s.Images),
	}
	if len(s.Turns) == 0 {
		start.System, start.Instructions = s.System, s.Instructions
	}
	return s.appendEntry(ctx, session.Entry{Type: session.TypeStart, Start: &start})
}

// appendEntry ignores the cancellation of ctx, so that the transcript records everything that happened.
func (s *Session) appendEntry(ctx context.Context, e session.Entry) error {
	e.Elapsed = s.clock.getElapsed()
	s.apply(e)
	if err := s.Transcripts.Append(context.WithoutCancel(ctx), s.ID, e); err != nil {
		return fmt.Errorf("writing the transcript: %w", err)
	}
	return nil
}

// AppendNote adds a note to the transcript. The model does not see it.
func (s *Session) AppendNote(ctx context.Context, text string) error {
	return s.appendEntry(ctx, session.NewNote(text))
}
