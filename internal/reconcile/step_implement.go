package reconcile

import (
	"context"
	"fmt"
	"slices"

	"samovar/internal/forge"
	"samovar/internal/prompt"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// implementStep implements an approved proposal, or an issue that needs none, and opens a pull request.
var implementStep = stepDefinition{
	sessionKind:   session.Implement,
	submitTools:   []string{session.SubmitChange},
	addPosts:      addApprovedPosts,
	addCode:       addPullTemplate,
	publish:       publishPull,
	createsBranch: true,
}

// addApprovedPosts adds exactly what the approval covers: the posts that the proposal was made from, the proposal and
// the approvers' notes.
func addApprovedPosts(ctx context.Context, a *attempt, task *prompt.Task) ([]thread.Post, error) {
	if !a.proposal.Unedited {
		return addIssuePosts(ctx, a, task)
	}
	posts, err := loadPosts(ctx, a, a.snap)
	if err != nil {
		return nil, err
	}
	source, isStored, err := loadSourcePosts(ctx, a.Store, a.snap.Ref, a.proposal.Key)
	if !isStored {
		source = thread.ListSourcePosts(a.snap, a.proposal)
	}
	var proposal, notes []thread.Post
	for _, post := range posts {
		if post.ID == a.proposal.ID {
			proposal = append(proposal, post)
		} else if slices.Contains(a.step.ApprovalNoteIDs, post.ID) {
			notes = append(notes, post)
		}
	}
	task.Issue = prompt.NewThread(a.snap.Number, source, nil)
	task.Proposal, task.Notes = prompt.NewThread(0, proposal, nil), prompt.NewThread(0, notes, nil)
	return append(source, notes...), err
}

func addPullTemplate(ctx context.Context, a *attempt, task *prompt.Task) (err error) {
	task.PullTemplate, err = prompt.ReadPullTemplate(ctx, a.git.Mirror, a.Base)
	return err
}

// publishPull opens the pull request and announces it on the issue.
func publishPull(ctx context.Context, a *attempt) (publication, error) {
	renderer, redactSecrets, account := a.newRenderer(), a.Agent.Redactor.Redact, a.selectAccount()
	pullMarker := thread.Marker{Kind: thread.MarkerPull, Key: a.step.Key(), Issue: a.snap.Number}
	description := pullMarker.FormatComment(redactSecrets(renderer.RenderPull(describeChange(a))))
	pull, found, err := findInterruptedPull(ctx, a)
	if err == nil && !found {
		pull, err = a.newWriter(account).OpenDraftPull(ctx, a.snap.Repo, forge.NewPull{
			Head: a.Branch, Base: a.BaseBranch, Body: description,
			Title: a.Agent.Redactor.Redact(a.Result.Change.Title),
		})
	}
	if err == nil && pull.User.ID != account.ID {
		// Announcing it would present another account's description as the evidence.
		err = fmt.Errorf("%s has already opened pull request #%d from %s", pull.User.Login, pull.Number, a.Branch)
	}
	if err == nil {
		err = a.Store.AttributeSessionsToPull(ctx, a.snap.Ref, pull.Number)
	}
	if err != nil {
		return publication{}, err
	}
	marker := a.newMarker(thread.MarkerPRReady)
	marker.Pull, marker.DescriptionDigest = pull.Number, thread.HashSet([]string{description})
	body := renderer.RenderPRReady(pull.HTMLURL, a.Result.SkippedImages)
	commentID, err := a.newThreadWriter().PostComment(ctx, marker, body)
	return publication{store.EventPullOpened, body, commentID}, err
}

// findInterruptedPull returns the pull request that an interrupted worker opened, even if it has been closed since.
func findInterruptedPull(ctx context.Context, a *attempt) (forge.Pull, bool, error) {
	if !a.wasInterrupted {
		return forge.Pull{}, false, nil
	}
	account := a.selectAccount()
	pulls, err := account.ListPullsByAuthor(ctx, a.snap.Repo, account.Login, a.snap.Created)
	for _, listedPull := range pulls {
		if marker, _, _ := thread.ParseMarker(listedPull.Body); marker.Key != a.step.Key() ||
			listedPull.User.ID != account.ID {
			continue
		}
		// Anyone with write access can copy the marker into another pull request's description.
		pull, err := account.GetPull(ctx, a.snap.Repo, listedPull.Number)
		if err != nil || pull.Head.Label == a.Branch {
			return pull, err == nil, err
		}
	}
	return forge.Pull{}, false, err
}
