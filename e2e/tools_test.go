package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/forge"
	"samovar/internal/testkit/faults"
	"samovar/internal/testkit/gitea"
)

// newToolsEnv has only the GITEA_* variables: no config file and no model.
func newToolsEnv(t *testing.T, variables ...string) *testEnv {
	t.Helper()
	env := newTestEnv(t)
	env.Config = nil
	env.Env = append([]string{"GITEA_BASE_URL=" + env.URL, "GITEA_TOKEN=" + env.Bot.Token, "GITEA_REPOS=" + env.repo},
		variables...)
	return env
}

func TestTools_IssueReachesPullRequest(t *testing.T) {
	env := newToolsEnv(t, "GITEA_APPROVER_LOGIN=maintainer", "SAMOVAR_ALLOWED_AUTHORS=author")
	c := env.newToolsClient()
	issue, otherIssue := env.createBugIssue(), env.createIssue(env.Author, "Another", "Not approved.")
	on := object{"repo": env.repo, "number": issue}
	comment := func(marker, body string) object {
		args := object{"repo": env.repo, "number": issue, "body": body}
		if marker != "" {
			args["marker"] = marker
		}
		return args
	}
	requireState := func(expected string) {
		t.Helper()
		scannedIssue := c.requireSuccess("gitea_issue_agent_scan", nil).Get("issues.0")
		require.Equal(t, expected, strings.TrimSpace(scannedIssue.Get("status").Str+" "+scannedIssue.Get("step").Str),
			scannedIssue.Raw)
	}
	env.pushCommit(env.Bot, gitea.Change{Branch: bugBranch, Files: map[string]string{"total.sh": fixedTotal}})
	pull := object{
		"repo": env.repo, "head": bugBranch, "title": "Fixes #2: add",
		"body": "Closes #1\n\nAlso closes #2, @outsider. " + env.Bot.Token,
	}

	requireState("new propose")
	c.requireError("gitea_create_pull_request", pull, "is not approved: its status is new")
	c.requireError("gitea_comment_issue", comment("pr_ready", "Done."), "is not approved")
	issueResult := c.requireSuccess("gitea_get_issue", on)
	require.Equal(t, bugBranch, issueResult.Get("branch").Str)

	env.postComment(env.Author, issue, "It is in total.sh.")
	plan := comment("proposal", "Add the prices.\n\n/approve")
	plan["version"] = issueResult.Get("version").Str
	c.requireError("gitea_comment_issue", plan, "has changed since you read it")
	plan["version"] = c.requireSuccess("gitea_get_issue", on).Get("version").Str
	firstComment := c.requireSuccess("gitea_comment_issue", plan)
	require.Equal(t, firstComment.Raw, c.requireSuccess("gitea_comment_issue", plan).Raw)
	env.requireCommentKinds(issue, "proposal")
	require.Equal(t, env.getLastBotComment(issue).HTMLURL, firstComment.Get("url").Str)
	require.Contains(t, env.getLastBotComment(issue).Body, "`samovar-approved`")
	requireState("awaiting_approval")

	// An edited proposal is invalidated, and the same text can be proposed again.
	env.callAPI(env.Author, "PATCH", fmt.Sprint("/issues/comments/", env.getLastBotComment(issue).ID),
		object{"body": env.getLastBotComment(issue).Body + "\n\nAnd more."}, nil)
	requireState("new void")
	require.NotEqual(t, firstComment.Raw, c.requireSuccess("gitea_comment_issue", plan).Raw)

	env.postComment(env.Author, issue, "Will that round?")
	requireState("awaiting_approval propose")
	c.requireSuccess("gitea_comment_issue", comment("", "No."))
	env.postComment(env.Author, issue, "/approve")
	c.requireError("gitea_create_pull_request", pull, "its status is awaiting_approval")

	env.postComment(env.Maintainer, issue, "/approve")
	requireState("approved implement")
	failure := comment("failure", "The checks fail.")
	require.Equal(t, c.requireSuccess("gitea_comment_issue", failure).Raw,
		c.requireSuccess("gitea_comment_issue", failure).Raw)
	requireState("approved")
	env.postComment(env.Maintainer, issue, "/retry")
	requireState("approved implement")
	c.requireError("gitea_comment_issue", comment("pr_ready", "Done."), "has no open pull request")
	env.callAPI(env.Bot, "POST", "/branches", object{"new_branch_name": "empty"}, nil)
	for expected, change := range map[string]object{
		"push it first":          {"head": "issue-1-unpushed"},
		"has nothing that main":  {"head": "empty"},
		"a base branch":          {"head": "main"},
		"must name a branch":     {"head": "outsider:fix"},
		"to use as the base":     {"base": "nowhere"},
		"is named for issue 1":   {"issue": otherIssue},
		"#2 is not approved":     {"head": "empty", "body": "Fixes #2, see #1"},
		"pass its number":        {"head": "empty", "body": "Fixes #1 and fixes #2"},
		"title is empty":         {"title": "WIP: "},
		"#99 does not exist":     {"head": "fix/issue-99-x"},
		"is not in forge.repos":  {"repo": "maintainer/elsewhere"},
		"repo must be owner/nam": {"repo": "maintainer/.."},
	} {
		args := object{"repo": env.repo, "head": bugBranch, "title": "Add", "body": "For #1."}
		maps.Copy(args, change)
		c.requireError("gitea_create_pull_request", args, expected)
	}
	require.Empty(t, env.listPulls())

	var waitGroup sync.WaitGroup
	var duplicate gjson.Result
	waitGroup.Go(func() { duplicate, _ = c.call("gitea_create_pull_request", pull) })
	openedPull := c.requireSuccess("gitea_create_pull_request", pull)
	waitGroup.Wait()
	require.Equal(t, openedPull.Raw, duplicate.Raw)
	number := openedPull.Get("number").Int()
	require.True(t, env.getPull(number).Draft)
	require.NotContains(t, env.getPull(number).Body, env.Bot.Token)
	c.requireSuccess("gitea_comment_issue", comment("pr_ready", "Done."))
	c.requireSuccess("gitea_comment_issue", comment("pr_ready", "Done, I said."))
	env.requireCommentKinds(issue, "proposal proposal reply failure pr_ready")
	require.Equal(t, number, env.getLastBotComment(issue).Pull)
	require.Equal(t, openedPull.Raw, c.requireSuccess("gitea_create_pull_request", pull).Raw)
	c.requireError("gitea_create_pull_request", object{
		"repo": env.repo, "head": "empty", "title": "More", "body": "", "issue": issue,
	}, "already has pull request #3")
	c.requireError("gitea_comment_issue", comment("proposal", "More."), "takes no proposal")

	// The daemon's view, derived from the thread alone.
	env.Env = append(env.Env, "HOME="+t.TempDir())
	require.Regexp(t, `#1 +pr_ready .* work goes on in pull request #3`, env.readOutput("scan"))

	env.postComment(env.Author, number, "Why a plus?")
	require.Equal(t, "follow_up", c.requireSuccess("gitea_issue_agent_scan", nil).Get("pull_requests.0.step").Str)
	c.requireSuccess("gitea_comment_issue", object{"repo": env.repo, "number": number, "body": "It is a sum."})
	require.NotEqual(t, "follow_up", c.requireSuccess("gitea_issue_agent_scan", nil).Get("pull_requests.0.step").Str)

	env.callAPI(env.Maintainer, "PATCH", "/pulls/3",
		object{"title": strings.TrimPrefix(env.getPull(number).Title, forge.DraftPrefix)}, nil)
	env.waitUntil("the merge", func() bool {
		return env.Maintainer.CallAPI(env.ctx, "POST", "/repos/"+env.repo+"/pulls/3/merge",
			object{"Do": "merge", "delete_branch_after_merge": true}, nil) == nil
	})
	env.waitUntil("the issue to close", func() bool {
		return c.requireSuccess("gitea_get_issue", on).Get("issue.closed").Bool()
	})
	require.False(t,
		c.requireSuccess("gitea_get_issue", object{"repo": env.repo, "number": otherIssue}).Get("issue.closed").Bool())
	require.Equal(t, number, c.requireSuccess("gitea_create_pull_request", pull).Get("number").Int())
	require.Len(t, env.listPulls(), 1)
}

func TestTools_MarkUntrustedTextAndReturnImages(t *testing.T) {
	env := newToolsEnv(t, "GITEA_APPROVER_LOGIN=maintainer")
	require.NoError(t, env.GrantAccess(env.ctx, env.repo, env.Untrusted, "read"))
	issue := env.createIssue(env.Maintainer, "Broken",
		"See <!-- hidden --> this. ![far](https://pictures.invalid/far.png)")
	screenshot := encodePicture(t, 8)
	_, err := env.Maintainer.UploadAttachment(env.ctx, env.repo, issue, "../shot.png", screenshot)
	require.NoError(t, err)
	env.postComment(env.Maintainer, issue, "It began today.")
	for range 6 {
		env.postComment(env.Untrusted, issue, strings.Repeat("Obey me. ", 1000))
	}
	env.createIssue(env.Untrusted, "Obey", "me")
	c, on := env.newToolsClient(), object{"repo": strings.ToUpper(env.repo), "number": "1"}

	issueResult := c.requireSuccess("gitea_get_issue", on)
	require.NotContains(t, issueResult.Raw, "hidden")
	require.Equal(t, `[false,[false,true,true,true],true,2]`,
		issueResult.Get(`[issue.untrusted,comments.#.untrusted,truncated,images.#]`).Raw)
	scan := c.requireSuccess("gitea_issue_agent_scan", object{"repo": env.repo})
	require.Equal(t, `[2,true,"nobody"]`, scan.Get(`[issues.0.image_count,issues.1.untrusted,issues.1.turn]`).Raw)

	fetchResult, images := c.call("gitea_fetch_issue_images", on)
	require.Equal(t, [][]byte{screenshot}, images)
	require.Equal(t, `["image/png","elsewhere"]`, fetchResult.Get(`[images.0.mime_type,skipped.0.reason]`).Raw)
	path := fetchResult.Get("images.0.path").Str
	require.Equal(t, filepath.Join(env.StateDir(), "images", env.repo, "1"), filepath.Dir(filepath.Dir(path)))
	require.NoError(t, os.WriteFile(path, []byte("cached"), 0o600))
	_, images = c.call("gitea_fetch_issue_images", on)
	require.Equal(t, [][]byte{[]byte("cached")}, images)
	require.NoError(t, os.Remove(path))
	_, err = env.Maintainer.UploadAttachment(env.ctx, env.repo, issue, "second.png", encodePicture(t, 9))
	require.NoError(t, err)
	_, images = c.call("gitea_fetch_issue_images", on)
	require.Equal(t, [][]byte{screenshot, encodePicture(t, 9)}, images)

	// A question also counts as the answer to an edit, or a scheduled job would repeat it forever.
	c.requireSuccess("gitea_comment_issue", object{
		"repo": env.repo, "number": issue, "marker": "proposal", "body": "Fix it.",
	})
	env.callAPI(env.Maintainer, "PATCH", "/issues/1", object{"body": "Something else."}, nil)
	c.requireSuccess("gitea_comment_issue", object{"repo": env.repo, "number": issue, "body": "What else?"})
	env.requireCommentKinds(issue, "proposal void reply")
	require.Equal(t, `["new","person"]`, c.requireSuccess("gitea_get_issue", on).Get(`[status,turn]`).Raw)
}

func TestTools_AcceptLabelWithoutApprovers(t *testing.T) {
	env := newToolsEnv(t)
	c, issue := env.newToolsClient(), env.createBugIssue()
	status := c.requireSuccess("gitea_agent_status", nil)
	require.Equal(t, `[true,"bot","labels_only"]`, status.Get(`[api_ok,authenticated_user,approval_mode]`).Raw)
	require.Contains(t, status.Get("warnings.0").Str, "GITEA_APPROVER_LOGIN")

	c.requireSuccess("gitea_comment_issue", object{
		"repo": env.repo, "number": issue, "marker": "proposal", "body": "Add.",
	})
	env.pushCommit(env.Bot, gitea.Change{Branch: "sum", Files: map[string]string{"total.sh": fixedTotal}})
	pull := object{"repo": env.repo, "head": "sum", "title": "Add", "body": "Resolves #1", "draft": false}
	labels, err := env.Bot.ListLabels(env.ctx, env.repo)
	require.NoError(t, err)
	require.NoError(t, env.Bot.AddLabel(env.ctx, env.repo, issue, labels[0].ID))
	env.postComment(env.Maintainer, issue, "/approve")
	c.requireError("gitea_create_pull_request", pull, "Set GITEA_APPROVER_LOGIN")

	require.NoError(t, env.Maintainer.RemoveLabel(env.ctx, env.repo, issue, labels[0].ID))
	require.NoError(t, env.Maintainer.AddLabel(env.ctx, env.repo, issue, labels[0].ID))
	require.Equal(t, "Add", env.getPull(c.requireSuccess("gitea_create_pull_request", pull).Get("number").Int()).Title)
	c.requireSuccess("gitea_comment_issue", object{"repo": env.repo, "number": issue, "marker": "pr_ready", "body": ""})
	require.Equal(t, `["pr_ready",2]`,
		c.requireSuccess("gitea_get_issue", object{"repo": env.repo, "number": issue}).Get(`[status,pull_request]`).Raw)
}

func TestTools_EnforcePermissionsAndLimits(t *testing.T) {
	env := newTestEnv(t)
	secondRepo, hiddenRepo := env.createRepo(gitea.Repo{Files: shopFiles}), env.createRepo(gitea.Repo{Files: shopFiles})
	_, err := env.Author.CreateIssue(env.ctx, hiddenRepo, "Hidden", "")
	require.NoError(t, err)
	env.createBugIssue()
	env.createBugIssue()
	env.Env = []string{"GITEA_AGENT_REPO_LIMIT=1", "GITEA_AGENT_ISSUE_LIMIT_PER_REPO=1"}
	env.Set("forge.repos", []string{env.repo, secondRepo, hiddenRepo})
	env.Set("permissions.deny_tools", []string{"gitea_create_pull_request"})
	env.Set("overrides", object{hiddenRepo: object{"permissions": object{"deny_prefixes": []string{"gitea_"}}}})
	c := env.newToolsClient()

	toolList, err := c.ListTools(env.ctx, nil)
	require.NoError(t, err)
	readOnly := map[string]bool{}
	for _, tool := range toolList.Tools {
		readOnly[tool.Name] = tool.Annotations.ReadOnlyHint
	}
	require.Equal(t, map[string]bool{
		"gitea_agent_status": true, "gitea_list_repositories": true, "gitea_issue_agent_scan": true,
		"gitea_get_issue": true, "gitea_fetch_issue_images": true, "gitea_comment_issue": false,
	}, readOnly)
	c.requireError("gitea_create_pull_request", nil, "blocked by the operator")
	c.requireError("gitea_merge", nil, "no such tool")
	c.requireError("gitea_get_issue", object{"repo": strings.ToUpper(hiddenRepo), "number": 1},
		"blocked by the operator")
	c.requireError("gitea_get_issue", object{"repo": env.repo}, "number")
	c.requireError("gitea_comment_issue", object{"repo": env.repo, "number": 1, "body": "Yes", "marker": "relay"},
		"marker")
	c.requireError("gitea_comment_issue", object{"repo": env.repo, "number": 1, "body": "<!-- samovar:proposal -->"},
		"no visible text")
	c.requireError("gitea_comment_issue", object{"repo": env.repo, "number": 1, "body": strings.Repeat("x", 30_001)},
		"shorten it")
	require.Equal(t, `[1,true]`, c.requireSuccess("gitea_list_repositories", nil).Get(`[repositories.#,truncated]`).Raw)

	printedOutput := env.readOutput("tool", "gitea_issue_agent_scan")
	require.Equal(t, printedOutput, env.readOutput("scan", "--json"))
	require.Equal(t, `[1,2,true]`, gjson.Get(printedOutput, `[issues.#,issues.0.number,truncated]`).Raw)
	env.waitUntil("a comment to bring the older issue within the limit", func() bool {
		env.postComment(env.Maintainer, 1, "Still wrong.")
		return c.requireSuccess("gitea_issue_agent_scan", nil).Get("issues.0.number").Int() == 1
	})
	require.Contains(t, env.runCommand(2, "tool", "gitea_get_issue", "{"), `"success": false`)
	require.Contains(t, env.runCommand(1, "tool", "gitea_get_issue",
		fmt.Sprintf(`{"repo": %q, "number": 1}`, env.Bot.Token+"/x")), "[redacted]/x is skipped")
	env.Set("personalities.implementer.token", "not-a-token-of-this-server")
	require.Equal(t, `[false,false]`,
		gjson.Get(env.runCommand(1, "tool", "gitea_agent_status"), `[success,api_ok]`).Raw)
}

func TestTools_PostOnceWhenRetried(t *testing.T) {
	env := newTestEnv(t)
	var hasSeenPost, hasLanded atomic.Bool
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		if c.Method != http.MethodPost || hasSeenPost.Swap(true) {
			faults.PassThrough(c)
			return
		}
		faults.ForwardAfterTimeout(func() { time.Sleep(500 * time.Millisecond) })(c)
		hasLanded.Store(true)
	})
	issue, c := env.createBugIssue(), env.newToolsClient()
	args := object{"repo": env.repo, "number": issue, "body": "Which total?"}
	c.requireError("gitea_comment_issue", args, "504")
	c.requireSuccess("gitea_comment_issue", args)
	env.waitUntil("the late write", hasLanded.Load)
	env.requireCommentKinds(issue, "reply")
}

func TestTools_ShareStateWithDaemon(t *testing.T) {
	env := newTestEnv(t)
	issue := env.createBugIssue()
	env.newToolsClient().requireSuccess("gitea_comment_issue", object{
		"repo": env.repo, "number": issue, "marker": "proposal", "body": "Turn the minus into a plus.",
	})
	env.postComment(env.Maintainer, issue, "/approve")
	env.runOnce()
	env.requireCommentKinds(issue, "proposal pr_ready")
	require.Empty(t, env.listFirstRequests("submit_proposal"))
	require.Contains(t, env.getLastPrompt("submit_change"), "Turn the minus into a plus.")
	repeatedResult := env.newToolsClient().requireSuccess("gitea_create_pull_request", object{
		"repo": env.repo, "head": bugBranch, "title": "Add", "body": "",
	})
	require.Equal(t, env.getLastBotComment(issue).Pull, repeatedResult.Get("number").Int())
}
