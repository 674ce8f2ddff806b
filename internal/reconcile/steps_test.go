package reconcile

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/prompt"
	"samovar/internal/publish"
	"samovar/internal/session"
	"samovar/internal/snapshot"
	"samovar/internal/thread"
)

// listStepKinds returns the StepKind constants in the source of package thread, by name.
func listStepKinds(t *testing.T) map[string]thread.StepKind {
	paths, err := filepath.Glob("../thread/*.go")
	require.NoError(t, err)
	kinds := map[string]thread.StepKind{}
	for _, sourcePath := range paths {
		source, err := os.ReadFile(sourcePath)
		require.NoError(t, err)
		for _, match := range stepKindPattern.FindAllStringSubmatch(string(source), -1) {
			kinds[match[1]] = thread.StepKind(match[2])
		}
	}
	return kinds
}

var stepKindPattern = regexp.MustCompile(`(\w+)\s+StepKind\s*=\s*"([^"]+)"`)

func TestStepTable_DefinesEveryStepKind(t *testing.T) {
	kinds := listStepKinds(t)
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			definition, err := getStepDefinition(kind)
			require.NoError(t, err, "add thread.%s to stepTable", name)
			require.Equal(t, kind.RunsAgent(), definition.run == nil, "set run, or list thread.%s in RunsAgent", name)
			if !kind.RunsAgent() {
				return
			}
			require.NotEmpty(t, definition.sessionKind, "sessionKind")
			require.NotEmpty(t, definition.submitTools, "submitTools")
			require.NotNil(t, definition.addPosts, "addPosts")
			require.NotNil(t, definition.publish, "publish")
			require.NotPanics(t, func() { prompt.RenderStep(kind, prompt.Task{}) }, "define the prompt template %q",
				kind)
		})
	}
	require.Len(t, stepTable, len(kinds))
}

func TestStepTable_EveryNoticeHasTemplate(t *testing.T) {
	for name, kind := range listStepKinds(t) {
		if !strings.HasPrefix(name, "StepNotify") {
			continue
		}
		step := &thread.Step{Marker: thread.Marker{Step: kind}, Detail: noticeDetails[kind], Edits: &thread.Edits{}}
		policy := thread.Policy{Approvers: []thread.User{{ID: 1, Login: "maintainer"}}}
		require.NotPanics(t, func() { publish.Renderer{Language: "en"}.RenderNotice(step, policy) },
			"define the comment template %q", kind)
	}
}

var noticeDetails = map[thread.StepKind]string{
	thread.StepNotifyInvalidated: "issue_changed", thread.StepNotifyHint: "wording",
	thread.StepNotifyLimitReached: "daily_usd", thread.StepNotifyTooLarge: "comment",
	thread.StepNotifyEdited: "description",
}

func TestRunStep_RejectsUnknownKind(t *testing.T) {
	currentEvaluation := evaluation{Step: &thread.Step{Marker: thread.Marker{Step: "deploy"}}, snap: &thread.Snapshot{}}
	_, err := new(Worker).runStep(t.Context(), nil, currentEvaluation)
	require.EqualError(t, err, `unknown step kind "deploy"`)
}

func TestListSubmitTools_OffersChangeOnlyWithBranch(t *testing.T) {
	const change, reply = session.SubmitChange, session.SubmitReply
	for _, test := range []struct {
		kind     thread.StepKind
		branch   string
		expected []string
	}{
		{thread.StepPropose, "", []string{session.SubmitProposal, reply}},
		{thread.StepImplement, "", []string{change}},
		{thread.StepReview, "", []string{session.SubmitReview}},
		{thread.StepFollowUp, "", []string{reply}},
		{thread.StepFollowUp, "samovar/issue-1", []string{change, reply}},
		{thread.StepAddressReview, "samovar/issue-1", []string{change, reply}},
		{thread.StepFixCI, "samovar/issue-1", []string{change}},
		{thread.StepResolveConflicts, "samovar/issue-1", []string{change}},
	} {
		actual := stepTable[test.kind].listSubmitTools(&thread.Step{Branch: test.branch})
		require.Equal(t, test.expected, actual, "%s with branch %q", test.kind, test.branch)
	}
}

func TestSelectAccount_UsesReviewerForVerdictsAndForeignPulls(t *testing.T) {
	implementer, reviewer := &snapshot.Account{ID: 1}, &snapshot.Account{ID: 2}
	worker := &Worker{Loader: &snapshot.Loader{Implementer: implementer, Reviewer: reviewer}}
	ownPull := &thread.Snapshot{Author: implementer.User, Pull: &thread.Pull{}}
	foreignPull := &thread.Snapshot{Author: thread.User{ID: 3}, Pull: &thread.Pull{}}
	for _, test := range []struct {
		kind       thread.StepKind
		snap       *thread.Snapshot
		toReviewer bool
		expected   *snapshot.Account
	}{
		{thread.StepPropose, &thread.Snapshot{Author: thread.User{ID: 3}}, false, implementer},
		{thread.StepFollowUp, ownPull, false, implementer},
		{thread.StepFollowUp, ownPull, true, reviewer},
		{thread.StepFollowUp, foreignPull, false, reviewer},
		{thread.StepReview, ownPull, false, reviewer},
		{thread.StepWithdrawApproval, ownPull, false, reviewer},
	} {
		step := &thread.Step{Marker: thread.Marker{Step: test.kind}, ToReviewer: test.toReviewer}
		c, err := worker.newStepContext(nil, test.snap, step)
		require.NoError(t, err)
		require.Same(t, test.expected, c.selectAccount(), test.kind)
	}
}
