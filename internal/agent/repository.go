package agent

import (
	"context"
	"strings"
	"time"

	"samovar/internal/config"
	"samovar/internal/evidence"
	"samovar/internal/gate"
	"samovar/internal/git"
	"samovar/internal/project"
	"samovar/internal/workspace"
)

// Repository builds candidates, and rebases and commits changes, in the mirror of one repository. It never fetches
// or pushes. In its methods, base is the trusted commit that supplies settings, instructions and dependencies, and
// head is the commit that a change builds on.
type Repository struct {
	Runner *Runner
	Signer git.Signer
	// Author is the author of new commits, as "Name <mail>".
	Author   string
	Settings config.Settings
	// Backlogs are the repository's backlogs, whose files are protected paths.
	Backlogs []config.Backlog
	// NewDependencies allows a change to add dependencies.
	NewDependencies bool
	// HeadIsBaseline compares a change's test count with that of head instead of the merge base of head and base.
	HeadIsBaseline bool
}

// BuildCandidate describes a change on top of head.
func (r Repository) BuildCandidate(ctx context.Context, base, head string) (gate.Candidate, error) {
	mirror := r.Signer.Mirror
	resolvedProject, err := project.Resolve(ctx, mirror, base, r.Settings.Project)
	if err != nil {
		return gate.Candidate{}, err
	}
	candidate := gate.Candidate{
		Request: workspace.Request{
			Mirror: mirror, Base: base, Head: head, Tree: head, Project: resolvedProject, Sandbox: r.Settings.Sandbox,
			NewDependencies: r.NewDependencies,
		},
		StartTreeish: head, BaselineCommit: head,
	}
	for _, backlog := range r.Backlogs {
		candidate.ProtectedPaths = append(candidate.ProtectedPaths, backlog.File)
	}
	if head != base && !r.HeadIsBaseline {
		candidate.BaselineCommit, err = mirror.FindMergeBase(ctx, head, base)
	}
	return candidate, err
}

// BuildMergeCandidate describes a change on top of git's merge of base into head, which may have conflicts.
func (r Repository) BuildMergeCandidate(ctx context.Context, base, head string) (gate.Candidate, error) {
	candidate, err := r.BuildCandidate(ctx, base, head)
	if err == nil {
		candidate.BaselineCommit = base
		candidate.StartTreeish, candidate.Conflicts, err = r.Signer.Mirror.Merge(ctx, head, base)
	}
	return candidate, err
}

// EvaluateTree runs the gates on the change from head to tree. omitted is [gate.Candidate.OmittedPaths].
func (r Repository) EvaluateTree(
	ctx context.Context, base, head, tree string, omittedPaths []string,
) (evidence.Report, error) {
	candidate, err := r.BuildCandidate(ctx, base, head)
	if err != nil {
		return evidence.Report{}, err
	}
	candidate.Request.Tree, candidate.OmittedPaths = tree, omittedPaths
	return r.Runner.Gates.EvaluateChange(ctx, candidate)
}

// RebaseChange applies the patch of result to a new head, and reports whether it applies and passes the gates there.
func (r Repository) RebaseChange(ctx context.Context, result Result, base, head string) (Result, bool, error) {
	tree, err := r.Signer.Mirror.ApplyPatch(ctx, head, result.Patch)
	if err != nil {
		return Result{}, false, ctx.Err()
	}
	result.Tree = tree
	result.Report, err = r.EvaluateTree(ctx, base, head, tree, result.Report.Omitted)
	return result, err == nil && result.Report.Failure == nil, err
}

// RebaseSpec is the argument of [Repository.RebaseBranch].
type RebaseSpec struct {
	// The commits of OldBase..Head are moved onto NewBase.
	Head, OldBase, NewBase string
	// AllowEmpty accepts a last commit that changes nothing after the rebase.
	AllowEmpty bool
	// Omitted is [gate.Candidate.OmittedPaths].
	Omitted []string
}

// RebasedBranch is the result of [Repository.RebaseBranch]. Head may be pushed if Report.Failure is nil.
type RebasedBranch struct {
	Head   string
	Report evidence.Report
}

// RebaseBranch rebases a branch and runs the gates on its last commit. A conflict is reported as a failure.
func (r Repository) RebaseBranch(ctx context.Context, spec RebaseSpec) (RebasedBranch, error) {
	rebaseResult, err := r.Signer.Rebase(ctx, spec.Head, spec.OldBase, spec.NewBase, r.Signer.Mirror.Merge)
	if err != nil {
		return RebasedBranch{}, err
	}
	if len(rebaseResult.Conflicts) > 0 {
		reason := "A rebase conflicts in " + strings.Join(rebaseResult.Conflicts, ", ") + "."
		return RebasedBranch{Report: evidence.Report{Failure: &evidence.Failure{Reason: reason}}}, nil
	}
	candidate, err := r.BuildCandidate(ctx, spec.NewBase, rebaseResult.Parent)
	if err != nil {
		return RebasedBranch{}, err
	}
	if candidate.Request.Tree, err = r.Signer.Mirror.ResolveTree(ctx, rebaseResult.Head); err != nil {
		return RebasedBranch{}, err
	}
	candidate.OmittedPaths = spec.Omitted
	if spec.AllowEmpty {
		candidate.Conflicts = []string{} // The gates allow a merge to be empty.
	}
	report, err := r.Runner.Gates.EvaluateChange(ctx, candidate)
	if report.Failure != nil {
		report.Failure.Reason = "After a rebase: " + report.Failure.Reason
	}
	return RebasedBranch{Head: rebaseResult.Head, Report: report}, err
}

// CommitSpec is the argument of [Repository.CommitChange].
type CommitSpec struct {
	Base, Head string
	// IsMerge makes Base the second parent.
	IsMerge bool
	// Date must be stored with the result, so that a repeated call creates the same commit.
	Date    time.Time
	Message string
}

// CommitChange creates the signed commit of result.Tree, which it restores from result.Patch if the mirror lacks it.
// Equal arguments give the same commit ID on any machine.
func (r Repository) CommitChange(ctx context.Context, result Result, spec CommitSpec) (string, error) {
	if err := r.restoreTree(ctx, result, spec); err != nil {
		return "", err
	}
	parents := []string{spec.Head}
	if spec.IsMerge {
		parents = append(parents, spec.Base)
	}
	return r.Signer.CreateCommit(ctx, git.CommitSpec{
		Tree: result.Tree, Parents: parents, Author: r.Author, When: spec.Date,
		Message: r.Runner.Redactor.Redact(spec.Message),
	}, spec.Base)
}

func (r Repository) restoreTree(ctx context.Context, result Result, spec CommitSpec) (err error) {
	mirror, sourceRevision := r.Signer.Mirror, spec.Head
	if mirror.HasObject(ctx, result.Tree) {
		return nil
	}
	if spec.IsMerge {
		if sourceRevision, _, err = mirror.Merge(ctx, spec.Head, spec.Base); err != nil {
			return err
		}
	}
	_, err = mirror.ApplyPatch(ctx, sourceRevision, result.Patch)
	return err
}
