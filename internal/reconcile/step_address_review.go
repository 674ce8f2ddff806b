package reconcile

import (
	"samovar/internal/session"
	"samovar/internal/thread"
)

// addressReviewStep makes the changes that the reviewer requested.
var addressReviewStep = stepDefinition{
	sessionKind:  session.FollowUp,
	submitTools:  []string{session.SubmitChange, session.SubmitReply},
	addPosts:     addPullPosts,
	addCode:      addPullDiff,
	isUnanswered: isPartOfLastReview,
	publish:      publishUpdate,
}

func isPartOfLastReview(a *attempt, post thread.Post) bool {
	return post.FromBot && post.ID >= thread.FindLastBotComment(a.snap, thread.MarkerReview).ID
}
