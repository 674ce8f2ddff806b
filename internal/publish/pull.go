package publish

import (
	"context"
	"fmt"
	"slices"

	"samovar/internal/forge"
)

// OpenDraftPull is [Writer.OpenPull] for a draft. It sanitizes pull.Title.
func (w Writer) OpenDraftPull(ctx context.Context, repo string, pull forge.NewPull) (forge.Pull, error) {
	pull.Title = forge.DraftPrefix + SanitizeTitle(pull.Title)
	return w.OpenPull(ctx, repo, pull)
}

// UpsertPull opens a draft, or sets the body of the open pull request with that head and base and closes its
// duplicates. It never changes a title, or a pull request of another account.
func (w Writer) UpsertPull(
	ctx context.Context, repo string, spec forge.NewPull, renderer Renderer,
) (forge.Pull, error) {
	if err := WaitForPendingWrite(ctx, w.Lease); err != nil {
		return forge.Pull{}, err
	}
	openPulls, err := w.Account.ListPulls(ctx, repo, forge.Open)
	if err != nil {
		return forge.Pull{}, err
	}
	openPulls = slices.DeleteFunc(openPulls, func(p forge.Pull) bool {
		return p.HeadBranch() != spec.Head || p.Base.Ref != spec.Base
	})
	var pull forge.Pull
	if len(openPulls) > 0 {
		pull = openPulls[0]
	} else {
		pull, err = w.OpenDraftPull(ctx, repo, spec)
	}
	if err == nil && len(openPulls) != 1 {
		pull, err = w.CloseDuplicatePulls(ctx, repo, pull, renderer)
	}
	if err == nil && pull.Body != spec.Body && pull.User.ID == w.Account.ID {
		err = w.EditPull(ctx, repo, pull.Number, "", spec.Body)
	}
	return pull, err
}

// CloseDuplicatePulls closes all but the oldest of the account's open pull requests with the head and base of pull,
// and returns the one that is left. The forge refuses such a duplicate, except when two requests overlap.
func (w Writer) CloseDuplicatePulls(
	ctx context.Context, repo string, pull forge.Pull, renderer Renderer,
) (forge.Pull, error) {
	openPulls, err := w.Account.ListPulls(ctx, repo, forge.Open)
	if err != nil {
		return pull, err
	}
	var ownPulls []forge.Pull
	for _, otherPull := range openPulls {
		sameBranches := otherPull.HeadBranch() == pull.HeadBranch() && otherPull.Base.Ref == pull.Base.Ref
		if otherPull.User.ID != w.Account.ID || !sameBranches {
			continue
		}
		ownPulls = append(ownPulls, otherPull)
		if otherPull.Number < pull.Number {
			pull = otherPull
		}
	}
	for _, otherPull := range ownPulls {
		if otherPull.Number == pull.Number {
			continue
		}
		body := renderer.RenderDuplicatePull(fmt.Sprint("#", pull.Number))
		if err := w.ClosePull(ctx, repo, otherPull.Number, body); err != nil {
			return pull, err
		}
	}
	return pull, nil
}
