package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"samovar/internal/evidence"
	"samovar/internal/gate/tally"
	"samovar/internal/git"
	"samovar/internal/project"
	"samovar/internal/sandbox"
	"samovar/internal/text"
	"samovar/internal/workspace"
)

const (
	maxReportBytes      = 32 << 20
	maxLimitNoticeBytes = 1 << 10
)

// checkLauncherScript runs its arguments after the prelude of every toolchain. It joins stderr to stdout, so that their
// lines stay in order.
var checkLauncherScript = strings.Join(append(
	project.CollectFromToolchains(func(t *project.Toolchain) []string { return t.CheckPrelude }), `exec "$@" 2>&1`,
), "; ")

// checkRun is the outcome of a project's checks on one tree. It is cached as JSON.
type checkRun struct {
	Checks  []evidence.Check     `json:"checks"`
	Tests   *evidence.TestCounts `json:"tests"`
	Failure *evidence.Failure    `json:"failure"`
	// Unfinished is true if setup failed or a check exceeded its timeout or a limit of the sandbox.
	Unfinished bool `json:"unfinished"`
}

// runChecks runs every check in one new sandbox, and continues after a failure.
func (g *Gates) runChecks(ctx context.Context, req workspace.Request) (result checkRun, err error) {
	if req.Head, err = ensureCommit(ctx, req); err != nil {
		return checkRun{}, err
	}
	checkout, err := g.workspaces.Open(ctx, req)
	if setupErr, ok := errors.AsType[*workspace.SetupError](err); ok {
		failure := newFailure(evidence.GateSetup,
			"The setup command %q failed, so no check could run. Make it work, or change project.setup.",
			setupErr.Command)
		failure.Output, failure.RefusedHosts = setupErr.Output, setupErr.RefusedHosts
		return checkRun{Failure: g.sanitizeFailure(failure), Unfinished: true}, nil
	}
	if err != nil {
		return checkRun{}, err
	}
	defer g.workspaces.CloseAsync(checkout)

	var reasons, outputs []string
	for _, command := range req.Project.Checks {
		check, err := g.runCheck(ctx, checkout.Sandbox, req.Project, command)
		if err != nil {
			return checkRun{}, fmt.Errorf("run the check %q: %w", command, err)
		}
		check.Command = g.scanner.redactSecrets(command)
		result.Checks = append(result.Checks, check.Check)
		result.Tests = tally.SumCounts(result.Tests, check.tests)
		result.Unfinished = result.Unfinished || check.unfinished
		if !check.Passed {
			reasons = append(reasons, check.reason)
			outputs = append(outputs, "$ "+command+"\n"+check.output)
		}
	}
	if len(reasons) > 0 {
		result.Failure = g.sanitizeFailure(&evidence.Failure{
			Gate: evidence.GateChecks, Reason: strings.Join(reasons, " "), Output: strings.Join(outputs, "\n"),
			RefusedHosts: checkout.RefusedHosts(),
		})
	}
	return result, nil
}

// ensureCommit returns a commit of req.Tree. The checks then see a clean checkout, as in CI, so that "generate, then
// git diff --exit-code" has the same result in both.
func ensureCommit(ctx context.Context, req workspace.Request) (string, error) {
	head := cmp.Or(req.Head, req.Base)
	tree, err := req.Mirror.ResolveTree(ctx, req.Tree)
	if err != nil || tree != req.Tree {
		return req.Tree, err
	}
	return req.Mirror.CreateCommit(ctx, git.CommitSpec{
		Tree: tree, Parents: []string{head}, Message: "The change under test\n", Author: "Samovar <samovar@localhost>",
	})
}

// sanitizeFailure redacts and truncates failure, in place, before it is stored or shown.
func (g *Gates) sanitizeFailure(failure *evidence.Failure) *evidence.Failure {
	if failure != nil {
		failure.Reason = g.scanner.redactSecrets(failure.Reason)
		failure.Output = text.TruncateMiddle(g.scanner.redactSecrets(failure.Output), maxOutputBytes)
	}
	return failure
}

type checkResult struct {
	evidence.Check
	tests          *evidence.TestCounts
	reason, output string
	unfinished     bool
}

func (g *Gates) runCheck(
	ctx context.Context, instance *sandbox.Instance, settings project.Project, command string,
) (checkResult, error) {
	startTimestamp, err := instance.TakeTimestamp(ctx)
	if err != nil {
		return checkResult{}, err
	}
	var counter tally.Counter
	excerpt := outputExcerpt{redactSecrets: g.scanner.redactSecrets}
	lines := &tally.LineWriter{OnLine: func(line string) {
		counter.AddLine(line)
		excerpt.addLine(line)
	}}
	checkCtx, cancel := context.WithTimeout(ctx, settings.CommandTime)
	defer cancel()
	// checkLauncherScript redirects the check's stderr, so this receives only the sandbox's notice of an exceeded
	// limit.
	limitNotice := text.BoundedBuffer{HeadBytes: maxLimitNoticeBytes}
	start := time.Now()
	exitCode, err := instance.Run(checkCtx, sandbox.Command{
		Args:   append([]string{"sh", "-c", checkLauncherScript, "sh"}, sandbox.StrictShellArgs(command)...),
		Dir:    path.Join(sandbox.Workdir, settings.Dir),
		Stdout: lines,
		Stderr: &limitNotice,
	})
	lines.Flush()
	result := checkResult{Duration: time.Since(start), tests: counter.Totals(), output: excerpt.String()}
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case err != nil && checkCtx.Err() != nil:
		result.unfinished = true
		result.reason = fmt.Sprintf(
			"The check %q was stopped after %s; if it needs longer, raise project.command_time.", command,
			settings.CommandTime)
		return result, nil
	case err != nil:
		return result, err
	}
	result.Passed = exitCode == 0
	result.reason = fmt.Sprintf("The check %q failed with exit status %d.", command, exitCode)
	if _, notice, found := strings.Cut(string(limitNotice.Head()), "sandbox: "); found {
		result.Passed, result.unfinished = false, true
		result.reason = fmt.Sprintf("The check %q was stopped: %s.", command, strings.TrimSpace(notice))
		return result, nil
	}

	// A runner often reports the same tests in its output and in JUnit XML, so the larger count is used, not the sum.
	junitCounts, err := countJUnitTests(ctx, instance, startTimestamp)
	if junitCounts != nil && countTests(junitCounts) >= countTests(result.tests) {
		result.tests = junitCounts
	}
	return result, err
}

// countJUnitTests counts the tests in the JUnit reports that were written after since.
func countJUnitTests(
	ctx context.Context, instance *sandbox.Instance, startedAt sandbox.Timestamp,
) (*evidence.TestCounts, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	names, err := instance.ListWrittenSince(ctx, startedAt, ".xml")
	if err != nil {
		return nil, err
	}
	var tests *evidence.TestCounts
	for _, name := range names {
		// A temporary file may have been deleted.
		if report, err := instance.ReadFile(ctx, name, maxReportBytes); err == nil {
			tests = tally.SumCounts(tests, tally.ParseJUnit(report))
		}
	}
	return tests, ctx.Err()
}

func countTests(counts *evidence.TestCounts) int {
	if counts == nil {
		return 0
	}
	return counts.Passed + counts.Failed + counts.Skipped
}
