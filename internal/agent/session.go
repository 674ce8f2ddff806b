package agent

import (
	"context"
	"errors"
	"time"

	"samovar/internal/clock"
	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/evidence"
	"samovar/internal/session"
	"samovar/internal/store"
)

// stopPollInterval is how often a running session checks for an operator's request to cancel it.
const stopPollInterval = 500 * time.Millisecond

var errStopRequested = errors.New("an operator requested a stop")

// Session is the lifecycle that all sessions share, whether they belong to a thread, a backlog or a chat:
// daily limits, budget, fenced transcript, cancellation by an operator, and outcome.
type Session struct {
	Store       *store.Store
	Lease       *store.Lease
	Transcripts session.Transcripts
	// Record is the row to create. If it exists, the session is resumed.
	Record   store.Session
	Settings config.Settings
	Limits   config.Limits
}

// SessionFunc does the work of a session. task has the ID, kind, settings, limits, transcript and budget set.
// A failure ends the session as failed; an error leaves it open, to be resumed.
type SessionFunc func(ctx context.Context, task engine.Task) (*evidence.Failure, error)

// Run starts the session, calls work, ends the session and returns its row. If the row has StopRequested set, the
// caller must discard what work produced. Run returns [store.ErrDailyLimitExceeded] if no session may start today.
func (s Session) Run(ctx context.Context, runSession SessionFunc) (store.Session, error) {
	record := s.Record
	record.Engine, record.Model = s.Settings.Engine, s.Settings.Model.Name
	if err := s.Lease.StartSession(ctx, record, s.Limits); err != nil {
		return store.Session{}, err
	}
	failure, err := s.runUnlessStopped(ctx, runSession)
	if err != nil {
		return store.Session{}, err
	}
	outcome, reason := store.Done, ""
	switch {
	case failure == nil:
	case failure.Gate != "":
		outcome, reason = store.GateFailed, failure.Reason
	default:
		outcome, reason = store.Failed, failure.Reason
	}
	ctx = context.WithoutCancel(ctx)
	if err := s.Lease.EndSession(ctx, record.ID, outcome, reason); err != nil {
		return store.Session{}, err
	}
	// An ended session refuses stop requests, so this read sees every accepted one.
	record, _, err = s.Store.GetSession(ctx, record.ID)
	return record, err
}

// runUnlessStopped calls work, and cancels it on a stop request, which is then no error.
func (s Session) runUnlessStopped(ctx context.Context, runSession SessionFunc) (*evidence.Failure, error) {
	id := s.Record.ID
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	isStopRequested := func() bool {
		record, _, _ := s.Store.GetSession(ctx, id)
		return record.StopRequested
	}
	if isStopRequested() {
		return nil, nil
	}
	go func() {
		for clock.Sleep(ctx, stopPollInterval) {
			if isStopRequested() {
				cancel(errStopRequested)
			}
		}
	}()
	failure, err := runSession(ctx, engine.Task{
		ID: id, Kind: s.Record.Kind, Settings: s.Settings, Limits: s.Limits,
		Transcripts: s.Lease.FenceTranscripts(s.Transcripts),
		Budget:      Budget{Store: s.Store, Session: id, DailyUSD: s.Limits.DailyUSD, Model: s.Settings.Model},
	})
	if errors.Is(context.Cause(ctx), errStopRequested) {
		return nil, nil
	}
	return failure, err
}
