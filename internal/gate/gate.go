// Package gate decides whether a change may be pushed. It checks the patch on the host, and then runs the project's
// checks in a new sandbox.
package gate

import (
	"cmp"
	"context"
	"slices"

	"samovar/internal/evidence"
	"samovar/internal/git"
	"samovar/internal/workspace"
)

// Cache stores the results of checks as JSON.
type Cache interface {
	Get(ctx context.Context, key string, target any) (bool, error)
	Put(ctx context.Context, key string, v any) error
}

// Gates evaluates candidates. It is safe for concurrent use.
type Gates struct {
	workspaces    *workspace.Factory
	cache         Cache
	scanner       secretScanner
	baselineLocks keyedMutex
}

// New returns gates that reject a change which adds one of secrets, and redact them from reports.
func New(workspaces *workspace.Factory, cache Cache, secrets []string) *Gates {
	return &Gates{workspaces: workspaces, cache: cache, scanner: newSecretScanner(secrets)}
}

// Candidate is a change to be evaluated before a push.
type Candidate struct {
	// Request.Tree is the tree to be pushed.
	Request workspace.Request
	// StartTreeish is the tree or commit that the agent started from: the previous head, or git's automatic merge.
	StartTreeish string
	// BaselineCommit is the commit whose test count must be kept. Empty means From.
	BaselineCommit string
	// Conflicts are the conflicting paths in From. A non-nil value, even if empty, marks a merge, which may equal From.
	Conflicts []string
	// ProtectedPaths are more paths to treat like the built-in ones, such as backlog files.
	ProtectedPaths []string
	// OmittedPaths are the paths that the session wrote and that Request.Tree lacks. The report names them.
	OmittedPaths []string
}

// candidateDiff is a candidate with the files in which it differs from From.
type candidateDiff struct {
	Candidate
	files []git.FileChange
}

func (c candidateDiff) isMerge() bool { return c.Conflicts != nil }

// EvaluateChange runs the gates in order and stops at the first failure, which it returns in Report.Failure. An error
// means that the gates could not run.
func (g *Gates) EvaluateChange(ctx context.Context, candidate Candidate) (evidence.Report, error) {
	files, err := candidate.Request.Mirror.Diff(ctx, candidate.StartTreeish, candidate.Request.Tree)
	if err != nil {
		return evidence.Report{}, err
	}
	diff := candidateDiff{candidate, files}
	failure, err := g.checkPatch(ctx, diff)
	if err != nil {
		return evidence.Report{}, err
	}
	report := evidence.Report{Failure: g.sanitizeFailure(failure)}
	if failure == nil && len(diff.Request.Project.Checks) > 0 {
		if report, err = g.evaluateChecks(ctx, diff); err != nil {
			return evidence.Report{}, err
		}
	}
	report.Size = measureSize(files)
	for _, name := range candidate.OmittedPaths {
		report.Omitted = append(report.Omitted, g.scanner.redactSecrets(name))
	}
	if report.Failure != nil && len(report.Omitted) > 0 {
		report.Failure.Reason += " Not part of the change, being ignored by git or inside a submodule: " +
			summarizeList(report.Omitted) + ". `git add -f` includes an ignored file."
	}
	return report, nil
}

// checkPatch runs the gates that execute no code of the change.
func (g *Gates) checkPatch(ctx context.Context, diff candidateDiff) (*evidence.Failure, error) {
	if len(diff.files) == 0 && !diff.isMerge() {
		return newFailure(evidence.GateEmptyChange,
			"The change is empty: no file differs. Files that .gitignore covers are not part of a change."), nil
	}
	settings, entries := diff.Request.Project.Project, listTouchedPaths(diff.files)
	symlinksBefore, err := diff.Request.Mirror.ListSymlinks(ctx, diff.StartTreeish)
	if err != nil {
		return nil, err
	}
	symlinksAfter := symlinksBefore
	if slices.ContainsFunc(entries, func(entry touchedPath) bool { return entry.mode == git.ModeSymlink }) {
		if symlinksAfter, err = diff.Request.Mirror.ListSymlinks(ctx, diff.Request.Tree); err != nil {
			return nil, err
		}
	}
	if failure := cmp.Or(
		checkAllowedPaths(settings, entries),
		newProtectionRules(settings, diff.ProtectedPaths).checkPaths(entries, symlinksBefore),
		checkSymlinks(symlinksBefore, symlinksAfter),
	); failure != nil {
		return failure, nil
	}
	if failure, err := checkAttributes(ctx, diff); failure != nil || err != nil {
		return failure, err
	}
	if failure := checkChangedLines(settings, diff.files); failure != nil {
		return failure, nil
	}

	scans, err := g.scanFiles(ctx, diff)
	if err != nil {
		return nil, err
	}
	if failure := checkBinaryBytes(settings, scans); failure != nil {
		return failure, nil
	}
	if failure, err := g.checkSecrets(ctx, diff, scans); failure != nil || err != nil {
		return failure, err
	}
	return checkConflictMarkers(ctx, diff)
}
