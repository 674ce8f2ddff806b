package gate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"samovar/internal/evidence"
	"samovar/internal/project"
	"samovar/internal/workspace"
)

// evaluateChecks runs the checks concurrently on the candidate, on its baseline and for the regression check.
func (g *Gates) evaluateChecks(ctx context.Context, diff candidateDiff) (evidence.Report, error) {
	var (
		report     evidence.Report
		base       cacheEntry
		runAfter   checkRun
		regression *regressionRun
	)
	start := time.Now()
	baseRequest := diff.Request
	baseRequest.Tree = cmp.Or(diff.BaselineCommit, diff.StartTreeish)

	group, groupCtx := errgroup.WithContext(ctx)
	regressionCtx, cancelRegression := context.WithCancel(groupCtx)
	defer cancelRegression()
	group.Go(func() (err error) {
		runAfter, err = g.runChecks(groupCtx, diff.Request)
		if runAfter.Failure != nil {
			cancelRegression()
		}
		return err
	})
	group.Go(func() (err error) {
		base, err = g.getBaseline(groupCtx, baseRequest, time.Time{})
		return err
	})
	group.Go(func() error {
		regression = g.runRegressionCheck(regressionCtx, diff)
		return nil
	})
	group.Go(func() (err error) {
		report.ChangedScripts, err = listChangedScripts(groupCtx, diff)
		return err
	})
	err := cmp.Or(group.Wait(), ctx.Err())
	if err == nil && runAfter.Failure == nil && checkTestCount(base.Run.Tests, runAfter.Tests) != nil {
		// A cached count may be from an older toolchain, so only a new measurement can reject a change.
		base, err = g.getBaseline(ctx, baseRequest, start)
	}
	if err != nil {
		return report, err
	}

	report.Checks, report.Before, report.After, report.BaseFailing = runAfter.Checks, base.Run.Tests, runAfter.Tests,
		base.Run.Failure != nil
	if runAfter.Failure != nil {
		report.Failure = runAfter.Failure
		return report, g.addFailureHints(ctx, diff.Request, report.Failure, report.BaseFailing)
	}
	report.Failure = checkTestCount(report.Before, report.After)
	if report.Failure != nil {
		return report, nil
	}
	report.Regression = regression.evaluate(base.Run)
	key, err := buildCacheKey(ctx, diff.Request)
	if err == nil {
		g.cacheResult(ctx, key, diff.Request, runAfter)
	}
	return report, err
}

func checkTestCount(countsBefore, countsAfter *evidence.TestCounts) *evidence.Failure {
	switch {
	case countFailed(countsAfter) > countFailed(countsBefore):
		return newFailure(evidence.GateTestCount,
			"The checks exit with 0, but report %d failed tests (before the change: %d). Make those tests pass.",
			countFailed(countsAfter), countFailed(countsBefore))
	case countTests(countsBefore) == 0:
		return nil
	case countsAfter == nil:
		return newFailure(evidence.GateTestCount,
			"The checks reported %d tests before the change, and now report none that can be counted. "+
				"Keep the tests running and their results printed.", countTests(countsBefore))
	case countsAfter.Passed < countsBefore.Passed:
		return newFailure(evidence.GateTestCount,
			"Fewer tests pass than before the change: %d, down from %d (skipped: %d, before %d). "+
				"Restore the tests that were removed or skipped, or replace them.",
			countsAfter.Passed, countsBefore.Passed, countsAfter.Skipped, countsBefore.Skipped)
	}
	return nil
}

// addFailureHints appends to failure.Reason the likely causes that the output does not show.
func (g *Gates) addFailureHints(
	ctx context.Context, req workspace.Request, failure *evidence.Failure, baseFailing bool,
) error {
	if baseFailing {
		failure.Reason += " The checks fail without the change too."
	}
	if !req.NewDependencies {
		changes, err := req.Mirror.Diff(ctx, req.Base, req.Tree)
		if err != nil {
			return err
		}
		var manifests []string
		for _, file := range changes {
			if project.IsManifest(file.Path) {
				manifests = append(manifests, file.Path)
			}
		}
		if len(manifests) > 0 {
			failure.Reason += fmt.Sprintf(" The change edits %s, but only the base's dependencies are installed. "+
				"To add one, name the dependency in the proposal. "+
				"Where the checks fetch it themselves, as Go and cargo do, its registry can be listed in "+
				"sandbox.allow_hosts instead.", summarizeList(manifests))
		}
	}
	if len(failure.RefusedHosts) > 0 {
		failure.Reason += fmt.Sprintf(
			" The sandbox refused connections to %s; sandbox.allow_hosts lists what it may reach.",
			summarizeList(failure.RefusedHosts))
	}
	g.sanitizeFailure(failure)
	return nil
}
