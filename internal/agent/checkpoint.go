package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"samovar/internal/evidence"
	"samovar/internal/store"
	"samovar/internal/workspace"
)

// maxPatchBytes bounds the stored patch of one session.
const maxPatchBytes = 32 << 20

// restoreCheckpoint loads the session's checkpoint, and returns the gates' report if it has one.
func (s *sessionRun) restoreCheckpoint(ctx context.Context) (*evidence.Report, error) {
	savedChange, found, err := s.Store.GetChange(ctx, s.Session.ID)
	if err != nil {
		return nil, err
	}
	if !found {
		s.patch, s.Candidate.OmittedPaths = s.inheritedPatch, s.earlierOmitted
		if s.inheritedPatch == nil {
			return nil, nil
		}
		return nil, s.saveChange(ctx, nil)
	}
	s.earlierOmitted, s.Candidate.OmittedPaths = savedChange.Omitted, savedChange.Omitted
	if savedChange.Report != nil && savedChange.Report.Failure != nil &&
		savedChange.Report.Failure.Gate == evidence.GateSecret {
		// That patch was stored with its secret redacted, and may no longer apply.
		return savedChange.Report, nil
	}
	s.patch = savedChange.Patch
	s.tree, err = s.Candidate.Request.Mirror.ApplyPatch(ctx, s.Candidate.StartTreeish, savedChange.Patch)
	return savedChange.Report, err
}

// saveCheckpoint stores the current patch, and the paths that it omits.
func (s *sessionRun) saveCheckpoint(ctx context.Context, checkout Workspace) error {
	tree, err := checkout.StoreTree(ctx)
	if err != nil {
		return err
	}
	omittedPaths, err := s.listOmitted(ctx, checkout, tree)
	if err != nil {
		return err
	}
	hasChanged := !slices.Equal(omittedPaths, s.Candidate.OmittedPaths)
	s.Candidate.OmittedPaths = omittedPaths
	if hasChanged && tree == s.tree {
		return s.saveChange(ctx, nil)
	}
	return s.saveTree(ctx, tree)
}

// listOmitted returns the paths that are omitted in checkout, and those of earlier sandboxes that tree still lacks.
func (s *sessionRun) listOmitted(ctx context.Context, checkout Workspace, tree string) ([]string, error) {
	omittedPaths, err := checkout.ListOmitted(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range s.earlierOmitted {
		// A path that cannot be looked up, such as one that was truncated, stays in the list.
		if entry, err := s.Candidate.Request.Mirror.Stat(ctx, tree, name); err != nil || !entry.IsFile() {
			omittedPaths = append(omittedPaths, name)
		}
	}
	for i, name := range omittedPaths {
		omittedPaths[i] = s.Redactor.Redact(name)
	}
	slices.Sort(omittedPaths)
	return slices.Compact(omittedPaths), nil
}

func (s *sessionRun) saveChange(ctx context.Context, report *evidence.Report) error {
	change := store.Change{Patch: s.patch, Omitted: s.Candidate.OmittedPaths, Report: report}
	return s.Lease.SaveChange(ctx, s.Session.ID, change)
}

func (s *sessionRun) saveTree(ctx context.Context, tree string) error {
	if tree == s.tree {
		return nil
	}
	patch, isTruncated, err := s.Candidate.Request.Mirror.CreatePatch(ctx, s.Candidate.StartTreeish, tree,
		maxPatchBytes)
	if err != nil {
		return err
	}
	if isTruncated {
		return &workspace.ChangeError{Reason: "the change is larger than 32 MiB; generated files belong in .gitignore"}
	}
	s.tree, s.patch = tree, patch
	return s.saveChange(ctx, nil)
}

// startBaselineChecks runs the checks on the baseline concurrently with the session, to fill the gates' cache. stop
// cancels them and waits.
func (s *sessionRun) startBaselineChecks(ctx context.Context) (stopChecks func()) {
	request := s.Candidate.Request
	request.Tree = cmp.Or(s.Candidate.BaselineCommit, s.Candidate.StartTreeish)
	ctx, cancel := context.WithCancel(ctx)
	checksDone := make(chan struct{})
	go func() {
		defer close(checksDone)
		_, _ = s.Gates.MeasureBaseline(ctx, request)
	}()
	return func() { cancel(); <-checksDone }
}

// runGates runs the gates on the session's tree, and stores the report with the session.
func (s *sessionRun) runGates(ctx context.Context, refusedHosts []string) (*evidence.Report, error) {
	s.reportProgress("running the gates")
	if s.Candidate.Request.NewDependencies {
		tree, err := s.Workspaces.UpdateLocks(ctx, s.buildWorkspaceRequest(ctx))
		if err == nil {
			err = s.saveTree(ctx, tree)
		}
		// A SetupError is left to the gates, which meet the same broken manifest and report it.
		if _, isSetupError := errors.AsType[*workspace.SetupError](err); err != nil && !isSetupError {
			return nil, err
		}
	}
	candidate := s.Candidate
	candidate.Request = s.buildWorkspaceRequest(ctx)
	report, err := s.Gates.EvaluateChange(ctx, candidate)
	if err != nil {
		return nil, err
	}
	if failure := report.Failure; failure != nil {
		if err := s.checkDiskFull(failure.Reason + failure.Output); err != nil {
			return nil, err
		}
		failure.RefusedHosts = slices.Compact(
			slices.Sorted(slices.Values(append(failure.RefusedHosts, refusedHosts...))))
		if failure.Gate == evidence.GateSecret {
			s.patch = []byte(s.Redactor.Redact(string(s.patch)))
		}
	}
	return &report, s.saveChange(ctx, &report)
}
