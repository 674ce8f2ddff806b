package chat

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/api"
	"samovar/internal/store"
	"samovar/internal/thread"
)

var issue = thread.Ref{Repo: "acme/shop", Number: 12}

func TestParseRef_AcceptsShortFormAndURLs(t *testing.T) {
	for _, input := range []string{
		"acme/shop#12", "acme/shop #12", "http://git/acme/shop/pulls/12/files",
		"https://git.invalid/sub/acme/shop/issues/12#issuecomment-3",
	} {
		require.Equal(t, issue, parseRef(input), input)
	}
	for _, input := range []string{
		"12", "#12", "acme/shop", "acme/..#1", "acme/shop#12 and more", "acme/shop#99999999999999999999",
	} {
		require.Zero(t, parseRef(input), input)
	}
}

func TestRequest_IsQuestionUnlessCommandOrThreadReply(t *testing.T) {
	require.True(t, Request{Text: "What is running?"}.IsQuestion())
	require.False(t, Request{Text: "/status"}.IsQuestion())
	require.False(t, Request{Text: "Use a map.", Subject: Subject{Thread: issue}}.IsQuestion())
	require.False(t, Request{}.IsQuestion())
}

func TestHandleButton_DeclinesActionThatSubjectLacks(t *testing.T) {
	request := Request{Subject: Subject{Thread: issue, Choices: []thread.Ref{issue}}}
	for _, action := range []string{approveAction, rejectAction, fileTaskAction, "1", "-1", "merge"} {
		_, err := new(Service).HandleButton(t.Context(), request, action)
		require.ErrorContains(t, err, "this button has expired", action)
	}
}

func TestBuildCancelChoices_StopsAtMaxChoices(t *testing.T) {
	overview := api.Overview{Backlogs: []store.Session{{Repo: "acme/shop"}}, InProgress: make([]store.Thread, 20)}
	reply := buildCancelChoices(overview)
	require.Len(t, reply.Choices, maxCancelChoices)
	require.Len(t, reply.Buttons, maxCancelChoices)
	require.Equal(t, Button{Label: "acme/shop backlog", Action: "0"}, reply.Buttons[0][0])
}
