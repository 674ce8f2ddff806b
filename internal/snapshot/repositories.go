package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"samovar/internal/forge"
)

// How long a cached repository is valid if it is enabled, skipped, or refused by the forge.
const (
	// The leader's resync refreshes every repository; other processes rely on this TTL.
	repositoryTTL        = 15 * time.Minute
	skippedRepositoryTTL = time.Minute
	refusedRepositoryTTL = 2 * time.Second
)

// Repository is a repository that the configuration covers.
type Repository struct {
	forge.Repo
	// SkipReason is the reason why the repository is skipped, or "" if it is enabled.
	SkipReason string
	// Misconfigured is true if forge.repos lists it by name and the operator must fix something.
	Misconfigured bool
	// Refused is true if the forge refused the request for it, which may be transient.
	Refused    bool
	BaseBranch string
	// FirstSeen is on the forge's clock.
	FirstSeen time.Time
	// FormerNames lists the names that it had before a rename, in lower case.
	FormerNames []string
	fetchedAt   time.Time
}

// formatIdentity distinguishes r from other repositories that have had its name. The ID alone could be another
// server's.
func (repository Repository) formatIdentity() string {
	return fmt.Sprint(repository.ID, " ", repository.Created.Unix())
}

func (repository Repository) isStale() bool {
	age := time.Since(repository.fetchedAt)
	// An empty repository is never served from the cache, because its first push is imminent.
	return repository.Empty || repository.Refused && age > refusedRepositoryTTL ||
		repository.SkipReason != "" && age > skippedRepositoryTTL || age > repositoryTTL
}

// SkippedError reports that a repository is skipped.
type SkippedError struct {
	Repo, Reason string
	// Transient is true if the repository may be enabled again shortly.
	Transient bool
}

func (e *SkippedError) Error() string { return e.Repo + " is skipped: " + e.Reason }

// ListRepositories asks the forge for the covered repositories, and returns them by name, skipped ones too.
func (l *Loader) ListRepositories(ctx context.Context) ([]Repository, error) {
	listedRepos, err := l.Implementer.ListRepos(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.resolveAllPatterns(ctx, listedRepos); err != nil {
		return nil, err
	}
	repos := map[string]Repository{}
	for _, repository := range listedRepos {
		if l.config.IncludesRepository(repository.FullName) &&
			(repository.Permissions.Push || l.isListedByName(repository.FullName)) {
			if repos[strings.ToLower(repository.FullName)], err = l.registerRepository(ctx, repository); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range l.config.Forge.Repos {
		if _, ok := repos[strings.ToLower(name)]; !ok && !strings.HasSuffix(name, "/*") {
			repository, err := l.resolveRepository(ctx, name)
			if err != nil {
				return nil, err
			}
			repos[strings.ToLower(repository.FullName)] = repository
		}
	}
	allRepositories := slices.SortedFunc(maps.Values(repos), func(a, b Repository) int {
		return cmp.Compare(a.FullName, b.FullName)
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.repositoriesByName = repos
	return allRepositories, nil
}

func (l *Loader) isListedByName(repo string) bool {
	return slices.ContainsFunc(l.config.Forge.Repos, func(name string) bool { return strings.EqualFold(name, repo) })
}

// GetRepository returns an enabled repository, or a [*SkippedError]. After a rename its FullName differs from name. On
// a cache miss it registers the repository: it records when it was first seen, and moves its rows after a rename.
func (l *Loader) GetRepository(ctx context.Context, name string) (Repository, error) {
	repository, err := l.loadRepository(ctx, name)
	if err == nil && repository.SkipReason != "" {
		err = &SkippedError{Repo: name, Reason: repository.SkipReason, Transient: repository.Refused}
	}
	return repository, err
}

// loadRepository returns a repository, skipped or not, from the cache or from the forge.
func (l *Loader) loadRepository(ctx context.Context, name string) (Repository, error) {
	l.mu.Lock()
	repository, isCached := l.repositoriesByName[strings.ToLower(name)]
	l.mu.Unlock()
	if isCached && !repository.isStale() {
		return repository, nil
	}
	repository, err := l.resolveRepository(ctx, name)
	if err != nil {
		return repository, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.repositoriesByName, strings.ToLower(name))
	l.repositoriesByName[strings.ToLower(repository.FullName)] = repository
	return repository, nil
}

// InvalidateRepository evicts the repository name from the cache.
func (l *Loader) InvalidateRepository(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.repositoriesByName, strings.ToLower(name))
}

func (l *Loader) resolveRepository(ctx context.Context, name string) (Repository, error) {
	foundRepo, err := l.fetchRepository(ctx, name)
	if err == nil {
		err = l.resolvePatternsOf(ctx, foundRepo)
	}
	skippedRepository := Repository{
		FullName: cmp.Or(foundRepo.FullName, name), Misconfigured: l.isListedByName(name), fetchedAt: time.Now(),
	}
	switch {
	case forge.IsTransient(err), forge.IsAuth(err), ctx.Err() != nil:
		return skippedRepository, cmp.Or(err, ctx.Err())
	case !l.config.IncludesRepository(skippedRepository.FullName) && l.config.IncludesRepository(name):
		skippedRepository.SkipReason = fmt.Sprintf("it was moved to %s, which is not in forge.repos",
			foundRepo.FullName)
	case !l.config.IncludesRepository(skippedRepository.FullName):
		skippedRepository.SkipReason = "it is not in forge.repos"
	case err == nil:
		return l.registerRepository(ctx, foundRepo)
	case forge.IsNotFound(err):
		skippedRepository.SkipReason = fmt.Sprintf(
			"it does not exist or is hidden from %s; check the name, and add that account as a collaborator",
			l.Implementer.Login)
	default:
		skippedRepository.SkipReason, skippedRepository.Refused = err.Error(), true
	}
	return skippedRepository, nil
}

func (l *Loader) registerRepository(ctx context.Context, foundRepo forge.Repo) (Repository, error) {
	now := time.Now()
	repository := Repository{
		Repo: foundRepo, BaseBranch: cmp.Or(l.config.Forge.BaseBranch, foundRepo.DefaultBranch),
		FirstSeen: now.Add(l.Implementer.ClockSkew()), fetchedAt: now,
	}
	switch {
	case repository.Archived:
		repository.SkipReason = "it is archived"
	case repository.Mirror:
		repository.SkipReason = "it is a mirror, which takes no pushes"
	case !repository.Permissions.Push:
		repository.SkipReason = fmt.Sprintf("%s may not push to it; give that account write access",
			l.Implementer.Login)
		repository.Misconfigured = l.isListedByName(repository.FullName)
	case repository.Empty:
		repository.SkipReason = "it is empty"
	case !repository.HasPullRequests:
		repository.SkipReason = "its pull requests are switched off"
	}
	if repository.SkipReason != "" {
		return repository, nil
	}
	if !l.ReadOnly {
		formerName, err := l.store.RecordRepositoryIdentity(ctx, repository.FullName, repository.formatIdentity())
		if err != nil {
			return repository, err
		}
		if formerName != "" {
			l.Log.Info("repository renamed; its work continues under the new name", "from", formerName, "to",
				repository.FullName)
		}
	}
	var err error
	if repository.FormerNames, err = l.store.ListFormerNames(ctx, repository.formatIdentity()); err != nil {
		return repository, err
	}
	if l.ReadOnly {
		repository.FirstSeen, err = l.store.GetFirstSeen(ctx, repository.ID, repository.FirstSeen)
		return repository, err
	}
	repository.FirstSeen, err = l.store.RecordFirstSeen(ctx, repository.ID, repository.FirstSeen)
	return repository, err
}

// ListOwners lists the owners of the enabled repositories.
func (l *Loader) ListOwners() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var owners []string
	for _, repository := range l.repositoriesByName {
		if repository.SkipReason == "" {
			owners = append(owners, repository.Owner.Login)
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}
