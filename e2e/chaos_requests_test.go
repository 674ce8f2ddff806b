package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/store"
	"samovar/internal/testkit/faults"
	"samovar/internal/testkit/gitea"
)

// chaosRequestFaults is one round of faults for each kind of write. Three of them perform the write before its retry.
var chaosRequestFaults = []string{"kill before", "kill during", "lost reply", "delayed", "late"}

// chaosRequestRun is a chaos run of the writes that a request starts: Telegram, backlogs and tools.
type chaosRequestRun struct {
	*testEnv
	injector *faultInjector
	// requestCount is the number of requests of each kind, which is enough to meet every fault.
	requestCount int
}

func newChaosRequestRun(t *testing.T, faultedKinds ...string) chaosRequestRun {
	env := newChaosEnv(t)
	injector := env.newFaultInjector()
	injector.listFaults = func(kind string, _ int, _ *rand.Rand) []string {
		if slices.Contains(faultedKinds, kind) {
			return slices.Clone(chaosRequestFaults)
		}
		return []string{""}
	}
	return chaosRequestRun{env, injector, max(4, *chaosIssues/10)}
}

func (r chaosRequestRun) newNode() *chaosNode {
	recordingProxy := r.startFaultProxy(r.URL)
	recordingProxy.SetFault(r.injector.recorder.recordAndForward)
	node := r.newChaosNode(recordingProxy.URL)
	node.forge.SetFault(func(c *faults.Call) { r.injector.injectFault(node, cmp.Or(classifyWrite(c), "read"), c) })
	return node
}

func (r chaosRequestRun) waitForLateWrites() {
	r.waitUntil("the late writes", func() bool { return r.injector.addLateWrite(r.repo, 0) == 0 })
}

// listOpenPulls also checks that each of the others was closed as a duplicate.
func (r chaosRequestRun) listOpenPulls() (openPulls []forge.Pull) {
	for _, pull := range r.listPulls() {
		if pull.State == forge.Open {
			openPulls = append(openPulls, pull)
		} else {
			require.Contains(r.t, pull.Body, "This pull request is a duplicate")
		}
	}
	return openPulls
}

// audit checks that each of kinds met faults, and that only late writes were duplicated.
func (r chaosRequestRun) audit(kinds ...string) {
	r.injector.mu.Lock()
	defer r.injector.mu.Unlock()
	for _, kind := range kinds {
		r.t.Logf("%-20s %v", kind, r.injector.injectedCounts[kind])
		require.GreaterOrEqual(r.t, len(r.injector.injectedCounts[kind]), 3, kind)
	}
	r.injector.recorder.auditWrites(r.t)
}

func TestChaosRequests_TelegramFilesEachTaskOnce(t *testing.T) {
	r := newChaosRequestRun(t, "issues", "relay")
	_, maintainer, _ := r.withTelegram()
	r.superviseNode(r.newNode())
	listOpenIssues := func() []forge.Issue {
		return slices.DeleteFunc(r.listIssues(), func(i forge.Issue) bool { return i.State != forge.Open })
	}
	for id := range r.requestCount {
		maintainer.sendAndWait(fmt.Sprint("/task ", r.repo, " Task ", id, "."), fmt.Sprint("Task ", id, "."))
	}
	r.waitForLateWrites()
	r.waitUntil("one open issue for each task", func() bool { return len(listOpenIssues()) == r.requestCount })

	titles := map[string]bool{}
	for _, issue := range listOpenIssues() {
		titles[issue.Title] = true
		// After a retry, the confirmation can arrive later than the issue's progress message.
		confirmation := fmt.Sprint("Filed ", r.repo, "#", issue.Number, " ", issue.Title)
		r.waitUntil(confirmation, func() bool { return strings.Contains(maintainer.formatTranscript(), confirmation) })
		r.waitForCommentKinds(issue.Number, "proposal")
		ref := fmt.Sprint(r.repo, "#", issue.Number)
		maintainer.sendAndWait("/cancel "+ref, "Posted on "+ref)
	}
	require.Len(t, titles, r.requestCount)
	r.waitForLateWrites()
	for _, issue := range r.listIssues() {
		if issue.State == forge.Open {
			r.waitForCommentKinds(issue.Number, "proposal relay cancelled")
			continue
		}
		require.Contains(t, issue.Body, "This issue is a duplicate")
		r.requireCommentKinds(issue.Number, "")
	}
	r.audit("issues", "relay")
}

func TestChaosRequests_BacklogRequestSurvivesKills(t *testing.T) {
	r := newChaosRequestRun(t, "push", "pulls")
	var backlogs []object
	for id := range r.requestCount {
		backlogs = append(backlogs, object{"repo": r.repo, "branch": fmt.Sprint("backlog/", id)})
	}
	r.pushCommit(r.Maintainer, newFileChange("BACKLOG.md", "- [ ] Write one.txt\n"))
	r.Set("backlogs", backlogs)
	r.model.SetScript(routeByTool("submit_change", backlogScript))
	_, maintainer, _ := r.withTelegram()
	node := r.newNode()
	r.Install = node.Install
	db := r.openStore()
	r.superviseNode(node)

	maintainer.sendAndWait("/backlog "+r.repo, "starts now")
	r.waitUntil("the request to be completed", func() bool {
		requests, err := db.ListBacklogRequests(r.ctx)
		return err == nil && len(requests) == 0
	})
	r.waitForLateWrites()
	pulls := r.listOpenPulls()
	require.Len(t, pulls, r.requestCount)
	for _, pull := range pulls {
		require.Equal(t, "Add one.txt", r.runGit("log", "--format=%s", "main.."+pull.HeadBranch()))
		require.Contains(t, pull.Body, r.runGit("rev-parse", pull.HeadBranch()))
	}
	var sessions []store.Session
	require.NoError(t,
		json.Unmarshal([]byte(r.readOutput("sessions", "list", "--json", "--limit", "1000000")), &sessions))
	require.Len(t, slices.DeleteFunc(sessions, func(s store.Session) bool { return s.Number != 0 }), r.requestCount)
	r.audit("push", "pulls")
}

func TestChaosRequests_ToolOpensEachPullOnce(t *testing.T) {
	r := newChaosRequestRun(t, "pulls")
	node := r.newNode()
	callUntilSuccess := func(tool string, args object) {
		encodedArgs, err := json.Marshal(args)
		require.NoError(t, err)
		r.waitUntil(tool+" to succeed", func() bool {
			node.mu.Lock()
			process, err := node.Start(r.ctx, "tool", tool, string(encodedArgs))
			node.process = process
			node.mu.Unlock()
			require.NoError(t, err)
			return process.Wait() == 0
		})
	}
	for id := range r.requestCount {
		issue, branch := r.createBugIssue(), fmt.Sprint("fix-", id)
		callUntilSuccess("gitea_comment_issue", object{
			"repo": r.repo, "number": issue, "marker": "proposal", "body": "Add.",
		})
		r.postComment(r.Maintainer, issue, "/approve")
		r.pushCommit(r.Bot, gitea.Change{Branch: branch, Files: map[string]string{"total.sh": fixedTotal}})
		callUntilSuccess("gitea_create_pull_request", object{
			"repo": r.repo, "head": branch, "title": "Add", "body": "Adds.", "issue": issue,
		})
		callUntilSuccess("gitea_comment_issue", object{
			"repo": r.repo, "number": issue, "marker": "pr_ready", "body": "Done.",
		})
		require.Equal(t, forge.Open, r.getPull(r.getLastBotComment(issue).Pull).State)
	}
	r.waitForLateWrites()
	require.Len(t, r.listOpenPulls(), r.requestCount)
	r.audit("pulls")
}
