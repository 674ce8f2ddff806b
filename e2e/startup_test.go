package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
	"samovar/internal/testkit/telegram"
)

func TestDoctor_NamesEachErrorAndFix(t *testing.T) {
	env := newTestEnv(t)
	env.withTelegram()
	healthyOutput := env.runCommand(0, "doctor")
	for _, phase := range []string{
		"config", "store", "forge", "identities", "repositories", "git access", "sandbox", "model", "telegram",
	} {
		require.Contains(t, healthyOutput, "OK   "+phase+": ")
	}
	restrictedAccount, err := env.Bot.WithScopes(env.ctx, "read:user,write:repository")
	require.NoError(t, err)
	untrustedUser, err := env.CreateAccount(env.ctx, "stranger", gitea.BotScopes)
	require.NoError(t, err)
	env.model.SetProbe(func(r scripted.Request) scripted.Reply {
		if r.Key != modelKey {
			return scripted.Reply{Status: http.StatusUnauthorized, Text: "bad key"}
		} else if r.Model != "scripted" {
			return scripted.Reply{Status: http.StatusNotFound, Text: "no such model"}
		}
		return scripted.Reply{Text: "pong"}
	})
	for _, c := range []struct {
		key       string
		bad, good any
		status    int
		diagnosis string
	}{
		{"forge.url", env.URL + "/nowhere", env.URL, 1, "forge: .*check that forge.url"},
		{"personalities.implementer.token", "0123456789abcdef", env.Bot.Token, 1, "rejected the token: create one"},
		{"personalities.implementer.token", restrictedAccount.Token, env.Bot.Token, 1, "lacks a scope.*write:issue"},
		{
			"personalities.implementer.token", env.Maintainer.Token, env.Bot.Token, 2,
			"belongs to the approver maintainer",
		},
		{
			"personalities.reviewer", object{"token": restrictedAccount.Token}, nil, 2,
			"both bot: give the reviewer an account of its own",
		},
		{
			"personalities.reviewer", object{"token": untrustedUser.Token}, nil, 1,
			"hidden from the reviewer.*add stranger",
		},
		{"allowed_authors", []string{"nobody-here"}, nil, 1, "no account named nobody-here"},
		{"model.api_key", "the-wrong-model-key", modelKey, 1, "model: .*api_key"},
		{"model.name", "misspelt", "scripted", 1, "model: .*misspelt"},
		{"telegram.token", "1:the-wrong-token", telegram.Token, 1, "telegram: .*check telegram.token"},
		{"wrokers", 1, nil, 2, `config: .*config.yaml:\d+.*wrokers`},
	} {
		env.Set(c.key, c.bad)
		report := env.runCommand(c.status, "doctor")
		require.Regexp(t, "FAIL .*"+c.diagnosis, report)
		require.Equal(t, 1, strings.Count(report, "FAIL"), report)
		env.Set(c.key, c.good)
	}
	env.Set("personalities.implementer.token", env.Maintainer.Token)
	require.Regexp(t, `^samovar: identities: [^\n]+\n$`, env.runCommand(2, "run", "--once"))
}

func TestCLI_ExitsWithTwoOnUsageError(t *testing.T) {
	env := newTestEnv(t)
	for _, args := range [][]string{{"rnu"}, {"run", "--onec"}, {"sessions", "show"}, {"config", "shwo"}} {
		require.Contains(t, env.runCommand(2, args...), "--help")
	}
	require.Contains(t, env.runCommand(1, "sessions", "show", "none"), "samovar sessions list")
	shownConfig := env.readOutput("config", "show")
	require.Contains(t, shownConfig, env.URL)
	require.NotContains(t, shownConfig, env.Bot.Token)
	require.NotZero(t, env.startCommand("config", "init").Wait(), "there is a file already")
}

func TestRun_StartsFromEnvironmentOnRestrictedServer(t *testing.T) {
	t.Parallel()
	server := gitea.New(t, gitea.Options{
		SubPath: "/git", RootURL: "https://forge.invalid/git/", SignInOnly: true, MaxPageSize: 2,
	})
	env := newTestEnvOn(t, server)
	files := map[string]string{"README.md": "Hello.\n"}
	emptyRepo, archivedRepo, renamedRepo := env.createRepo(gitea.Repo{}), env.createRepo(gitea.Repo{Files: files}),
		env.createRepo(gitea.Repo{Files: files})
	for _, repo := range []string{emptyRepo, archivedRepo} {
		_, err := env.Author.CreateIssue(env.ctx, repo, "Elsewhere", "")
		require.NoError(t, err)
	}
	require.NoError(t, env.Maintainer.CallAPI(env.ctx, "PATCH", "/repos/"+archivedRepo, object{"archived": true}, nil))
	require.NoError(t, env.Maintainer.CallAPI(env.ctx, "PATCH", "/repos/"+renamedRepo, object{"name": "renamed"}, nil))
	env.Config = nil
	term := startWizard(env)
	term.answer("Gitea or Forgejo: ", env.URL)
	term.expect("requires a sign-in")
	term.answer("(not shown): ", "\x03")
	term.wait()

	dotenv := filepath.Join(env.Home, "samovar.env")
	require.NoError(t, os.WriteFile(dotenv, []byte("GITEA_TOKEN="+env.Bot.Token+"\n"), 0o600))
	env.Env = []string{
		"GITEA_BASE_URL=" + env.URL, "GITEA_APPROVER_LOGIN=maintainer", "SAMOVAR_ALLOWED_AUTHORS=author",
		"GITEA_REPOS=" + strings.Join([]string{emptyRepo, archivedRepo, renamedRepo, "maintainer/missing", env.repo},
			","),
		"SAMOVAR_MODEL=anthropic/scripted", "SAMOVAR_MODEL_URL=" + env.model.URL, "ANTHROPIC_API_KEY=" + modelKey,
	}
	issue := env.createBugIssue()
	_, err := env.Author.UploadAttachment(env.ctx, env.repo, issue, "shot.png", encodePicture(t, 9))
	require.NoError(t, err)
	log := env.runCommand(0, "run", "--once", "--env-file", dotenv)
	for _, reason := range []string{
		"it is empty", "it is archived", "renamed to maintainer/renamed", "missing is skipped",
	} {
		require.Contains(t, log, reason)
	}
	require.Len(t, env.listFirstRequests("")[0].Images, 1)
	env.postComment(env.Maintainer, issue, "@bot go ahead")
	env.runCommand(0, "run", "--once", "--env-file", dotenv)
	env.requireCommentKinds(issue, "proposal pr_ready")
}

func TestAllowedAuthors_DoNotTrustReassignedLogin(t *testing.T) {
	env := newTestEnv(t)
	firstAccount, err := env.CreateAccount(env.ctx, "listed", "all")
	require.NoError(t, err)
	env.Set("allowed_authors", []string{"listed"})
	env.runOnce()
	require.NoError(t, env.Admin.CallAPI(env.ctx, "POST", "/admin/users/listed/rename",
		object{"new_username": "formerly-listed"}, nil))
	secondAccount, err := env.CreateAccount(env.ctx, "newcomer", "all")
	require.NoError(t, err)
	require.NoError(t,
		env.Admin.CallAPI(env.ctx, "POST", "/admin/users/newcomer/rename", object{"new_username": "listed"}, nil))
	firstAccount.Login, secondAccount.Login = "formerly-listed", "listed"
	for _, account := range []*gitea.Account{firstAccount, secondAccount} {
		require.NoError(t, env.GrantAccess(env.ctx, env.repo, account, "read"))
		env.createIssue(account, "The total is wrong", "")
	}
	require.Contains(t, env.runOnce(), "no longer belongs to the account")
	env.requireCommentKinds(1, "proposal")
	env.requireCommentKinds(2, "")
}

func TestPoll_TakesOneRequestWhenIdle(t *testing.T) {
	t.Parallel()
	env := newTestEnvOn(t, gitea.New(t, gitea.Options{}))
	for range 3 {
		env.createRepo(gitea.Repo{Files: shopFiles})
	}
	var mu sync.Mutex
	var paths []string
	target, err := url.Parse(env.URL)
	require.NoError(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, r.In.URL.Path)
		r.SetURL(target)
	}})
	t.Cleanup(proxy.Close)
	env.Set("forge", object{"url": proxy.URL, "poll_interval": "100ms"})
	daemon := env.startDaemon()
	issue := env.createBugIssue()
	env.waitForCommentKinds(issue, "proposal")
	const idlePollCount = 30
	env.waitUntil(fmt.Sprint(idlePollCount, " polls and nothing else"), func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(paths) > idlePollCount &&
			strings.Count(strings.Join(paths[len(paths)-idlePollCount:], " "), "/repos/issues/search") == idlePollCount
	})
	require.Len(t, env.model.Requests(), 1)
	require.Zero(t, daemon.Signal(syscall.SIGTERM))
}
