package reconcile

import (
	"cmp"
	"context"

	"samovar/internal/gate"
	"samovar/internal/prompt"
	"samovar/internal/publish"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// proposeStep investigates an issue and posts a proposal, or revises the current one.
var proposeStep = stepDefinition{
	sessionKind:            session.Propose,
	submitTools:            []string{session.SubmitProposal, session.SubmitReply},
	addPosts:               addProposalPosts,
	isUnanswered:           isUnansweredComment,
	publish:                publishProposal,
	forbidsNewDependencies: true,
}

func addProposalPosts(ctx context.Context, a *attempt, task *prompt.Task) ([]thread.Post, error) {
	task.Revising = a.proposal.Unedited && len(a.step.AnsweredEventIDs) > 0
	hasCatalog := publish.NormalizeLanguage(task.Language) != "" || task.Language == "" && detectLanguage(a.snap) != ""
	if !hasCatalog {
		task.Phrases = publish.ListProposalPhrases()
	}
	return addIssuePosts(ctx, a, task)
}

func publishProposal(ctx context.Context, a *attempt) (publication, error) {
	proposal := *a.Result.Proposal
	renderer := a.newRenderer()
	renderer.Language = cmp.Or(a.Config.Language, parseLanguageCode(proposal.Language), detectLanguage(a.snap))
	candidate, err := a.buildCandidate(ctx)
	if err != nil {
		return publication{}, err
	}
	failures := gate.PredictFailures(candidate.Request.Project, candidate.ProtectedPaths, proposal.Files,
		proposal.EstimatedLines)
	body := renderer.RenderProposal(publish.Proposal{
		Proposal: proposal, Revised: a.proposal.Unedited, Branch: a.Branch, SkippedImages: a.Result.SkippedImages,
		PredictedFailures: failures, Approval: publish.ListApprovalMethods(a.snap.Policy),
	})
	marker := a.newMarker(thread.MarkerProposal)
	marker.Language = publish.NormalizeLanguage(renderer.Language)
	marker.DependencyCount = int64(len(proposal.Dependencies))
	commentID, err := a.newThreadWriter().PostProposal(ctx, marker, body)
	return publication{store.EventProposal, body, commentID}, err
}

// detectLanguage returns the language of issue, or "" if it has no message catalog.
func detectLanguage(issue *thread.Snapshot) string {
	_, body, _ := thread.ParseMarker(issue.Body)
	return text.DetectLanguage(issue.Title + "\n\n" + body)
}

// parseLanguageCode returns the code of the language that a model reported, or "" if reported is not one.
func parseLanguageCode(reportedLanguage string) string {
	if code := publish.NormalizeLanguage(reportedLanguage); code != "" {
		return code
	}
	if len(reportedLanguage) == 2 {
		return reportedLanguage
	}
	return ""
}
