// Package tally counts test cases in what test runners print and in JUnit XML reports.
package tally

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"samovar/internal/evidence"
)

// Counter sums the test results in one command's output. The zero value is ready to use.
type Counter struct {
	counts     evidence.TestCounts
	hasResults bool

	isGoVerbose   bool // without -v, go test names only its failures
	unittestTotal int  // from "Ran N tests", until the result line that follows it
	inNodeSummary bool // inside the block that ends a run of node --test
}

// Totals returns the totals, or nil if no runner's results were seen.
func (c *Counter) Totals() *evidence.TestCounts {
	if !c.hasResults {
		return nil
	}
	return new(c.counts)
}

// AddLine parses the next line of output, which must have no color codes or line ending.
func (c *Counter) AddLine(line string) {
	trimmedLine := strings.TrimSpace(line)
	if trimmedLine == "" {
		return
	}
	_ = c.parseGoText(line) || c.parseGoJSON(line) || c.parseUnittest(trimmedLine) || c.parseNode(line) ||
		c.parseSummary(trimmedLine)
}

// addOutcome adds count tests with outcome, in a runner's own terms. It ignores other words, such as "total" and
// "warnings".
func (c *Counter) addOutcome(outcome string, count int) {
	c.hasResults = true
	switch outcome {
	case "pass", "passed":
		c.counts.Passed += count
	case "fail", "failed", "failure", "failures", "error", "errors", "cancelled", "invalid", "unexpected successes":
		c.counts.Failed += count
	case "skip", "skipped", "ignored", "todo", "excluded", "xfailed", "xpassed", "expected failures", "expected fail":
		c.counts.Skipped += count
	}
}

// addRemainderAsPassed calls addOthers, and then counts the remainder of total as passed.
func (c *Counter) addRemainderAsPassed(total int, addOthers func()) {
	countsBefore := c.counts
	addOthers()
	c.addOutcome("passed", max(0, total-(c.counts.Failed-countsBefore.Failed)-(c.counts.Skipped-countsBefore.Skipped)))
}

func compileLazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	// A result follows on the same line when the test printed something without a newline.
	goResultPattern = compileLazily(`--- (PASS|FAIL|SKIP): \S+ \([\d.]+s\)$`)
	goLogPattern    = compileLazily(`^\s+\S+\.go:\d+: `)

	unittestRanPattern    = compileLazily(`^Ran (\d{1,9}) tests? in [\d.]+s$`)
	unittestResultPattern = compileLazily(`^(?:OK|FAILED)(?: \((.*)\))?$`)

	nodeSummaryPattern = compileLazily(`^(?:#|ℹ) (tests|suites|pass|fail|cancelled|skipped|todo) (\d{1,9})$`)

	cargoSummaryPattern  = compileLazily(`^test result: \w+\. (\d+ passed;.*)`)
	pytestSummaryPattern = compileLazily(
		`^(?:=+ )?((?:\d+ [a-z ]+, )*\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?)` +
			`(?:, \d+ [a-z ]+)*) in [\d.]+(?:s| seconds)(?: \([\d:]+\))?(?: =+)?$`)
	jestSummaryPattern   = compileLazily(`^Tests: +((?:\d+ \w+, )*\d+ total)$`)
	vitestSummaryPattern = compileLazily(`^Tests +(\d+ [a-z ]+(?:\| \d+ [a-z ]+)*)\(\d+\)$`)
	mixSummaryPattern    = compileLazily(
		`^((?:\d+ (?:doctests?|propert(?:y|ies)|tests?|features?), )+)(\d+ failures?(?:, \d+ \w+)*)` +
			`(?: \(\d+ excluded\))?$`)
	// since Elixir 1.20
	mixResultPattern    = compileLazily(`^Result: (\d{1,9})(?:/(\d{1,9}))? passed(?: \([^)]*\))?((?:, \d+ \w+)*)$`)
	outcomeCountPattern = compileLazily(`(\d{1,9}) ([a-z]+(?: [a-z]+)?)`)
)

func (c *Counter) parseGoText(line string) bool {
	if strings.HasPrefix(line, "=== RUN ") {
		c.isGoVerbose = true
		return true
	}
	if !c.isGoVerbose || !strings.Contains(line, "--- ") || strings.HasPrefix(line, `{"`) {
		return false
	}
	match := goResultPattern().FindStringSubmatch(line)
	if match == nil || goLogPattern().MatchString(line) {
		return false
	}
	c.addOutcome(strings.ToLower(match[1]), 1)
	return true
}

func (c *Counter) parseGoJSON(line string) bool {
	if !strings.HasPrefix(line, `{"`) || !strings.Contains(line, `"Action":"`) {
		return false
	}
	var event struct{ Action, Test string }
	if json.Unmarshal([]byte(line), &event) == nil && event.Test != "" {
		c.addOutcome(event.Action, 1)
	}
	return true
}

func (c *Counter) parseUnittest(line string) bool {
	if strings.HasPrefix(line, "Ran ") {
		if match := unittestRanPattern().FindStringSubmatch(line); match != nil {
			c.unittestTotal = parseCount(match[1])
			return true
		}
	}
	if c.unittestTotal == 0 {
		return false
	}
	match := unittestResultPattern().FindStringSubmatch(line)
	if match == nil {
		return false
	}
	c.addRemainderAsPassed(c.unittestTotal, func() {
		for summaryField := range strings.SplitSeq(match[1], ", ") {
			outcome, n, _ := strings.Cut(summaryField, "=")
			c.addOutcome(outcome, parseCount(n))
		}
	})
	c.unittestTotal = 0
	return true
}

func (c *Counter) parseNode(line string) bool {
	var match []string
	if strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "ℹ ") {
		match = nodeSummaryPattern().FindStringSubmatch(line)
	}
	c.inNodeSummary = match != nil && (c.inNodeSummary || match[1] == "tests")
	if c.inNodeSummary {
		c.addOutcome(match[1], parseCount(match[2]))
	}
	return c.inNodeSummary
}

// parseSummary handles the runners that end with one line of totals.
func (c *Counter) parseSummary(line string) bool {
	if !strings.ContainsRune("=RTt0123456789", rune(line[0])) {
		return false
	}
	for _, pattern := range []func() *regexp.Regexp{
		cargoSummaryPattern, pytestSummaryPattern, jestSummaryPattern, vitestSummaryPattern,
	} {
		if match := pattern().FindStringSubmatch(line); match != nil {
			c.addOutcomeList(match[1])
			return true
		}
	}
	return c.parseMix(line)
}

func (c *Counter) parseMix(line string) bool {
	if match := mixResultPattern().FindStringSubmatch(line); match != nil {
		c.addOutcome("passed", parseCount(match[1]))
		c.addOutcome("failed", max(0, parseCount(match[2])-parseCount(match[1])))
		c.addOutcomeList(match[3])
		return true
	}
	match := mixSummaryPattern().FindStringSubmatch(line)
	if match == nil {
		return false
	}
	total := 0
	for _, kind := range outcomeCountPattern().FindAllStringSubmatch(match[1], -1) {
		total += parseCount(kind[1])
	}
	c.addRemainderAsPassed(total, func() { c.addOutcomeList(match[2]) })
	return true
}

// addOutcomeList adds a list such as "1 failed, 2 passed".
func (c *Counter) addOutcomeList(list string) {
	for _, match := range outcomeCountPattern().FindAllStringSubmatch(list, -1) {
		c.addOutcome(match[2], parseCount(match[1]))
	}
}

func parseCount(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// SumCounts adds two counts, either of which may be nil.
func SumCounts(a, b *evidence.TestCounts) *evidence.TestCounts {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return &evidence.TestCounts{
		Passed: a.Passed + b.Passed, Failed: a.Failed + b.Failed, Skipped: a.Skipped + b.Skipped,
	}
}
