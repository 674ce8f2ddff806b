//go:build interop

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/store"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/postgres"
	"samovar/internal/testkit/product"
	"samovar/internal/testkit/scripted"
)

func TestInteropChaos_ConvergesOnPostgreSQL(t *testing.T) {
	env := newChaosEnv(t)
	env.Set("database_url", postgres.New(t).NewDatabase(t))
	env.Set("workers", 2)
	injector := env.newFaultInjector()
	defaultFaults := injector.listFaults
	injector.listFaults = func(kind string, round int, random *rand.Rand) []string {
		if pauseFault := map[string]string{
			"pr_ready": "pause before", "model": "pause after",
		}[kind]; pauseFault != "" &&
			round == 0 {
			return append(defaultFaults(kind, round, random), pauseFault)
		}
		return defaultFaults(kind, round, random)
	}
	env.runChaos(injector, 3)
}

// cloneInstallation returns another installation with the same settings.
func (env *testEnv) cloneInstallation() *testEnv {
	clonedEnv := *env
	clonedEnv.Install = &product.Install{Binary: env.Binary, Home: env.t.TempDir(), Config: env.Config}
	return &clonedEnv
}

func TestInteropChaos_FailsOverToAnotherMachine(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"dead": syscall.SIGKILL, "paused": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			env, database := newTestEnv(t), postgres.New(t)
			env.Set("database_url", database.NewDatabase(t))
			env.Set("approval.required", false)
			secondTurns, releaseScript := env.scriptTwoTurnFix()
			issue := env.createBugIssue()
			firstDaemon := env.startDaemon()
			env.waitUntil("the second turn", func() bool { return secondTurns() == 1 })
			otherEnv := env.cloneInstallation()
			secondDaemon := otherEnv.startDaemon()
			env.waitUntil("the second machine", func() bool {
				return strings.Contains(secondDaemon.Output(), "running")
			})
			env.pushCommit(env.Maintainer, newFileChange("NEWS.md", "News.\n"))

			lostAt := time.Now()
			require.NoError(t, firstDaemon.Cmd.Process.Signal(signal))
			t.Cleanup(func() { _ = firstDaemon.Cmd.Process.Signal(syscall.SIGCONT) })
			env.waitUntil("the work to move", func() bool { return secondTurns() == 2 })
			t.Logf("the session went on after %s", time.Since(lostAt).Round(100*time.Millisecond))
			// Both machines get the model's reply; the suspended one reads it when it resumes.
			releaseScript()
			_ = firstDaemon.Cmd.Process.Signal(syscall.SIGCONT)
			env.waitForCommentKinds(issue, "pr_ready")

			// The other machine is now the leader, and continues after a database crash.
			database.Crash(time.Second)
			env.waitForCommentKinds(env.createBugIssue(), "pr_ready")
			env.requireCommentKinds(issue, "pr_ready")
			require.Len(t, env.listPulls(), 2)
			require.Equal(t, strings.TrimSpace(fixedTotal), env.runGit("show", bugBranch+":total.sh"))

			var sessions []store.Session
			require.NoError(t,
				json.Unmarshal([]byte(env.cloneInstallation().readOutput("sessions", "list", "--json")), &sessions))
			require.Len(t, sessions, 2)
			db, err := store.Open(env.ctx, t.TempDir(), env.Config["database_url"].(string))
			require.NoError(t, err)
			defer db.Close()
			entries, _, err := db.NewTranscripts(nil).Read(env.ctx, sessions[1].ID, 0)
			require.NoError(t, err)
			messages := 0
			for _, e := range entries {
				if e.Message != nil {
					messages++
				}
			}
			require.Equal(t, 2, messages, "one for each turn")
			require.Contains(t, env.cloneInstallation().readOutput("sessions", "show", sessions[1].ID), "Resumed.")
		})
	}
}

// BenchmarkThroughput times proposals of four turns, a second each, on processes with two workers.
func BenchmarkThroughput(b *testing.B) {
	const repos, issuesPerProcess = 4, 8
	ctx, database := b.Context(), postgres.New(b)
	staticBinary, err := product.Build(ctx, false)
	require.NoError(b, err)
	model := scripted.Start(func(r scripted.Request) scripted.Reply {
		if time.Sleep(time.Second); r.Turn < 3 {
			return scripted.CallTool("shell", object{"command": fmt.Sprint("head -n ", r.Turn+1, " check.sh")})
		}
		return proposalReply
	})
	defer model.Close()
	for _, processes := range []int{1, 2, 4} {
		b.Run(fmt.Sprint(processes, " processes"), func(b *testing.B) {
			var names []string
			for range repos {
				name, err := sharedGitea.CreateRepo(ctx, gitea.Repo{
					Name: fmt.Sprint("shop", repoCount.Add(1)), Files: shopFiles,
				})
				require.NoError(b, err)
				names = append(names, name)
			}
			config := object{
				"forge":           object{"url": sharedGitea.URL, "repos": names, "poll_interval": "1s"},
				"personalities":   object{"implementer": object{"token": sharedGitea.Bot.Token}},
				"allowed_authors": []string{sharedGitea.Author.Login},
				"model": object{
					"provider": "openai", "base_url": model.URL + "/v1", "name": "scripted", "api_key": modelKey,
				},
				"listen": "127.0.0.1:0", "database_url": database.NewDatabase(b),
			}
			for range processes {
				p, err := (&product.Install{Binary: staticBinary, Home: b.TempDir(), Config: config}).Start(ctx, "run")
				require.NoError(b, err)
				defer p.Signal(syscall.SIGTERM)
				require.Eventually(b, func() bool { return strings.Contains(p.Output(), "running") }, waitTimeout,
					50*time.Millisecond)
			}

			b.ResetTimer()
			issues := b.N * processes * issuesPerProcess
			for i := range issues {
				_, err := sharedGitea.Author.CreateIssue(ctx, names[i%repos], "The total is wrong", "")
				require.NoError(b, err)
			}
			for i := range issues {
				require.Eventually(b, func() bool {
					comments, _ := sharedGitea.Author.ListComments(ctx, names[i%repos], int64(i/repos+1))
					return len(comments) == 1
				}, waitTimeout, 100*time.Millisecond)
			}
			b.StopTimer()
			b.ReportMetric(float64(issues)/b.Elapsed().Minutes(), "proposals/min")
		})
	}
}
