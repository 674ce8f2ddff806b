package snapshot

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/forge"
	"samovar/internal/thread"
)

const testRepo = "acme/shop"

var (
	botUser    = forge.User{ID: 1, Login: "bot"}
	authorUser = forge.User{ID: 2, Login: "author"}
	issueRef   = thread.Ref{Repo: testRepo, Number: 1}
	pullRef    = thread.Ref{Repo: testRepo, Number: 2}
)

// fakeBackend is an in-memory forge and store with one issue, #1, and the bot's pull request for it, #2.
type fakeBackend struct {
	issues         map[int64]forge.Issue
	timelines      map[int64][]forge.Event
	comments       []forge.Comment
	reviews        []forge.Review
	reviewComments map[int64][]forge.ReviewComment
	statuses       map[string][]forge.Status
	facts          map[thread.Ref][]thread.Fact
	pull           forge.Pull
}

func (f *fakeBackend) GetIssue(_ context.Context, _ string, number int64) (forge.Issue, error) {
	issue, found := f.issues[number]
	if !found {
		return issue, &forge.Error{Kind: forge.NotFound, Status: 404}
	}
	return issue, nil
}

func (f *fakeBackend) GetPull(context.Context, string, int64) (forge.Pull, error) { return f.pull, nil }

func (f *fakeBackend) ListTimeline(_ context.Context, _ string, number int64) ([]forge.Event, error) {
	return f.timelines[number], nil
}

func (f *fakeBackend) ListComments(context.Context, string, int64) ([]forge.Comment, error) {
	return f.comments, nil
}

func (f *fakeBackend) ListReviews(context.Context, string, int64) ([]forge.Review, error) {
	return f.reviews, nil
}

func (f *fakeBackend) ListReviewComments(_ context.Context, _ string, _, id int64) ([]forge.ReviewComment, error) {
	return f.reviewComments[id], nil
}

func (f *fakeBackend) ListStatuses(_ context.Context, _, commit string) ([]forge.Status, error) {
	return f.statuses[commit], nil
}

func (f *fakeBackend) ListFacts(_ context.Context, ref thread.Ref) ([]thread.Fact, error) {
	return f.facts[ref], nil
}

func (f *fakeBackend) GetUsage(context.Context, thread.Ref) (thread.Usage, error) {
	return thread.Usage{}, nil
}

func (f *fakeBackend) SaveFacts(_ context.Context, ref thread.Ref, facts ...thread.Fact) error {
	f.facts[ref] = append(f.facts[ref], facts...)
	return nil
}

func (f *fakeBackend) addComment(ref thread.Ref, id int64, user forge.User, body string) {
	event := forge.Event{Type: forge.EventComment, ID: id, User: user, Body: body}
	f.timelines[ref.Number] = append(f.timelines[ref.Number], event)
}

func (f *fakeBackend) announcePull() {
	marker := thread.Marker{Kind: thread.MarkerPRReady, Key: "key", Step: thread.StepImplement, Pull: pullRef.Number}
	f.addComment(issueRef, 10, botUser, marker.FormatComment("Ready."))
}

// newTestLoader returns a Loader with a nil store, so that any write while loading panics.
func newTestLoader() (*Loader, *fakeBackend) {
	repo := forge.RepoRef{ID: 7, FullName: testRepo}
	backend := &fakeBackend{
		issues: map[int64]forge.Issue{
			1: {Number: 1, Repository: repo, User: authorUser, State: forge.Open, Title: "Wrong total"},
			2: {Number: 2, Repository: repo, User: botUser, State: forge.Open, PullRequest: &forge.PullRef{}},
		},
		pull: forge.Pull{
			Number: 2, User: botUser, MergeBase: "merge-base",
			Head: forge.PullBranch{SHA: "head", Ref: "samovar/issue-1", Label: "samovar/issue-1", RepoID: 7},
			Base: forge.PullBranch{SHA: "base", Ref: "main", RepoID: 7},
		},
		timelines: map[int64][]forge.Event{}, facts: map[thread.Ref][]thread.Fact{},
	}
	loader := NewLoader(&config.Config{AllowedAuthors: []string{"author"}}, nil)
	loader.threads, loader.state, loader.SkipConflictCheck = backend, backend, true
	loader.Implementer.User = convertUser(botUser)
	loader.usersByLogin = map[string]thread.User{"author": convertUser(authorUser)}
	loader.repositoriesByName[testRepo] = Repository{ID: repo.ID, FullName: testRepo, fetchedAt: time.Now()}
	return loader, backend
}

func loadSnapshot(t *testing.T, loader *Loader, ref thread.Ref) *thread.Snapshot {
	snap, err := loader.Load(t.Context(), ref)
	require.NoError(t, err)
	return snap
}

func TestSaveDerivedFacts_KeepsCancelOfLinkedPullAfterItsDeletion(t *testing.T) {
	loader, backend := newTestLoader()
	backend.announcePull()
	backend.addComment(issueRef, 11, authorUser, "Rename it.")
	backend.addComment(pullRef, 12, authorUser, "/cancel")
	snap := loadSnapshot(t, loader, issueRef)
	require.Equal(t, "samovar/issue-1", snap.Linked.Branch)
	require.Equal(t, thread.ReasonPullCancelled, thread.Next(snap).ReasonCode)

	require.NoError(t, SaveDerivedFacts(t.Context(), backend, snap))
	delete(backend.timelines, pullRef.Number)
	require.Equal(t, thread.ReasonPullCancelled, thread.Next(loadSnapshot(t, loader, issueRef)).ReasonCode)
}

func TestSaveDerivedFacts_SavesNoHashOfListedBody(t *testing.T) {
	loader, backend := newTestLoader()
	listedSnapshot, err := loader.LoadListed(t.Context(), backend.issues[1])
	require.NoError(t, err)
	require.NoError(t, SaveDerivedFacts(t.Context(), backend, listedSnapshot))
	require.Empty(t, backend.facts[issueRef])
	require.NoError(t, SaveDerivedFacts(t.Context(), backend, loadSnapshot(t, loader, issueRef)))
	require.NotEmpty(t, backend.facts[issueRef])
}

func TestLoad_OmitsBranchOfAnotherUsersLinkedPull(t *testing.T) {
	loader, backend := newTestLoader()
	backend.announcePull()
	backend.addComment(issueRef, 11, authorUser, "Rename it.")
	backend.pull.User = authorUser
	linkedPull := loadSnapshot(t, loader, issueRef).Linked
	require.Equal(t, "main", linkedPull.BaseBranch)
	require.Empty(t, linkedPull.Branch)
}

func TestLoad_TreatsDeletedLinkedPullAsClosed(t *testing.T) {
	loader, backend := newTestLoader()
	backend.announcePull()
	delete(backend.issues, pullRef.Number)
	require.Equal(t, thread.ReasonPullClosed, thread.Next(loadSnapshot(t, loader, issueRef)).ReasonCode)
}

func TestLoad_AddsOriginAndCIOfMergeBase(t *testing.T) {
	loader, backend := newTestLoader()
	backend.announcePull()
	failingStatuses := []forge.Status{{Context: "test", State: "failure"}}
	backend.statuses = map[string][]forge.Status{"head": failingStatuses, "merge-base": failingStatuses}
	snap := loadSnapshot(t, loader, pullRef)
	require.Equal(t, issueRef, snap.Pull.Origin.Ref)
	require.Equal(t, []thread.CIStatus{{Context: "test", Failed: true}}, snap.Pull.BaseCI)

	fingerprint, ok := ParseCIFingerprint(EncodeCIFingerprint(snap, thread.WaitingOnPerson))
	require.True(t, ok)
	for _, expected := range []bool{false, true} {
		hasChanged, err := loader.HasCIChanged(t.Context(), testRepo, fingerprint)
		require.NoError(t, err)
		require.Equal(t, expected, hasChanged)
		failingStatuses[0].State = "success"
	}
}

func TestLoad_OmitsTextOfPendingReview(t *testing.T) {
	loader, backend := newTestLoader()
	backend.timelines[pullRef.Number] = []forge.Event{
		{Type: forge.EventReview, ID: 20, ReviewID: 1, User: authorUser, Body: "Submitted."},
		{Type: forge.EventReview, ID: 21, ReviewID: 2, User: authorUser, Body: "Draft."},
	}
	backend.reviews = []forge.Review{
		{ID: 1, State: forge.ReviewCommented, Body: "Submitted.", Comments: 1},
		{ID: 2, State: forge.ReviewPending, Body: "Draft.", Comments: 1},
	}
	backend.reviewComments = map[int64][]forge.ReviewComment{
		1: {{ID: 15, User: authorUser, Body: "Inline."}}, 2: {{ID: 16, User: authorUser, Body: "Draft inline."}},
	}
	var actual []string
	for _, event := range loadSnapshot(t, loader, pullRef).Events {
		actual = append(actual, fmt.Sprint(event.ID, " ", event.Body))
	}
	require.Equal(t, []string{"20 Submitted.", "20 Inline.", "21 "}, actual)
}

func TestAddAttachments_MarksCommentWithLaterFileAsEdited(t *testing.T) {
	loader, backend := newTestLoader()
	backend.addComment(issueRef, 11, authorUser, "See the screenshot.")
	backend.comments = []forge.Comment{{ID: 11, Assets: []forge.Asset{{UUID: "uuid", Created: time.Now()}}}}
	snap := loadSnapshot(t, loader, issueRef)
	require.False(t, snap.Events[0].Edited)
	require.NoError(t, loader.AddAttachments(t.Context(), snap))
	require.Equal(t, []thread.Attachment{{UUID: "uuid"}}, snap.Events[0].Attachments)
	require.True(t, snap.Events[0].Edited)
}
