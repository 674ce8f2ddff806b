package snapshot

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"samovar/internal/forge"
	"samovar/internal/llm"
	"samovar/internal/thread"
)

// threadReader is the part of the forge client that snapshots are read from.
type threadReader interface {
	GetIssue(ctx context.Context, repo string, number int64) (forge.Issue, error)
	GetPull(ctx context.Context, repo string, number int64) (forge.Pull, error)
	ListTimeline(ctx context.Context, repo string, number int64) ([]forge.Event, error)
	ListComments(ctx context.Context, repo string, number int64) ([]forge.Comment, error)
	ListReviews(ctx context.Context, repo string, number int64) ([]forge.Review, error)
	ListReviewComments(ctx context.Context, repo string, number, reviewID int64) ([]forge.ReviewComment, error)
	ListStatuses(ctx context.Context, repo, commit string) ([]forge.Status, error)
}

// stateReader is the part of the store that snapshots are read from.
type stateReader interface {
	ListFacts(ctx context.Context, ref thread.Ref) ([]thread.Fact, error)
	GetUsage(ctx context.Context, ref thread.Ref) (thread.Usage, error)
}

// Load reads the current state of a thread. It saves no facts: see [SaveDerivedFacts]. The attachments of comments are
// omitted: see [Loader.AddAttachments].
func (l *Loader) Load(ctx context.Context, ref thread.Ref) (*thread.Snapshot, error) {
	snap, err := l.loadTimeline(ctx, ref)
	if err != nil {
		return nil, err
	}
	return snap, l.addDetails(ctx, snap)
}

// LoadListed is [Loader.Load] for an issue from a listing. It makes no request if [IsListingComplete].
func (l *Loader) LoadListed(ctx context.Context, issue forge.Issue) (*thread.Snapshot, error) {
	ref := thread.Ref{Repo: issue.Repository.FullName, Number: issue.Number}
	if !IsListingComplete(issue) {
		return l.Load(ctx, ref)
	}
	repository, err := l.GetRepository(ctx, ref.Repo)
	if err != nil {
		return nil, err
	}
	snap := l.convertIssue(repository, issue)
	snap.IsFromListing = true
	return snap, l.LoadStoredState(ctx, snap)
}

// IsListingComplete reports whether issue can have no timeline event that affects a decision.
func IsListingComplete(issue forge.Issue) bool {
	return issue.Comments == 0 && len(issue.Assignees) == 0 && issue.PullRequest == nil
}

func (l *Loader) loadTimeline(ctx context.Context, ref thread.Ref) (*thread.Snapshot, error) {
	repository, err := l.GetRepository(ctx, ref.Repo)
	if err != nil {
		return nil, err
	}
	var issue forge.Issue
	var events []forge.Event
	readGroup, readCtx := errgroup.WithContext(ctx)
	readGroup.Go(func() (err error) {
		issue, err = l.threads.GetIssue(readCtx, repository.FullName, ref.Number)
		return
	})
	isUnreadable := false
	readGroup.Go(func() (err error) {
		if events, err = l.threads.ListTimeline(readCtx, repository.FullName, ref.Number); forge.IsTooLarge(err) {
			isUnreadable, err = true, nil
		}
		return err
	})
	err = readGroup.Wait()
	if currentName, isRenamed := forge.GetRenameTarget(err); isRenamed && currentName != repository.FullName {
		l.InvalidateRepository(repository.FullName)
		return l.loadTimeline(ctx, thread.Ref{Repo: currentName, Number: ref.Number})
	}
	if err != nil {
		return nil, err
	}
	if issue.Repository.ID != repository.ID || issue.Repository.FullName != repository.FullName {
		// Another repository has taken the name, or it is now written in another case.
		l.InvalidateRepository(ref.Repo)
		if repository, err = l.GetRepository(ctx, ref.Repo); err != nil {
			return nil, err
		}
	}
	snap := l.convertIssue(repository, issue)
	snap.Unreadable = isUnreadable
	// The forge also flags a review that a duplicate has superseded. Only a user's dismissal leaves an event.
	dismissedIDs := map[int64]bool{}
	for _, e := range events {
		if e.Type == forge.EventDismissal {
			dismissedIDs[e.ReviewID] = true
		}
	}
	for _, e := range events {
		if event, ok := convertEvent(e); ok {
			event.Dismissed = event.Kind == thread.EventReview && dismissedIDs[e.ReviewID]
			if event.Kind == thread.EventReview && snap.Policy.IsBot(event.Actor) {
				event.Edited = false // An edit changes only the timeline's copy, so the review keeps its marker.
			}
			snap.Events = append(snap.Events, event)
		}
		if snap.Pull != nil && e.Type == forge.EventPush {
			snap.Pull.Pushed = e.Created
		}
	}
	return snap, nil
}

func (l *Loader) convertIssue(repository Repository, issue forge.Issue) *thread.Snapshot {
	snap := &thread.Snapshot{
		Repo: repository.FullName, Number: issue.Number, URL: issue.HTMLURL,
		// The title is redacted because it is stored and used in a branch name.
		Title: l.redactor.Redact(issue.Title), Body: issue.Body, Attachments: convertAttachments(issue.Assets),
		Author: convertUser(issue.User), Created: issue.Created, Closed: issue.State == forge.Closed,
		Labels: ConvertLabels(issue.Labels), Policy: l.BuildPolicy(repository), Now: time.Now(),
		ClockSkew: l.Implementer.ClockSkew(),
	}
	if issue.PullRequest != nil {
		snap.Pull = &thread.Pull{Merged: issue.PullRequest.Merged}
	}
	return snap
}

func (l *Loader) addDetails(ctx context.Context, snap *thread.Snapshot) error {
	if snap.Closed {
		l.evictConflictCheck(snap.Ref)
	} else if snap.Pull != nil {
		if err := l.addPull(ctx, snap); err != nil {
			return err
		}
	}
	if err := l.LoadStoredState(ctx, snap); err != nil || snap.Pull != nil || snap.Closed {
		return err
	}
	return l.addLinkedPull(ctx, snap)
}

// LoadStoredState sets the facts and the usage of snap from the database.
func (l *Loader) LoadStoredState(ctx context.Context, snap *thread.Snapshot) (err error) {
	if snap.Facts, err = l.state.ListFacts(ctx, snap.Ref); err != nil {
		return err
	}
	if snap.Usage, err = l.state.GetUsage(ctx, snap.Ref); err != nil {
		return err
	}
	if snap.Policy.IsBudgetSpent(snap.Usage.DayUSD) && !l.usesBilledModel(snap) {
		snap.Policy.DailyUSD = 0
	}
	return nil
}

// usesBilledModel reports whether any model that can run on the thread has a price.
func (l *Loader) usesBilledModel(snap *thread.Snapshot) bool {
	isBilled := func(a *Account) bool { return llm.IsBilled(l.config.ResolveSettings(snap.Repo, a.Personality).Model) }
	return isBilled(l.Implementer) || snap.Pull != nil && l.Reviewer != nil && isBilled(l.Reviewer)
}

// AddAttachments fills in the comments' attachments, which the timeline lacks.
func (l *Loader) AddAttachments(ctx context.Context, snap *thread.Snapshot) error {
	index := indexEvents(snap, thread.EventComment, func(e thread.Event) int64 { return e.ID })
	if len(index) == 0 {
		return nil
	}
	comments, err := l.threads.ListComments(ctx, snap.Repo, snap.Number)
	if err != nil {
		return err
	}
	for _, c := range comments {
		if i, ok := index[c.ID]; ok {
			// The web form can add a file to a comment without updating the comment's timestamp.
			hasLaterFile := slices.ContainsFunc(c.Assets, func(a forge.Asset) bool {
				return a.Created.After(c.Created)
			})
			snap.Events[i].Attachments, snap.Events[i].Edited = convertAttachments(c.Assets), snap.Events[i].Edited ||
				hasLaterFile
		}
	}
	snap.AttachmentsLoaded = true
	return nil
}

// indexEvents maps key(e) to the index in snap.Events, for each event e of kind.
func indexEvents(snap *thread.Snapshot, kind thread.EventKind, key func(thread.Event) int64) map[int64]int {
	indexes := map[int64]int{}
	for i, e := range snap.Events {
		if e.Kind == kind {
			indexes[key(e)] = i
		}
	}
	return indexes
}

func convertEvent(e forge.Event) (thread.Event, bool) {
	event := convertComment(e.Comment)
	if e.Assignee != nil {
		event.Target = convertUser(*e.Assignee)
	}
	switch {
	case e.Type == forge.EventComment:
		event.Kind = thread.EventComment
	case e.Type == forge.EventReview:
		// The text comes from the review itself: the timeline also shows that of a pending one.
		event.Kind, event.ReviewID, event.Body = thread.EventReview, e.ReviewID, ""
	case e.Type == forge.EventLabel && e.Label != nil:
		event.Kind, event.Label = thread.EventLabelRemoved, convertLabel(*e.Label)
		if e.LabelAdded() {
			event.Kind = thread.EventLabelAdded
		}
	case e.Type == forge.EventAssignees && e.Assignee != nil && !e.RemovedAssignee:
		event.Kind = thread.EventAssigned
	case e.Type == forge.EventReviewRequest && e.Assignee != nil && !e.RemovedAssignee:
		event.Kind = thread.EventReviewRequested
	case e.Type == forge.EventTitle:
		event.Kind = thread.EventTitleChanged
	case e.Type == forge.EventRetarget:
		event.Kind = thread.EventRetargeted
	case e.Type == forge.EventClose, e.Type == forge.EventMerge:
		event.Kind = thread.EventClosed
	}
	return event, event.Kind != 0
}

func convertComment(c forge.Comment) thread.Event {
	return thread.Event{
		ID: c.ID, Actor: convertUser(c.User), Body: c.Body, Edited: !c.Updated.Equal(c.Created),
		Attachments: convertAttachments(c.Assets),
		Created:     c.Created,
	}
}

func convertUser(u forge.User) thread.User { return thread.User{ID: u.ID, Login: u.Login} }

// ConvertLabels converts the forge's labels.
func ConvertLabels(labels []forge.Label) []thread.Label {
	var convertedLabels []thread.Label
	for _, l := range labels {
		convertedLabels = append(convertedLabels, convertLabel(l))
	}
	return convertedLabels
}

func convertLabel(l forge.Label) thread.Label {
	return thread.Label{ID: l.ID, Name: l.Name, IsOrganizationLabel: l.IsOrganizationLabel()}
}

func convertAttachments(assets []forge.Asset) []thread.Attachment {
	var convertedAttachments []thread.Attachment
	for _, a := range assets {
		convertedAttachments = append(convertedAttachments, thread.Attachment{UUID: a.UUID, Name: a.Name, Size: a.Size})
	}
	return convertedAttachments
}
