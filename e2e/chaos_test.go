package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/store"
	"samovar/internal/testkit/faults"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/product"
	"samovar/internal/testkit/scripted"
)

var (
	chaosIssues = flag.Int("chaos.issues", 0,
		"approve this many issues, under faults from first to last; 0 is the short run")
	chaosSeed = flag.Uint64("chaos.seed", 1, "the seed of the faults")
)

// maxOpenIssues is how many issues are open at a time.
const maxOpenIssues = 16

func TestChaos(t *testing.T) {
	env := newChaosEnv(t)
	env.runChaos(env.newFaultInjector(), 1)
}

func newChaosEnv(t *testing.T) *testEnv {
	t.Helper()
	env := newTestEnv(t).withReviewer()
	env.Set("workers", 4)
	env.Set("limits.daily_sessions", 1_000_000)
	if *chaosIssues > 0 {
		var err error
		env.Binary, err = product.Build(env.ctx, false)
		require.NoError(t, err)
		env.Set("forge.poll_interval", "1s")
	}
	return env
}

func (env *testEnv) newFaultInjector() *faultInjector {
	d := &faultInjector{
		seed: *chaosSeed, listFaults: listShortRunFaults, recorder: newWriteRecorder(),
		pendingFaults: map[string][]string{}, rounds: map[string]int{}, injectedCounts: map[string]map[string]int{},
		lateWriteCounts: map[string]int{},
	}
	if *chaosIssues > 0 {
		d.listFaults = listLongRunFaults
	}
	return d
}

// chaosTask is one issue. Its ID determines what the simulated users and the model do with it.
type chaosTask struct {
	*testEnv
	id          int
	issue, pull int64
	// approvalEventID is the event before which nothing may be implemented; it is 0 until a user has answered the
	// proposal.
	approvalEventID int64
}

func isRejectedTask(id int) bool { return id%11 == 2 }
func isReworkedTask(id int) bool { return id%4 == 0 }

var titlePattern = regexp.MustCompile(`Task (\d+)`)

func buildSessionPattern(r scripted.Request) (id int, kind string) {
	id, _ = strconv.Atoi(titlePattern.FindStringSubmatch(r.Prompt)[1])
	switch {
	case r.HasTool("submit_proposal"):
		return id, "propose"
	case r.HasTool("submit_review"):
		return id, "review"
	case r.HasTool("submit_reply"):
		return id, "rework"
	}
	return id, "implement"
}

// newChaosScript writes in one turn and submits in the next, which exposes a session that resumes without its
// workspace.
func newChaosScript(recorder *writeRecorder) scripted.Script {
	return func(r scripted.Request) scripted.Reply {
		id, kind := buildSessionPattern(r)
		file, session := fmt.Sprint("task-", id, ".txt"), fmt.Sprint(id, " ", kind)
		switch {
		case kind == "propose":
			return scripted.CallTool("submit_proposal", object{
				"summary": recorder.newAnswerText(session), "cause": "No file.", "plan": "Write it.", "tests": "None.",
			})
		case kind == "review" && isReworkedTask(id) && !strings.Contains(r.Prompt, "+by rework"):
			return scripted.CallTool("submit_review", object{
				"verdict": "request_changes", "summary": recorder.newAnswerText(session + "1"),
				"comments": []object{{"path": file, "line": 1, "body": "Once more."}},
			})
		case kind == "review":
			return scripted.CallTool("submit_review", object{
				"verdict": "approve", "summary": recorder.newAnswerText(session), "comments": []object{},
			})
		case r.Turn == 0:
			return scripted.CallTool("write_file", object{"path": file, "content": "by " + kind + "\n"})
		}
		return scripted.CallTool("submit_change", object{
			"title": fmt.Sprint("Task ", id, ": ", kind), "summary": recorder.newAnswerText(session),
		})
	}
}

// runChaos takes issues through to their review while faults are injected into the nodes, and then audits the forge.
func (env *testEnv) runChaos(injector *faultInjector, nodeCount int) {
	startedAt, repos := time.Now(), []string{env.repo}
	for len(repos) < *chaosIssues/20 {
		repos = append(repos, env.createRepo(gitea.Repo{Files: shopFiles}))
	}
	env.Set("forge.repos", repos)
	var tasks []*chaosTask
	for approvedCount := 0; approvedCount < cmp.Or(*chaosIssues, 3); {
		taskEnv, id := *env, len(tasks)
		taskEnv.repo = repos[id%len(repos)]
		tasks = append(tasks, &chaosTask{testEnv: &taskEnv, id: id})
		if !isRejectedTask(id) {
			approvedCount++
		}
	}
	env.model.SetScript(newChaosScript(injector.recorder))
	recordingProxy := env.startFaultProxy(env.URL)
	recordingProxy.SetFault(injector.recorder.recordAndForward)
	var nodes []*chaosNode
	var stopFuncs []func()
	for range nodeCount {
		n := env.newChaosNode(recordingProxy.URL)
		n.forge.SetFault(func(c *faults.Call) { injector.injectFault(n, cmp.Or(classifyWrite(c), "read"), c) })
		n.model.SetFault(func(c *faults.Call) { injector.injectFault(n, "model", c) })
		nodes, stopFuncs = append(nodes, n), append(stopFuncs, env.superviseNode(n))
	}

	env.simulateUsers(tasks, injector)

	killCount := 0
	for i, n := range nodes {
		stopFuncs[i]()
		killCount += n.kills
		n.forge.SetFault(faults.PassThrough)
		n.model.SetFault(faults.PassThrough)
		env.waitUntil("the sandboxes to end", func() bool { return countSandboxProcesses(n.Home) == 0 })
	}
	// This run exposes any step that is still pending.
	env.Install = nodes[0].Install
	env.runOnce()
	for _, task := range tasks {
		task.audit()
	}
	env.auditRepositories(tasks, repos)
	duplicateCount := injector.recorder.audit(env.t, env.auditSessions(tasks))

	injector.mu.Lock()
	defer injector.mu.Unlock()
	otherFaultCount := 0
	for _, kind := range slices.Sorted(maps.Keys(injector.injectedCounts)) {
		env.t.Logf("%-20s %v", kind, injector.injectedCounts[kind])
		for fault, count := range injector.injectedCounts[kind] {
			if !slices.Contains(killFaults, fault) {
				otherFaultCount += count
			}
		}
	}
	env.t.Logf("seed %d: %d issues, %d process(es), %d kills, %d other faults, %d repeats of overdue writes, %s",
		injector.seed, len(tasks), nodeCount, killCount, otherFaultCount, duplicateCount,
		time.Since(startedAt).Round(time.Second))
	require.GreaterOrEqual(env.t, killCount, max(5, *chaosIssues/2))
	for _, kind := range []string{
		"reactions", "proposal", "push", "pulls", "pr_ready", "reviews", "update", "undraft", "requested_reviewers",
		"model",
	} {
		require.Contains(env.t, injector.injectedCounts, kind)
	}
}

// simulateUsers acts as the users until every task has reached its expected state.
func (env *testEnv) simulateUsers(tasks []*chaosTask, injector *faultInjector) {
	var openTasks []*chaosTask
	for lastProgressAt := time.Now(); len(tasks)+
		len(openTasks) > 0; time.Sleep(time.Duration(len(openTasks)) * 100 * time.Millisecond) {
		for ; len(tasks) > 0 && len(openTasks) < maxOpenIssues; tasks = tasks[1:] {
			task := tasks[0]
			task.issue = task.createIssue(env.Author, fmt.Sprint("Task ", task.id), "Please write the file.")
			openTasks = append(openTasks, task)
		}
		openTasks = slices.DeleteFunc(openTasks, func(task *chaosTask) bool {
			if hasLanded := injector.addLateWrite(task.repo, 0) == 0; !task.advance() || !hasLanded {
				return false
			}
			// Closing keeps each restart's resync short. The last issues stay open for the final run.
			for _, number := range []int64{task.pull, task.issue} {
				if number != 0 && len(tasks) > 0 {
					task.callAPI(env.Maintainer, "PATCH", fmt.Sprint("/issues/", number), object{"state": "closed"},
						nil)
				}
			}
			lastProgressAt = time.Now()
			if task.id%20 == 19 {
				env.t.Logf("task %d is done", task.id)
			}
			return true
		})
		if env.t.Failed() || time.Since(lastProgressAt) > 3*waitTimeout {
			for _, task := range openTasks {
				env.t.Errorf("task %d, %s#%d: %s", task.id, task.repo, task.issue, task.readState())
			}
			env.t.FailNow()
		}
	}
}

// advance answers a proposal, and reports whether the task has reached its expected state.
func (task *chaosTask) advance() bool {
	if task.approvalEventID != 0 {
		state := task.readState()
		require.NotContains(task.t, state, "failure", "task %d: %v", task.id, task.listBotComments(task.issue))
		return state == task.getExpectedState()
	}
	if task.listCommentKinds(task.issue) != "" {
		user := task.Maintainer
		if isRejectedTask(task.id) {
			user = task.Author // An allowed author, but no approver.
		}
		task.approvalEventID = task.postComment(user, task.issue, "/approve")
	}
	return false
}

func (task *chaosTask) getExpectedState() string {
	switch {
	case isRejectedTask(task.id):
		return "proposal hint"
	case isReworkedTask(task.id):
		return "proposal pr_ready: update; REQUEST_CHANGES+1 APPROVED+0 REQUEST_REVIEW+0"
	}
	return "proposal pr_ready: ; APPROVED+0 REQUEST_REVIEW+0"
}

// readState returns the issue's comments, and then its pull request's comments and reviews.
func (task *chaosTask) readState() string {
	state := task.listCommentKinds(task.issue)
	if task.pull == 0 && strings.HasSuffix(state, "pr_ready") {
		task.pull = task.getLastBotComment(task.issue).Pull
	}
	if task.pull == 0 {
		return state
	}
	state += ": " + task.listCommentKinds(task.pull) + ";"
	reviews, err := task.Maintainer.ListReviews(task.ctx, task.repo, task.pull)
	require.NoError(task.t, err)
	// A late review may appear after the review request.
	request := ""
	for _, r := range reviews {
		if r.State == forge.ReviewRequested {
			request += " REQUEST_REVIEW+0"
		} else {
			state += fmt.Sprintf(" %s+%d", r.State, r.Comments)
		}
	}
	return state + request
}

func (task *chaosTask) branch() string {
	return fmt.Sprintf("samovar/issue-%d-task-%d", task.issue, task.id)
}

func (task *chaosTask) audit() {
	t := task.t
	require.Equal(t, task.getExpectedState(), task.readState(), "task %d", task.id)
	var reactions []struct{ Content string }
	task.callAPI(task.Author, "GET", fmt.Sprint("/issues/", task.issue, "/reactions"), nil, &reactions)
	require.LessOrEqual(t, len(reactions), 1)
	if isRejectedTask(task.id) {
		return
	}
	lastStep, commits := "implement", fmt.Sprintf("Task %d: implement", task.id)
	if isReworkedTask(task.id) {
		lastStep, commits = "rework", fmt.Sprintf("Task %d: rework\n%s", task.id, commits)
	}
	require.Equal(t, commits, task.runGit("log", "--format=%s", "main.."+task.branch()))
	require.Equal(t, "by "+lastStep, task.runGit("show", fmt.Sprint(task.branch(), ":task-", task.id, ".txt")))
	events, err := task.Maintainer.ListTimeline(task.ctx, task.repo, task.pull)
	require.NoError(t, err)
	require.Greater(t, events[0].ID, task.approvalEventID, "the pull request is older than its approval")
	counts := map[string]int{}
	for _, e := range events {
		counts[e.Type]++
	}
	require.Equal(t, []int{1, 1}, []int{counts[forge.EventTitle], counts[forge.EventReviewRequest]},
		"task %d is marked ready and handed over once", task.id)
}

// auditRepositories finds branches and pull requests that belong to no approved task.
func (env *testEnv) auditRepositories(tasks []*chaosTask, repos []string) {
	for _, name := range repos {
		in := *env
		in.repo = name
		var expected, heads []string
		for _, task := range tasks {
			if task.repo == name && !isRejectedTask(task.id) {
				expected = append(expected, task.branch())
			}
		}
		for _, pull := range in.listPulls() {
			// The recorder checks that each such duplicate comes from a late write.
			if pull.State == forge.Open || !strings.Contains(pull.Body, "This pull request is a duplicate") {
				heads = append(heads, pull.HeadBranch())
			}
		}
		require.ElementsMatch(env.t, expected, heads)
		require.ElementsMatch(env.t, append(expected, "main"),
			strings.Fields(in.runGit("for-each-ref", "--format=%(refname:short)", "refs/heads")))
		require.Equal(env.t, "1", in.runGit("rev-list", "--count", "main"))
	}
}

// auditSessions checks that no session started twice or repeated a finished turn. It returns the session count.
func (env *testEnv) auditSessions(tasks []*chaosTask) int {
	expected := map[string]int{}
	for _, task := range tasks {
		title := fmt.Sprint("Task ", task.id)
		expected[title] = 3
		if isRejectedTask(task.id) {
			expected[title] = 1
		} else if isReworkedTask(task.id) {
			expected[title] = 5
		}
	}
	var sessions []store.Session
	require.NoError(env.t,
		json.Unmarshal([]byte(env.readOutput("sessions", "list", "--json", "--limit", "1000000")), &sessions))
	actual := map[string]int{}
	for _, s := range sessions {
		actual[titlePattern.FindString(s.Title)]++
		require.Equal(env.t, store.Done, s.Outcome, "%+v", s)
	}
	require.Equal(env.t, expected, actual)

	turns := map[string]int{}
	for _, r := range env.model.Requests() {
		session := fmt.Sprint(buildSessionPattern(r))
		require.GreaterOrEqual(env.t, r.Turn, turns[session], session)
		turns[session] = r.Turn
	}
	return len(sessions)
}
