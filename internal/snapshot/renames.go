package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"samovar/internal/forge"
)

// patternTarget is the repository that an owner/name pattern stands for, or the owner of an owner/* pattern.
type patternTarget struct {
	// id is 0 if the forge shows none.
	id   int64
	name string
}

// getPatternTarget returns r's owner for an owner/* pattern, and r otherwise.
func getPatternTarget(pattern string, repository forge.Repo) patternTarget {
	if strings.HasSuffix(pattern, "/*") {
		return patternTarget{repository.Owner.ID, repository.Owner.Login + "/*"}
	}
	return patternTarget{repository.ID, repository.FullName}
}

// ResolveCurrentName returns the name that a repository has now, and makes the settings under its former names apply
// to it. Without an API token, or with an error, it returns name.
func (l *Loader) ResolveCurrentName(ctx context.Context, name string) (string, error) {
	if l.Implementer.Personality.Token == "" {
		return name, nil
	}
	repository, err := l.loadRepository(ctx, name)
	if err != nil {
		return name, err
	}
	return repository.FullName, nil
}

// fetchRepository reads a repository, and follows the forge's redirect from a former name.
func (l *Loader) fetchRepository(ctx context.Context, name string) (forge.Repo, error) {
	foundRepo, err := l.Implementer.GetRepo(ctx, name)
	if currentName, isRenamed := forge.GetRenameTarget(err); isRenamed {
		return l.Implementer.GetRepo(ctx, currentName)
	}
	return foundRepo, err
}

// resolveAllPatterns finds the current name of each configured pattern. listed is the bot's repositories.
func (l *Loader) resolveAllPatterns(ctx context.Context, listedRepos []forge.Repo) error {
	byPattern := map[string]forge.Repo{}
	for _, repository := range listedRepos {
		byPattern[strings.ToLower(repository.FullName)], byPattern[strings.ToLower(repository.Owner.Login)+
			"/*"] = repository, repository
	}
	for _, pattern := range slices.Concat(l.config.Forge.Repos, l.config.ListSettingPatterns()) {
		if repository, found := byPattern[strings.ToLower(pattern)]; found {
			l.recordTarget(pattern, getPatternTarget(pattern, repository))
		} else if err := l.resolvePattern(ctx, pattern); err != nil {
			return err
		}
	}
	return nil
}

// resolvePatternsOf finds the configured patterns that name r by a former name.
func (l *Loader) resolvePatternsOf(ctx context.Context, repository forge.Repo) error {
	patterns := l.config.ListSettingPatterns()
	if !l.config.IncludesRepository(repository.FullName) {
		patterns = append(patterns, l.config.Forge.Repos...)
	}
	for _, pattern := range patterns {
		l.mu.Lock()
		cachedTarget, isResolved := l.patternTargets[strings.ToLower(pattern)]
		l.mu.Unlock()
		switch target := getPatternTarget(pattern, repository); {
		case strings.EqualFold(pattern, target.name), isResolved && cachedTarget.id == target.id:
			l.recordTarget(pattern, target)
		case !isResolved:
			if err := l.resolvePattern(ctx, pattern); err != nil {
				return err
			}
		}
	}
	return nil
}

// resolvePattern fetches and records the current target of pattern.
func (l *Loader) resolvePattern(ctx context.Context, pattern string) error {
	var foundRepo forge.Repo
	var err error
	if owner, wildcard := strings.CutSuffix(pattern, "/*"); wildcard {
		foundRepo.Owner, err = l.Implementer.GetUser(ctx, owner)
		if currentName, isRenamed := forge.GetRenameTarget(err); isRenamed {
			foundRepo.Owner, err = l.Implementer.GetUser(ctx, currentName)
		}
	} else {
		foundRepo, err = l.fetchRepository(ctx, pattern)
	}
	switch {
	case err == nil:
		l.recordTarget(pattern, getPatternTarget(pattern, foundRepo))
	case forge.IsTransient(err), forge.IsAuth(err), ctx.Err() != nil:
		return err
	case forge.IsNotFound(err):
		l.recordTarget(pattern, patternTarget{name: pattern})
	}
	return nil
}

func (l *Loader) recordTarget(pattern string, target patternTarget) {
	l.mu.Lock()
	l.patternTargets[strings.ToLower(pattern)] = target
	l.mu.Unlock()
	if l.config.SetCurrentName(pattern, target.name) {
		l.Log.Warn(fmt.Sprintf("%s was renamed to %s; its settings apply until another repository takes the old name, "+
			"so use the new one in the config", pattern, target.name))
	}
}

// isEnabledRepository reports whether the repository with this id is enabled under any name.
func (l *Loader) isEnabledRepository(id int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, repository := range l.repositoriesByName {
		if repository.ID == id && repository.SkipReason == "" {
			return true
		}
	}
	return slices.ContainsFunc(l.config.Forge.Repos, func(pattern string) bool {
		return !strings.HasSuffix(pattern, "/*") && l.patternTargets[strings.ToLower(pattern)].id == id
	})
}
