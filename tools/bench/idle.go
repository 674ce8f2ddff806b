package main

import (
	"fmt"
	"strings"
	"time"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/product"
	"samovar/internal/testkit/scripted"
	"samovar/internal/thread"
)

const waitingThreads = 100

// seedRepositories makes repositories, of which the first waitingThreads have an issue whose proposal waits for a
// person.
func (b *bench) seedRepositories(n int) ([]string, *product.Install) {
	repos, in := make([]string, n), b.newInstallation()
	runConcurrently(n, workers, func(i int) {
		repos[i] = b.createRepo(fmt.Sprint("shop", i), newTinyRepo().files)
		if i < waitingThreads {
			b.createIssue(repos[i])
		}
	})
	b.runCommand(in, "run", "--once")
	for _, repo := range repos[:waitingThreads] {
		b.requireMarker(repo, 1, thread.MarkerProposal)
	}
	return repos, in
}

func isPoll(e exchange) bool { return strings.HasSuffix(e.path, "/repos/issues/search") }

// measureIdlePoll counts the requests of an idle daemon, and measures its memory without a session and with one.
func (b *bench) measureIdlePoll(n int) {
	const interval, polls = 500 * time.Millisecond, 10
	repos, in := b.seedRepositories(n)
	in.Set("forge.poll_interval", interval.String())
	startedAt := time.Now()
	d := b.startDaemon(in)
	// The first resync reads every thread, and a change is listed again for a few seconds.
	b.waitForExchange(d, startedAt, waitingThreads, func(e exchange) bool {
		return strings.HasSuffix(e.path, "/timeline")
	})
	b.waitForExchange(d, time.Now(), polls, isPoll)

	startedAt = time.Now()
	window := b.waitForExchange(d, startedAt, polls, isPoll)
	requests := b.recorder.listSince(startedAt, func(e exchange) bool {
		return isForgeRequest(e) && e.startedAt.Sub(startedAt) < window
	})
	var duration durations
	for _, e := range requests {
		duration = append(duration, e.endedAt.Sub(e.startedAt))
	}
	// Counted by the clock, so that a poll of several searches cannot pass for several polls.
	perPoll := float64(len(requests)) / min(polls, window.Seconds()/interval.Seconds()+1)
	calls := len(b.recorder.listSince(startedAt, isModelRequest))
	idleMemory := readMemory(d.pid(), "Rss")

	client := gitea.NewClient(b.recorder.URL, b.Bot.Token)
	recipeStartedAt := time.Now()
	for _, repo := range repos {
		must(client.ListIssues(b.ctx, repo, forge.Open))
	}
	printRow(fmt.Sprintf("Idle poll, %d repositories, %d threads waiting", n, waitingThreads),
		fmt.Sprintf("requests: %.1f, %s each; model calls: %d", perPoll, duration, calls),
		fmt.Sprintf("recipe %d requests, %s", n, formatDuration(time.Since(recipeStartedAt))),
		formatVerdict(perPoll <= 2 && calls == 0, "at most 2, and no model call"))
	goal := ""
	if n <= 200 {
		goal = formatVerdict(idleMemory <= 60, "at most 60 MiB")
	}
	printRow(fmt.Sprintf("Memory idle, %d repositories (RSS)", n), formatMebibytes(idleMemory), "", goal)

	weights := make(chan float64, b.runs)
	b.model.SetScript(func(r scripted.Request) scripted.Reply {
		if r.Turn == 1 {
			weights <- readMemory(d.pid(), "Pss")
		}
		return b.runScript(r)
	})
	var workingWeights []float64
	for runIndex := range b.runs {
		startedAt = time.Now()
		b.postComment(repos[runIndex], 1, "/approve")
		b.waitForExchange(d, startedAt, 1, matchCreation("comments"))
		b.requireMarker(repos[runIndex], 1, thread.MarkerPRReady)
		workingWeights = append(workingWeights, <-weights)
	}
	printRow(fmt.Sprintf("Memory with one session, %d repositories (PSS, guest included)", n),
		formatMebibytes(computeMedian(workingWeights)), "",
		formatVerdict(computeMedian(workingWeights) <= 85, "at most 85 MiB"))
}

func formatMebibytes(n float64) string { return fmt.Sprintf("%.0f MiB", n) }

// measureMemoryGrowth measures a daemon's memory after each hundred sessions. The goal is growth below 10% after
// warm-up.
func (b *bench) measureMemoryGrowth() {
	const batches, batch = 10, 100
	repo := b.createRepo("tiny", newTinyRepo().files)
	d := b.startDaemon(b.newInstallation())
	var weights []float64
	for range batches {
		startedAt := time.Now()
		var lastIssueNumber int64
		for range batch {
			lastIssueNumber = b.createIssue(repo)
			d.sendWebhook(repo, lastIssueNumber)
		}
		b.waitForExchange(d, startedAt, batch, matchCreation("comments"))
		b.requireMarker(repo, lastIssueNumber, thread.MarkerProposal)
		b.waitUntilIdle()
		weights = append(weights, readMemory(d.pid(), "Pss"))
	}
	earlyMedian, lateMedian := computeMedian(weights[1:4]), computeMedian(weights[batches-3:])
	printRow("Memory after each 100 of 1,000 sessions (PSS)", strings.Trim(fmt.Sprintf("%.0f", weights), "[]")+" MiB",
		"", formatVerdict(lateMedian <= 1.1*earlyMedian, "flat"))
}
