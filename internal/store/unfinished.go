package store

import "context"

// MarkLimitReached makes the patch of session id the starting point of the next session with its TaskKey.
func (l *Lease) MarkLimitReached(ctx context.Context, id string) error {
	return l.execFenced(ctx, `UPDATE sessions SET limit_reached = TRUE WHERE id = $1 AND `+whileHeldSQL, id)
}

// GetUnfinishedChange returns the change of the last session on the same task before next,
// if that session ended at a limit. Otherwise it returns an empty one.
func (s *Store) GetUnfinishedChange(ctx context.Context, nextSession Session) (Change, error) {
	change, _, err := s.queryChange(ctx, `SELECT patch, report, omitted FROM changes JOIN (
			SELECT id, limit_reached FROM sessions
			WHERE repo = $1 AND number = $2 AND task_key = $3 AND task_key <> '' AND id <> $4
				AND started_at <= COALESCE((SELECT started_at FROM sessions WHERE id = $4), started_at)
			ORDER BY started_at DESC LIMIT 1
		) AS previous ON previous.id = changes.session WHERE limit_reached`,
		nextSession.Repo, nextSession.Number, nextSession.TaskKey, nextSession.ID)
	return change, err
}
