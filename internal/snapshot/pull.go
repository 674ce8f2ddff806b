package snapshot

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"samovar/internal/forge"
	"samovar/internal/thread"
)

// maxParallelReads bounds the requests that one snapshot has in flight.
const maxParallelReads = 4

func (l *Loader) addPull(ctx context.Context, snap *thread.Snapshot) error {
	var pull forge.Pull
	readGroup, readCtx := errgroup.WithContext(ctx)
	readGroup.Go(func() (err error) { pull, err = l.threads.GetPull(readCtx, snap.Repo, snap.Number); return })
	readGroup.Go(func() error { return l.addReviews(readCtx, snap) })
	if err := readGroup.Wait(); err != nil {
		return err
	}
	details := snap.Pull
	details.Head, details.Base, details.Branch, details.BaseBranch, details.Draft = pull.Head.SHA, pull.Base.SHA,
		pull.HeadBranch(), pull.Base.Ref, pull.Draft
	if err := l.addDroppedMergeBase(ctx, snap, pull.MergeBase); err != nil {
		return err
	}
	origin := thread.GetOriginIssue(snap)
	if origin == 0 {
		return nil
	}
	readGroup, readCtx = errgroup.WithContext(ctx)
	readGroup.Go(func() error {
		issue, err := l.loadTimeline(readCtx, thread.Ref{Repo: snap.Repo, Number: origin})
		if err != nil {
			return ignoreNotFound(err)
		}
		details.Origin = issue
		return l.LoadStoredState(readCtx, issue)
	})
	readGroup.Go(func() error { return l.addCI(readCtx, snap.Repo, details, pull.MergeBase) })
	if !l.ReadOnly {
		readGroup.Go(func() (err error) {
			details.Conflict, err = l.detectConflict(readCtx, snap.Ref, details)
			return
		})
	}
	return readGroup.Wait()
}

// addDroppedMergeBase detects a force-push to the base branch that has added commits to a reviewed diff.
// The forge updates mergeBase with a delay, so a difference from the review's is confirmed with git.
func (l *Loader) addDroppedMergeBase(ctx context.Context, snap *thread.Snapshot, mergeBase string) error {
	review, pull := thread.FindLastBotComment(snap, thread.MarkerReview), snap.Pull
	if l.ReadOnly || review.Head != pull.Head || review.MergeBase == "" || review.MergeBase == mergeBase {
		return nil
	}
	git, err := l.OpenGit(ctx, snap.Repo, l.config.Push)
	if err != nil {
		return err
	}
	if err := git.FetchPull(ctx, snap.Number, pull); err != nil {
		return err
	}
	isOnBase, err := git.IsAncestor(ctx, review.MergeBase, pull.Base)
	if !isOnBase {
		pull.DroppedMergeBase = review.MergeBase
	}
	return err
}

func ignoreNotFound(err error) error {
	if forge.IsNotFound(err) {
		return nil
	}
	return err
}

// addReviews sets the bodies of the review events in snap, and adds their inline comments.
func (l *Loader) addReviews(ctx context.Context, snap *thread.Snapshot) error {
	indexes := indexEvents(snap, thread.EventReview, func(e thread.Event) int64 { return e.ReviewID })
	if len(indexes) == 0 {
		return nil
	}
	reviews, err := l.threads.ListReviews(ctx, snap.Repo, snap.Number)
	if err != nil {
		return err
	}
	inlineComments := make([][]thread.Event, len(reviews))
	readGroup, ctx := errgroup.WithContext(ctx)
	readGroup.SetLimit(maxParallelReads)
	for i, review := range reviews {
		index, ok := indexes[review.ID]
		if !ok || review.State == forge.ReviewPending {
			continue
		}
		snap.Events[index].Body, snap.Events[index].Dismissed = review.Body, review.Dismissed &&
			snap.Events[index].Dismissed
		if review.Comments == 0 || len(snap.Events) > thread.MaxEvents {
			continue
		}
		reviewEvent := snap.Events[index]
		readGroup.Go(func() error {
			comments, err := l.threads.ListReviewComments(ctx, snap.Repo, snap.Number, review.ID)
			for _, c := range comments {
				e := convertComment(c.Comment)
				// A drafted comment has an older ID than the review that made it public.
				e.Kind, e.ID = thread.EventInlineComment, max(c.ID, reviewEvent.ID)
				e.Position = thread.DiffPosition{Path: c.Path, Line: c.Line, OldLine: c.OldLine}
				e.ReviewID, e.InlineID = review.ID, c.ID
				// Until its review is submitted, a comment is a draft that only its author sees.
				e.Edited = e.Edited && c.Updated.After(reviewEvent.Created)
				inlineComments[i] = append(inlineComments[i], e)
			}
			return ignoreNotFound(err)
		})
	}
	if err := readGroup.Wait(); err != nil {
		return err
	}
	snap.Events = append(snap.Events, slices.Concat(inlineComments...)...)
	slices.SortStableFunc(snap.Events, func(a, b thread.Event) int { return cmp.Compare(a.ID, b.ID) })
	return nil
}
