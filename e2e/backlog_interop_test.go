//go:build interop

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
)

func formatElixirModule(body string) string { return "defmodule Shop do\n" + body + "end\n" }

func formatElixirTest(name, assertion string) string {
	return "defmodule " + name + "Test do\n  use ExUnit.Case\n\n  test \"it holds\" do\n    assert " + assertion +
		"\n  end\nend\n"
}

func TestInteropBacklog_RunsElixirProjectOverSSH(t *testing.T) {
	const zeroFunction, doubleFunction = "  def zero, do: 0\n", "  def double(n), do: n * 2\n"
	env := newTestEnvOn(t, gitea.New(t, gitea.Options{SSH: true}), map[string]string{
		".samovar.yaml": "",
		"AGENTS.md":     "Rules of the root.",
		"app/AGENTS.md": "Rules of the app.",
		"app/BACKLOG.md": "- [ ] Double a number\n- [ ] Raise the version\n- [ ] Leave the directory\n" +
			"- [ ] Leave a warning\n",
		"app/.gitignore":     "/_build/\n",
		"app/.formatter.exs": "[inputs: [\"{lib,test}/**/*.{ex,exs}\"]]\n",
		"app/mix.exs": "defmodule Shop.MixProject do\n  use Mix.Project\n\n  def project, do: [app: " +
			":shop, version: \"0.1.0\"]\nend\n",
		"app/lib/shop.ex":          formatElixirModule(zeroFunction),
		"app/test/zero_test.exs":   formatElixirTest("Zero", "Shop.zero() == 0"),
		"app/test/test_helper.exs": "ExUnit.start()\n",
	})
	key := filepath.Join(t.TempDir(), "deploy")
	require.NoError(t, exec.CommandContext(env.ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	publicKey, err := os.ReadFile(key + ".pub")
	require.NoError(t, err)
	env.callAPI(env.Maintainer, "POST", "/keys", object{"title": "deploy", "key": string(publicKey)}, nil)
	env.Config = object{"model": env.Config["model"], "backlogs": []object{{
		"repo": env.repo, "file": "app/BACKLOG.md", "max_tasks": 4,
		"push": object{
			"url": env.SSHURL + "/{owner}/{repo}.git", "ssh_key": key, "known_hosts": env.KnownHosts,
			"author": "Night Shift <night@example.com>",
		},
		"project": object{
			"allowed_paths": []string{"app"}, "protected_paths": []string{"app/mix.exs", "app/mix.lock"},
			"checks": []string{"mix format --check-formatted", "mix compile --warnings-as-errors", "mix test"},
		},
	}}}
	// These user-level git settings would redirect every push.
	require.NoError(t, os.WriteFile(filepath.Join(env.Home, ".gitconfig"),
		[]byte("[url \"file:///nowhere/\"]\n\tinsteadOf = ssh://\n[core]\n\tsshCommand = false\n"), 0o600))

	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		switch expectedText := func(s string) bool { return strings.Contains(r.Prompt, s) }; {
		case expectedText("Raise the version"):
			return newChangeReply("Raise it", map[string]string{"app/mix.exs": "# 0.2.0\n"})
		case expectedText("Leave the directory"):
			return newChangeReply("Leave it", map[string]string{"README.md": "Changed\n"})
		case expectedText("Leave a warning"):
			return newChangeReply("Warn",
				map[string]string{
					"app/lib/shop.ex": formatElixirModule(zeroFunction + doubleFunction + "  def one(unused), do: 1\n"),
				})
		case expectedText("An earlier attempt"):
			return newChangeReply("Double a number",
				map[string]string{"app/lib/shop.ex": formatElixirModule(zeroFunction + doubleFunction)})
		}
		return newChangeReply("Double a number", map[string]string{
			"app/lib/shop.ex":          formatElixirModule(zeroFunction + "def double( n ),do: n*2\n"),
			"app/test/double_test.exs": formatElixirTest("Double", "Shop.double(2) == 4"),
		})
	})
	commandOutput := env.readOutput("backlog", env.repo)

	require.Equal(t, "- [x] Double a number\n- [!] Raise the version\n- [!] Leave the directory\n- [!] Leave a warning",
		env.runGit("show", backlogBranch+":app/BACKLOG.md"))
	require.Equal(t, "app/BACKLOG.md\napp/lib/shop.ex\napp/test/double_test.exs",
		env.runGit("diff", "--name-only", "main", backlogBranch))
	require.Contains(t, env.runGit("show", backlogBranch+":app/lib/shop.ex"), doubleFunction)
	for commit, reason := range map[string]string{
		"~2": "protected", "~1": "allowed_paths", "": "mix compile --warnings-as-errors",
	} {
		require.Contains(t, env.runGit("log", "-1", "--format=%b", backlogBranch+commit), reason)
	}
	sessions := env.listFirstRequests("")
	require.Contains(t, string(sessions[0].Body), "Rules of the app.")
	require.NotContains(t, string(sessions[0].Body), "Rules of the root.")
	require.Contains(t, sessions[1].Prompt, "mix format --check-formatted")
	require.Contains(t, commandOutput, "1 done, 3 failed")
	require.Empty(t, env.listPulls())
}
