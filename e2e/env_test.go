// Package e2e tests the built program against real Gitea, git and bubblewrap. Only the model is scripted.
package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/product"
	"samovar/internal/testkit/scripted"
	"samovar/internal/thread"
)

// waitTimeout bounds every wait. It is long because parallel tests share few cores.
const waitTimeout = 2 * time.Minute

var (
	binary      string
	sharedGitea *gitea.Server
	repoCount   atomic.Int64
)

func TestMain(m *testing.M) {
	var err error
	if binary, err = product.Build(context.Background(), true); err == nil {
		sharedGitea, err = gitea.Start(context.Background(), gitea.Options{})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	sharedGitea.Close()
	os.Exit(status)
}

// testEnv is one test's repository, model and installation. The maintainer approves, and the author is allowed.
type testEnv struct {
	*gitea.Server
	*product.Install
	t     *testing.T
	ctx   context.Context
	repo  string
	model *scripted.Server
}

// newTestEnv makes a repository on the shared server from the shop's files and these; "" leaves a file out.
func newTestEnv(t *testing.T, files ...map[string]string) *testEnv {
	t.Helper()
	t.Parallel()
	return newTestEnvOn(t, sharedGitea, files...)
}

func newTestEnvOn(t *testing.T, server *gitea.Server, files ...map[string]string) *testEnv {
	t.Helper()
	env := &testEnv{
		Server: server, t: t, ctx: t.Context(), model: scripted.Start(defaultScript),
		Install: &product.Install{Binary: binary, Home: t.TempDir()},
	}
	t.Cleanup(func() {
		env.model.Close()
		require.Empty(t, env.model.TakeViolations())
	})
	content := maps.Clone(shopFiles)
	for _, extraFiles := range files {
		maps.Copy(content, extraFiles)
	}
	maps.DeleteFunc(content, func(_, text string) bool { return text == "" })
	env.repo = env.createRepo(gitea.Repo{Files: content})
	env.Config = map[string]any{
		"forge":           map[string]any{"url": server.URL, "repos": []string{env.repo}, "poll_interval": "300ms"},
		"personalities":   map[string]any{"implementer": map[string]any{"token": server.Bot.Token}},
		"allowed_authors": []string{server.Author.Login},
		"approval":        map[string]any{"approvers": []string{server.Maintainer.Login}},
		"model": map[string]any{
			"provider": "openai", "base_url": env.model.URL + "/v1", "name": "scripted", "api_key": modelKey,
		},
		"listen": "127.0.0.1:0",
	}
	return env
}

const modelKey = "key-of-the-scripted-model"

// createRepo creates a repository that is deleted when the test ends, so that searches stay small.
func (env *testEnv) createRepo(r gitea.Repo) string {
	env.t.Helper()
	r.Name = fmt.Sprint("shop", repoCount.Add(1))
	name, err := env.CreateRepo(env.ctx, r)
	require.NoError(env.t, err)
	env.t.Cleanup(func() { _ = env.Admin.CallAPI(context.Background(), "DELETE", "/repos/"+name, nil, nil) })
	return name
}

func (env *testEnv) withReviewer() *testEnv {
	env.Set("personalities.reviewer.token", env.Reviewer.Token)
	return env
}

// startCommand runs a command in the background. Its output is logged if the test fails.
func (env *testEnv) startCommand(args ...string) *product.Process {
	env.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*waitTimeout)
	p, err := env.Start(ctx, args...)
	require.NoError(env.t, err)
	env.t.Cleanup(func() {
		p.Signal(syscall.SIGTERM)
		cancel()
		if strings.Contains(p.Output(), "DATA RACE") {
			env.t.Error("the race detector stopped samovar")
		}
		if env.t.Failed() {
			env.t.Logf("samovar %s:\n%s", strings.Join(args, " "), p.Output())
		}
	})
	return p
}

// runCommand runs a command to its end, checks its exit status, and returns all that it printed.
func (env *testEnv) runCommand(status int, args ...string) string {
	env.t.Helper()
	p := env.startCommand(args...)
	require.Equal(env.t, status, p.Wait(), "exit status of samovar %s", strings.Join(args, " "))
	return p.Output()
}

// readOutput runs a command that must succeed, and returns its standard output.
func (env *testEnv) readOutput(args ...string) string {
	env.t.Helper()
	p := env.startCommand(args...)
	require.Zero(env.t, p.Wait(), "exit status of samovar %s", strings.Join(args, " "))
	return p.Stdout.String()
}

func (env *testEnv) runOnce() string {
	env.t.Helper()
	return env.runCommand(0, "run", "--once")
}

func (env *testEnv) startDaemon() *product.Process {
	env.t.Helper()
	return env.startCommand("run")
}

func (env *testEnv) waitUntil(description string, condition func() bool) {
	env.t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(100 * time.Millisecond) {
		require.True(env.t, time.Now().Before(deadline), "waited in vain for %s", description)
	}
}

// callAPI calls a path under the repository.
func (env *testEnv) callAPI(as *gitea.Account, method, path string, in, out any) {
	env.t.Helper()
	require.NoError(env.t, as.CallAPI(env.ctx, method, "/repos/"+env.repo+path, in, out))
}

type object = map[string]any

func (env *testEnv) createIssue(by *gitea.Account, title, body string) int64 {
	env.t.Helper()
	issue, err := by.CreateIssue(env.ctx, env.repo, title, body)
	require.NoError(env.t, err)
	return issue.Number
}

// createBugIssue files the issue that the scripted agent knows how to fix.
func (env *testEnv) createBugIssue() int64 {
	env.t.Helper()
	return env.createIssue(env.Author, "The total is wrong", "The total of 2 and 3 should be 5, but the shop shows -1.")
}

const bugBranch = "samovar/issue-1-the-total-is-wrong"

func (env *testEnv) postComment(by *gitea.Account, number int64, body string) int64 {
	env.t.Helper()
	comment, err := by.CreateComment(env.ctx, env.repo, number, body)
	require.NoError(env.t, err)
	return comment.ID
}

func (env *testEnv) pushCommit(by *gitea.Account, change gitea.Change) string {
	env.t.Helper()
	commit, err := by.PushCommit(env.ctx, env.repo, change)
	require.NoError(env.t, err)
	return commit
}

// botComment is a comment with a marker.
type botComment struct {
	thread.Marker
	forge.Comment
}

func (env *testEnv) listBotComments(number int64) []botComment {
	env.t.Helper()
	comments, err := env.Maintainer.ListComments(env.ctx, env.repo, number)
	require.NoError(env.t, err)
	var notes []botComment
	for _, c := range comments {
		if m, _, ok := thread.ParseMarker(c.Body); ok && (c.User.ID == env.Bot.ID || c.User.ID == env.Reviewer.ID) {
			notes = append(notes, botComment{m, c})
		}
	}
	return notes
}

// listCommentKinds lists the kinds of Samovar's comments on a thread; a notice goes by its step.
func (env *testEnv) listCommentKinds(number int64) string {
	env.t.Helper()
	var kinds []string
	for _, n := range env.listBotComments(number) {
		if n.Kind == thread.MarkerNotice {
			n.Kind = thread.MarkerKind(n.Step)
		}
		kinds = append(kinds, string(n.Kind))
	}
	return strings.Join(kinds, " ")
}

func (env *testEnv) requireCommentKinds(number int64, expected string) {
	env.t.Helper()
	require.Equal(env.t, expected, env.listCommentKinds(number), "%v", env.listBotComments(number))
}

func (env *testEnv) waitForCommentKinds(number int64, expected string) {
	env.t.Helper()
	env.waitUntil(fmt.Sprintf("#%d to read %q", number, expected), func() bool {
		return env.listCommentKinds(number) == expected
	})
}

func (env *testEnv) getLastBotComment(number int64) botComment {
	env.t.Helper()
	comments := env.listBotComments(number)
	require.NotEmpty(env.t, comments)
	return comments[len(comments)-1]
}

func (env *testEnv) listPulls() []forge.Pull {
	env.t.Helper()
	pulls, err := env.Maintainer.ListPulls(env.ctx, env.repo, forge.All)
	require.NoError(env.t, err)
	return pulls
}

func (env *testEnv) getPull(number int64) forge.Pull {
	env.t.Helper()
	pull, err := env.Maintainer.GetPull(env.ctx, env.repo, number)
	require.NoError(env.t, err)
	return pull
}

// runGit reads the server's own copy of the repository.
func (env *testEnv) runGit(args ...string) string {
	env.t.Helper()
	out, err := env.RunGit(env.ctx, env.repo, args...)
	require.NoError(env.t, err)
	return out
}

func (env *testEnv) requireNothingPushed() {
	env.t.Helper()
	require.Equal(env.t, "main", env.runGit("for-each-ref", "--format=%(refname:short)", "refs/heads"))
}

// deliverPull takes the bug to its pull request without an approval, and returns both numbers.
func (env *testEnv) deliverPull() (issue, pull int64) {
	env.t.Helper()
	env.Set("approval.required", false)
	issue = env.createBugIssue()
	env.runOnce()
	env.requireCommentKinds(issue, "pr_ready")
	return issue, env.getLastBotComment(issue).Pull
}

// listFirstRequests returns the first request of each session that was offered a tool, or of every session for "".
func (env *testEnv) listFirstRequests(tool string) []scripted.Request {
	var firstRequests []scripted.Request
	for _, r := range env.model.Requests() {
		if r.Turn == 0 && (tool == "" || r.HasTool(tool)) {
			firstRequests = append(firstRequests, r)
		}
	}
	return firstRequests
}

func (env *testEnv) getLastPrompt(tool string) string {
	env.t.Helper()
	sessions := env.listFirstRequests(tool)
	require.NotEmpty(env.t, sessions)
	return sessions[len(sessions)-1].Prompt
}
