package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"
)

func TestHermesInstall_WritesPluginAndSkill(t *testing.T) {
	env := newToolsEnv(t, "GITEA_APPROVER_LOGIN=maintainer")
	home := filepath.Join(env.Home, ".hermes", "profiles", "coder")
	skill := filepath.Join(home, "skills", "gitea-issue-agent", "SKILL.md")
	require.NoError(t, os.MkdirAll(filepath.Dir(skill), 0o700))
	for path, content := range map[string]string{skill: "my own", filepath.Join(home, "config.yaml"): "model: mine\n"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	readFile := func(path ...string) string {
		content, err := os.ReadFile(filepath.Join(path...))
		require.NoError(t, err)
		return string(content)
	}

	require.Contains(t, env.runCommand(2, "hermes", "install", "--profile", "../x"), "cannot be a Hermes profile")
	printedOutput := env.readOutput("hermes", "install", "--profile", "Coder")
	require.Regexp(t, `(?s)- gitea-issue-agent.*GITEA_TOKEN=.*Verify.*manually.*hermes -p coder cron create`,
		printedOutput)
	require.NotContains(t, printedOutput, env.Bot.Token)
	require.Equal(t, "model: mine\n", readFile(home, "config.yaml"))
	require.NoFileExists(t, filepath.Join(home, ".env"))
	require.Equal(t, "my own", readFile(skill+".bak"))

	var manifest struct {
		Tools []any `yaml:"provides_tools"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(home, "plugins", "gitea-issue-agent", "plugin.yaml")), &manifest))
	require.Equal(t, gjson.Get(env.readOutput("tool", "--list"), "#.name").Value(), manifest.Tools)
	require.Contains(t, env.runCommand(2, "doctor"), "FAIL hermes: the plugin is not enabled")

	precheck := func(variables ...string) string {
		cmd := exec.CommandContext(env.ctx, "bash", filepath.Join(home, "scripts", "gitea-issue-agent-precheck.sh"))
		cmd.Env = slices.Concat(env.Env, variables, []string{
			"HOME=" + env.Home, "PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0",
		})
		out, err := cmd.Output()
		require.NoError(t, err, "%s", out)
		return strings.TrimSpace(string(out))
	}
	env.createIssue(env.Author, "Not allowed", "")
	require.Equal(t, `{"wakeAgent": false}`, precheck())
	env.createIssue(env.Maintainer, "Allowed", "")
	require.Equal(t, "due: "+env.repo+"#2 propose\n"+`{"wakeAgent": true}`, precheck())
	unavailableServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer unavailableServer.Close()
	require.Regexp(t, `502.*\n\{"wakeAgent": false\}$`, precheck("GITEA_BASE_URL="+unavailableServer.URL))
}
