package reconcile

import (
	"context"
	"path"
	"slices"
	"strings"

	"samovar/internal/forge"
	"samovar/internal/prompt"
	"samovar/internal/publish"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// reviewStep reviews a pull request, or the part that changed since the last review.
var reviewStep = stepDefinition{
	byReviewer:  true,
	sessionKind: session.Review,
	submitTools: []string{session.SubmitReview},
	addPosts:    addPullPosts,
	addCode:     addReviewDiff,
	publish:     publishReview,
}

func addReviewDiff(ctx context.Context, a *attempt, task *prompt.Task) error {
	return task.AddReviewDiff(ctx, a.git.Mirror, a.Base, a.Head, thread.GetReviewedCommit(a.snap))
}

// publishReview posts the verdict and the findings as one review.
func publishReview(ctx context.Context, a *attempt) (publication, error) {
	err := a.git.FetchPull(ctx, a.snap.Number, &thread.Pull{Head: a.Head, Base: a.Base, BaseBranch: a.BaseBranch})
	if err != nil {
		return publication{}, err
	}
	diff, err := prompt.ReadReviewDiff(ctx, a.git.Mirror, a.Base, a.Head, thread.GetReviewedCommit(a.snap))
	if err != nil {
		return publication{}, err
	}
	review := publish.Review{Verdict: *a.Result.Review, SkippedImages: a.Result.SkippedImages}
	if review.UnreviewedPaths, err = listUnreviewedPaths(ctx, a, diff.OmittedPaths); err != nil {
		return publication{}, err
	}
	post := forge.NewReview{State: forge.ReviewChangesRequested, CommitID: a.Head}
	marker := a.newMarker(thread.MarkerReview)
	marker.MergeBase, marker.Verdict = diff.MergeBase, thread.VerdictRequestChanges
	if review.Verdict.Verdict == session.Approve {
		branch, err := a.selectAccount().GetBranch(ctx, a.snap.Repo, a.snap.Pull.BaseBranch)
		if err != nil {
			return publication{}, err
		}
		post.State, marker.Verdict = forge.ReviewApproved, thread.VerdictApprove
		review.AsComment = !a.snap.Policy.MayPostApproval(branch.RequiredApprovals)
	}
	isWithdrawn := false
	if review.AsComment {
		post.State = forge.ReviewCommented
		if isWithdrawn, err = withdrawVerdict(ctx, a.stepContext, forge.ReviewChangesRequested); err != nil {
			return publication{}, err
		}
	}

	renderer, posts := a.newRenderer(), thread.ListTrustedPosts(a.snap)
	for _, finding := range review.Comments {
		finding.Path = strings.TrimPrefix(path.Clean(strings.TrimPrefix(finding.Path, "/work/")), "/")
		switch body := renderer.Sanitize(finding.Body); {
		case strings.TrimSpace(body) == "", isDuplicateFinding(posts, finding.Path, body):
		case diff.ContainsLine(finding.Path, finding.Line) && !isWithdrawn:
			post.Comments = append(post.Comments, forge.NewReviewComment{
				Path: finding.Path, Line: finding.Line, Body: body,
			})
		default:
			review.OutsideDiff = append(review.OutsideDiff, finding)
		}
	}
	post.Body = renderer.RenderReview(review)
	return publication{eventKind: store.EventReview, body: post.Body}, a.newThreadWriter().PostReview(ctx, marker, post)
}

// isDuplicateFinding reports whether one of the bot's posts has a finding on filePath with this body.
func isDuplicateFinding(posts []thread.Post, filePath, body string) bool {
	body = strings.TrimSpace(text.ExtractVisible(body))
	return slices.ContainsFunc(posts, func(post thread.Post) bool {
		if post.Position.Path == "" {
			return post.FromBot && strings.Contains(post.Text, filePath+":") && strings.Contains(post.Text, "\n"+body)
		}
		return post.FromBot && post.Position.Path == filePath && strings.TrimSpace(post.Text) == body
	})
}

// listUnreviewedPaths returns the paths that the model reported as unreviewed, and those of omittedPaths, which its
// prompt lacked, that none of its tool calls names.
func listUnreviewedPaths(ctx context.Context, a *attempt, omittedPaths []string) ([]string, error) {
	unreviewedPaths := slices.Clone(a.Result.Review.UnreviewedPaths)
	if len(omittedPaths) == 0 {
		return unreviewedPaths, nil
	}
	entries, _, err := a.Agent.Transcripts.Read(ctx, a.Result.Session, 0)
	var arguments strings.Builder
	for _, entry := range entries {
		if entry.Message != nil {
			for _, call := range entry.Message.Calls {
				arguments.WriteString(call.Arguments)
			}
		}
	}
	for _, omittedPath := range omittedPaths {
		if !strings.Contains(arguments.String(), omittedPath) && !slices.Contains(unreviewedPaths, omittedPath) {
			unreviewedPaths = append(unreviewedPaths, omittedPath)
		}
	}
	return unreviewedPaths, err
}
