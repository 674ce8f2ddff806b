package chat

import (
	"context"
	"slices"
	"strings"

	"samovar/internal/snapshot"
)

// StartBacklog requests an immediate run of repo's backlog, and returns the repository's full name.
// repo may be empty if all configured backlogs are in one repository.
func (s *Service) StartBacklog(ctx context.Context, msg Message, repo string) (string, error) {
	if repo == "" {
		var repoNames []string
		for _, backlog := range s.Config.Backlogs {
			repoNames = append(repoNames, strings.ToLower(backlog.Repo))
		}
		repoNames = slices.Compact(repoNames)
		if len(repoNames) != 1 {
			return "", NewDeclinedError("name the repository whose backlog is meant, as owner/name")
		}
		repo = repoNames[0]
	}
	r, err := s.getAuthorizedRepository(ctx, msg, repo)
	if err != nil {
		return "", err
	}
	return r.FullName, s.Store.RequestBacklog(ctx, r.FullName, msg.Key)
}

// StopBacklog cancels the backlog task that is running in repo.
func (s *Service) StopBacklog(ctx context.Context, msg Message, repo string) error {
	r, err := s.getAuthorizedRepository(ctx, msg, repo)
	if err != nil {
		return err
	}
	overview, err := s.GetOverview(ctx)
	if err != nil {
		return err
	}
	err = NewDeclinedError("no backlog task is running in %s; name an issue as %[1]s#12", r.FullName)
	for _, runningSession := range overview.Backlogs {
		if strings.EqualFold(runningSession.Repo, r.FullName) {
			if _, err = s.Store.StopSession(ctx, runningSession.ID); err != nil {
				break
			}
		}
	}
	return err
}

// getAuthorizedRepository returns repo if the sender of msg is an allowed author there.
func (s *Service) getAuthorizedRepository(ctx context.Context, msg Message, repo string) (snapshot.Repository, error) {
	r, err := s.Loader.GetRepository(ctx, repo)
	if err == nil {
		_, err = s.authorizeSender(msg, s.Loader.BuildPolicy(r))
	}
	return r, err
}
