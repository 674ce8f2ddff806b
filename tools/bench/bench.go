package main

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/product"
	"samovar/internal/testkit/scripted"
	"samovar/internal/text"
)

const (
	webhookSecret = "the-benchmark's-webhook-secret"
	// waitTimeout bounds every wait.
	waitTimeout = 10 * time.Minute
	// workers is Samovar's default, and so the baseline's parallelism too.
	workers = 2
)

type object = map[string]any

// bench is the environment of one case.
type bench struct {
	options
	*gitea.Server
	ctx      context.Context
	dir      string
	recorder *requestRecorder
	model    *scripted.Server
	cleanups []func()
}

func run(ctx context.Context, o options, c benchCase) error {
	b := &bench{options: o, ctx: ctx}
	defer func() {
		for _, runCleanup := range slices.Backward(b.cleanups) {
			runCleanup()
		}
	}()
	return runRecovering(func() {
		b.dir = must(os.MkdirTemp("", "samovar-bench-"))
		b.addCleanup(func() { _ = os.RemoveAll(b.dir) })
		b.Server = must(gitea.Start(ctx, gitea.Options{}))
		b.addCleanup(b.Close)
		b.recorder = newRequestRecorder(b.URL)
		b.addCleanup(b.recorder.Close)
		b.model = scripted.Start(b.runScript)
		b.addCleanup(b.model.Close)
		c.measure(b)
	})
}

func (b *bench) addCleanup(runCleanup func()) { b.cleanups = append(b.cleanups, runCleanup) }

func (b *bench) createTempDir() string { return must(os.MkdirTemp(b.dir, "")) }

// runConcurrently calls f for 0 to n-1, a few at a time.
func runConcurrently(n, parallel int, f func(i int)) {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(parallel)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return runRecovering(func() { f(i) }) })
	}
	abortOnError(group.Wait())
}

func (b *bench) createRepo(name string, files map[string]string, extraAccounts ...*gitea.Account) string {
	return must(b.CreateRepo(b.ctx, gitea.Repo{Name: name, Files: files, Writers: append(extraAccounts, b.Bot)}))
}

func (b *bench) createIssue(repo string) int64 {
	return must(b.Maintainer.CreateIssue(b.ctx, repo, issueTitle, issueBody)).Number
}

func (b *bench) postComment(repo string, number int64, body string) {
	must(b.Maintainer.CreateComment(b.ctx, repo, number, body))
}

// newInstallation returns an installation with the default engine and sandbox. It polls only once, so that a webhook
// determines when it sees a change.
func (b *bench) newInstallation() *product.Install {
	in := &product.Install{Binary: b.samovar, Home: b.createTempDir(), Config: object{
		"forge":         object{"url": b.recorder.URL, "poll_interval": "1h", "webhook_secret": webhookSecret},
		"personalities": object{"implementer": object{"token": b.Bot.Token}},
		"approval":      object{"approvers": []string{b.Maintainer.Login}},
		"limits":        object{"daily_sessions": 100_000, "thread_daily_sessions": 1000, "daily_usd": 100_000},
		"listen":        "127.0.0.1:0",
	}}
	in.Set("model", object{"provider": "anthropic", "base_url": b.model.URL, "name": modelName, "api_key": modelKey})
	return in
}

// runCommand runs samovar, requires exit status 0, and returns its output.
func (b *bench) runCommand(in *product.Install, args ...string) string {
	p := must(in.Start(b.ctx, args...))
	abortUnless(p.Wait() == 0, "samovar %s: %s", strings.Join(args, " "), text.TruncateMiddle(p.Output(), 2000))
	return p.Stdout.String()
}

// daemon is a running `samovar run`.
type daemon struct {
	*product.Process
	// link signs a browser in, and address is where the daemon listens.
	link, address string
}

// startDaemon returns when the daemon has made its first poll.
func (b *bench) startDaemon(in *product.Install) *daemon {
	startedAt := time.Now()
	d := &daemon{Process: must(in.Start(b.ctx, "run"))}
	b.addCleanup(d.stop)
	b.waitForExchange(d, startedAt, 1, isPoll)
	d.link = strings.TrimSpace(b.runCommand(in, "dashboard"))
	d.address = "http://" + must(url.Parse(d.link)).Host
	return d
}

func (d *daemon) stop() { d.Signal(syscall.SIGTERM) }

func (d *daemon) pid() int { return d.Cmd.Process.Pid }

// sendWebhook sends the webhook that Gitea would.
func (d *daemon) sendWebhook(repo string, number int64) {
	body := fmt.Appendf(nil, `{"repository":{"full_name":%q},"issue":{"number":%d}}`, repo, number)
	mac := hmac.New(sha256.New, []byte(webhookSecret))
	mac.Write(body)
	req := must(http.NewRequest(http.MethodPost, d.address+"/webhook", bytes.NewReader(body)))
	req.Header.Set("X-Gitea-Signature", hex.EncodeToString(mac.Sum(nil)))
	resp := must(http.DefaultClient.Do(req))
	defer resp.Body.Close()
	abortUnless(resp.StatusCode == http.StatusAccepted, "the webhook returned %s", resp.Status)
}

// waitUntil polls condition. No figure depends on the polling interval.
func (b *bench) waitUntil(d *daemon, description string, condition func() bool) {
	for deadline := time.Now().Add(waitTimeout); !condition(); {
		select {
		case <-d.Done():
			deadline = time.Time{}
		case <-time.After(50 * time.Millisecond):
		}
		abortUnless(time.Now().Before(deadline), "waited in vain for %s:\n%s", description,
			text.TruncateMiddle(d.Output(), 2000))
	}
}

// waitUntilIdle waits until Gitea and Samovar have finished what the last step left them to do in the background.
func (b *bench) waitUntilIdle() {
	const window = 200 * time.Millisecond
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		abortOnError(b.ctx.Err())
		cpuTimeBefore := readCPUTime(listDescendants(os.Getpid()))
		time.Sleep(window)
		if allProcesses := listDescendants(os.Getpid()); readCPUTime(allProcesses)-cpuTimeBefore <= clockTickDuration &&
			!slices.ContainsFunc(allProcesses, process.isBusy) {
			return
		}
	}
}
