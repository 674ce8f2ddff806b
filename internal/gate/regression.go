package gate

import (
	"context"
	"log/slog"
	"slices"

	"samovar/internal/evidence"
	"samovar/internal/git"
	"samovar/internal/project"
)

// regressionRun is the run of a change's tests on the old code.
type regressionRun struct {
	files []string
	run   checkRun
	// skipReason is set if the checks were not run.
	skipReason string
}

// selectTestChanges returns the test files that changes add or edit, all changed test and fixture paths, and whether
// any other file changed.
func selectTestChanges(changes []git.FileChange) (tests, paths []string, hasCodeChanges bool) {
	for _, file := range changes {
		isTest := project.IsTestFile(file.Path)
		if !isTest && !project.IsTestSupportFile(file.Path) {
			hasCodeChanges = true
			continue
		}
		paths = append(paths, getOldPath(file), file.Path)
		if isTest && file.Status != 'D' && file.Added > 0 {
			tests = append(tests, file.Path)
		}
	}
	return tests, slices.Compact(paths), hasCodeChanges
}

// runRegressionCheck runs the checks on the old code with the change's tests. It returns nil if the change has no tests
// or is a merge. It returns no error, because the regression check never blocks a change.
func (g *Gates) runRegressionCheck(ctx context.Context, diff candidateDiff) *regressionRun {
	tests, paths, hasCodeChanges := selectTestChanges(diff.files)
	if len(tests) == 0 || diff.isMerge() {
		return nil
	}
	regression := &regressionRun{files: tests}
	if !hasCodeChanges {
		regression.skipReason = "only tests changed, so there is no older code to try them on"
		return regression
	}
	tree, err := diff.Request.Mirror.CopyPaths(ctx, diff.StartTreeish, diff.Request.Tree, paths)
	if err == nil {
		req := diff.Request
		req.Tree = tree
		regression.run, err = g.runChecks(ctx, req)
	}
	if err != nil {
		if ctx.Err() == nil {
			slog.WarnContext(ctx, "failed to run the regression check", "error", err)
		}
		regression.skipReason = "the tests could not be run on the old code"
	}
	return regression
}

// evaluate attributes a failure to the new tests only if base, the run without them, does not have it.
func (r *regressionRun) evaluate(base checkRun) *evidence.RegressionCheck {
	if r == nil {
		return nil
	}
	regression := &evidence.RegressionCheck{Files: r.files}
	switch {
	case r.skipReason != "":
		regression.Inconclusive, regression.Note = true, r.skipReason
	case r.run.Unfinished:
		regression.Inconclusive, regression.Note = true, "the checks did not finish on the old code"
	case r.run.Failure == nil:
	case base.Unfinished:
		regression.Inconclusive, regression.Note = true, "the checks did not finish on the base"
	case countFailed(r.run.Tests) > countFailed(base.Tests):
		regression.FailBefore = true
	case !hasNewlyFailingCheck(base.Checks, r.run.Checks):
		regression.Inconclusive, regression.Note = true, "the checks already failed without these tests"
	default:
		regression.FailBefore = true
		regression.Note = "a check failed, but no failed test was counted: " +
			"the tests may just not build on the old code"
		if r.run.Tests == nil && base.Tests == nil {
			regression.Note = "based only on the exit status of the checks"
		}
	}
	return regression
}

func countFailed(counts *evidence.TestCounts) int {
	if counts == nil {
		return 0
	}
	return counts.Failed
}

func hasNewlyFailingCheck(checksBefore, checksAfter []evidence.Check) bool {
	for i := range min(len(checksBefore), len(checksAfter)) {
		if checksBefore[i].Passed && !checksAfter[i].Passed {
			return true
		}
	}
	return false
}
