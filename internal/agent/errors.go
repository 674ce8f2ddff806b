package agent

import (
	"errors"
	"slices"

	"samovar/internal/engine"
	"samovar/internal/evidence"
	"samovar/internal/git"
	"samovar/internal/llm"
	"samovar/internal/sandbox"
	"samovar/internal/store"
	"samovar/internal/workspace"
)

// IsUnavailable reports whether err says that the model or the git server is down, so that the same call may succeed
// within seconds.
func IsUnavailable(err error) bool { return isAnyOf(err, llm.ErrUnavailable, git.ErrUnreachable) }

// IsTransient reports whether err is an infrastructure error (model, git, sandbox, database or disk).
// Such an error is retried with backoff and never fails a task.
func IsTransient(err error) bool {
	return IsUnavailable(err) || IsDiskFull(err) || isAnyOf(err,
		llm.ErrSettings, git.ErrAuth, git.ErrBranchMoved, sandbox.ErrUnavailable, store.ErrLeaseLost, store.ErrDatabase)
}

func isAnyOf(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// convertToFailure returns the failure that err represents, or nil if the session can be resumed after err.
func convertToFailure(err error) *evidence.Failure {
	if setup, ok := errors.AsType[*workspace.SetupError](err); ok {
		return &evidence.Failure{
			Gate: evidence.GateSetup, Reason: setup.Error(), Output: setup.Output, RefusedHosts: setup.RefusedHosts,
		}
	}
	_, isEngineFailure := errors.AsType[*engine.Failure](err)
	_, isInvalidChange := errors.AsType[*workspace.ChangeError](err)
	if isEngineFailure || isInvalidChange {
		return &evidence.Failure{Reason: err.Error()}
	}
	return nil
}
