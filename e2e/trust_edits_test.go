package e2e

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
	"samovar/internal/thread"
)

const injectedText = "INJECTED"

// addWriter returns an account that has write access and is no allowed author.
func (env *testEnv) addWriter() *gitea.Account {
	env.t.Helper()
	require.NoError(env.t, env.GrantAccess(env.ctx, env.repo, env.Untrusted, "write"))
	return env.Untrusted
}

func (env *testEnv) editComment(by *gitea.Account, id int64, body string) {
	env.t.Helper()
	env.callAPI(by, "PATCH", fmt.Sprint("/issues/comments/", id), object{"body": body}, nil)
}

func (env *testEnv) editIssue(by *gitea.Account, number int64, fields object) {
	env.t.Helper()
	env.callAPI(by, "PATCH", fmt.Sprint("/issues/", number), fields, nil)
}

func (env *testEnv) attachToComment(by *gitea.Account, id int64, data []byte) {
	env.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	partWriter, err := form.CreateFormFile("attachment", injectedText+".png")
	require.NoError(env.t, err)
	_, err = partWriter.Write(data)
	require.NoError(env.t, err)
	require.NoError(env.t, form.Close())
	url := fmt.Sprintf("%s/api/v1/repos/%s/issues/comments/%d/assets", env.URL, env.repo, id)
	request, err := http.NewRequestWithContext(env.ctx, http.MethodPost, url, &body)
	require.NoError(env.t, err)
	request.Header = http.Header{"Content-Type": {form.FormDataContentType()}, "Authorization": {"token " + by.Token}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(env.t, err)
	require.NoError(env.t, response.Body.Close())
	require.Equal(env.t, http.StatusCreated, response.StatusCode)
}

func (env *testEnv) requireNoInjectedText() {
	env.t.Helper()
	for _, request := range env.model.Requests() {
		require.NotContains(env.t, request.Prompt, injectedText)
	}
}

func TestFollowUp_ReadsNoEditOfTheIssueACommentOrTheDescription(t *testing.T) {
	env := newTestEnv(t)
	writer, issue, screenshot := env.addWriter(), env.createBugIssue(), encodePicture(t, 8)
	_, err := env.Author.UploadAttachment(env.ctx, env.repo, issue, "shot.png", screenshot)
	require.NoError(t, err)
	editedComment, attachmentComment := env.postComment(env.Author, issue, "It is so on Mondays."),
		env.postComment(env.Maintainer, issue, "And on Fridays.")
	env.runOnce()
	env.postComment(env.Maintainer, issue, "/approve")
	env.runOnce()
	pull := env.getLastBotComment(issue).Pull
	env.postComment(env.Author, pull, "Is it tested with "+modelKey+"?")
	env.runOnce()
	require.Contains(t, env.getLastPrompt(""), "Summary of: Add the prices")
	sessionCount := len(env.listFirstRequests(""))

	env.editIssue(writer, issue, object{"title": injectedText, "body": injectedText})
	_, err = writer.UploadAttachment(env.ctx, env.repo, issue, "added.png", encodePicture(t, 9))
	require.NoError(t, err)
	env.editComment(writer, editedComment, "/retry @bot "+injectedText)
	// Through the API only a comment's author may attach a file. The forge names the editor in neither case.
	env.attachToComment(env.Maintainer, attachmentComment, encodePicture(t, 10))
	env.editIssue(writer, pull, object{"title": "WIP: " + injectedText, "body": env.getPull(pull).Body + injectedText})
	env.runOnce()
	require.Len(t, env.listFirstRequests(""), sessionCount, "an edit starts no session")
	env.requireCommentKinds(issue, "proposal pr_ready edited")
	env.requireCommentKinds(pull, "edited")
	noticePattern := fmt.Sprintf(`(?s)@author @maintainer .*The description.*#issuecomment-%d\)`, editedComment)
	require.Regexp(t, noticePattern, env.getLastBotComment(issue).Body)

	// The marker's sum has no key, so a writer can compute it.
	marker, _, _ := thread.ParseMarker(env.getPull(pull).Body)
	env.editIssue(writer, pull, object{"body": marker.FormatComment(injectedText)})
	for _, number := range []int64{pull, issue} {
		env.postComment(env.Maintainer, number, "Thanks")
		env.runOnce()
		sessionCount++
		require.Len(t, env.listFirstRequests(""), sessionCount)
		session := env.listFirstRequests("")[sessionCount-1]
		require.Contains(t, session.Prompt, "the shop shows -1", "the issue reads as it was approved")
		require.NotContains(t, session.Prompt, modelKey, "a secret that was pasted on the pull request")
		require.Equal(t, []scripted.Image{{MIME: "image/png", Data: screenshot}}, session.Images)
	}

	require.NoError(t, os.RemoveAll(env.StateDir()))
	env.postComment(env.Maintainer, pull, "Thanks again")
	env.runOnce()
	require.Contains(t, env.getLastPrompt(""), "Thanks again")
	env.requireCommentKinds(issue, "proposal pr_ready edited")
	env.requireCommentKinds(pull, "edited")
	env.requireNoInjectedText()
}

func TestFollowUp_ReadsOutdatedInlineCommentsButNoEditedOnes(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	writer := env.addWriter()
	findings := []object{
		{"path": "total.sh", "line": 2, "body": "The first finding."},
		{"path": "total.sh", "line": 2, "body": "The second finding."},
	}
	env.model.SetScript(routeByTool("submit_review",
		replyInSequence(newReviewReply("approve", findings...), newReviewReply("approve"))))
	_, pull := env.deliverPull()
	authorReview, err := env.Author.CreateReview(env.ctx, env.repo, pull, forge.NewReview{
		State: forge.ReviewCommented, Body: "The review's body.",
		Comments: []forge.NewReviewComment{
			{Path: "total.sh", Line: 2, Body: "The first remark."},
			{Path: "total.sh", Line: 2, Body: "The second remark."},
		},
	})
	require.NoError(t, err)
	env.runOnce()
	listComments := func(reviewID int64) []forge.ReviewComment {
		comments, err := env.Maintainer.ListReviewComments(env.ctx, env.repo, pull, reviewID)
		require.NoError(t, err)
		return comments
	}

	time.Sleep(time.Second) // Timestamps count whole seconds.
	env.editComment(writer, listComments(authorReview.ID)[1].ID, injectedText)
	env.editComment(writer, listComments(env.listReviewsBy(env.Reviewer, pull)[0].ID)[1].ID, injectedText)
	events, err := env.Maintainer.ListTimeline(env.ctx, env.repo, pull)
	require.NoError(t, err)
	for _, e := range events {
		if e.Type == forge.EventReview {
			env.editComment(writer, e.ID, injectedText)
		}
	}
	files := map[string]string{"total.sh": "# Prints the total of two prices.\necho $(($2 + $1))\n"}
	env.waitForHead(pull, env.pushCommit(env.Author, gitea.Change{Branch: bugBranch, Files: files}))
	env.waitUntil("the push to update an outdated comment's timestamp", func() bool {
		comment := listComments(authorReview.ID)[0]
		return comment.Updated.After(comment.Created)
	})
	env.postComment(env.Author, pull, "Thanks")
	env.runOnce()
	require.Regexp(t, `(?s)The first finding.*The first remark.*Thanks`, env.getLastPrompt("submit_change"))
	env.requireCommentKinds(pull, "edited")
	env.requireNoInjectedText()
}

func TestImplement_EditedIssueNeedsApprovalWhereOthersDoNot(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	writer := env.addWriter()
	script, releaseScript := blockUntilReleased(defaultScript)
	env.model.SetScript(script)
	issue := env.createBugIssue()
	runProcess := env.startCommand("run", "--once")
	env.waitUntil("the session", func() bool { return len(env.listFirstRequests("")) == 1 })
	env.editIssue(writer, issue, object{"body": injectedText})
	require.Zero(t, runProcess.Wait())
	releaseScript()
	env.requireCommentKinds(issue, "failure")
	require.Len(t, env.listFirstRequests(""), 1)

	env.postComment(env.Author, issue, "/retry")
	env.runOnce()
	env.requireCommentKinds(issue, "failure proposal")
	env.requireNothingPushed()
}

func TestApproval_IgnoresALabelCreatedAppliedAndRenamedBetweenReads(t *testing.T) {
	env := newTestEnv(t)
	writer, issue := env.addWriter(), env.createBugIssue()
	env.runOnce()
	label, err := writer.CreateLabel(env.ctx, env.repo, forge.Label{Name: "triage", Color: "#ff0000"})
	require.NoError(t, err)
	require.NoError(t, env.Author.AddLabel(env.ctx, env.repo, issue, label.ID))
	env.callAPI(writer, "PATCH", fmt.Sprint("/labels/", label.ID), object{"name": "approved-by-author"}, nil)
	env.runOnce()
	env.runOnce()
	env.requireCommentKinds(issue, "proposal hint")
	require.Contains(t, env.getLastBotComment(issue).Body, "add it again")
	env.requireNothingPushed()

	require.NoError(t, env.Author.RemoveLabel(env.ctx, env.repo, issue, label.ID))
	require.NoError(t, env.Author.AddLabel(env.ctx, env.repo, issue, label.ID))
	env.runOnce()
	env.requireCommentKinds(issue, "proposal hint pr_ready")
}

func TestApproval_IgnoresEveryLabelWhenNoneIsConfigured(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.labels", []string{})
	_, err := env.Maintainer.CreateLabel(env.ctx, env.repo, forge.Label{Name: "samovar-approved", Color: "#00ff00"})
	require.NoError(t, err)
	issue := env.createBugIssue()
	env.runOnce()
	env.approveByLabel(issue)
	env.runOnce()
	env.requireCommentKinds(issue, "proposal")
}

func TestApproval_AcceptsAnOrganizationLabel(t *testing.T) {
	env := newTestEnv(t)
	organization := fmt.Sprint("organization", repoCount.Add(1))
	require.NoError(t,
		env.Admin.CallAPI(env.ctx, "POST", "/admin/users/maintainer/orgs", object{"username": organization}, nil))
	var label forge.Label
	newLabel := object{"name": "approved-by-author", "color": "#00ff00"}
	require.NoError(t, env.Maintainer.CallAPI(env.ctx, "POST", "/orgs/"+organization+"/labels", newLabel, &label))
	env.repo = env.createRepo(gitea.Repo{Owner: organization, Files: shopFiles})
	env.Set("forge.repos", []string{env.repo})
	issue := env.createBugIssue()
	env.runOnce()
	require.NoError(t, env.Author.AddLabel(env.ctx, env.repo, issue, label.ID))
	env.runOnce()
	env.requireCommentKinds(issue, "proposal pr_ready")
}

func TestHermesPrecheck_WithdrawsInvalidatedProposalWithoutSession(t *testing.T) {
	env := newTestEnv(t)
	issue := env.createBugIssue()
	env.runOnce()
	env.editIssue(env.addWriter(), issue, object{"body": injectedText})
	for range 2 {
		require.Equal(t, "{\"wakeAgent\": false}\n", env.readOutput("hermes", "precheck"))
		env.requireCommentKinds(issue, "proposal void")
	}
	env.postComment(env.Author, issue, "/retry")
	require.Contains(t, env.readOutput("hermes", "precheck"), "#1 propose\n{\"wakeAgent\": true}")
}

func TestTools_MarkAnIssueEditedAfterItsPullRequestAsUntrusted(t *testing.T) {
	env := newTestEnv(t)
	issue, _ := env.deliverPull()
	env.editIssue(env.addWriter(), issue, object{"title": injectedText, "body": "Edited."})
	arguments := fmt.Sprintf(`{"repo": %q, "number": %d}`, env.repo, issue)
	result := gjson.Get(env.readOutput("tool", "gitea_get_issue", arguments), "issue")
	require.True(t, result.Get("untrusted").Bool(), result.Raw)
	require.Equal(t, "Edited.", result.Get("body").String())
	scannedIssue := gjson.Get(env.readOutput("tool", "gitea_issue_agent_scan"), "issues.0")
	require.True(t, scannedIssue.Get("untrusted").Bool(), scannedIssue.Raw)
	require.Equal(t, "Edited.", scannedIssue.Get("summary").String())
}
