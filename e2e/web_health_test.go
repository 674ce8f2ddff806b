package e2e

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/product"
)

// startNotifySocket listens on a socket like systemd's notification socket, and returns the messages that it receives.
func (env *testEnv) startNotifySocket() *product.Buffer {
	// A socket's path must be short.
	dir, err := os.MkdirTemp("", "notify")
	require.NoError(env.t, err)
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "socket")})
	require.NoError(env.t, err)
	env.t.Cleanup(func() { _, _ = socket.Close(), os.RemoveAll(dir) })
	env.Env = append(env.Env, "NOTIFY_SOCKET="+socket.LocalAddr().String(), "JOURNAL_STREAM=8:1")
	var failureComment product.Buffer
	go func() {
		for message := make([]byte, 4096); ; {
			n, err := socket.Read(message)
			if err != nil {
				return
			}
			_, _ = failureComment.Write(message[:n])
		}
	}()
	return &failureComment
}

func TestHealth_FollowsForgeAvailability(t *testing.T) {
	env := newTestEnv(t)
	var isDown atomic.Bool
	target, err := url.Parse(env.URL)
	require.NoError(t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if isDown.Load() {
			http.Error(out, "no upstream for "+r.Header.Get("Authorization"), http.StatusBadGateway)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(out, r)
	}))
	t.Cleanup(proxy.Close)
	env.Set("forge.url", proxy.URL)
	env.Set("forge.poll_interval", "100ms")
	systemd := env.startNotifySocket()
	require.Contains(t, env.runCommand(1, "dashboard"), "not running")

	isDown.Store(true)
	daemon := env.startDaemon()
	c := env.newWebClient(daemon)
	c.get(200, "/healthz")
	c.waitForPage("/readyz", `"failed"`)
	require.Regexp(t, `"store",\s+"state": "ok"[^a-z]+name": "forge",\s+"state": "failed"`, c.get(503, "/readyz"))
	require.NotContains(t, systemd.String(), "READY=1")

	isDown.Store(false)
	env.waitForCommentKinds(env.createBugIssue(), "proposal")
	metrics := c.waitForPage("/metrics", `samovar_sessions_total{outcome="done"} 1`)
	for _, line := range []string{
		"samovar_ready 1", `samovar_polls_total{result="ok"} [1-9]`, `samovar_tokens_total{type="input"} [1-9]`,
		`samovar_cost_usd_total 0\.0*[1-9]`, `samovar_queue_depth{lane="sessions"} 0`,
		`samovar_last_poll_age_seconds \d`,
	} {
		require.Regexp(t, "\n"+line, metrics)
	}
	require.Regexp(t, `"last_poll_age_seconds": \d`, c.get(200, "/readyz"))
	require.Contains(t, systemd.String(), "READY=1\nWATCHDOG=1")
	status, _ := c.send("POST", "/webhook", "{}")
	require.Equal(t, 404, status, "there is no webhook without a secret")

	isDown.Store(true)
	notReady := c.waitForPage("/readyz", "The forge cannot be polled")
	c.get(503, "/readyz")
	require.NotContains(t, notReady+metrics, "shop")
	isDown.Store(false)
	c.waitForPage("/readyz", `"ready": true`)

	thinking, releaseScript := blockUntilReleased(defaultScript)
	defer releaseScript()
	env.model.SetScript(thinking)
	env.createBugIssue()
	env.waitUntil("a second session", func() bool { return len(env.listFirstRequests("")) == 2 })
	require.Zero(t, daemon.Signal(syscall.SIGTERM))
	require.NotContains(t, daemon.Output(), "not everything stopped")
	require.Contains(t, systemd.String(), "STOPPING=1")
	require.Equal(t, 1, strings.Count(daemon.Output(), `"msg":"The forge cannot be polled"`))
	require.NotContains(t, daemon.Output()+systemd.String(), env.Bot.Token)
	for line := range strings.Lines(daemon.Output()) {
		require.True(t, json.Valid([]byte(line)), line)
	}
}

func TestWebhook_EnqueuesThreadOnFollowerProcess(t *testing.T) {
	env := newTestEnv(t)
	const secret = "secret-of-the-hook"
	env.Set("forge.webhook_secret", secret)
	env.Set("forge.poll_interval", "1h")
	leader := env.startDaemon()
	c := env.newWebClient(leader)
	c.waitForPage("/readyz", `"last_poll":`)

	// The hook goes to the process that does not poll.
	follower := env.startDaemon()
	env.waitUntil("the second port", func() bool { return strings.Contains(follower.Output(), "running") })
	_, outputSuffix, _ := strings.Cut(follower.Output(), "address=")
	c.base = "http://" + strings.Fields(outputSuffix)[0]
	require.Contains(t, c.waitForPage("/readyz", `"ready": true`), `"leader": false`)
	c.waitForPage("/readyz", `"last_poll":`)
	env.callAPI(env.Admin, "POST", "/hooks", object{
		"type": "gitea", "active": true, "events": []string{"issues", "pull_request", "status"},
		"config": object{"url": c.base + "/webhook", "content_type": "form", "secret": secret},
	}, nil)
	env.waitForCommentKinds(env.createBugIssue(), "proposal")
	require.Contains(t, c.get(200, "/metrics"), `samovar_polls_total{result="ok"} 0`)

	require.Zero(t, leader.Signal(syscall.SIGTERM))
	require.Contains(t, env.readOutput("dashboard"), c.base+"/")
	c.waitForPage("/readyz", `"leader": true`)
	env.Set("listen", strings.TrimPrefix(c.base, "http://"))
	require.Contains(t, env.runCommand(1, "run"), "set listen to another address")
}
