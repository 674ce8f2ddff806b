package main

import (
	"fmt"
	"strings"
	"time"

	"samovar/internal/thread"
)

// measureDrain alternates Samovar and the baseline on many approved issues. Samovar's time includes its startup.
func (b *bench) measureDrain() {
	const issues, goal = 100, 1.5
	var samovarTimes, baseline durations
	for runIndex := range b.runs {
		samovarTimes = append(samovarTimes, b.timeInNewRepo(fmt.Sprint("ours", runIndex), issues, b.timeSamovarDrain))
		baseline = append(baseline, b.timeInNewRepo(fmt.Sprint("baseline", runIndex), issues, b.timeBaselineDrain))
	}
	ratio := samovarTimes.divideBy(baseline)
	printRow(fmt.Sprintf("%d issues approved at once, %d workers", issues, workers),
		fmt.Sprintf("%s, %.2f × the baseline", samovarTimes, ratio), "baseline "+baseline.String(),
		formatVerdict(ratio <= goal, "at most %g ×", goal))
}

// timeInNewRepo measures in a new repository with so many issues, and deletes it so that the next run does not find
// them.
func (b *bench) timeInNewRepo(
	name string, issues int, measureDuration func(repo string, issues int) time.Duration,
) time.Duration {
	repo := b.createRepo(name, newTinyRepo().files)
	for range issues {
		b.createIssue(repo)
	}
	duration := measureDuration(repo, issues)
	abortOnError(b.Maintainer.CallAPI(b.ctx, "DELETE", "/repos/"+repo, nil, nil))
	return duration
}

func (b *bench) timeSamovarDrain(repo string, issues int) time.Duration {
	in := b.newInstallation()
	b.runCommand(in, "run", "--once")
	for number := range int64(issues) {
		b.postComment(repo, number+1, "/approve")
	}
	in.Set("forge.poll_interval", nil)
	b.waitUntilIdle()
	startedAt := time.Now()
	d := b.startDaemon(in)
	b.waitForExchange(d, startedAt, issues, matchCreation("comments"))
	for number := range int64(issues) {
		b.requireMarker(repo, number+1, thread.MarkerPRReady)
	}
	samovarTimes := b.waitForExchange(d, startedAt, issues, matchCreation("pulls"))
	b.printTrace("drain", startedAt)
	abortUnless(!strings.Contains(d.Output(), "will try again"), "the daemon met errors:\n%s", d.Output())
	d.stop()
	return samovarTimes
}

func (b *bench) timeBaselineDrain(repo string, issues int) time.Duration {
	baselines := make(chan *referenceRunner, workers)
	for range workers {
		baselines <- b.newBaselineRunner(repo)
	}
	b.waitUntilIdle()
	return timeCall(func() {
		runConcurrently(issues, workers, func(i int) {
			r := <-baselines
			defer func() { baselines <- r }()
			r.timeBaseline(int64(i + 1))
		})
	})
}
