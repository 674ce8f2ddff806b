package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"strings"

	"github.com/tidwall/gjson"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
	"samovar/internal/thread"
)

func (b *bench) measureHelp() {
	in := b.newInstallation()
	in.Config = nil
	b.timeRuns("`samovar --help`", func() { b.runCommand(in, "--help") })
}

// measureReview asks for reviews of a person's pull request.
func (b *bench) measureReview() {
	repo, in := b.createRepo("tiny", newTinyRepo().files, b.Reviewer), b.newInstallation()
	in.Set("personalities.reviewer.token", b.Reviewer.Token)
	d := b.startDaemon(in)
	for _, size := range []int{1, 500} {
		var duration durations
		for runIndex := range b.runs {
			change := gitea.Change{Branch: fmt.Sprint("work-", size, "-", runIndex), Files: map[string]string{}}
			for i := range size {
				change.Files[fmt.Sprintf("part%d/price%d.sh", i%20, i)] = strings.Repeat(generateFixedScript()+"\n", 40)
			}
			must(b.Maintainer.PushCommit(b.ctx, repo, change))
			pull := must(b.Maintainer.CreatePull(b.ctx, repo, forge.NewPull{
				Head: change.Branch, Base: "main", Title: "Add prices",
			}))
			b.postComment(repo, pull.Number, "/review")
			_, stepDuration := b.timeStep(d, repo, pull.Number, matchCreation("reviews"))
			duration = append(duration, stepDuration)
		}
		printRow(fmt.Sprint("Review, files changed: ", size), duration.String(), "", "")
	}
}

// measureLongThread asks for revisions of a proposal.
func (b *bench) measureLongThread() {
	repo := b.createRepo("tiny", newTinyRepo().files)
	d := b.startDaemon(b.newInstallation())
	for _, size := range []int{10, 1000} {
		number := b.createIssue(repo)
		for i := range size {
			b.postComment(repo, number,
				fmt.Sprintf("I saw it too, with **%d** things in the basket.\n\n```\n$ sh total.sh %[1]d 3\n```\n\n%s",
					i, strings.Repeat(issueBody+" ", 5)))
		}
		b.timeStep(d, repo, number, matchCreation("comments"))
		var duration, readDurations durations
		for range b.runs {
			b.postComment(repo, number, "Please keep the prices in whole cents.")
			_, stepDuration := b.timeStep(d, repo, number, matchCreation("comments"))
			b.requireMarker(repo, number, thread.MarkerProposal)
			duration = append(duration, stepDuration)
			readDurations = append(readDurations, timeCall(func() { must(b.Bot.ListTimeline(b.ctx, repo, number)) }))
		}
		printRow(fmt.Sprintf("Revised proposal, thread of %d comments", size), duration.String(),
			"one read of its timeline "+readDurations.String(), "")
	}
}

func (b *bench) measureBacklog() {
	for _, size := range []int{b.runs + 1, 2000} {
		files := newTinyRepo().files
		var list strings.Builder
		for i := range size {
			fmt.Fprintf(&list, "- [ ] Correct the total of basket %d\n  It should add the prices.\n", i)
		}
		files["BACKLOG.md"] = list.String()
		repo, in := b.createRepo(fmt.Sprint("backlog", size), files), b.newInstallation()
		task := func() { b.runCommand(in, "backlog", repo, "--max-tasks", "1") }
		task()
		b.timeRuns(fmt.Sprintf("`samovar backlog`, one task of %d", size), task)
		doneCount := strings.Count(must(b.ReadFile(b.ctx, repo, "agent/daily", "BACKLOG.md")), "[x]")
		abortUnless(doneCount == b.runs+1, "%d tasks were done, and not %d", doneCount, b.runs+1)
	}
}

// measureTools times whole commands, start-up included.
func (b *bench) measureTools() {
	repos, in := b.seedRepositories(200)
	b.timeRuns("`samovar scan`, 200 repositories, 100 threads", func() {
		abortUnless(strings.Count(b.runCommand(in, "scan"), "awaiting_approval") == waitingThreads,
			"the scan lacks threads")
	})
	repo := repos[waitingThreads-1]
	var screenshot bytes.Buffer
	abortOnError(png.Encode(&screenshot, image.NewGray(image.Rect(0, 0, 1280, 800))))
	must(b.Maintainer.UploadAttachment(b.ctx, repo, 1, "shot.png", screenshot.Bytes()))
	for runIndex := range b.runs {
		b.postComment(repos[runIndex], 1, "/approve")
		must(b.Bot.PushCommit(b.ctx, repos[runIndex], gitea.Change{
			Branch: "samovar/issue-1-total", Files: map[string]string{"total.sh": generateFixedScript()},
		}))
	}
	issue := fmt.Sprintf(`"repo":%q,"number":1`, repo)
	for _, tool := range []struct{ name, arguments string }{
		{"gitea_agent_status", ""},
		{"gitea_list_repositories", ""},
		{"gitea_issue_agent_scan", ""},
		{"gitea_get_issue", issue},
		{"gitea_fetch_issue_images", issue},
		{"gitea_comment_issue", issue + `,"body":"Note RUN"`},
		{
			"gitea_create_pull_request", `"repo":"maintainer/shopRUN","head":"samovar/issue-1-total","issue":1,` +
				`"title":"Add the prices","body":"They add up."`,
		},
	} {
		runIndex := 0
		b.timeRuns("`"+tool.name+"`", func() {
			answer := b.runCommand(in, "tool", tool.name,
				"{"+strings.ReplaceAll(tool.arguments, "RUN", fmt.Sprint(runIndex))+"}")
			abortUnless(gjson.Get(answer, "success").Bool(), "%s: %s", tool.name, answer)
			runIndex++
		})
	}
}
