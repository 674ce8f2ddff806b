package main

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"samovar/internal/config"
	"samovar/internal/forge"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/backends"
	"samovar/internal/testkit/gitea"
)

const (
	recipePropose = "Propose a fix for this issue."
	recipeFix     = "Fix this issue."
)

// referenceRunner does Samovar's job in one of the two ways that it is compared with.
type referenceRunner struct {
	*bench
	client    *gitea.Client
	repo, dir string
	// cpuTime is that of the programs which it has run.
	cpuTime time.Duration
}

func (b *bench) newReferenceRunner(repo string) *referenceRunner {
	return &referenceRunner{
		bench: b, client: gitea.NewClient(b.recorder.URL, b.Bot.Token), repo: repo, dir: b.createTempDir(),
	}
}

// runGit sends the token with its first request, as Samovar does, which saves a 401 response.
func (r *referenceRunner) runGit(stdin string, args ...string) {
	cmd := exec.CommandContext(r.ctx, "git", append([]string{
		"-c", "http.extraHeader=Authorization: token " + r.Bot.Token, "-c", "user.name=bot", "-c",
		"user.email=bot@example.com", "-c", "maintenance.auto=false",
	}, args...)...)
	cmd.Dir, cmd.Stdin = r.dir, strings.NewReader(stdin)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
	}
	out, err := cmd.CombinedOutput()
	abortUnless(err == nil, "git %s: %v: %s", args[0], err, out)
	r.cpuTime += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func (r *referenceRunner) clone(options ...string) {
	r.runGit("", append(append([]string{"clone", "--quiet"}, options...), r.recorder.URL+"/"+r.repo+".git", ".")...)
}

func (r *referenceRunner) readThread(number int64) string {
	issue := must(r.client.GetIssue(r.ctx, r.repo, number))
	must(r.client.ListComments(r.ctx, r.repo, number))
	return issue.Title + "\n\n" + issue.Body
}

func (r *referenceRunner) openPull(commit, branch string, number int64) {
	r.runGit("", "push", "--quiet", "origin", commit+":refs/heads/"+branch)
	must(r.client.CreatePull(r.ctx, r.repo, forge.NewPull{
		Head: branch, Base: "main", Title: "WIP: Add the prices", Body: fmt.Sprint("Closes #", number),
	}))
}

// newBaselineRunner returns a runner that has already cloned the repository.
func (b *bench) newBaselineRunner(repo string) *referenceRunner {
	r := b.newReferenceRunner(repo)
	r.clone("--bare")
	return r
}

// timeBaseline makes only the calls that cannot be avoided between an approval and its pull request.
// It has no checkout, agent or check.
func (r *referenceRunner) timeBaseline(number int64) {
	r.readThread(number)
	r.runGit("", "fetch", "--quiet", "origin", "+main:main")
	branch, content := fmt.Sprint("baseline-", number), generateFixedScript()
	r.runGit(fmt.Sprintf("commit refs/heads/%s\ncommitter bot <bot@example.com> %d +0000\ndata 3\nFix\n"+
		"from refs/heads/main^0\nM 644 inline total.sh\ndata %d\n%s\n",
		branch, time.Now().Unix(), len(content), content), "fast-import", "--quiet")
	r.openPull(branch, branch, number)
}

// timeRecipe takes an issue to its pull request in the usual way: for each step a fresh clone, and Claude Code with its
// defaults.
func (b *bench) timeRecipe(repo string) (o issueTimings) {
	number := b.createIssue(repo)
	o.proposal, o.cpuTime = b.timeRecipeStep(repo, number, recipePropose, func(r *referenceRunner, answer string) {
		must(r.client.CreateComment(r.ctx, repo, number, answer))
	})
	var cpu time.Duration
	o.pull, cpu = b.timeRecipeStep(repo, number, recipeFix, func(r *referenceRunner, _ string) {
		r.runGit("", "commit", "--quiet", "--all", "--message", "Add the prices")
		r.openPull("HEAD", fmt.Sprint("recipe-", number), number)
	})
	o.cpuTime += cpu
	return o
}

// timeRecipeStep runs Claude Code in a sandbox with an empty home directory, a dummy key and no network but the model.
// The time excludes the sandbox and the removal of the clone.
func (b *bench) timeRecipeStep(
	repo string, number int64, order string, publishAnswer func(r *referenceRunner, answer string),
) (duration, cpu time.Duration) {
	r := b.newReferenceRunner(repo)
	defer os.RemoveAll(r.dir)
	claude := must(filepath.EvalSymlinks(filepath.Join(b.clis, "claude")))
	settings := config.Sandbox{Kind: "bubblewrap", Mounts: []string{claude}}
	backend := must(backends.New(backends.Options{StateDir: b.createTempDir()}).Select(b.ctx, settings))
	instance := must(sandbox.Open(b.ctx, backend, sandbox.Spec{
		Settings: settings, Mounts: []sandbox.Mount{{Source: r.dir, Target: sandbox.Workdir, Mode: sandbox.Writable}},
	}))
	defer instance.Close()
	port := must(instance.Listen(b.ctx))
	relay := &http.Server{Handler: httputil.NewSingleHostReverseProxy(must(url.Parse(b.model.URL)))}
	defer relay.Close()
	go func() { _ = relay.Serve(port) }()

	b.waitUntilIdle()
	startedAt := time.Now()
	thread := r.readThread(number)
	r.clone()
	var answer, stderr strings.Builder
	exit := must(instance.Run(b.ctx, sandbox.Command{
		Args: []string{
			"bash", "-c", `TIMEFORMAT='%U %S'; time "$0" --print --dangerously-skip-permissions 2>&1`,
			sandbox.MapHostPath(claude),
		},
		Env: []string{
			"ANTHROPIC_BASE_URL=http://" + port.Addr().String(), "ANTHROPIC_API_KEY=" + modelKey, "IS_SANDBOX=1",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1",
		},
		Stdin: strings.NewReader(order + "\n\n" + thread), Stdout: &answer, Stderr: &stderr,
	}))
	abortUnless(exit == 0, "claude ended with status %d: %s%s", exit, &answer, &stderr)
	publishAnswer(r, answer.String())
	duration = time.Since(startedAt)
	b.printTrace("recipe: "+order, startedAt)

	var user, system float64
	must(fmt.Sscan(stderr.String(), &user, &system))
	return duration, r.cpuTime + time.Duration((user+system)*float64(time.Second))
}
