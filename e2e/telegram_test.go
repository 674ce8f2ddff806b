package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/scripted"
	"samovar/internal/testkit/telegram"
	"samovar/internal/thread"
)

func TestTelegram_TaskReachesPullRequest(t *testing.T) {
	env := newTestEnv(t)
	server, maintainer, author := env.withTelegram()
	daemon := env.startDaemon()

	screenshots := [][]byte{encodePicture(t, 8), encodePicture(t, 9)}
	caption := "/task " + env.repo + " The total is wrong\nIt <b>subtracts</b>. cc @" + env.Untrusted.Login
	server.DeliverMessage(author.id, object{
		"media_group_id": "album", "photo": server.StorePhoto(screenshots[0]), "caption": caption,
	})
	server.DeliverMessage(author.id, object{"media_group_id": "album", "photo": server.StorePhoto(screenshots[1])})
	author.waitForMessage("Filed " + env.repo + "#1 The total is wrong")
	firstProposal, authorsCopy := maintainer.waitForMessage("Add the prices."), author.waitForMessage("Add the prices.")
	require.Equal(t, []scripted.Image{
		{MIME: "image/png", Data: screenshots[0]}, {MIME: "image/png", Data: screenshots[1]},
	}, env.model.Requests()[0].Images)
	require.Contains(t, env.getLastPrompt("submit_proposal"), "<b>subtracts</b>")
	require.NotContains(t, env.listIssues()[0].Body, " @"+env.Untrusted.Login)

	author.pressButton(authorsCopy, "Approve", "author is not an approver")
	author.pressButton(authorsCopy, "Reject", "author is not an approver")
	server.DeliverCallback(maintainer.id, "approve unknown")
	maintainer.waitForMessage("this button has expired")
	maintainer.replyTo(firstProposal, "lgtm", "approves nothing")
	env.requireCommentKinds(1, "proposal")

	maintainer.replyTo(firstProposal, "Mind negative prices.\n\n/approve", "Now: reading feedback")
	secondProposal := maintainer.waitForMessage("Add the prices.")
	require.Contains(t, env.getLastPrompt("submit_proposal"), "Mind negative prices.")
	maintainer.pressButton(firstProposal, "Approve", "no longer stands")
	env.requireCommentKinds(1, "proposal relay proposal")
	env.requireNothingPushed()

	maintainer.pressButton(secondProposal, "Approve", "Now: implementing the approved proposal")
	doneMessage := maintainer.waitForMessage("✅")
	pull := env.listPulls()[0]
	require.Contains(t, doneMessage.Text, pull.HTMLURL)
	comments := env.listBotComments(1)
	require.Equal(t, thread.MarkerRelay, comments[3].Kind)
	require.Equal(t, []int64{env.Maintainer.ID, comments[2].ID}, []int64{
		comments[3].RelayedUserID, comments[3].AnsweredCommentID,
	})
	require.Equal(t, env.Maintainer.Login, comments[4].Approver)
	var progressCount int
	for _, m := range server.ListSentMessages(maintainer.id) {
		if m.IsSilent {
			require.True(t, strings.HasSuffix(m.Text, "done"), m.Text)
			progressCount++
		}
		require.True(t, m.ID != secondProposal.ID || m.FindButtonData("Approve") == "",
			"the buttons go once one has counted")
	}
	require.LessOrEqual(t, progressCount, 3, "one for each piece of work")

	// After a crash, Telegram may deliver any update again.
	author.waitForMessage("✅")
	maintainer.sendAndWait("/status", "Spent today")
	author.sendAndWait("/status", "Spent today")
	daemon.Signal(syscall.SIGKILL)
	transcriptBefore := author.formatTranscript()
	server.Redeliver()
	env.startDaemon()
	author.sendAndWait("/help", "You are signed in as author")
	newTranscript := strings.TrimPrefix(author.formatTranscript(), transcriptBefore)
	require.NotContains(t, newTranscript, "Filed")
	require.NotContains(t, newTranscript, "approver")
	require.Len(t, env.listIssues(), 1)
	env.requireCommentKinds(1, "proposal relay proposal relay pr_ready")
}

func TestTelegram_RunsCommands(t *testing.T) {
	env := newTestEnv(t)
	server, maintainer, author := env.withTelegram()
	blockedScript, releaseScript := blockUntilReleased(defaultScript)
	env.model.SetScript(blockedScript)
	env.callAPI(env.Maintainer, "PATCH", "", object{"private": false}, nil)
	number := env.createIssue(env.Untrusted, "*Prices* [are](https://x.invalid) <wrong>", "The total of 2 and 3 is -1.")
	env.createIssue(env.Untrusted, "Unlabelled", "Nothing much.")
	label, err := env.Maintainer.CreateLabel(env.ctx, env.repo, forge.Label{Name: "Kind/Bug", Color: "#ff0000"})
	require.NoError(t, err)
	require.NoError(t, env.Maintainer.AddLabel(env.ctx, env.repo, number, label.ID))
	ref := fmt.Sprint(env.repo, "#", number)
	env.startDaemon()

	const untrustedUser, group = 3, -100
	server.DeliverMessage(maintainer.id, object{"text": "/issues", "chat": object{"id": group, "type": "group"}})
	server.DeliverMessage(untrustedUser, object{"text": "/task " + env.repo + " Let me in"})
	server.DeliverMessage(untrustedUser, object{"text": "/status"})
	issueList := author.sendAndWait("/issues kind/bug", "Open issues").Text
	require.Contains(t, issueList, ref+" *Prices* [are](https://x.invalid) <wrong> (new)")
	require.NotContains(t, issueList, "Unlabelled")
	author.sendAndWait("/issues "+env.repo, "Unlabelled")
	author.sendAndWait("/issues "+env.repo+" P9", "No open issues")
	author.sendAndWait("/task else/where Fix it", "not in forge.repos")
	author.sendAndWait("/work "+env.repo+"#99", "does not exist")

	maintainer.sendAndWait("/work "+ref, "Now: writing a proposal")
	maintainer.waitForMessage("the agent is working")
	require.Contains(t, maintainer.sendAndWait("/status", "In progress").Text, ref)
	maintainer.pressButton(maintainer.sendAndWait("/cancel", "Cancel which?"), ref, "Posted on")
	env.waitForCommentKinds(number, "relay relay cancelled")
	releaseScript()
	maintainer.sendAndWait("/work "+ref, "Now: writing a proposal")
	maintainer.waitForMessage("Add the prices.")
	maintainer.pressButton(maintainer.sendAndWait("/work "+ref, "Add the prices."), "Reject", "Now: cancelled")
	env.waitForCommentKinds(number, "relay relay cancelled relay proposal relay cancelled")

	require.Len(t, server.ListSentMessages(untrustedUser), 1)
	require.Equal(t, "Your Telegram user ID is 3.", server.ListSentMessages(untrustedUser)[0].Text)
	require.Empty(t, server.ListSentMessages(group))
	require.Len(t, env.listIssues(), 2)
	env.requireNothingPushed()
}

func TestTelegram_AnswersQuestions(t *testing.T) {
	env := newTestEnv(t)
	server, maintainer, _ := env.withTelegram()
	env.Set("limits.daily_sessions", 2)
	env.model.SetScript(routeByTool("offer_task", replyInSequence(
		scripted.CallTool("samovar_overview", object{}),
		scripted.Reply{
			Text: "**Nothing** waits, says " + modelKey + ".\n\n" + strings.Repeat("😀 and so on\n", 500) + "The end.",
		},
		scripted.CallTool("offer_task", object{"repo": env.repo, "text": "The total is wrong\n\nIt subtracts."}),
		scripted.Reply{Text: "Shall I file this?"},
	)))
	daemon := env.startDaemon()
	require.Equal(t, []telegram.Entity{{Type: "bold", Length: 7}},
		maintainer.sendAndWait("What is waiting for me?", "Nothing waits, says [redacted]").Entities)
	maintainer.waitForMessage("The end.")
	require.ElementsMatch(t, []string{
		"gitea_agent_status", "gitea_list_repositories", "gitea_issue_agent_scan", "gitea_get_issue",
		"samovar_overview", "offer_task",
	}, env.model.Requests()[0].Tools)
	require.Contains(t, env.model.Requests()[1].LastResult(), "waiting_for_a_person")

	require.Zero(t, daemon.Signal(syscall.SIGTERM))
	daemon = env.startDaemon()
	offer := maintainer.sendAndWait("Have the total fixed", "File this in "+env.repo)
	require.Contains(t, env.model.Requests()[2].Prompt, "What is waiting for me?")
	require.Empty(t, env.listIssues())

	// Work continues while Telegram rejects messages, which are delivered afterwards.
	server.SetFault(func(method string) *telegram.Fault {
		if method == "getUpdates" {
			return nil
		}
		return &telegram.Fault{Code: 429, RetryAfter: 1, Description: "Too Many Requests for " + telegram.Token}
	})
	server.DeliverCallback(maintainer.id, offer.FindButtonData("File it"))
	server.DeliverCallback(maintainer.id, offer.FindButtonData("File it"))
	env.waitUntil("the issue", func() bool { return len(env.listIssues()) > 0 })
	env.waitForCommentKinds(1, "proposal")
	env.waitUntil("the refusal in the log", func() bool {
		return strings.Contains(daemon.Output(), "Telegram answered 429")
	})
	server.SetFault(nil)
	maintainer.waitForMessage("Filed")
	maintainer.waitForMessage("Filed")
	maintainer.waitForMessage("Add the prices.")
	require.Len(t, env.listIssues(), 1)

	maintainer.sendAndWait("/new", "new conversation")
	maintainer.sendAndWait("And now?", "a daily limit is used up")
	require.NotContains(t, daemon.Output(), telegram.Token)
	require.Contains(t, env.readOutput("sessions", "list"), "maintainer on Telegram")
}

// The forge's state alone shows that an update has been handled.
func TestTelegram_DuplicatesNothingAfterStateLoss(t *testing.T) {
	env := newTestEnv(t)
	server, maintainer, _ := env.withTelegram()
	blockedScript, _ := blockUntilReleased(defaultScript)
	env.model.SetScript(blockedScript)
	daemon := env.startDaemon()
	server.DeliverMessage(maintainer.id, object{
		"photo": server.StorePhoto(encodePicture(t, 8)), "caption": "/task " + env.repo + " The total is wrong",
	})
	maintainer.waitForMessage("Filed")
	maintainer.sendAndWait("/cancel "+env.repo+"#1", "Posted on")
	env.waitForCommentKinds(1, "relay cancelled")
	daemon.Signal(syscall.SIGKILL)

	require.NoError(t, os.RemoveAll(env.StateDir()))
	server.Redeliver()
	env.startDaemon()
	maintainer.waitForMessage("Filed " + env.repo + "#1")
	maintainer.waitForMessage("Posted on")
	require.Len(t, env.listIssues(), 1)
	require.Len(t, env.listIssues()[0].Assets, 1)
	env.requireCommentKinds(1, "relay cancelled")
}

func TestTelegram_StartsBacklog(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write first.txt\n- [ ] Write second.txt\n")
	_, maintainer, _ := env.withTelegram()
	env.Set("telegram.allowed_users", map[int64]string{1: env.Maintainer.Login, 2: env.Untrusted.Login})
	untrustedUser := &telegramUser{env, maintainer.server, 2, map[int64]bool{}}
	blockedScript, _ := blockUntilReleased(backlogScript)
	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		if strings.Contains(r.Prompt, "The task:\nWrite second") {
			return blockedScript(r)
		}
		return backlogScript(r)
	})
	env.startDaemon()
	untrustedUser.sendAndWait("/backlog "+env.repo, "outsider is not in allowed_authors")
	untrustedUser.sendAndWait("/task "+env.repo+" Let me in", "outsider is not in allowed_authors")
	maintainer.sendAndWait("/backlog", "name the repository")
	maintainer.sendAndWait("/backlog "+env.repo, "starts now")
	env.waitUntil("the second task", func() bool { return len(env.listFirstRequests("")) == 2 })
	maintainer.pressButton(maintainer.sendAndWait("/cancel", "Cancel which?"), env.repo+" backlog", "is being stopped")
	require.Contains(t, maintainer.waitForMessage("📋").Text, "first.txt")
	require.Equal(t, "written", env.runGit("show", backlogBranch+":first.txt"))
	require.Empty(t, env.listIssues())
}
