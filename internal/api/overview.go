package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"samovar/internal/forge"
	"samovar/internal/session"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// Overview groups the open threads by their last evaluation.
type Overview struct {
	// InProgress holds the threads that have a step running or queued.
	InProgress []store.Thread `json:"working"`
	// Backlogs holds the running backlog sessions.
	Backlogs []store.Session `json:"backlog_tasks"`
	// WaitingOnPerson threads wait for a person; WaitingOnExternal threads for CI, a pull request or the next day's
	// budget.
	WaitingOnPerson   []store.Thread `json:"waiting_for_a_person"`
	WaitingOnExternal []store.Thread `json:"waiting_for_something_else"`
	TodayUSD          float64        `json:"today_usd"`
	DailyUSD          float64        `json:"daily_limit_usd"`
}

// GetOverview reads only the database, so it works while the forge is down.
func (s Service) GetOverview(ctx context.Context) (Overview, error) {
	overview := Overview{DailyUSD: s.Config.Limits.DailyUSD}
	threads, err := s.Store.ListOpenThreads(ctx)
	if err != nil {
		return overview, err
	}
	slices.SortStableFunc(threads, func(a, b store.Thread) int { return cmp.Compare(a.Priority, b.Priority) })
	groups := map[thread.WaitingOn]*[]store.Thread{
		thread.WaitingOnSamovar: &overview.InProgress, thread.WaitingOnPerson: &overview.WaitingOnPerson,
		thread.WaitingOnExternal: &overview.WaitingOnExternal,
	}
	for _, t := range threads {
		if group := groups[t.WaitingOn]; group != nil && s.Config.IncludesRepository(t.Repo) {
			*group = append(*group, t)
		}
	}
	if overview.Backlogs, err = s.Store.ListActiveSessions(ctx); err != nil {
		return overview, err
	}
	overview.Backlogs = slices.DeleteFunc(overview.Backlogs, func(s store.Session) bool {
		return s.Kind != session.Backlog || s.Outcome != store.Running
	})
	overview.TodayUSD, err = s.Store.GetSpentToday(ctx)
	return overview, err
}

// ListOpenIssues lists the open issues of one repository, or of all if repo is "", most urgent
// first and then newest. With a label, it lists those that carry it.
func (s Service) ListOpenIssues(ctx context.Context, repo, label string) ([]store.Thread, error) {
	openIssues, err := new(ScanResult).listOpenThreads(ctx, s.Loader, repo)
	if err != nil {
		return nil, err
	}
	evaluatedThreads, err := s.Store.ListOpenThreads(ctx)
	if err != nil {
		return nil, err
	}
	statuses := map[thread.Ref]thread.Status{}
	for _, t := range evaluatedThreads {
		statuses[t.Ref] = t.Status
	}
	policy := thread.Policy{PriorityLabels: s.Config.Forge.PriorityLabels}
	var issues []store.Thread
	for _, issue := range slices.DeleteFunc(openIssues, func(i forge.Issue) bool {
		return i.PullRequest != nil || label != "" && !i.HasLabel(label)
	}) {
		ref := thread.Ref{Repo: issue.Repository.FullName, Number: issue.Number}
		issues = append(issues, store.Thread{
			Ref: ref, Title: issue.Title, URL: issue.HTMLURL, Status: cmp.Or(statuses[ref], thread.StatusNew),
			Priority: policy.RankPriority(snapshot.ConvertLabels(issue.Labels)),
		})
	}
	slices.SortStableFunc(issues, func(a, b store.Thread) int { return cmp.Compare(a.Priority, b.Priority) })
	return issues, nil
}

// Digest summarizes a period, and holds the overview at its end.
type Digest struct {
	From, To store.SpendTotal
	// Changes are the sessions whose change passed the gates; Failures, those without a result.
	Changes, Failures          []store.Session
	ProposalCount, ReviewCount int
	Merged                     []store.Thread
	Tokens                     int64
	USD                        float64
	// HasUnpriced is set if USD excludes a session whose cost was not recorded.
	HasUnpriced bool
	Overview
}

// BuildDigest summarizes the period since from.
func (s Service) BuildDigest(ctx context.Context, startTotal store.SpendTotal) (Digest, error) {
	database := s.Store
	to, err := database.GetSpendTotal(ctx)
	if err != nil {
		return Digest{}, err
	}
	digest := Digest{From: startTotal, To: to, Tokens: to.Tokens - startTotal.Tokens, USD: to.USD - startTotal.USD}
	endedSessions, endedErr := database.ListSessionsEndedBetween(ctx, startTotal.At, to.At)
	for _, s := range endedSessions {
		digest.HasUnpriced = digest.HasUnpriced || s.Usage.Tokens() > 0 && !s.Usage.Priced
		switch {
		case s.Kind == session.Chat, s.Outcome == store.Cancelled:
		case s.Outcome != store.Done:
			digest.Failures = append(digest.Failures, s)
		case s.Kind == session.Propose:
			digest.ProposalCount++
		case s.Kind == session.Review:
			digest.ReviewCount++
		default:
			digest.Changes = append(digest.Changes, s)
		}
	}
	var mergedErr error
	digest.Merged, mergedErr = database.ListMergedBetween(ctx, startTotal.At, to.At)
	digest.Overview, err = s.GetOverview(ctx)
	return digest, errors.Join(endedErr, mergedErr, err)
}
