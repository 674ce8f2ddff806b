package api

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/snapshot"
	"samovar/internal/text"
	"samovar/internal/tool"
)

func TestNormalize_FindsIssueOfPullRequest(t *testing.T) {
	repository := snapshot.Repository{BaseBranch: "main"}
	repository.Owner.Login = "acme"
	for name, args := range map[string]pullArgs{
		"argument":          {Head: "fix", Issue: 7, Body: "Closes #9"},
		"branch name":       {Head: "ACME:refs/heads/agent/issue-7-total"},
		"closing reference": {Head: "fix", Body: "See #3. Fixes #7.\n\n```\nCloses #4\n```"},
		"only reference":    {Head: "fix", Body: "For #7, as #7 asks."},
	} {
		args.Title = "Fix the total"
		require.NoError(t, args.normalize(repository), name)
		require.EqualValues(t, 7, args.Issue, name)
		require.Equal(t, "main", args.Base, name)
	}
}

func TestNormalize_RejectsInvalidPullArguments(t *testing.T) {
	for expected, args := range map[string]pullArgs{
		"a base branch":       {Head: "main", Base: "release", Title: "Fix", Issue: 7},
		"head must name":      {Head: "fork:fix", Title: "Fix", Issue: 7},
		"title is empty":      {Head: "fix", Title: "WIP: ", Issue: 7},
		"is named for issue":  {Head: "agent/issue-8-total", Title: "Fix", Issue: 7},
		"pass its number as ": {Head: "fix", Title: "Fix", Body: "Closes #7, closes #8"},
	} {
		require.ErrorContains(t, args.normalize(snapshot.Repository{BaseBranch: "main"}), expected)
	}
}

func TestKeepNewestComments_UntrustedCommentsDisplaceNoTrustedOne(t *testing.T) {
	spam := Comment{Body: strings.Repeat("x", 2*maxUntrustedPostBytes), Untrusted: true}
	comments := append([]Comment{{ID: 1, Body: "Use a map."}}, slices.Repeat([]Comment{spam}, 200)...)
	keptComments, isTruncated := keepNewestComments(comments)
	require.True(t, isTruncated)
	require.Equal(t, comments[0], keptComments[0])
	require.LessOrEqual(t, len(keptComments)-1, maxUntrustedCommentsBytes/maxUntrustedPostBytes)
}

func TestRenderToolOutcome_RedactsResultsAndErrors(t *testing.T) {
	const secret = "secret-token-value"
	redactor := text.NewRedactor([]string{secret})
	success := RenderToolOutcome(ToolIssue, Issue{Title: "<b>" + secret}, nil, redactor)
	require.Contains(t, string(success.JSON), `{"success":true,`)
	require.Contains(t, string(success.JSON), "<b>")
	failure := RenderToolOutcome(ToolStatus, StatusResult{}, errors.New("rejected "+secret), redactor)
	require.Nil(t, failure.Result)
	require.Contains(t, string(failure.JSON), `{"success":false,"api_ok":false,`)
	require.NotContains(t, string(success.JSON)+string(failure.JSON), secret)
}

func TestListReadOnlyTools_OmitsWritesAndDeniesHiddenRepository(t *testing.T) {
	service := Service{Config: new(config.Config)}
	isHidden := func(repo string) bool { return repo == "acme/private" }
	var names []string
	for _, definition := range service.ListReadOnlyTools(isHidden) {
		names = append(names, definition.Name)
	}
	require.ElementsMatch(t, []string{ToolStatus, ToolRepositories, ToolScan, ToolIssue}, names)

	handlers := toolHandlers{Service: service, isHidden: isHidden}
	_, err := handlers.getIssue(t.Context(), issueArgs{Repo: "acme/private", Number: 1})
	require.ErrorIs(t, err, tool.ErrDenied)
	_, err = handlers.getIssue(t.Context(), issueArgs{Repo: "acme/..", Number: 1})
	require.ErrorIs(t, err, tool.ErrInvalidArguments)
}
