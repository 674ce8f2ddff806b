package forge

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// SearchIssues lists the issues and pull requests that changed at or after since (zero: ever), newest created first.
// Without an owner it covers every public repository of the server too. maxPages 0 reads all pages.
func (c *Reader) SearchIssues(
	ctx context.Context, owner string, state State, updatedSince time.Time, maxPages int,
) (Listing[Issue], error) {
	query := url.Values{"state": {string(state)}}
	if owner != "" {
		query.Set("owner", owner)
	}
	if !updatedSince.IsZero() {
		query.Set("since", updatedSince.UTC().Format(time.RFC3339))
	}
	return c.listPages(ctx, apiRoot+"/repos/issues/search", query, maxPages, func(page []Issue) []Issue {
		for i, issue := range page {
			if len(issue.Body) > maxListedBodyBytes {
				page[i].Body = strings.Clone(issue.Body[:maxListedBodyBytes])
			}
		}
		return page
	})
}

// ListPullsByAuthor lists the issue side of an account's pull requests, in any state, that changed at or after since.
func (c *Reader) ListPullsByAuthor(ctx context.Context, repo, login string, updatedSince time.Time) ([]Issue, error) {
	return c.listAll[Issue](ctx, buildRepoPath(repo, "issues"), url.Values{
		"state": {string(All)}, "type": {"pulls"}, "created_by": {login},
		"since": {updatedSince.UTC().Format(time.RFC3339)},
	})
}

// ListIssues lists a repository's issues and pull requests, newest first; with labels, those that have them all.
func (c *Reader) ListIssues(ctx context.Context, repo string, state State, labels ...string) ([]Issue, error) {
	query := url.Values{"state": {string(state)}}
	if len(labels) > 0 {
		query.Set("labels", strings.Join(labels, ","))
	}
	issues, err := c.listAll[Issue](ctx, buildRepoPath(repo, "issues"), query)
	// The server drops a label that does not exist from the filter.
	return slices.DeleteFunc(issues, func(issue Issue) bool {
		return slices.ContainsFunc(labels, func(name string) bool { return !issue.HasLabel(name) })
	}), err
}

// HasLabel reports whether the issue carries a label of this name, in any case.
func (i Issue) HasLabel(name string) bool {
	return slices.ContainsFunc(i.Labels, func(l Label) bool { return strings.EqualFold(l.Name, name) })
}

// GetIssue returns an issue, or the issue side of a pull request.
func (c *Reader) GetIssue(ctx context.Context, repo string, number int64) (Issue, error) {
	return c.get[Issue](ctx, buildRepoPath(repo, "issues", number), nil)
}

// ListComments lists an issue's plain comments with their assets, oldest first.
func (c *Reader) ListComments(ctx context.Context, repo string, number int64) ([]Comment, error) {
	comments, err := c.get[[]Comment](ctx, buildRepoPath(repo, "issues", number, "comments"), nil)
	slices.SortFunc(comments, func(a, b Comment) int { return cmp.Compare(a.ID, b.ID) })
	return comments, c.translateMissingIssue(ctx, repo, number, err)
}

// ListTimeline lists an issue's comments and events in the order of their IDs.
func (c *Reader) ListTimeline(ctx context.Context, repo string, number int64) ([]Event, error) {
	// Without a page, Gitea 1.25 ignores the limit and sends every row, which is
	// safer than its uneven pages. Later versions send the first page instead.
	path := buildRepoPath(repo, "issues", number, "timeline")
	var events []Event
	_, err := c.requestJSON(ctx,
		request{method: http.MethodGet, path: path, query: url.Values{"limit": {"1"}}, maxBytes: maxListBytes}, &events)
	if len(events) > 1 {
		c.hasUnpagedTimelines.Store(true)
	} else if err == nil && !c.hasUnpagedTimelines.Load() {
		events, err = c.listPagedTimeline(ctx, path)
	}
	// A reference from a comment that has since been deleted comes as null.
	events = slices.DeleteFunc(events, func(e Event) bool { return e.ID == 0 })
	slices.SortFunc(events, func(a, b Event) int { return cmp.Compare(a.ID, b.ID) })
	return events, c.translateMissingIssue(ctx, repo, number, err)
}

// listPagedTimeline is for a server that always pages timelines. Such a server sends no total, and removes inline
// review comments after paging, so on a pull request only several consecutive empty pages mark the end.
func (c *Reader) listPagedTimeline(ctx context.Context, path string) ([]Event, error) {
	const emptyPagesOfPull = 4
	var events []Event
	r, seenIDs, size := request{method: http.MethodGet, path: path, query: newFirstPageQuery(), maxBytes: maxListBytes},
		map[int64]bool{}, 0
	for page, emptyPageCount, maxEmptyPages := 1, 0, 1; emptyPageCount < maxEmptyPages; page++ {
		r.query.Set("page", strconv.Itoa(page))
		var rows []Event
		if _, err := c.requestJSON(ctx, r, &rows); err != nil {
			return nil, err
		}
		emptyPageCount++
		for _, e := range rows {
			if seenIDs[e.ID] {
				continue
			}
			if e.Type == EventPush {
				maxEmptyPages = emptyPagesOfPull
			}
			events, seenIDs[e.ID], size, emptyPageCount = append(events, e), true, size+len(e.Body), 0
		}
		if size > maxListBytes {
			return nil, newTooLargeError(r, maxListBytes)
		}
	}
	return events, nil
}

// translateMissingIssue turns the 500 that Gitea returns for the comments of a missing issue into NotFound.
func (c *Reader) translateMissingIssue(ctx context.Context, repo string, number int64, err error) error {
	if e, ok := errors.AsType[*Error](err); ok && e.Status == http.StatusInternalServerError {
		if _, issueErr := c.GetIssue(ctx, repo, number); IsNotFound(issueErr) {
			return issueErr
		}
	}
	return err
}
