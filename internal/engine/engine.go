// Package engine holds what all agent engines share: the task, the submit_ tools and the meter.
package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/session"
)

// Task is the input of one session. If ID already has a transcript, the session resumes from it.
type Task struct {
	ID       string
	Kind     session.Kind
	Settings config.Settings
	// Limits applies to this session. A zero limit is no limit.
	Limits config.Limits
	// System is the fixed system prompt. Keep it byte-stable: it starts the cached prefix.
	System string
	// Instructions are the repository's and the operator's, such as AGENTS.md.
	Instructions string
	Prompt       string
	Images       []session.Image
	// SubmitTools names the submit_ tools that may end the session.
	SubmitTools []string
	Sandbox     *sandbox.Instance
	Transcripts session.Transcripts
	// Budget may be nil.
	Budget Budget
	// Checkpoint may be nil. It is called after tools may have changed files,
	// and before their results are written to the transcript.
	Checkpoint func(context.Context) error
	// ListOmitted may be nil. It returns the paths that the session wrote and that its change leaves out.
	ListOmitted func(context.Context) ([]string, error)
}

// CommandTimeout is how long one of the agent's shell commands may run.
func (t Task) CommandTimeout() time.Duration {
	return cmp.Or(t.Settings.Project.CommandTime, 20*time.Minute)
}

// UsesModel is false only for a command engine whose settings name no model.
func UsesModel(s config.Settings) bool {
	return s.Engine != "command" || s.Model.Provider != ""
}

// Budget is the daily spending limit, which all sessions share.
type Budget interface {
	// CheckRemaining is called before each model call. Its error interrupts the session.
	CheckRemaining(context.Context) error
	// RecordUsage is called after each model call.
	RecordUsage(context.Context, session.Usage) error
}

// Outcome is a session's result and usage, earlier runs included.
type Outcome struct {
	Result session.Result
	Usage  session.Usage
	// SkippedImages names the images that the model could not be shown.
	SkippedImages []string
}

// The causes of a Failure.
const (
	CauseTurns        = "turns"
	CauseTime         = "time"
	CauseTokens       = "tokens"
	CauseUSD          = "usd"
	CauseContext      = "context"   // the task does not fit the model's context window
	CauseNoResult     = "no_result" // the agent stopped without a submit_ call
	CauseToolCallLoop = "stuck"     // the agent kept repeating the same calls
	CauseRefused      = "refused"   // the model or its server declined the request
	// CauseIncomplete says that too many replies in a row broke off.
	CauseIncomplete = "incomplete"
)

// Failure is the error of a session that ended permanently without a result. After any other error the session may be
// resumed.
type Failure struct {
	Cause  string
	Reason string
}

func (f *Failure) Error() string { return f.Reason }

// IsLimit reports whether a limit ended the session, in which case its work so far may be sound.
func (f *Failure) IsLimit() bool {
	return slices.Contains([]string{CauseTurns, CauseTime, CauseTokens, CauseUSD, CauseContext, CauseIncomplete},
		f.Cause)
}
