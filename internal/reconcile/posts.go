package reconcile

import (
	"context"
	"slices"

	"samovar/internal/attachment"
	"samovar/internal/prompt"
	"samovar/internal/session"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// loadPosts returns the trusted posts of snap with secrets redacted. On the step's own thread it omits those that are
// newer than the step. An issue that was edited after its implementation has its earlier text, if that is stored.
func loadPosts(ctx context.Context, a *attempt, snap *thread.Snapshot) ([]thread.Post, error) {
	if err := a.Loader.AddAttachments(ctx, snap); err != nil {
		return nil, err
	}
	if err := snapshot.SaveDerivedFacts(ctx, a.Store, snap); err != nil {
		return nil, err
	}
	posts := slices.DeleteFunc(thread.ListTrustedPosts(snap), func(post thread.Post) bool {
		return snap == a.snap && a.step.Marker.IssueHash != "" && post.ID > a.step.Marker.LastEventID
	})
	if posts[0].Withheld && snap.Pull == nil {
		source, _, err := loadSourcePosts(ctx, a.Store, snap.Ref, thread.GetSourceKey(snap))
		if err != nil {
			return nil, err
		}
		if len(source) > 0 {
			posts[0] = source[0]
		}
	}
	redactSecrets := a.Agent.Redactor.Redact
	for i, post := range posts {
		posts[i].Title, posts[i].Text, posts[i].Raw = redactSecrets(post.Title), redactSecrets(post.Text),
			redactSecrets(post.Raw)
	}
	return posts, nil
}

// loadSourcePosts returns the posts that the session of the step stepKey read, and whether they are stored.
func loadSourcePosts(
	ctx context.Context, db *store.Store, ref thread.Ref, stepKey string,
) ([]thread.Post, bool, error) {
	source, found, err := db.GetPromptSource(ctx, ref, stepKey)
	return slices.DeleteFunc(source, func(post thread.Post) bool { return post.Edited }), found, err
}

// addIssuePosts adds the issue to task and stores its posts, so that later sessions can read the same text.
func addIssuePosts(ctx context.Context, a *attempt, task *prompt.Task) ([]thread.Post, error) {
	posts, err := loadPosts(ctx, a, a.snap)
	if err != nil {
		return nil, err
	}
	task.Issue = prompt.NewThread(a.snap.Number, posts, a.isUnanswered)
	return posts, a.Store.SavePromptSource(ctx, a.snap.Ref, a.step.Key(), posts)
}

// addPullPosts adds the pull request and its origin issue to task.
func addPullPosts(ctx context.Context, a *attempt, task *prompt.Task) ([]thread.Post, error) {
	posts, err := loadPosts(ctx, a, a.snap)
	task.Pull = prompt.NewThread(a.snap.Number, posts, a.isUnanswered)
	origin := a.snap.Pull.Origin
	if origin == nil || err != nil {
		return posts, err
	}
	issuePosts, err := loadPosts(ctx, a, origin)
	task.Issue = prompt.NewThread(origin.Number, issuePosts, nil)
	return append(posts, issuePosts...), err
}

func (a *attempt) isUnanswered(post thread.Post) bool {
	return a.definition.isUnanswered != nil && a.definition.isUnanswered(a, post)
}

// isUnansweredComment selects the users' comments that made the step pending.
func isUnansweredComment(a *attempt, post thread.Post) bool {
	return !post.FromBot && slices.Contains(a.step.AnsweredEventIDs, post.ID)
}

// fetchImages returns the images of posts, and the names of those that were skipped.
func fetchImages(ctx context.Context, a *attempt, posts []thread.Post) ([]session.Image, []string, error) {
	reader := a.Loader.Implementer.Reader
	images, skippedImages, err := attachment.CollectImages(ctx, reader, a.snap.Repo, attachment.ConvertPosts(posts))
	if a.definition.mayChangeCode(a.step) {
		// The model can see an image's name, and a user with write access can rename an attachment undetected.
		for i := range images {
			images[i].Name = session.FormatAnonymousImageName(i)
		}
	}
	var skippedNames []string
	for _, image := range skippedImages {
		skippedNames = append(skippedNames, image.Name)
	}
	return images, skippedNames, err
}
