package snapshot

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"samovar/internal/forge"
)

// maxForeignPages is the number of pages of unrelated threads above which searches are made by owner.
const maxForeignPages = 4

// Listing is the result of a search for the threads of enabled repositories.
type Listing struct {
	Issues []forge.Issue
	// Date is the forge's clock when the listing began.
	Date time.Time
	// SearchByOwner is true if a server-wide search returns mostly threads of unrelated repositories.
	SearchByOwner bool
}

// ListOpenThreads lists the open issues and pull requests of repos, which [Loader.ListRepositories] returned.
func (l *Loader) ListOpenThreads(ctx context.Context, repos []Repository) (Listing, error) {
	openThreadCount := 0
	for _, repository := range repos {
		openThreadCount += repository.OpenIssues + repository.OpenPulls
	}
	return l.searchServer(ctx, forge.Open, time.Time{}, openThreadCount/forge.PageSize+maxForeignPages)
}

// ListChangedThreads lists the threads updated after since, with one request or, if byOwner, one for each owner.
func (l *Loader) ListChangedThreads(ctx context.Context, changedSince time.Time, byOwner bool) (Listing, error) {
	if byOwner {
		return l.searchByOwner(ctx, forge.All, changedSince)
	}
	return l.searchServer(ctx, forge.All, changedSince, maxForeignPages)
}

func (l *Loader) searchServer(
	ctx context.Context, state forge.State, changedSince time.Time, maxPages int,
) (Listing, error) {
	foundIssues, err := l.Implementer.SearchIssues(ctx, "", state, changedSince, maxPages)
	if err != nil {
		return Listing{}, err
	}
	if foundIssues.Truncated {
		return l.searchByOwner(ctx, state, changedSince)
	}
	issues, err := l.filterEnabled(ctx, foundIssues.Items)
	return Listing{Issues: issues, Date: getListingDate(foundIssues)}, err
}

func (l *Loader) searchByOwner(ctx context.Context, state forge.State, changedSince time.Time) (Listing, error) {
	combinedListing := Listing{SearchByOwner: true}
	for _, owner := range l.ListOwners() {
		foundIssues, err := l.Implementer.SearchIssues(ctx, owner, state, changedSince, 0)
		if forgeErr, ok := errors.AsType[*forge.Error](err); ok && forgeErr.Status == http.StatusBadRequest {
			continue // The owner was renamed or deleted; the next resync updates the list.
		}
		if err != nil {
			return Listing{}, err
		}
		if combinedListing.Date.IsZero() {
			combinedListing.Date = getListingDate(foundIssues)
		}
		combinedListing.Issues = append(combinedListing.Issues, foundIssues.Items...)
	}
	var err error
	combinedListing.Issues, err = l.filterEnabled(ctx, combinedListing.Issues)
	return combinedListing, err
}

func getListingDate(foundIssues forge.Listing[forge.Issue]) time.Time {
	if foundIssues.Date.IsZero() {
		return time.Now()
	}
	return foundIssues.Date
}

// filterEnabled removes the threads of skipped repositories and the issues of disabled issue trackers, which a search
// also returns.
func (l *Loader) filterEnabled(ctx context.Context, issues []forge.Issue) ([]forge.Issue, error) {
	skippedRepos, noIssues := map[string]bool{}, map[string]bool{}
	for _, issue := range issues {
		name := issue.Repository.FullName
		if _, isChecked := skippedRepos[name]; isChecked {
			continue
		}
		// Unrelated public repositories cost no request. A renamed repository is recognized by its ID.
		if !l.config.IncludesRepository(name) && !l.isEnabledRepository(issue.Repository.ID) {
			skippedRepos[name] = true
			continue
		}
		repository, err := l.GetRepository(ctx, name)
		isIssueHere := func(i forge.Issue) bool { return i.Repository.FullName == name && i.PullRequest == nil }
		if err == nil && !repository.HasInternalTracker() && slices.ContainsFunc(issues, isIssueHere) {
			l.InvalidateRepository(name) // The issue tracker may have just been enabled.
			repository, err = l.GetRepository(ctx, name)
		}
		skippedErr, isSkip := errors.AsType[*SkippedError](err)
		if err != nil && !isSkip {
			return nil, err
		}
		skippedRepos[name], noIssues[name] = isSkip && !skippedErr.Transient, err == nil &&
			!repository.HasInternalTracker()
	}
	return slices.DeleteFunc(issues, func(issue forge.Issue) bool {
		return skippedRepos[issue.Repository.FullName] ||
			noIssues[issue.Repository.FullName] && issue.PullRequest == nil
	}), nil
}
