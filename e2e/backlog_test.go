package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/store"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
)

const backlogBranch = "agent/daily"

// backlogScript implements a task "Write NAME" by writing that file. For any other task it breaks the checks.
func backlogScript(r scripted.Request) scripted.Reply {
	_, task, _ := strings.Cut(r.Prompt, "The task:\n")
	text := strings.Fields(task)
	if text[0] != "Write" {
		return newChangeReply("Try it", map[string]string{"tests/red.sh": "echo the sky is falling; false\n"})
	}
	return newChangeReply("Add "+text[1], map[string]string{text[1]: "written\n"})
}

func newBacklogEnv(t *testing.T, list string) *testEnv {
	t.Helper()
	env := newTestEnv(t, map[string]string{"BACKLOG.md": list, "AGENTS.md": "Prices are whole cents."})
	env.model.SetScript(backlogScript)
	return env
}

func (env *testEnv) readBacklogFile(ref string) string {
	env.t.Helper()
	content, err := env.ReadFile(env.ctx, env.repo, ref, "BACKLOG.md")
	require.NoError(env.t, err)
	return content
}

// listBacklogSubjects lists the branch's own commits, oldest first.
func (env *testEnv) listBacklogSubjects() []string {
	env.t.Helper()
	return strings.Split(env.runGit("log", "--reverse", "--first-parent", "--format=%s", "main.."+backlogBranch), "\n")
}

func (env *testEnv) mergePull(number, mergeStyle string) {
	env.t.Helper()
	env.callAPI(env.Maintainer, "PATCH", "/pulls/"+number, object{"title": "The backlog's work"}, nil)
	env.waitUntil("the pull request to merge", func() bool {
		return env.Maintainer.CallAPI(env.ctx, "POST", "/repos/"+env.repo+"/pulls/"+number+"/merge",
			object{"Do": mergeStyle}, nil) == nil
	})
}

func (env *testEnv) openStore() *store.Store {
	env.t.Helper()
	db, err := store.Open(env.ctx, env.StateDir(), "")
	require.NoError(env.t, err)
	env.t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestBacklog_CompletesTasksAndFollowsEdits(t *testing.T) {
	list := "\ufeff# Shop\r\n\r\n## Soon\r\n- [X] Old news\r\n- [ ] Write one.txt\r\n\twith care\r\n```\r\n" +
		"- [ ] An example\r\n```\r\n1. [ ] Do the | impossible\r\n2. [ ] Write two.txt\r\n"
	env := newBacklogEnv(t, list)
	env.Set("push", object{"token": env.Author.Token, "author": "Night Shift <night@example.com>"})
	env.Env = append(env.Env, "MAX_TASKS=2")
	mainCommit := env.runGit("rev-parse", "main")

	commandOutput := env.readOutput("backlog", env.repo)
	markedDone := strings.NewReplacer("[ ] Write one", "[x] Write one", "[ ] Do the", "[!] Do the").Replace(list)
	require.Equal(t, markedDone, env.readBacklogFile(backlogBranch))
	require.Equal(t, mainCommit, env.runGit("rev-parse", "main"))
	require.Equal(t, []string{"Add one.txt", "Give up on: Do the | impossible"}, env.listBacklogSubjects())
	require.Equal(t, "BACKLOG.md\none.txt", env.runGit("diff", "--name-only", "main", backlogBranch+"~"))
	require.Equal(t, "BACKLOG.md", env.runGit("diff", "--name-only", backlogBranch+"~", backlogBranch))
	require.Equal(t, "Night Shift <night@example.com>", env.runGit("log", "-1", "--format=%an <%ae>", backlogBranch))
	require.Contains(t, env.runGit("log", "-1", "--format=%b", backlogBranch), "the sky is falling")

	sessions := env.listFirstRequests("")
	require.Len(t, sessions, 3)
	for _, expectedPart := range []string{"with care", `"Shop" "Soon"`, "Prices are whole cents."} {
		require.Contains(t, sessions[0].System+sessions[0].Prompt, expectedPart)
	}
	for _, otherText := range []string{"Old news", "impossible", "two.txt"} {
		require.NotContains(t, string(sessions[0].Body), otherText)
	}
	require.Contains(t, sessions[2].Prompt, "the sky is falling")

	pull := env.getPull(1)
	require.True(t, pull.Draft)
	require.Equal(t, env.Bot.ID, pull.User.ID)
	for _, expectedPart := range []string{
		"| ✅ | `Write one.txt` |", "✅ `sh check.sh`", "1 before, 1 after", "| ❌ | `Do the \\| impossible` |",
	} {
		require.Contains(t, pull.Body, expectedPart)
	}
	for _, expectedPart := range []string{
		"Summary of: Add one.txt", "Summary: 1 done, 1 failed", pull.HTMLURL, "max_tasks",
	} {
		require.Contains(t, commandOutput, expectedPart)
	}
	require.Equal(t, 2, strings.Count(commandOutput, "Summary of: Try it"), "each session's summary")
	logs, err := filepath.Glob(filepath.Join(env.StateDir(), "logs", "backlog-*.log"))
	require.NoError(t, err)
	logContent, err := os.ReadFile(logs[0])
	require.NoError(t, err)
	require.Equal(t, commandOutput, string(logContent))

	// A task inserted directly above a completed one runs first, and joins the same pull request.
	urgentTaskInserter := strings.NewReplacer("Old news\r\n", "Old news\r\n- [ ] Write urgent.txt\r\n")
	env.pushCommit(env.Maintainer,
		gitea.Change{Files: map[string]string{"BACKLOG.md": urgentTaskInserter.Replace(list)}})
	env.readOutput("backlog", env.repo, "--max-tasks", "1")
	markedDone = strings.Replace(urgentTaskInserter.Replace(markedDone), "[ ] Write urgent", "[x] Write urgent", 1)
	require.Equal(t, markedDone, env.readBacklogFile(backlogBranch))
	require.Equal(t, []string{"Merge main into agent/daily", "Add urgent.txt"}, env.listBacklogSubjects()[2:])
	require.Len(t, env.listPulls(), 1)
	require.Equal(t, 2, strings.Count(env.getPull(1).Body, "| ✅ | "))

	// After a squash merge, an edit of the merged work and a reset, only the reset task and the open task run.
	env.mergePull("1", "squash")
	env.pushCommit(env.Maintainer, gitea.Change{
		Files: map[string]string{"BACKLOG.md": strings.Replace(markedDone, "[!]", "[ ]", 1), "one.txt": "edited\n"},
	})
	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		r.Prompt = strings.Replace(r.Prompt, "Do the | impossible", "Write possible.txt", 1)
		return backlogScript(r)
	})
	env.readOutput("backlog", env.repo)
	require.Equal(t, []string{"Add possible.txt", "Add two.txt"}, env.listBacklogSubjects())
	require.NotContains(t, env.getPull(2).Body, "one.txt")

	env.mergePull("2", "merge")
	require.Contains(t, env.readOutput("backlog", env.repo), "No open tasks are left")
	env.callAPI(env.Maintainer, "DELETE", "/branches/"+backlogBranch, nil, nil)
	require.Contains(t, env.readOutput("backlog", env.repo), "No open tasks are left")
	env.requireNothingPushed()
	require.Len(t, env.listFirstRequests(""), 6)
	require.Len(t, env.listPulls(), 2)
}

func TestBacklog_ReportsWhyRunEnded(t *testing.T) {
	env := newBacklogEnv(t, "")
	pushFile := func(branch, path, content string) {
		env.pushCommit(env.Maintainer, gitea.Change{Branch: branch, Files: map[string]string{path: content}})
	}
	require.Contains(t, env.runCommand(2, "backlog", "shop"), "write owner/name")
	require.Contains(t, env.runCommand(2, "backlog", "other/repo"), "neither forge.repos nor backlogs")
	require.Contains(t, env.runCommand(1, "backlog", env.repo), "there is no BACKLOG.md on main")
	pushFile("main", "BACKLOG.md", "# Nothing yet\n")
	require.Contains(t, env.runCommand(0, "backlog", env.repo), "has no tasks")

	env.pushCommit(env.Maintainer,
		gitea.Change{Files: map[string]string{"BACKLOG.md": "- [ ] Write one.txt\n", "tests/red.sh": "false\n"}})
	commandOutput := env.runCommand(1, "backlog", env.repo)
	require.Contains(t, commandOutput, "the checks fail before any task, on main")
	require.Contains(t, commandOutput, "FAILED tests/red.sh")
	env.requireNothingPushed()

	pushFile(backlogBranch, "README.md", "ours\n")
	pushFile("main", "README.md", "theirs\n")
	require.Contains(t, env.runCommand(1, "backlog", env.repo), "agent/daily conflicts with main in README.md")

	env.Set("backlogs", []object{{"repo": env.repo, "base": backlogBranch, "branch": "main"}})
	require.Contains(t, env.runCommand(2, "backlog", env.repo), "never pushes to")
	require.Empty(t, env.listFirstRequests(""))
}

func TestBacklog_LeavesTaskOpenWhenModelIsDown(t *testing.T) {
	env := newTestEnvOn(t, sharedGitea, map[string]string{"BACKLOG.md": "- [ ] Write one.txt\n"})
	env.model.SetProbe(replyAlways(scripted.Reply{Status: 503}))
	p := env.startCommand("backlog", env.repo)
	t.Parallel() // Called this late so that the run's backoff elapses while other tests run.
	require.Equal(t, 1, p.Wait())
	require.Contains(t, p.Output(), "the model stays unreachable")
	env.requireNothingPushed()
}

func TestBacklog_RepeatsNoSessionAfterKill(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write one.txt\n- [ ] Write two.txt\n- [ ] Write BACKLOG.md\n")
	env.Set("backlogs", []object{{"repo": env.repo, "pull_request": false}})
	secondTurn, releaseScript := blockUntilReleased(
		replyAlways(scripted.CallTool("submit_change", object{"title": "Add two.txt", "summary": "Resumed."})))
	var waitingCount atomic.Int64
	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		switch {
		case !strings.Contains(r.Prompt, "The task:\nWrite two.txt"):
			return backlogScript(r)
		case r.Turn == 0:
			return scripted.CallTool("write_file", object{"path": "two.txt", "content": "before the crash\n"})
		}
		waitingCount.Add(1)
		return secondTurn(r)
	})

	killedProcess := env.startCommand("backlog", env.repo)
	env.waitUntil("the second task's second turn", func() bool { return waitingCount.Load() == 1 })
	require.Contains(t, env.runCommand(1, "backlog", env.repo), "another run of this backlog is in progress")
	killedProcess.Signal(syscall.SIGKILL)
	require.Equal(t, []string{"Add one.txt"}, env.listBacklogSubjects())

	// The base moves between the runs, and a person pushes to the branch during the session.
	env.pushCommit(env.Maintainer, gitea.Change{Files: map[string]string{"news.txt": "news\n"}})
	resumedProcess := env.startCommand("backlog", env.repo)
	env.waitUntil("the session to go on", func() bool { return waitingCount.Load() == 2 })
	env.pushCommit(env.Maintainer, gitea.Change{
		Branch: backlogBranch, Message: "A person's touch", Files: map[string]string{"one.txt": "touched\n"},
	})
	releaseScript()
	require.Zero(t, resumedProcess.Wait())

	require.Equal(t, []string{
		"Add one.txt", "Merge main into agent/daily", "A person's touch", "Add two.txt", "Give up on: Write BACKLOG.md",
	}, env.listBacklogSubjects())
	require.Equal(t, "before the crash", env.runGit("show", backlogBranch+":two.txt"))
	require.Equal(t, "touched", env.runGit("show", backlogBranch+":one.txt"))
	require.Equal(t, "- [x] Write one.txt\n- [x] Write two.txt\n- [!] Write BACKLOG.md\n",
		env.readBacklogFile(backlogBranch))
	require.Contains(t, env.runGit("log", "-1", "--format=%b", backlogBranch), "protected")
	require.Len(t, env.listFirstRequests(""), 4)
	require.EqualValues(t, 2, waitingCount.Load())
	require.Empty(t, env.listPulls())

	backlogRuns, err := env.openStore().ListBacklogRuns(env.ctx, 9)
	require.NoError(t, err)
	require.Len(t, backlogRuns, 2)
	require.Equal(t, []store.Outcome{store.Done, store.Paused},
		[]store.Outcome{backlogRuns[0].Outcome, backlogRuns[1].Outcome})
	require.Len(t, backlogRuns[0].Tasks, 2)
	require.Equal(t, 2, backlogRuns[0].Tasks[0].Usage.Turns)
}

func TestBacklog_SharesWorkerLimit(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write one.txt\n")
	env.Set("workers", 1)
	env.Set("backlogs", []object{{"repo": env.repo, "pull_request": false}})
	blockedScript, releaseScript := blockUntilReleased(defaultScript)
	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		if r.HasTool("submit_proposal") {
			return blockedScript(r)
		}
		return backlogScript(r)
	})
	env.createBugIssue()
	db := env.openStore()
	env.startDaemon()
	env.waitUntil("the issue's session", func() bool { return len(env.listFirstRequests("")) == 1 })
	require.NoError(t, db.RequestBacklog(env.ctx, env.repo, store.NewID()))
	hasLoggedWaits := func(n int) func() bool {
		return func() bool {
			logs, _ := filepath.Glob(filepath.Join(env.StateDir(), "logs", "*.log"))
			var allLogs []byte
			for _, file := range logs {
				log, _ := os.ReadFile(file)
				allLogs = append(allLogs, log...)
			}
			return strings.Count(string(allLogs), "waiting for a free worker") == n
		}
	}
	env.waitUntil("the task to wait", hasLoggedWaits(1))
	env.readOutput("sessions", "cancel", env.getLastSessionID())
	env.waitUntil("the run to end", func() bool {
		heldLeases, err := db.ListHeldLeases(env.ctx, "backlog")
		return err == nil && len(heldLeases) == 0
	})
	require.NoError(t, db.RequestBacklog(env.ctx, env.repo, store.NewID()))
	env.waitUntil("the task to wait again", hasLoggedWaits(2))
	require.Len(t, env.listFirstRequests(""), 1)
	releaseScript()
	env.waitUntil("the task's session", func() bool { return len(env.listFirstRequests("submit_change")) == 1 })
}

func TestBacklog_KeepsUnfinishedTaskOpen(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write one.txt\n- [ ] Write two.txt\n")
	blockedScript, _ := blockUntilReleased(backlogScript)
	env.model.SetScript(blockedScript)
	env.Set("backlogs", []object{{"repo": env.repo, "max_time": "2s"}})
	require.Contains(t, env.readOutput("backlog", env.repo), "max_time")

	env.Set("backlogs", []object{{"repo": env.repo, "pull_request": false}})
	requestCount := len(env.listFirstRequests(""))
	cancelledProcess := env.startCommand("backlog", env.repo)
	env.waitUntil("the session", func() bool { return len(env.listFirstRequests("")) > requestCount })
	backlogRuns, err := env.openStore().ListBacklogRuns(env.ctx, 1)
	require.NoError(t, err)
	env.readOutput("sessions", "cancel", backlogRuns[0].Tasks[0].Session)
	require.Equal(t, 1, cancelledProcess.Wait())
	require.Contains(t, cancelledProcess.Output(), "its task stays open")
	env.requireNothingPushed()

	// The model rate-limits the session once, and the daily limit allows no third session.
	env.model.SetScript(replyInSequence(scripted.Reply{Status: 429, RetryAfter: "600"},
		newChangeReply("Add one.txt", map[string]string{"one.txt": "written\n"})))
	env.Set("limits.daily_sessions", 2)
	require.Contains(t, env.runCommand(1, "backlog", env.repo), "limits.daily_sessions")
	require.Equal(t, "- [x] Write one.txt\n- [ ] Write two.txt\n", env.readBacklogFile(backlogBranch))
}

func TestBacklog_RunsOnSchedule(t *testing.T) {
	env := newBacklogEnv(t, "- [ ] Write one.txt\n- [ ] Write two.txt\n- [ ] Write three.txt\n").withReviewer()
	env.model.SetScript(routeByTool("submit_change", backlogScript))
	// The next scheduled time is 12 hours away, so only a missed one can start a run.
	schedule := time.Now().Add(12 * time.Hour).Format("4 15 * * *")
	env.Set("backlogs", []object{{"repo": env.repo, "schedule": schedule, "max_tasks": 1}})
	db := env.openStore()
	require.NoError(t,
		db.SaveScheduleProgress(env.ctx, "backlog "+env.repo+" "+backlogBranch, schedule, time.Now().AddDate(0, 0, -5)))
	awaitRuns := func(n int) {
		env.waitUntil("the run to end", func() bool {
			backlogRuns, err := db.ListBacklogRuns(env.ctx, 9)
			return err == nil && len(backlogRuns) == n && backlogRuns[0].Outcome == store.Done
		})
	}

	env.startDaemon()
	awaitRuns(1)
	env.waitUntil("a review", func() bool {
		reviews, _ := env.Maintainer.ListReviews(env.ctx, env.repo, 1)
		return len(reviews) > 0
	})
	require.Equal(t, []string{"Add one.txt"}, env.listBacklogSubjects())

	require.NoError(t, db.RequestBacklog(env.ctx, env.repo, store.NewID()))
	awaitRuns(2)
	require.Equal(t, []string{"Add one.txt", "Add two.txt"}, env.listBacklogSubjects())
}
