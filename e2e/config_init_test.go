package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/product"
)

// wizardTerminal drives `samovar config init` through a pseudo-terminal.
type wizardTerminal struct {
	*testEnv
	cmd        *exec.Cmd
	pty        *os.File
	screen     product.Buffer
	readOffset int
	closed     chan struct{}
}

// newUnconfiguredEnv returns an environment with an empty home directory, and an Ollama that serves the scripted model.
func newUnconfiguredEnv(t *testing.T) (env *testEnv, ollama string) {
	env = newTestEnv(t)
	env.Config = nil
	model, err := url.Parse(env.model.URL)
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(model))
	mux.HandleFunc("GET /v1/models", func(out http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(out, `{"data": [{"id": "scripted:7b"}]}`)
	})
	mux.HandleFunc("POST /api/show", func(out http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(out, `{"capabilities": ["completion", "tools"]}`)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	env.Env = []string{"OLLAMA_HOST=" + server.URL, "GITEA_REPOS=" + env.repo}
	return env, server.URL
}

func startWizard(env *testEnv) *wizardTerminal {
	term := &wizardTerminal{testEnv: env, closed: make(chan struct{})}
	var err error
	term.cmd, err = env.Command(env.ctx, "config", "init")
	require.NoError(env.t, err)
	term.pty, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 50, Cols: 500})
	require.NoError(env.t, err)
	go func() { defer close(term.closed); _, _ = io.Copy(&term.screen, term.pty) }()
	env.t.Cleanup(func() {
		_ = term.pty.Close()
		if env.t.Failed() {
			env.t.Log(term.screen.String())
		}
	})
	return term
}

func (term *wizardTerminal) expect(text string) {
	term.t.Helper()
	term.waitUntil(text, func() bool {
		at := strings.Index(term.screen.String()[term.readOffset:], text)
		if at >= 0 {
			term.readOffset += at + len(text)
		}
		return at >= 0
	})
}

func (term *wizardTerminal) answer(question, keys string) {
	term.t.Helper()
	term.expect(question)
	_, err := term.pty.WriteString(keys + "\r")
	require.NoError(term.t, err)
}

func (term *wizardTerminal) wait() int {
	_ = term.cmd.Wait()
	<-term.closed
	return term.cmd.ProcessState.ExitCode()
}

func TestConfigInit_ValidatesEachAnswer(t *testing.T) {
	env, ollama := newUnconfiguredEnv(t)
	env.Env = append(env.Env, "OPENAI_API_KEY=key-for-another-server")
	restrictedAccount, err := env.Bot.WithScopes(env.ctx, "read:user,write:repository")
	require.NoError(t, err)

	term := startWizard(env)
	term.answer("Gitea or Forgejo: ", env.model.URL)
	term.expect("did not answer")
	term.answer("Gitea or Forgejo: ", env.URL+"/"+env.repo+"/issues")
	term.answer("(not shown): ", "mistyped")
	term.expect("rejected the token")
	term.answer("(not shown): ", restrictedAccount.Token)
	term.expect("lacks a scope")
	term.answer("(not shown): ", env.Maintainer.Token)
	term.answer("Your own login: ", "maintainer")
	term.expect("could approve its own work")
	term.answer("(not shown): ", " "+env.Bot.Token+" ")
	term.answer("Your own login: ", "nobody-here")
	term.expect("no account named nobody-here")
	term.answer("Your own login: ", "@Maintainer")
	term.answer("Require approval? [yes]: ", "")
	term.expect("OpenAI: found OPENAI_API_KEY")
	term.answer("Model [2]: ", "9")
	term.answer("Model [2]: ", "4")
	term.answer("Its address", env.URL)
	term.answer("(not shown): ", "")
	term.answer("Model name: ", "scripted")
	term.expect("the model cannot be used")
	term.answer("Model [4]: ", "")
	term.answer("Its address", env.model.URL)
	term.answer("(not shown): ", "")
	term.answer("Model name: ", "scripted")
	term.expect("OK   model")
	require.Zero(t, term.wait())
	require.Contains(t, term.screen.String(), "Ollama: running at "+ollama)
	require.NotContains(t, term.screen.String(), env.Bot.Token)
	fileInfo, err := os.Stat(env.ConfigFile())
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), fileInfo.Mode())

	issue := env.createIssue(env.Maintainer, "The total is wrong", "The total of 2 and 3 should be 5.")
	env.runOnce()
	env.requireCommentKinds(issue, "proposal")
	require.NotEqual(t, "key-for-another-server", env.model.Requests()[0].Key)

	secondWizard := startWizard(env)
	secondWizard.expect("exists already")
	require.Equal(t, 2, secondWizard.wait())
}

func TestConfigInit_OffersDetectedDefaults(t *testing.T) {
	env, ollama := newUnconfiguredEnv(t)
	tea := filepath.Join(env.Home, ".config", "tea", "config.yml")
	logins := "logins:\n"
	for _, account := range []*gitea.Account{env.Bot, env.Maintainer} {
		logins += fmt.Sprintf("- {name: as-%s, user: %[1]s, url: %q, token: %q}\n", account.Login, env.URL,
			account.Token)
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(tea), 0o700))
	require.NoError(t,
		os.WriteFile(tea, []byte(logins+"- {name: elsewhere, url: 'https://git.example.com', token: other}\n"), 0o600))

	stoppedWizard := startWizard(env)
	stoppedWizard.answer("Gitea or Forgejo [", "\x03")
	require.Equal(t, 1, stoppedWizard.wait())
	require.NoFileExists(t, env.ConfigFile())

	term := startWizard(env)
	term.answer("Gitea or Forgejo ["+env.URL+"]: ", "")
	term.answer("The bot's token [1]: ", "")
	term.answer("Your own login [maintainer]: ", "")
	term.answer("Require approval? [yes]: ", "n")
	term.answer("Model [3]: ", "")
	term.answer("Ollama's address ["+ollama+"]: ", "")
	term.answer("Model name [scripted:7b]: ", "1")
	term.expect("OK   model: ollama/scripted:7b")
	require.Zero(t, term.wait())
	require.NotContains(t, term.screen.String(), "elsewhere")
	writtenConfig, err := os.ReadFile(env.ConfigFile())
	require.NoError(t, err)
	require.NotContains(t, string(writtenConfig), env.Bot.Token)
	require.Contains(t, string(writtenConfig), `tea_login: "as-bot"`)
	require.Contains(t, string(writtenConfig), "\n  required: false")
}
