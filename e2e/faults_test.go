package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/faults"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
)

// startForgeProxy puts a fault-injecting proxy between Samovar and the forge.
func (env *testEnv) startForgeProxy() *faults.Proxy {
	proxy := env.startFaultProxy(env.URL)
	env.Set("forge.url", proxy.URL)
	return proxy
}

// scriptTwoTurnFix writes the fix in one turn, and submits it in a second that waits for release.
func (env *testEnv) scriptTwoTurnFix() (secondTurns func() int64, releaseScript func()) {
	lastIndex := len(fixReply.Calls) - 1
	blockedScript, releaseScript := blockUntilReleased(replyAlways(scripted.Reply{Calls: fixReply.Calls[lastIndex:]}))
	var count atomic.Int64
	env.model.SetScript(routeByTool("submit_change", func(r scripted.Request) scripted.Reply {
		if r.Turn == 0 {
			return scripted.Reply{Calls: fixReply.Calls[:lastIndex]}
		}
		count.Add(1)
		return blockedScript(r)
	}))
	return count.Load, releaseScript
}

func TestFaults_KilledSessionResumesOnce(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	secondTurns, releaseScript := env.scriptTwoTurnFix()
	issue := env.createBugIssue()
	killedDaemon := env.startDaemon()
	env.waitUntil("the second turn", func() bool { return secondTurns() == 1 })
	require.Positive(t, countSandboxProcesses(env.Home))
	killedDaemon.Signal(syscall.SIGKILL)
	env.waitUntil("the sandboxes to end", func() bool { return countSandboxProcesses(env.Home) == 0 })

	// Without its mirror, and with a new base commit, this is equivalent to another machine.
	require.NoError(t, os.RemoveAll(filepath.Join(env.StateDir(), "mirrors")))
	env.pushCommit(env.Maintainer, newFileChange("NEWS.md", "News.\n"))
	restartedAt := time.Now()
	env.startDaemon()
	concurrentRun := env.startCommand("run", "--once")
	env.waitUntil("the session to go on", func() bool { return secondTurns() == 2 })
	t.Logf("the session went on %s after the restart", time.Since(restartedAt).Round(10*time.Millisecond))
	releaseScript()
	require.Zero(t, concurrentRun.Wait())
	env.requireCommentKinds(issue, "pr_ready")
	require.Equal(t, strings.TrimSpace(fixedTotal), env.runGit("show", bugBranch+":total.sh"))
	require.Len(t, env.model.Requests(), 3)
}

func TestFaults_LateDuplicateWritesAreDeleted(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	env.Set("approval.required", false)
	env.Set("review.max_rounds", 0)
	env.model.SetScript(routeByTool("submit_review",
		replyAlways(newReviewReply("request_changes", object{"path": "total.sh", "line": 2, "body": "Why?"}))))
	writesReleased := make(chan struct{})
	releaseWrites := sync.OnceFunc(func() { close(writesReleased) })
	var delayedKinds sync.Map
	var landedCount atomic.Int64
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		if kind := classifyWrite(c); kind == "pr_ready" || kind == "reviews" || kind == "pulls" || kind == "push" {
			if _, retry := delayedKinds.LoadOrStore(kind, true); !retry {
				faults.ForwardAfterTimeout(func() { <-writesReleased })(c)
				landedCount.Add(1)
				return
			}
		}
		faults.PassThrough(c)
	})
	t.Cleanup(releaseWrites)
	issue := env.createBugIssue()
	env.runOnce()
	pull := env.getLastBotComment(issue).Pull
	releaseWrites()
	env.waitUntil("the late writes", func() bool { return landedCount.Load() == 4 })
	env.requireCommentKinds(issue, "pr_ready pr_ready")
	reviews := func() []forge.Review {
		reviews, err := env.Maintainer.ListReviews(env.ctx, env.repo, pull)
		require.NoError(t, err)
		return reviews
	}
	require.Len(t, reviews(), 2)

	env.runOnce()
	env.requireCommentKinds(issue, "pr_ready")
	require.Len(t, env.listPulls(), 1)
	events, err := env.Maintainer.ListTimeline(env.ctx, env.repo, pull)
	require.NoError(t, err)
	require.NotZero(t, events[0].ID, "the deleted comment's reference leaves no empty row")
	remainingReviews := reviews()
	require.Len(t, remainingReviews, 1)
	require.Equal(t, []any{1, false}, []any{remainingReviews[0].Comments, remainingReviews[0].Dismissed})
	require.Len(t, env.listFirstRequests(""), 2)
}

func TestFaults_DuplicatePullIsClosed(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	_, pull := env.deliverPull()
	// The forge admits a duplicate only in a race, so this one has another base.
	env.callAPI(env.Maintainer, "POST", "/branches", object{"new_branch_name": "other"}, nil)
	duplicate, err := env.Bot.CreatePull(env.ctx, env.repo, forge.NewPull{
		Head: bugBranch, Base: "other", Title: "WIP: Duplicate", Body: env.getPull(pull).Body,
	})
	require.NoError(t, err)
	env.runOnce()
	require.Equal(t, []forge.State{forge.Open, forge.Closed}, []forge.State{
		env.getPull(pull).State, env.getPull(duplicate.Number).State,
	})
	require.Contains(t, env.getPull(duplicate.Number).Body, fmt.Sprint("continues in #", pull))
	require.Len(t, env.listFirstRequests("submit_review"), 1)
}

func TestFaults_RevokedTokenIsLoggedOnceAndFailsNoIssue(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	revocableAccount, err := env.Bot.WithScopes(env.ctx, gitea.BotScopes)
	require.NoError(t, err)
	env.Set("personalities.implementer.token", revocableAccount.Token)
	proxy := env.startForgeProxy()
	secondTurns, releaseScript := env.scriptTwoTurnFix()
	issue := env.createBugIssue()
	daemon := env.startDaemon()
	env.waitUntil("the session", func() bool { return secondTurns() == 1 })

	require.NoError(t, revocableAccount.RevokeToken(env.ctx))
	releaseScript()
	env.waitUntil("the session to end", func() bool { return strings.Contains(daemon.Output(), "session ended") })
	callCountBefore := proxy.CallCount()
	time.Sleep(3 * time.Second)
	require.Less(t, proxy.CallCount()-callCountBefore, int64(20), "it backs off")
	daemon.Signal(syscall.SIGTERM)
	require.Contains(t, daemon.Output(), "rejected the token")
	require.Contains(t, daemon.Output(), "personalities.implementer")
	require.Equal(t, 1, strings.Count(daemon.Output(), "polling failed"))

	// The earlier authentication errors must not count toward the step's attempts.
	env.Set("personalities.implementer.token", env.Bot.Token)
	var hasRefused atomic.Bool
	proxy.SetFault(func(c *faults.Call) {
		if classifyWrite(c) == "pulls" && !hasRefused.Swap(true) {
			c.URL.Path = strings.Replace(c.URL.Path, "/pulls", "/branch_protections", 1)
		}
		faults.PassThrough(c)
	})
	env.runOnce()
	env.requireCommentKinds(issue, "pr_ready")
	require.Len(t, env.model.Requests(), 2)
}

func TestFaults_DeletedThreadStopsSession(t *testing.T) {
	env := newTestEnv(t)
	deletedRepo := *env
	deletedRepo.repo = env.createRepo(gitea.Repo{Files: shopFiles})
	env.Set("forge.repos", []string{env.repo, deletedRepo.repo})
	env.Set("workers", 3)
	_, pull := env.deliverPull()
	blockedScript, _ := blockUntilReleased(defaultScript)
	env.model.SetScript(blockedScript)
	env.postComment(env.Author, pull, "Please say more.")
	issue := env.createBugIssue()
	deletedRepo.createBugIssue()
	runProcess := env.startCommand("run", "--once")
	env.waitUntil("three sessions", func() bool { return len(env.listFirstRequests("")) == 4 })

	env.callAPI(env.Maintainer, "DELETE", fmt.Sprint("/issues/", issue), nil, nil)
	env.callAPI(env.Maintainer, "DELETE", "/branches/"+bugBranch, nil, nil)
	deletedRepo.callAPI(env.Maintainer, "DELETE", "", nil, nil)
	require.Zero(t, runProcess.Wait())
	require.Equal(t, 3, strings.Count(env.readOutput("sessions", "list"), "cancelled"))
	env.requireNothingPushed()
}

func TestFaults_ClockSkewHidesNoIssue(t *testing.T) {
	env := newTestEnv(t)
	// Every date from the forge is a year behind this machine's clock.
	now := time.Now().UTC()
	yearAgo := now.AddDate(-1, 0, 0)
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		answer := c.Forward()
		answer.Header().Set("Date", yearAgo.Format(http.TimeFormat))
		if strings.Contains(c.URL.Path, "/api/") {
			shiftedBody := strings.ReplaceAll(answer.Body.String(), now.Format(`_at":"2006`),
				yearAgo.Format(`_at":"2006`))
			answer.Body.Reset()
			answer.Body.WriteString(shiftedBody)
		}
		c.Reply(answer)
	})
	issue := env.createBugIssue()
	env.runOnce()
	env.requireCommentKinds(issue, "proposal")
}

func TestFaults_SlowThreadBlocksNoOther(t *testing.T) {
	env := newTestEnv(t)
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		if strings.HasSuffix(c.URL.Path, "/issues/1/timeline") {
			<-c.Context().Done()
		}
		faults.PassThrough(c)
	})
	env.createBugIssue()
	issue := env.createBugIssue()
	daemon := env.startDaemon()
	env.waitForCommentKinds(issue, "proposal")
	require.NotContains(t, daemon.Output(), "will try again", "the slow read has not yet timed out")
}

func TestFaults_FullDiskOnlyDelaysWork(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	secondTurns, releaseScript := env.scriptTwoTurnFix()
	issue := env.createBugIssue()

	// The daemon gets a small disk of its own, in a mount namespace that ends with it.
	require.NoError(t, os.MkdirAll(env.StateDir(), 0o700))
	unshare, err := exec.LookPath("unshare")
	require.NoError(t, err)
	env.Binary = unshare
	daemon := env.startCommand("--map-root-user", "--mount", "sh", "-c",
		`mount -t tmpfs -o size=48m tmpfs "$1" && exec "$0" run`, binary, env.StateDir())
	env.waitUntil("the second turn", func() bool { return secondTurns() == 1 })
	disk := fmt.Sprint("/proc/", daemon.Cmd.Process.Pid, "/root", env.StateDir())
	filler := filepath.Join(disk, "ballast")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 48<<20), 0o600), syscall.ENOSPC)
	releaseScript()
	env.waitUntil("the complaint", func() bool {
		output := strings.ToLower(daemon.Output())
		return strings.Contains(output, "no space left") || strings.Contains(output, "disk is full")
	})
	time.Sleep(2 * time.Second) // Long enough for a non-transient error to exhaust its attempts.
	require.NoError(t, os.Remove(filler))
	env.waitUntil("an answer", func() bool { return env.listCommentKinds(issue) != "" })
	env.requireCommentKinds(issue, "pr_ready")
	require.Equal(t, strings.TrimSpace(fixedTotal), env.runGit("show", bugBranch+":total.sh"))
}

func TestFaults_TransientRejectionLosesNoResult(t *testing.T) {
	env := newTestEnv(t)
	env.Set("approval.required", false)
	var isRefusing atomic.Bool
	var lookupCount atomic.Int64
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		if !isRefusing.Load() {
			faults.PassThrough(c)
			return
		}
		if strings.HasSuffix(c.URL.Path, "/repos/"+env.repo) {
			lookupCount.Add(1)
		}
		c.Reply(&httptest.ResponseRecorder{
			Code: http.StatusForbidden, Body: bytes.NewBufferString(`{"message": "Change your password"}`),
		})
	})
	secondTurns, releaseScript := env.scriptTwoTurnFix()
	issue := env.createBugIssue()
	env.startDaemon()
	env.waitUntil("the session", func() bool { return secondTurns() == 1 })
	isRefusing.Store(true)
	releaseScript()
	env.waitUntil("the repository to be refused twice", func() bool { return lookupCount.Load() >= 2 })
	isRefusing.Store(false)
	env.waitForCommentKinds(issue, "pr_ready")
	require.Len(t, env.model.Requests(), 2)
}

func TestFaults_RepositoryNameCaseKeepsOneThread(t *testing.T) {
	env := newTestEnv(t)
	blockedScript, releaseScript := blockUntilReleased(replyAlways(fixReply))
	env.model.SetScript(routeByTool("submit_change", blockedScript))
	issue := env.createBugIssue()
	env.runOnce()
	env.postComment(env.Maintainer, issue, "/approve")
	runProcess := env.startCommand("run", "--once")
	env.waitUntil("the session", func() bool { return len(env.listFirstRequests("submit_change")) == 1 })
	owner, name, _ := strings.Cut(env.repo, "/")
	env.callAPI(env.Maintainer, "PATCH", "", object{"name": strings.ToUpper(name)}, nil)
	env.waitUntil("it to give way", func() bool {
		return env.listFirstRequests("submit_change")[0].Context.Err() != nil
	})
	releaseScript()
	require.Zero(t, runProcess.Wait())
	env.requireCommentKinds(issue, "proposal pr_ready")
	openThreads, err := env.openStore().ListOpenThreads(env.ctx)
	require.NoError(t, err)
	require.Len(t, openThreads, 2)
	for _, row := range openThreads {
		require.Equal(t, owner+"/"+strings.ToUpper(name), row.Repo)
	}
}

func TestFaults_RecreatedRepositoryInheritsNoState(t *testing.T) {
	env := newTestEnv(t, map[string]string{"private.txt": "Of the first repository."})
	env.model.SetScript(scripted.Steps(scripted.CallTool("shell",
		object{"command": "git cat-file --batch-all-objects --batch | grep -ac 'Of the first'"}), proposalReply))
	env.startDaemon()
	env.waitForCommentKinds(env.createBugIssue(), "proposal")
	require.Contains(t, env.model.Requests()[1].LastResult(), "1\n")
	env.callAPI(env.Maintainer, "DELETE", "", nil, nil)
	_, err := env.CreateRepo(env.ctx, gitea.Repo{Name: path.Base(env.repo), Files: shopFiles})
	require.NoError(t, err)
	issue := env.createBugIssue()
	env.waitUntil("an answer", func() bool { return env.listCommentKinds(issue) != "" })
	env.requireCommentKinds(issue, "proposal")
	require.Contains(t, env.model.Requests()[3].LastResult(), "0\n")
}
