package publish

import (
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/evidence"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// renderAll calls each Render method with every optional field set. It returns the output by template name.
func renderAll(r Renderer) map[string]string {
	names := []string{"name"}
	policy := thread.Policy{Approvers: []thread.User{{Login: "approver"}}, ApprovalLabels: names}
	approval := ListApprovalMethods(policy)
	failure := evidence.Failure{Gate: evidence.GateChecks, Reason: "reason", Output: "output", RefusedHosts: names}
	change := Change{RebasedOnto: "main", Evidence: Evidence{
		Checks: []evidence.Check{{Command: "make"}}, Before: &evidence.TestCounts{}, BaseFailing: true,
		Regression: &evidence.RegressionCheck{Note: "note"}, ChangedScripts: names, Omitted: names, Notices: names,
		Usage: session.Usage{Priced: true},
	}}
	failedTask := TaskOutcome{Summary: "summary", Failure: &failure, Evidence: &change.Evidence}
	renderedTemplates := map[string]string{
		"proposal": r.RenderProposal(Proposal{
			Files: names, Dependencies: names, SkippedImages: names, PredictedFailures: []evidence.Failure{failure},
			Approval: approval,
		}),
		"reply":           r.RenderReply(Reply{Text: "text", SkippedImages: names, Approval: approval}),
		"failure":         r.RenderFailure(failure, "session") + r.RenderFailureAfterPush(failure, "", "branch"),
		"duplicate_issue": r.RenderDuplicateIssue("#1"),
		"close_twin":      r.RenderDuplicatePull("#1"),
		"pull":            r.RenderPull(change),
		"update":          r.RenderUpdate(change),
		"pr_ready":        r.RenderPRReady("url", names),
		"review": r.RenderReview(Review{
			ResolvedFindings: names, UnreviewedPaths: names, OutsideDiff: []session.Finding{{}}, AsComment: true,
		}),
		"external_proposal": r.RenderExternalProposal("text", policy),
		"external_pull":     r.RenderExternalPull("text", 1),
		"external_pr_ready": r.RenderExternalPRReady("text", "url"),
		"backlog_pull":      r.RenderBacklogPull("file", []TaskOutcome{failedTask, {Evidence: &change.Evidence}}),
		"backlog_run":       r.RenderBacklogRun(store.BacklogRun{Tasks: []store.BacklogTask{{Reason: "reason"}}}),
		"backlog_failure":   BuildFailureCommitMessage(failedTask, "key"),
	}
	for kind, detail := range map[thread.StepKind]string{
		"hint": "wording", "void": "issue_changed", "edited": "description", "retargeted": "", "withdraw_approval": "",
		"too_large": "thread", "cancelled": "", "capped": "daily_usd", "deadlock": "", "still_red": "", "base_red": "",
	} {
		step := &thread.Step{Detail: detail, Marker: thread.Marker{Step: kind, Approver: "approver"}}
		step.FailingCI = slices.Grow(step.FailingCI, 1)[:1]
		step.Edits = &thread.Edits{Logins: names, CommentIDs: []int64{1}}
		renderedTemplates[string(kind)] = r.RenderNotice(step, policy)
	}
	return renderedTemplates
}

func TestRenderer_RendersEveryTemplate(t *testing.T) {
	partials := []string{"backlog_evidence", "evidence", "failing_jobs", "how_to_approve", "skipped_images", "warnings"}
	for _, language := range []string{"en", "da"} {
		renderedTemplates := renderAll(Renderer{Language: language})
		require.ElementsMatch(t, templates.ListNames(),
			slices.AppendSeq(slices.Clone(partials), maps.Keys(renderedTemplates)))
		for name, output := range renderedTemplates {
			require.NotEmpty(t, output, name)
			require.NotRegexp(t, placeholderPattern, output, name)
		}
	}
}

func TestCatalogs_DefineEveryMessageWithSamePlaceholders(t *testing.T) {
	listPlaceholders := func(language string) map[string][]string {
		catalog, byID := loadCatalogs()[language], map[string][]string{}
		for _, messages := range []map[string]string{catalog.Proposal, catalog.Other} {
			for id, message := range messages {
				byID[id] = slices.Sorted(slices.Values(placeholderPattern.FindAllString(message, -1)))
			}
		}
		return byID
	}
	english := listPlaceholders("en")
	require.Equal(t, english, listPlaceholders("da"))

	var source strings.Builder
	paths, err := fs.Glob(texts, "texts/*.tmpl")
	require.NoError(t, err)
	for _, path := range paths {
		content, err := texts.ReadFile(path)
		require.NoError(t, err)
		source.Write(content)
	}
	references := regexp.MustCompile(`message "(\w+)"`).FindAllStringSubmatch(source.String(), -1)
	require.NotEmpty(t, references)
	for _, reference := range references {
		require.Contains(t, english, reference[1])
	}
}
