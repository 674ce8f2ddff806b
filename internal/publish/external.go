package publish

import (
	"cmp"

	"samovar/internal/text"
	"samovar/internal/thread"
)

// MaxExternalTextBytes is the longest text of an external agent that is posted without truncation.
const MaxExternalTextBytes = maxTextBytes

// NewRenderer returns the Renderer for a thread. Its language is configuredLanguage, else that of the last proposal,
// else the one detected in the thread.
func NewRenderer(snap *thread.Snapshot, configuredLanguage string) Renderer {
	_, body, _ := thread.ParseMarker(snap.Body)
	language := cmp.Or(configuredLanguage, thread.FindLastBotComment(snap, thread.MarkerProposal).Language,
		text.DetectLanguage(snap.Title+"\n\n"+body), "en")
	return Renderer{Language: language, MayNotify: thread.ListParticipants(snap)}
}

// RenderExternalProposal renders an external agent's proposal, and adds how to approve it.
func (r Renderer) RenderExternalProposal(markdown string, policy thread.Policy) string {
	return r.render("external_proposal", map[string]any{"Text": markdown, "Approval": ListApprovalMethods(policy)})
}

// RenderExternalPull renders the description of an external agent's pull request, which closes issue.
func (r Renderer) RenderExternalPull(markdown string, issue int64) string {
	return r.render("external_pull", map[string]any{"Text": markdown, "Issue": issue})
}

// RenderExternalPRReady renders the comment that links an issue to an external agent's pull request.
func (r Renderer) RenderExternalPRReady(markdown, url string) string {
	return r.render("external_pr_ready", map[string]any{"Text": markdown, "URL": url})
}
