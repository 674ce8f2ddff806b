package api

import (
	"context"

	"samovar/internal/attachment"
	"samovar/internal/session"
	"samovar/internal/thread"
)

// NothingToRetryError reports that a thread has no failed step. Reason is what the thread waits for.
type NothingToRetryError struct{ Reason string }

func (e *NothingToRetryError) Error() string { return "there is nothing to retry: " + e.Reason }

// RetryThread lets a thread's failed step run again. It posts nothing and approves nothing: [thread.Next] still selects
// the step.
func (s Service) RetryThread(ctx context.Context, ref thread.Ref) error {
	snap, err := s.LoadThread(ctx, ref)
	if err != nil {
		return err
	}
	retryFact := thread.Fact{Kind: thread.FactRetry}
	for _, event := range snap.Events {
		retryFact.Event = max(retryFact.Event, event.ID)
	}
	decisionBefore := thread.Next(snap)
	snap.Facts = append(snap.Facts, retryFact)
	if decisionAfter := thread.Next(snap); decisionAfter.ReasonCode == decisionBefore.ReasonCode {
		return &NothingToRetryError{decisionBefore.Reason}
	}
	if err := s.Store.SaveFacts(ctx, ref, retryFact); err != nil {
		return err
	}
	return s.Store.MarkDirty(ctx, ref)
}

// FetchThreadImages fetches the images that a session on the thread would be shown now, in that order.
func (s Service) FetchThreadImages(ctx context.Context, ref thread.Ref) ([]session.Image, error) {
	snap, err := s.LoadThread(ctx, ref)
	if err != nil {
		return nil, err
	}
	threads := []*thread.Snapshot{snap}
	if snap.Pull != nil && snap.Pull.Origin != nil {
		threads = append(threads, snap.Pull.Origin)
	}
	var posts []thread.Post
	for _, t := range threads {
		if err := s.addAttachments(ctx, t); err != nil {
			return nil, err
		}
		posts = append(posts, thread.ListTrustedPosts(t)...)
	}
	images, _, err := attachment.CollectImages(ctx, s.Loader.Implementer.Reader, ref.Repo,
		attachment.ConvertPosts(posts))
	return images, err
}
