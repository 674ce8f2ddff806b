//go:build !unit

package gate

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"samovar/internal/evidence"
)

// runnerScript is a minimal test runner. A test is a script in tests/ that exits with 0 to pass, or with 77 to be
// skipped.
const runnerScript = `p=0 f=0 s=0
for t in tests/*.sh; do
	sh "$t"
	case $? in 0) p=$((p+1));; 77) s=$((s+1));; *) f=$((f+1));; esac
done
echo "$f failed, $p passed, $s skipped in 0.01s"
[ $f = 0 ]
`

func newFixtureWithTests(t *testing.T, value string) *fixture {
	t.Helper()
	t.Parallel()
	return newFixture(t, fileContents{
		"run.sh": runnerScript, "value": value, "tests/a.sh": "true\n", "tests/b.sh": "grep -q good value\n",
	}, "sh run.sh")
}

func TestEvaluateChange_RunsChecksOnCandidate(t *testing.T) {
	f := newFixtureWithTests(t, "good")
	report := f.requirePass(fileContents{"value": "still good"})
	require.Equal(t, &evidence.TestCounts{Passed: 2}, report.Before)
	require.Equal(t, &evidence.TestCounts{Passed: 2}, report.After)
	require.Len(t, report.Checks, 1)
	require.True(t, report.Checks[0].Passed)
	require.False(t, report.BaseFailing)
	require.Nil(t, report.Regression)
	require.Empty(t, report.ChangedScripts)

	failure := f.requireFailure(evidence.GateChecks, fileContents{"value": "bad"})
	require.Equal(t, `The check "sh run.sh" failed with exit status 1.`, failure.Reason)
	require.Contains(t, failure.Output, "1 failed, 1 passed")
}

func TestEvaluateChange_RejectsLowerPassCount(t *testing.T) {
	f := newFixtureWithTests(t, "good")
	f.requireFailure(evidence.GateTestCount, fileContents{"tests/b.sh": deletedFile})
	require.Contains(t, f.requireFailure(evidence.GateTestCount, fileContents{"tests/b.sh": "exit 77\n"}).Reason,
		"1, down from 2")
	require.Contains(t, f.requireFailure(evidence.GateTestCount, fileContents{"run.sh": "true\n"}).Reason,
		"none that can be counted")
	hiddenFailure := fileContents{"run.sh": runnerScript + "true\n", "tests/c.sh": "false\n"}
	require.Contains(t, f.requireFailure(evidence.GateTestCount, hiddenFailure).Reason, "1 failed tests")

	largerBaseline := f.newCandidate(fileContents{"value": "good enough"})
	largerBaseline.BaselineCommit = f.createCommit(f.writeTree(f.base, fileContents{"tests/c.sh": "true\n"}), f.base)
	f.requireOutcome(evidence.GateTestCount, largerBaseline)
}

func TestEvaluateChange_ReportsFailingBase(t *testing.T) {
	f := newFixtureWithTests(t, "bad")
	report := f.requirePass(fileContents{"value": "good"})
	require.True(t, report.BaseFailing)
	require.Equal(t, &evidence.TestCounts{Passed: 1, Failed: 1}, report.Before)
	require.Contains(t, f.requireFailure(evidence.GateChecks, fileContents{"value": "worse"}).Reason,
		"without the change too")
}

func TestEvaluateChange_RunsNewTestsOnOldCode(t *testing.T) {
	f := newFixtureWithTests(t, "good")
	regression := f.requirePass(fileContents{
		"value": "good, fixed", "tests/c.sh": "grep -qf tests/word value\n", "tests/word": "fixed\n",
	}).Regression
	require.Equal(t, &evidence.RegressionCheck{Files: []string{"tests/c.sh"}, FailBefore: true}, regression)

	regression = f.requirePass(fileContents{
		"value": "good, fixed", "tests/c.sh": "grep -qf tests/word value\n", "tests/word": "good\n",
	}).Regression
	require.Equal(t, &evidence.RegressionCheck{Files: []string{"tests/c.sh"}}, regression,
		"a test that passes on the old code, given its data, proves nothing")

	require.True(t, f.requirePass(fileContents{"tests/c.sh": "true\n"}).Regression.Inconclusive)
}

func TestEvaluateChange_RegressionCheckOnFailingBase(t *testing.T) {
	f := newFixtureWithTests(t, "bad")
	regression := f.requirePass(fileContents{"value": "good", "tests/c.sh": "true\n"}).Regression
	require.True(t, regression.Inconclusive)
	require.False(t, regression.FailBefore)
	require.True(t,
		f.requirePass(fileContents{"value": "good", "tests/c.sh": "grep -q good value\n"}).Regression.FailBefore)
}

func TestMeasureBaseline_CachesAndSharesResults(t *testing.T) {
	f := newFixtureWithTests(t, "good")
	var callers errgroup.Group
	for req, i := f.newRequest(""), 0; i < 4; i++ {
		callers.Go(func() error {
			_, err := f.gates.MeasureBaseline(t.Context(), req)
			return err
		})
	}
	require.NoError(t, callers.Wait())
	require.Equal(t, 1, f.cache.putCount)

	candidate := f.newCandidate(fileContents{"value": "good too"})
	report := f.requireOutcome("", candidate)
	require.Equal(t, 2, f.cache.putCount, "only the candidate ran")

	f.base = f.createCommit(candidate.Request.Tree, f.base)
	mergedBaseline, err := f.gates.MeasureBaseline(t.Context(), f.newRequest(""))
	require.NoError(t, err)
	require.Equal(t, evidence.Report{Checks: report.Checks, Before: report.After}, mergedBaseline)
	require.Equal(t, 2, f.cache.putCount)

	f.settings.Checks = []string{"false"}
	otherBaseline, err := f.gates.MeasureBaseline(t.Context(), f.newRequest(""))
	require.NoError(t, err)
	require.True(t, otherBaseline.BaseFailing)
}

func TestEvaluateChange_RemeasuresStaleBaseline(t *testing.T) {
	f := newFixtureWithTests(t, "good")
	key, err := buildCacheKey(t.Context(), f.newRequest(f.base))
	require.NoError(t, err)
	require.NoError(t, f.cache.Put(t.Context(), key, cacheEntry{
		Run: checkRun{Tests: &evidence.TestCounts{Passed: 9}}, CreatedAt: time.Now(),
	}))
	require.Equal(t, 2, f.requirePass(fileContents{"value": "good too"}).Before.Passed)

	failingEntry := cacheEntry{
		Run: checkRun{Failure: &evidence.Failure{}}, CreatedAt: time.Now().Add(-2 * failingResultTTL),
		Dependencies: getDependenciesKey(f.newRequest("")),
	}
	require.NoError(t, f.cache.Put(t.Context(), key, failingEntry))
	require.False(t, f.requirePass(fileContents{"value": "good too"}).BaseFailing)
}

func TestEvaluateChange_CachesNothingAfterCancellation(t *testing.T) {
	t.Parallel()
	f := newFixture(t, fileContents{"a": "a"}, "sleep 600")
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err := f.gates.EvaluateChange(ctx, f.newCandidate(fileContents{"a": "b"}))
	require.Error(t, err)
	require.Empty(t, f.cache.entries)
}

func TestChecks_HaveOwnTimeoutAndRunInProjectDir(t *testing.T) {
	t.Parallel()
	f := newFixture(t, fileContents{"app/here": ""}, "if [ -e hang ]; then echo started; sleep 600; fi", "test -e here")
	f.settings.Dir, f.settings.CommandTime = "app", 3*time.Second
	report := f.requireOutcome(evidence.GateChecks, f.newCandidate(fileContents{"app/hang": ""}))
	require.Contains(t, report.Failure.Reason, "project.command_time")
	require.Contains(t, report.Failure.Output, "started")
	require.True(t, report.Checks[1].Passed)
}

func TestChecks_RunInCleanCheckout(t *testing.T) {
	t.Parallel()
	f := newFixture(t, fileContents{"a": "a"}, `git diff --exit-code && test -z "$(git status --porcelain)"`,
		"test ! -e left && touch left")
	require.False(t, f.requirePass(fileContents{"a": "b", "new": "x"}).BaseFailing)
	f.requirePass(fileContents{"a": "c"})
}

func TestChecks_CountNewJUnitReports(t *testing.T) {
	t.Parallel()
	formatReport := func(n int) string { return "<testsuite>" + strings.Repeat("<testcase/>", n) + "</testsuite>" }
	f := newFixture(t, fileContents{"cases": formatReport(3), "committed.xml": formatReport(50)},
		"mkdir out; cp cases 'out/a b.xml'; echo '3 passed in 0.1s'",
		"cp cases /tmp/report.xml; ln -s report.xml /tmp/link.xml",
		"mkdir node_modules; cp cases node_modules/theirs.xml")
	require.Equal(t, &evidence.TestCounts{Passed: 8}, f.requirePass(fileContents{"cases": formatReport(4)}).After)
	f.requireFailure(evidence.GateTestCount, fileContents{"cases": formatReport(2)})
}

func TestChecks_TruncateAndRedactFailureOutput(t *testing.T) {
	t.Parallel()
	f := newFixture(t, fileContents{"token": forgeToken},
		"echo first; seq 20000; echo 'a_test.go:9: wrong sum'; echo '--- FAIL: TestSum (0.00s)' >&2; seq 20000; "+
			"cat token; exit 3")
	report := f.requireOutcome(evidence.GateChecks, f.newCandidate(fileContents{"a": "b"}))
	for _, expected := range []string{"\nfirst\n", "\na_test.go:9: wrong sum\n--- FAIL", "\n20000\n[redacted]"} {
		require.Contains(t, report.Failure.Output, expected)
	}
	require.LessOrEqual(t, len(report.Failure.Output), maxOutputBytes)
	storedReport, err := json.Marshal(report)
	require.NoError(t, err)
	for _, cachedEntry := range f.cache.entries {
		storedReport = append(storedReport, cachedEntry...)
	}
	require.NotContains(t, string(storedReport), forgeToken)
}

func TestChecks_InstallOnlyApprovedDependencies(t *testing.T) {
	t.Parallel()
	f := newFixture(t, fileContents{"requirements.txt": "one\n", ".gitignore": "installed\n"},
		"cmp requirements.txt installed")
	f.settings.Setup = []string{"! grep missing requirements.txt && cp requirements.txt installed"}
	addedCandidate := f.newCandidate(fileContents{"requirements.txt": "one\ntwo\n"})
	reason := f.requireOutcome(evidence.GateChecks, addedCandidate).Failure.Reason
	require.Contains(t, reason, "name the dependency in the proposal")
	require.Contains(t, reason, "sandbox.allow_hosts")

	addedCandidate.Request.NewDependencies = true
	f.requireOutcome("", addedCandidate)

	brokenCandidate := f.newCandidate(fileContents{"requirements.txt": "missing\n"})
	brokenCandidate.Request.NewDependencies = true
	require.Contains(t, f.requireOutcome(evidence.GateSetup, brokenCandidate).Failure.Output, "missing")
}
