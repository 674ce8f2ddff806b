package e2e

import (
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/scripted"
)

// findMatch returns the pattern's first group.
func (c *webClient) findMatch(page, pattern string) string {
	c.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(page)
	require.NotNil(c.t, match, "no %s in %s", pattern, page)
	return match[1]
}

// submitForm submits the form of a session's button.
func (c *webClient) submitForm(status int, session, button string) string {
	c.t.Helper()
	actual, page := c.send("POST", session+"/"+button,
		"token="+c.findMatch(c.get(200, session), `name="token" value="(\w+)"`),
		"Content-Type", "application/x-www-form-urlencoded")
	require.Equal(c.t, status, actual, page)
	return page
}

func TestDashboard_CancelsAndRetries(t *testing.T) {
	env := newTestEnv(t)
	issue := env.createBugIssue()
	screenshots := [][]byte{encodePicture(t, 8), encodePicture(t, 9)}
	for _, screenshot := range screenshots {
		_, err := env.Author.UploadAttachment(env.ctx, env.repo, issue, "image.png", screenshot)
		require.NoError(t, err)
	}
	blockedScript, releaseScript := blockUntilReleased(defaultScript)
	defer releaseScript()
	env.model.SetScript(routeByTool("submit_change", func(r scripted.Request) scripted.Reply {
		if r.Turn == 0 {
			return scripted.CallTool("read_file", object{"path": "total.sh"})
		}
		return blockedScript(r)
	}))
	daemon := env.startDaemon()
	c := env.newWebClient(daemon)
	c.get(401, "/")
	c.get(200, c.link)

	proposalPath := c.findMatch(c.waitForPage("/", "Awaiting approval"), `href="(/sessions/\w+)"`)
	require.Contains(t, c.get(200, proposalPath), "A minus in total.sh.")
	require.Equal(t, string(screenshots[0]), c.get(200, proposalPath+"/images/0"))
	require.Equal(t, string(screenshots[1]), c.get(200, proposalPath+"/images/1"))
	require.Contains(t, c.submitForm(409, proposalPath, "retry"), "waits for", "a retry approves nothing")

	env.postComment(env.Maintainer, issue, "/approve")
	implementationPath := c.findMatch(c.waitForPage("/", "Watch live"), `href="(/sessions/\w+)"`)
	c.waitForPage(implementationPath, "$1 - $2")
	c.submitForm(200, implementationPath, "cancel")
	c.waitForPage(implementationPath, ">Retry<")
	env.requireCommentKinds(issue, "proposal failure")
	env.requireNothingPushed()

	// A retry that also fails is reported, and can be retried.
	c.submitForm(200, implementationPath, "retry")
	implementationPath = c.findMatch(c.waitForPage("/", "Watch live"), `href="(/sessions/\w+)"`)
	c.submitForm(200, implementationPath, "cancel")
	c.waitForPage(implementationPath, ">Retry<")
	env.requireCommentKinds(issue, "proposal failure failure")

	releaseScript()
	c.submitForm(200, implementationPath, "retry")
	env.waitForCommentKinds(issue, "proposal failure failure pr_ready")
	page := c.get(200, c.findMatch(c.waitForPage("/", "review and merge"), `href="(/sessions/\w+)"`))
	for _, expectedText := range []string{
		"tests/sum.sh", `<tr class="del">`, "<code>sh check.sh</code>", "2 tests passed", "fail on the old code",
		"(estimate)</b>cost",
	} {
		require.Contains(t, page, expectedText)
	}
	require.Contains(t, c.get(200, "/spend"), "0 closed · 1 open")

	env.runCommand(0, "dashboard", "--sign-out")
	c.get(401, "/")
	c.get(401, c.link)
	require.Zero(t, daemon.Signal(syscall.SIGTERM))
	require.NotContains(t, daemon.Output(), c.findMatch(c.link, `token=(\w+)`))
}
