//go:build interop

package e2e

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/product"
	"samovar/internal/testkit/projects"
	"samovar/internal/testkit/sandboxtest"
	"samovar/internal/testkit/scripted"
)

// With no project settings, each language gets a real fix, and then a dependency only once a proposal names it.
func TestInteropProjects_GetFixAndDependency(t *testing.T) {
	for name, project := range map[string]projects.Project{
		"Go": projects.NewGoProject(), "Python": projects.NewPythonProject(), "Node": projects.NewNodeProject(),
	} {
		t.Run(name, func(t *testing.T) {
			withoutShop := map[string]string{}
			for path := range shopFiles {
				withoutShop[path] = ""
			}
			env := newTestEnv(t, withoutShop, project.Files)
			registry := projects.NewRegistry(t)
			env.Env = registry.Env()
			env.Set("sandbox.allow_hosts", []string{registry.Host})
			files := maps.Clone(project.Fix)
			maps.Copy(files, project.Test)
			env.model.SetScript(routeByTool("submit_change",
				replyAlways(newChangeReply("Add, and do not subtract", files))))
			createApprovedIssue := func(title string) int64 {
				issue := env.createIssue(env.Author, title, "")
				env.runOnce()
				env.postComment(env.Maintainer, issue, "/approve")
				env.runOnce()
				return issue
			}
			issue := createApprovedIssue("Add subtracts")
			env.requireCommentKinds(issue, "proposal pr_ready")
			require.Regexp(t, `(?s)✅.*1 before, 2 after.*fail on the old code`,
				env.getPull(env.getLastBotComment(issue).Pull).Body)
			require.NotZero(t, registry.RequestCount())

			env.model.SetScript(routeByTool("submit_change",
				replyAlways(newChangeReply("Shout", project.AddDependency))))
			issue = createApprovedIssue("Shout, with no dependency named")
			env.requireCommentKinds(issue, "proposal failure")
			require.Contains(t, env.getLastBotComment(issue).Body, "name the dependency in the proposal")

			env.model.SetScript(func(r scripted.Request) scripted.Reply {
				if r.HasTool("submit_proposal") {
					return scripted.CallTool("submit_proposal", object{
						"summary": "s", "cause": "c", "plan": "p", "tests": "t", "dependencies": []string{"shout"},
					})
				}
				return newChangeReply("Shout", project.AddDependency)
			})
			env.postComment(env.Maintainer, issue, "Name it, then.")
			env.runOnce()
			require.Contains(t, env.getLastBotComment(issue).Body, "**New dependencies:** `shout`")
			env.postComment(env.Maintainer, issue, "/approve")
			env.runOnce()
			env.requireCommentKinds(issue, "proposal failure proposal pr_ready")
		})
	}
}

func TestInteropDocker_IssueReachesPullRequest(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	engine := sandboxtest.StartDocker(t)
	engine.ImportImage(t, "shell")
	var err error
	env.Binary, err = product.Build(env.ctx, false)
	require.NoError(t, err)
	env.Env = []string{"DOCKER_HOST=" + engine.Host}
	env.Set("sandbox", object{"kind": "docker", "image": "shell"})
	require.Regexp(t, `OK +sandbox: .*(?i:docker)`, env.runCommand(0, "doctor"))
	_, pull := env.deliverPull()
	require.Contains(t, env.getPull(pull).Body, "1 before, 2 after")
	require.Len(t, env.listReviewsBy(env.Reviewer, pull), 1)
}
