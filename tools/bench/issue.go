package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"samovar/internal/forge"
	"samovar/internal/thread"
)

// issueTimings is what one issue took: from being seen to the first model request and to its
// proposal, from its approval to its pull request, and in CPU time for all of it.
type issueTimings struct{ timeToModelRequest, proposal, pull, cpuTime time.Duration }

type timingSeries struct{ timeToModelRequest, proposal, pull, cpuTime durations }

func (s *timingSeries) add(o issueTimings) {
	s.timeToModelRequest, s.proposal, s.pull, s.cpuTime = append(s.timeToModelRequest, o.timeToModelRequest),
		append(s.proposal, o.proposal),
		append(s.pull, o.pull), append(s.cpuTime, o.cpuTime)
}

func (s *timingSeries) String() string {
	return fmt.Sprintf("proposal %s, pull request %s", s.proposal, s.pull)
}

// timeStep sends a webhook on an idle machine, and waits for the comment or review that ends the step.
func (b *bench) timeStep(
	d *daemon, repo string, number int64, endFilter exchangeFilter,
) (startedAt time.Time, duration time.Duration) {
	b.waitUntilIdle()
	startedAt = time.Now()
	d.sendWebhook(repo, number)
	duration = b.waitForExchange(d, startedAt, 1, endFilter)
	b.waitUntilIdle()
	b.printTrace(fmt.Sprintf("samovar: %s#%d", repo, number), startedAt)
	return startedAt, duration
}

// requireMarker checks that the timed step did not fail.
func (b *bench) requireMarker(repo string, number int64, kind thread.MarkerKind) {
	comments := must(b.Maintainer.ListComments(b.ctx, repo, number))
	lastBody := comments[len(comments)-1].Body
	marker, _, _ := thread.ParseMarker(lastBody)
	abortUnless(marker.Kind == kind, "%s#%d: expected a comment of kind %s, actual: %s", repo, number, kind, lastBody)
}

// timeIssue takes a new issue to its pull request. It calls before ahead of each of the two steps.
func (b *bench) timeIssue(d *daemon, repo string, prepareStep func()) (o issueTimings) {
	number, cpu := b.createIssue(repo), readCPUTime(listProcessTree(d.pid()))
	prepareStep()
	startedAt, duration := b.timeStep(d, repo, number, matchCreation("comments"))
	b.requireMarker(repo, number, thread.MarkerProposal)
	o.proposal, o.timeToModelRequest = duration, b.waitForExchange(d, startedAt, 1, isModelRequest)

	b.postComment(repo, number, "/approve")
	prepareStep()
	startedAt, _ = b.timeStep(d, repo, number, matchCreation("comments"))
	b.requireMarker(repo, number, thread.MarkerPRReady)
	o.pull, o.cpuTime = b.waitForExchange(d, startedAt, 1, matchCreation("pulls")),
		readCPUTime(listProcessTree(d.pid()))-cpu
	return o
}

// closeAll leaves a repository as each run should find it.
func (b *bench) closeAll(repo string) {
	for _, issue := range must(b.Maintainer.ListIssues(b.ctx, repo, forge.Open)) {
		abortOnError(b.Maintainer.CallAPI(b.ctx, "PATCH", fmt.Sprint("/repos/", repo, "/issues/", issue.Number),
			object{"state": "closed"}, nil))
	}
}

// repeatRuns processes issues in a repository after an untimed warm-up issue.
func (b *bench) repeatRuns(d *daemon, repo string, prepareStep func()) *timingSeries {
	var s timingSeries
	for runIndex := range b.runs + 1 {
		if o := b.timeIssue(d, repo, prepareStep); runIndex > 0 {
			s.add(o)
		}
		b.closeAll(repo)
	}
	return &s
}

// measureIssueGoals alternates Samovar, the baseline and the recipe in one repository. The first round is not counted.
func (b *bench) measureIssueGoals(s benchRepo) {
	repo := b.createRepo(s.name, s.files)
	d, baselineRunner := b.startDaemon(b.newInstallation()), b.newBaselineRunner(repo)
	var samovarTimes, recipe timingSeries
	var baseline durations
	for runIndex := range b.runs + 1 {
		if runIndex == 1 {
			samovarTimes, recipe, baseline = timingSeries{}, timingSeries{}, nil
		}
		samovarTimes.add(b.timeIssue(d, repo, func() {}))
		number := b.createIssue(repo)
		b.waitUntilIdle()
		startedAt := time.Now()
		baseline = append(baseline, timeCall(func() { baselineRunner.timeBaseline(number) }))
		b.printTrace("baseline", startedAt)
		recipe.add(b.timeRecipe(repo))
		b.closeAll(repo)
	}
	ratio := samovarTimes.pull.divideBy(baseline)
	printRow("Approval to pull request, "+s.name, fmt.Sprintf("%s, %.2f × the baseline", samovarTimes.pull, ratio),
		fmt.Sprintf("baseline %s, recipe %s", baseline, recipe.pull),
		formatVerdict(ratio <= s.maxBaselineRatio, "at most %g ×", s.maxBaselineRatio))
	ratio = recipe.proposal.divideBy(samovarTimes.proposal)
	printRow("Issue to proposal, "+s.name, fmt.Sprintf("%s, %.1f × faster", samovarTimes.proposal, ratio),
		"recipe "+recipe.proposal.String(),
		formatVerdict(ratio >= s.minRecipeSpeedup, "at least %g ×", s.minRecipeSpeedup))
	printRow("Webhook to first model request, "+s.name, samovarTimes.timeToModelRequest.String(), "",
		formatVerdict(computeMedian(samovarTimes.timeToModelRequest) <= s.timeToModelRequest, "at most %s",
			formatDuration(s.timeToModelRequest)))
	ratio = recipe.cpuTime.divideBy(samovarTimes.cpuTime)
	printRow("CPU for one issue, "+s.name, fmt.Sprintf("%s, 1/%.1f", samovarTimes.cpuTime, ratio),
		"recipe "+recipe.cpuTime.String(), formatVerdict(ratio >= s.cpuShare, "at most 1/%g", s.cpuShare))
}

// measurePromptSize measures the first request of each kind of session, without the issue's text.
func (b *bench) measurePromptSize() {
	const goal = 4500
	repo, in := b.createRepo("tiny", newTinyRepo().files, b.Reviewer), b.newInstallation()
	in.Set("personalities.reviewer.token", b.Reviewer.Token)
	issues := []int64{b.createIssue(repo), b.createIssue(repo)}
	b.runCommand(in, "run", "--once")
	for _, number := range issues {
		b.postComment(repo, number, "/approve")
	}
	b.runCommand(in, "run", "--once")
	samovarTimes := len(b.model.Requests())
	b.timeRecipe(repo)
	requests := b.model.Requests()

	prefix := func(body []byte) string {
		return gjson.GetBytes(body, "tools").Raw + gjson.GetBytes(body, "system").Raw
	}
	for _, kind := range []string{"proposal", "change", "review"} {
		var prefixes []string
		var requestSize int
		for _, r := range requests[:samovarTimes] {
			if r.HasTool("submit_" + kind) {
				prefixes = append(prefixes, prefix(r.Body))
				if r.Turn == 0 {
					requestSize = len(r.Body)
				}
			}
		}
		abortUnless(len(prefixes) >= 2*len(issues), "too few requests for a %s", kind)
		size, isStable := len(prefixes[0]), len(slices.Compact(prefixes)) == 1
		printRow("System prompt and tool schemas, "+kind,
			fmt.Sprintf("%d B; the whole first request %d B", size, requestSize),
			fmt.Sprintf("recipe %d B; %d B", len(prefix(requests[samovarTimes].Body)),
				len(requests[samovarTimes].Body)),
			formatVerdict(size <= goal && isStable, "at most %d B, byte-stable", goal))
	}
}
