package reconcile

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"samovar/internal/forge"
	"samovar/internal/publish"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// publishIfPending reloads the thread and, unless the step is obsolete, pushes and posts the stored result.
func (a *attempt) publishIfPending(ctx context.Context) error {
	snap, err := a.reloadIfPending(ctx, a.snap.Ref)
	if err != nil {
		return err
	}
	a.snap = snap
	if a.Result.Failure == nil && a.Result.Change != nil {
		if err := pushChange(ctx, a); err != nil {
			return err
		}
	}
	return a.postResult(ctx)
}

// postResult posts the stored result on the thread, notifies the front ends, and deletes the attempt.
func (a *attempt) postResult(ctx context.Context) error {
	post := a.definition.publish
	switch {
	case a.Result.Failure != nil:
		post = publishFailure
	case a.Result.Reply != nil:
		post = publishReply
	}
	publishedResult, err := post(ctx, a)
	if err != nil {
		return err
	}
	if err := a.emitEvent(ctx, a.ID, publishedResult); err != nil {
		return err
	}
	return a.lease.DeleteAttempt(ctx, a.snap.Ref, a.step.Key())
}

func publishFailure(ctx context.Context, a *attempt) (publication, error) {
	pushedBranch := ""
	if a.Pushed {
		pushedBranch = a.Branch
	}
	body := a.newRenderer().RenderFailureAfterPush(*a.Result.Failure, a.Result.Session, pushedBranch)
	commentID, err := a.newThreadWriter().PostComment(ctx, a.newMarker(thread.MarkerFailure), body)
	return publication{store.EventStopped, body, commentID}, err
}

func publishReply(ctx context.Context, a *attempt) (publication, error) {
	reply := publish.Reply{Text: a.Result.Reply.Text}
	isConditionalApproval := func(post thread.Post) bool { return post.IsConditionalApproval }
	if a.proposal.Unedited && slices.ContainsFunc(listAnsweredPosts(a), isConditionalApproval) {
		reply.Approval = publish.ListApprovalMethods(a.snap.Policy)
	}
	if strings.TrimSpace(reply.Text) != "" {
		reply.SkippedImages = a.Result.SkippedImages
	}
	body := a.newRenderer().RenderReply(reply)
	commentID, err := postAnswer(ctx, a, a.newMarker(thread.MarkerReply), body)
	return publication{store.EventReply, body, commentID}, err
}

// publishUpdate reports a commit that was added to an existing pull request.
func publishUpdate(ctx context.Context, a *attempt) (publication, error) {
	body := a.newRenderer().RenderUpdate(describeChange(a))
	if err := postOnLinkedPull(ctx, a, body); err != nil {
		return publication{}, err
	}
	commentID, err := postAnswer(ctx, a, a.newMarker(thread.MarkerUpdate), body)
	return publication{store.EventPullUpdated, body, commentID}, err
}

// listAnsweredPosts returns the users' posts that the step answers.
func listAnsweredPosts(a *attempt) []thread.Post {
	return slices.DeleteFunc(thread.ListTrustedPosts(a.snap), func(post thread.Post) bool {
		return post.FromBot || post.ID > a.step.Marker.LastEventID || !a.isUnanswered(post)
	})
}

// postAnswer posts body inline if all answered posts are on one diff line, and otherwise as a comment. An empty body
// ends the step without a post.
func postAnswer(ctx context.Context, a *attempt, marker thread.Marker, body string) (commentID int64, err error) {
	writer := a.newThreadWriter()
	if body == "" {
		return 0, writer.MarkDone(ctx, marker)
	}
	answeredPosts := listAnsweredPosts(a)
	isElsewhere := func(post thread.Post) bool { return post.Position != answeredPosts[0].Position }
	if len(answeredPosts) == 0 || answeredPosts[0].Position.Path == "" ||
		slices.ContainsFunc(answeredPosts, isElsewhere) {
		return writer.PostComment(ctx, marker, body)
	}
	// The forge has no API for a reply; a comment on the same line joins that conversation.
	position := answeredPosts[0].Position
	comment := forge.NewReviewComment{Path: position.Path, Line: position.Line, OldLine: position.OldLine, Body: body}
	return 0, writer.PostReview(ctx, marker, forge.NewReview{
		State: forge.ReviewCommented, CommitID: cmp.Or(a.Commit, a.snap.Pull.Head),
		Comments: []forge.NewReviewComment{comment},
	})
}

// postOnLinkedPull repeats body, the evidence for a commit that was requested on the issue, on its pull request.
func postOnLinkedPull(ctx context.Context, a *attempt, body string) (err error) {
	if a.snap.Linked == nil {
		return nil
	}
	writer := a.newThreadWriter()
	if writer.Thread, err = a.loadThread(ctx, thread.Ref{Repo: a.snap.Repo, Number: a.snap.Linked.Number}); err == nil {
		_, err = writer.PostComment(ctx, thread.Marker{Kind: thread.MarkerUpdate, Key: a.step.Key()}, body)
	}
	if forge.IsNotFound(err) {
		return nil
	}
	return err
}

func describeChange(a *attempt) publish.Change {
	change := publish.Change{
		Change: *a.Result.Change, Issue: a.snap.Number, Commit: a.Commit, Evidence: publish.NewEvidence(*a.Result),
	}
	if a.RebaseReport != nil {
		change.Evidence.Report, change.RebasedOnto = *a.RebaseReport, a.BaseBranch
	}
	return change
}
