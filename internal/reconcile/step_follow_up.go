package reconcile

import (
	"context"

	"samovar/internal/prompt"
	"samovar/internal/session"
	"samovar/internal/thread"
)

// followUpStep answers new comments on a pull request or on its issue, with a reply or a commit.
var followUpStep = stepDefinition{
	sessionKind:    session.FollowUp,
	submitTools:    []string{session.SubmitChange, session.SubmitReply},
	addPosts:       addFollowUpPosts,
	addCode:        addPullDiff,
	isUnanswered:   isUnansweredComment,
	publish:        publishUpdate,
	usesLinkedPull: true,
	reappliesPatch: true,
}

func addFollowUpPosts(ctx context.Context, a *attempt, task *prompt.Task) ([]thread.Post, error) {
	if a.snap.Pull != nil {
		return addPullPosts(ctx, a, task)
	}
	posts, err := loadPosts(ctx, a, a.snap)
	task.Issue = prompt.NewThread(a.snap.Number, posts, a.isUnanswered)
	if a.snap.Linked == nil || err != nil {
		return posts, err
	}
	pull, err := a.loadThread(ctx, thread.Ref{Repo: a.snap.Repo, Number: a.snap.Linked.Number})
	if err != nil {
		return nil, err
	}
	pullPosts, err := loadPosts(ctx, a, pull)
	task.Pull = prompt.NewThread(pull.Number, pullPosts, nil)
	return posts, err
}
