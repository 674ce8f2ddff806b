//go:build interop

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/testkit/scripted"
)

// hermesSettings point Hermes at the scripted model, and switch off what it would download.
// Hermes returns thought signatures only to a model whose name contains "gemini".
//
//nolint:lll // The lines of a multi-line fixture cannot be wrapped.
const hermesSettings = `model: {provider: custom, default: scripted-gemini, base_url: "%s/v1", api_key: %s, context_length: 200000, supports_vision: true}
security: {tirith_enabled: false, allow_lazy_installs: false}
model_catalog: {enabled: false}
`

// rerunWithoutNetwork runs the test again in a network namespace with only a loopback, and reports whether this is that
// run. Hermes contacts its vendor's servers for updates and model lists.
func rerunWithoutNetwork(t *testing.T) bool {
	const offlineVariable = "SAMOVAR_TEST_OFFLINE"
	if os.Getenv(offlineVariable) != "" {
		return true
	}
	out, err := exec.CommandContext(t.Context(), "bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent",
		"--setenv", offlineVariable, "1",
		os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.v").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	return false
}

func TestInteropHermes_IssueReachesPullRequest(t *testing.T) {
	if !rerunWithoutNetwork(t) {
		return
	}
	program, err := filepath.Abs("../.cache/hermes/bin/hermes")
	require.NoError(t, err)
	require.FileExists(t, program, "run scripts/interop/hermes.sh")
	env := newTestEnv(t)
	env.Config = nil
	shell := func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(env.ctx, "bash", "-c", script)
		cmd.Dir, cmd.Env = env.Home, []string{
			"HOME=" + env.Home, "PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
		}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s\n%s", script, out)
		t.Logf("%s\n%s", script, out)
		return string(out)
	}
	findMatch := func(text, pattern string) string {
		t.Helper()
		matchedText := regexp.MustCompile(pattern).FindString(text)
		require.NotEmpty(t, matchedText, "%s in %s", pattern, text)
		return matchedText
	}
	lastRequest := func() scripted.Request {
		t.Helper()
		requests := env.model.Requests()
		require.NotEmpty(t, requests)
		return requests[len(requests)-1]
	}

	// These are exactly the commands that the installer prints.
	shell("hermes profile create coder --no-alias --no-skills")
	steps := strings.NewReplacer("https://git.example.com", env.URL, "BOT_TOKEN", env.Bot.Token, "YOUR_LOGIN",
		env.Maintainer.Login, "OWNER/REPO", env.repo).
		Replace(env.readOutput("hermes", "install", "--profile", "coder"))
	home := filepath.Join(env.Home, ".hermes", "profiles", "coder")
	require.NoError(t, os.WriteFile(filepath.Join(home, "config.yaml"),
		fmt.Appendf(nil, hermesSettings+findMatch(steps, `plugins:\n.*\n.*\n`), env.model.URL, modelKey), 0o600))
	require.NoError(t,
		os.WriteFile(filepath.Join(home, ".env"), []byte(findMatch(steps, `(?s)GITEA_BASE_URL=.*?\n\n`)), 0o600))
	require.Contains(t, env.runCommand(2, "doctor"), "OK   hermes: the plugin is installed and enabled")

	env.model.SetScript(scripted.Steps(scripted.CallTool("gitea_agent_status", object{}),
		scripted.Reply{Text: "Connected."}))
	shell(findMatch(steps, `hermes .*gitea_agent_status.*`))
	require.Subset(t, lastRequest().Tools, gjson.Get(env.readOutput("tool", "--list"), "#.name").Value())
	require.Equal(t, env.Bot.Login, gjson.Get(lastRequest().LastResult(), "authenticated_user").Str,
		lastRequest().LastResult())

	issue := env.createIssue(env.Maintainer, "The total is wrong", "It shows -1.")
	_, err = env.Maintainer.UploadAttachment(env.ctx, env.repo, issue, "shot.png", encodePicture(t, 64))
	require.NoError(t, err)
	pull := scripted.CallTool("gitea_create_pull_request", object{
		"repo": env.repo, "head": bugBranch, "title": "Add the prices", "body": "Checked.",
	})
	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		return scripted.Steps(
			scripted.CallTool("gitea_fetch_issue_images", object{"repo": env.repo, "number": issue}),
			scripted.CallTool("vision_analyze", object{
				"image_url": gjson.Get(r.LastResult(), "images.0.path").Str, "question": "What is wrong?",
			}),
			scripted.CallTool("gitea_comment_issue", object{
				"repo": env.repo, "number": issue, "marker": "proposal", "body": "Læg priserne sammen.",
			}),
			pull, scripted.Reply{Text: "Proposed."},
		)(r)
	})
	shell(findMatch(steps, `hermes .*Work on issue.*`))
	env.requireCommentKinds(issue, "proposal")
	require.Contains(t, env.getLastBotComment(issue).Body, "Læg priserne sammen.")
	require.Len(t, lastRequest().Images, 1)
	require.Contains(t, lastRequest().LastResult(), "is not approved")
	clone := findMatch(lastRequest().System+lastRequest().Prompt, `git clone .*CLONE_URL DIRECTORY`)

	job := findMatch(shell(findMatch(steps, `hermes .* cron create .*`)), `\b[0-9a-f]{12}\b`)
	calls := len(env.model.Requests())
	shell("hermes -p coder cron run " + job)
	require.Len(t, env.model.Requests(), calls, "nothing is due")
	require.Contains(t, shell("cat "+home+"/cron/output/"+job+"/*"), "wakeAgent=false")

	env.postComment(env.Maintainer, issue, "/approve")
	clone = strings.NewReplacer("CLONE_URL", env.URL+"/"+env.repo+".git", "DIRECTORY", "shop").Replace(clone)
	env.model.SetScript(scripted.Steps(
		scripted.CallTool("terminal", object{"command": clone}),
		scripted.CallTool("terminal",
			object{"command": "cd shop && git switch -c " + bugBranch + " && sed -i 's/ - / + /' total.sh && " +
				"git -c user.name=bot -c user.email=bot@example.invalid commit -am 'Add the prices' && git push " +
				"origin HEAD"}),
		pull,
		scripted.CallTool("gitea_comment_issue", object{
			"repo": env.repo, "number": issue, "marker": "pr_ready", "body": "Done.",
		}),
		scripted.Reply{Text: "Opened."},
	))
	shell("hermes -p coder cron run " + job)
	require.Equal(t, "proposal pr_ready", env.listCommentKinds(issue), "%v", lastRequest().Results)
	require.Contains(t, lastRequest().Prompt, "due: "+env.repo+"#1 implement")
	require.Equal(t, "WIP: Add the prices", env.getPull(env.getLastBotComment(issue).Pull).Title)
	require.Equal(t, strings.TrimSpace(fixedTotal), env.runGit("show", bugBranch+":total.sh"))
	for _, r := range env.model.Requests() {
		require.NotContains(t, string(r.Body), env.Bot.Token)
	}
	require.Equal(t, "{\"wakeAgent\": false}\n",
		env.readOutput("hermes", "precheck", "--env-file", filepath.Join(home, ".env")))
}
