// Package api implements the operations that the CLI, chat, MCP and web front ends share: scan, retry, overview and the
// tools for external agents.
package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"samovar/internal/attachment"
	"samovar/internal/forge"
	"samovar/internal/snapshot"
	"samovar/internal/text"
	"samovar/internal/thread"
)

const (
	maxParallelReads = 8
	maxSummaryRunes  = 200
)

// ScannedThread is one open thread and what it waits for.
type ScannedThread struct {
	thread.Ref
	Title      string           `json:"title"`
	Summary    string           `json:"summary"`
	Status     thread.Status    `json:"status"`
	Reason     string           `json:"reason"`
	WaitingOn  thread.WaitingOn `json:"turn"`
	ImageCount int              `json:"image_count"`
	URL        string           `json:"url"`
	// Step is the pending step, or "".
	Step thread.StepKind `json:"step,omitempty"`
	// Untrusted is set if Title and Summary were not written by an allowed author.
	Untrusted bool `json:"untrusted,omitempty"`

	priorityRank int
}

// SkippedRepository is a repository that Samovar does not process.
type SkippedRepository struct {
	Repo   string `json:"repo"`
	Reason string `json:"reason"`
}

// ScanResult is the open threads, most urgent first.
type ScanResult struct {
	Issues    []ScannedThread     `json:"issues"`
	Pulls     []ScannedThread     `json:"pull_requests"`
	Skipped   []SkippedRepository `json:"skipped,omitempty"`
	Truncated bool                `json:"truncated"`
	Warnings  []string            `json:"warnings,omitempty"`
}

// ScanThreads evaluates each open thread of repo, or of all repositories if repo is "". It writes nothing to the forge.
// A positive limit keeps that many issues, and as many pull requests, per repository: first those with a priority
// label, then the most recently updated.
func (s Service) ScanThreads(ctx context.Context, repo string, limit int) (ScanResult, error) {
	return s.scanThreads(ctx, repo, limit, func(string) bool { return true })
}

func (s Service) scanThreads(
	ctx context.Context, repo string, limit int, isVisible func(repo string) bool,
) (ScanResult, error) {
	scan := ScanResult{Issues: []ScannedThread{}, Pulls: []ScannedThread{}, Warnings: s.listWarnings()}
	openIssues, err := scan.listOpenThreads(ctx, s.Loader, repo)
	if err != nil {
		return scan, err
	}
	openIssues = slices.DeleteFunc(openIssues, func(issue forge.Issue) bool {
		return !isVisible(issue.Repository.FullName)
	})
	scan.Skipped = slices.DeleteFunc(scan.Skipped,
		func(skippedRepository SkippedRepository) bool { return !isVisible(skippedRepository.Repo) })
	policy := thread.Policy{PriorityLabels: s.Config.Forge.PriorityLabels}
	slices.SortStableFunc(openIssues, func(a, b forge.Issue) int {
		return cmp.Or(cmp.Compare(policy.RankPriority(snapshot.ConvertLabels(a.Labels)),
			policy.RankPriority(snapshot.ConvertLabels(b.Labels))), b.Updated.Compare(a.Updated))
	})
	type group struct {
		repo string
		pull bool
	}
	counts := map[group]int{}
	openIssues = slices.DeleteFunc(openIssues, func(issue forge.Issue) bool {
		g := group{issue.Repository.FullName, issue.PullRequest != nil}
		counts[g]++
		isOverLimit := limit > 0 && counts[g] > limit
		scan.Truncated = scan.Truncated || isOverLimit
		return isOverLimit
	})

	results := make([]*ScannedThread, len(openIssues))
	readGroup, ctx := errgroup.WithContext(ctx)
	readGroup.SetLimit(maxParallelReads)
	for i, issue := range openIssues {
		readGroup.Go(func() (err error) { results[i], err = s.scanThread(ctx, issue); return })
	}
	if err := readGroup.Wait(); err != nil {
		return scan, err
	}
	for i, result := range results {
		if result != nil && openIssues[i].PullRequest != nil {
			scan.Pulls = append(scan.Pulls, *result)
		} else if result != nil {
			scan.Issues = append(scan.Issues, *result)
		}
	}
	for _, threads := range [][]ScannedThread{scan.Issues, scan.Pulls} {
		slices.SortFunc(threads, func(a, b ScannedThread) int {
			return cmp.Or(cmp.Compare(a.priorityRank, b.priorityRank), cmp.Compare(a.Repo, b.Repo),
				cmp.Compare(a.Number, b.Number))
		})
	}
	return scan, nil
}

func (scan *ScanResult) listOpenThreads(ctx context.Context, s *snapshot.Loader, repo string) ([]forge.Issue, error) {
	if repo != "" {
		r, err := s.GetRepository(ctx, repo)
		if err != nil {
			return nil, err
		}
		return s.Implementer.ListIssues(ctx, r.FullName, forge.Open)
	}
	repos, err := s.ListRepositories(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range repos {
		if r.SkipReason != "" {
			scan.Skipped = append(scan.Skipped, SkippedRepository{r.FullName, r.SkipReason})
		}
	}
	openListing, err := s.ListOpenThreads(ctx, repos)
	return openListing.Issues, err
}

// scanThread returns nil for a thread that was deleted after it was listed.
func (s Service) scanThread(ctx context.Context, issue forge.Issue) (*ScannedThread, error) {
	snap, err := s.Loader.LoadListed(ctx, issue)
	if err == nil {
		err = s.addAttachments(ctx, snap)
	}
	if forge.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	decision, posts := thread.Next(snap), thread.ListTrustedPosts(snap)
	body, isUntrusted := readOpeningPost(snap, posts[0])
	summary := []rune(strings.Join(strings.Fields(body), " "))
	if len(summary) > maxSummaryRunes {
		summary = append(summary[:maxSummaryRunes], '…')
	}
	scannedThread := &ScannedThread{
		Ref: snap.Ref, Title: text.StripControls(snap.Title), Summary: string(summary), Status: decision.Status,
		Reason: decision.Reason, WaitingOn: decision.WaitingOn,
		ImageCount: attachment.CountImages(attachment.ConvertPosts(posts)), URL: snap.URL, Untrusted: isUntrusted,
		priorityRank: snap.Policy.RankPriority(snap.Labels),
	}
	if decision.Step != nil {
		scannedThread.Step = decision.Step.Kind()
	}
	return scannedThread, nil
}
