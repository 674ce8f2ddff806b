package publish

import (
	"errors"

	"samovar/internal/agent"
	"samovar/internal/forge"
	"samovar/internal/snapshot"
)

// IsUnavailable is [agent.IsUnavailable] including the forge's API.
func IsUnavailable(err error) bool { return agent.IsUnavailable(err) || forge.IsTransient(err) }

// IsTransient is [agent.IsTransient] including the errors of the forge's API and of loading a repository.
func IsTransient(err error) bool {
	if skippedErr, ok := errors.AsType[*snapshot.SkippedError](err); ok {
		return skippedErr.Transient
	}
	return agent.IsTransient(err) || forge.IsTransient(err) || forge.IsAuth(err)
}
