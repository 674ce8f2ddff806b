package backlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"samovar/internal/agent"
	"samovar/internal/git"
	"samovar/internal/publish"
	"samovar/internal/workspace"
)

const headsPrefix = "refs/heads/"

// branchState is the state of the base and work branches before a task.
type branchState struct {
	// base and tip are the remote tips of the two branches; tip is "" if there is no work branch.
	base, branchTip string
	// head is what the next task builds on: the base, the tip, or their merge.
	head string
	// baseList is the task list on base. list is the same with the work branch's task states, as on head.
	baseList, mergedList TaskList
}

// hasUnpushedHead reports whether head is a new commit that the remote lacks.
func (s *branchState) hasUnpushedHead() bool { return s.head != s.base && s.head != s.branchTip }

// fetchBranches returns the tips of the base and work branches. It follows a rename of the default branch.
func (r *backlogRun) fetchBranches(ctx context.Context) (base, tip string, err error) {
	fetchRefs := func() error {
		// The push credentials are used, since the bot's account may have no access to the repository.
		tips, err := r.git.Fetch(ctx, r.git.Target, headsPrefix+r.Base, headsPrefix+r.Branch)
		base, tip = tips[headsPrefix+r.Base], tips[headsPrefix+r.Branch]
		return err
	}
	err = r.retryTransient(ctx, func() error {
		if err := fetchRefs(); err != nil || base != "" {
			return err
		}
		if err := r.resolveBase(ctx); err != nil {
			return err
		}
		return fetchRefs()
	})
	if err == nil && base == "" {
		err = fmt.Errorf("the base branch %s does not exist: check backlogs[].base and forge.base_branch", r.Base)
	}
	return base, tip, err
}

// loadBranchState fetches both branches and merges the base into the work branch, in the mirror only.
func (r *backlogRun) loadBranchState(ctx context.Context) (*branchState, error) {
	base, tip, err := r.fetchBranches(ctx)
	if err != nil {
		return nil, err
	}
	branches := &branchState{base: base, branchTip: tip}
	defer func() { r.removedBase = "" }()
	file := &taskListFile{mirror: r.git.Mirror, path: r.File}
	if branches.baseList, err = file.read(ctx, branches.base); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s on %s of %s: "+
			`commit one with lines like "- [ ] Add a README", or set backlogs[].file`, r.File, r.Base, r.Repo)
	} else if err != nil {
		return nil, fmt.Errorf("%s on %s: %w", r.File, r.Base, err)
	}
	branches.head = branches.base
	if branches.branchTip != "" {
		if branches.head, err = r.mergeBaseIntoBranch(ctx, file, branches); err != nil {
			return nil, err
		}
	}
	branches.mergedList, err = file.read(ctx, branches.head)
	return branches, err
}

// mergeBaseIntoBranch returns a commit that contains both the base and the work branch. That is the base itself if it
// has all the branch's changes, in which case the branch restarts from it.
func (r *backlogRun) mergeBaseIntoBranch(
	ctx context.Context, file *taskListFile, branches *branchState,
) (string, error) {
	if rebasedHead, err := r.rebaseIfBaseRewritten(ctx, file, branches); rebasedHead != "" || err != nil {
		return rebasedHead, err
	}
	mergeOutcome, err := file.merge(ctx, branches.base, branches.branchTip)
	switch {
	case err != nil:
		return "", err
	case len(mergeOutcome.conflicts) > 0:
		return "", fmt.Errorf("%s conflicts with %s in %s: "+
			"merge %[2]s into %[1]s by hand, or delete %[1]s to have its tasks done again",
			r.Branch, r.Base, formatPathList(mergeOutcome.conflicts))
	case mergeOutcome.fullyMerged:
		return branches.base, nil
	}
	commit := git.CommitSpec{
		Tree: mergeOutcome.tree, Parents: []string{branches.branchTip, branches.base}, Author: r.git.Author,
		Message: fmt.Sprintf("Merge %s into %s", r.Base, r.Branch),
	}
	if mergeOutcome.upToDate {
		if tree, err := r.git.ResolveTree(ctx, branches.branchTip); err != nil || tree == mergeOutcome.tree {
			return branches.branchTip, err
		}
		// The task list was edited on the work branch, where edits are not approved.
		commit.Parents, commit.Message = []string{branches.branchTip},
			fmt.Sprintf("Restore the text that %s has on %s", r.File, r.Base)
	}
	return r.git.Signer.CreateCommit(ctx, commit, branches.base)
}

// rebaseIfBaseRewritten rebases the work branch if it contains commits that were force-pushed off the base, which a
// merge would bring back. It returns the new head, or "" if no rebase is needed.
func (r *backlogRun) rebaseIfBaseRewritten(
	ctx context.Context, file *taskListFile, branches *branchState,
) (string, error) {
	removedBase, err := r.git.Signer.FindRemovedBase(ctx, branches.base, branches.branchTip)
	if err != nil {
		return "", err
	}
	// The branch's own commits record no base if they are unsigned.
	removedBase = cmp.Or(r.removedBase, removedBase)
	if removedBase == "" {
		return "", nil
	}
	merge := func(ctx context.Context, base, commit string) (string, []string, error) {
		mergeOutcome, err := file.merge(ctx, base, commit)
		return mergeOutcome.tree, mergeOutcome.conflicts, err
	}
	rebaseResult, err := r.git.Signer.Rebase(ctx, branches.branchTip, removedBase, branches.base, merge)
	if len(rebaseResult.Conflicts) > 0 {
		return "", fmt.Errorf("%s was force-pushed, and a rebase of %s onto it conflicts in %s: "+
			"rebase %[2]s by hand, or delete it to have its tasks done again", r.Base, r.Branch,
			formatPathList(rebaseResult.Conflicts))
	}
	r.state.IsPullStale = true // The description lists commit IDs.
	return rebaseResult.Head, err
}

func formatPathList(names []string) string {
	const maxListed = 10
	if len(names) > maxListed {
		names = append(slices.Clip(names[:maxListed]), fmt.Sprintf("%d more", len(names)-maxListed))
	}
	return strings.Join(names, ", ")
}

func (r *backlogRun) newRepository() agent.Repository {
	return agent.Repository{
		Runner: r.Agent, Signer: r.git.Signer, Author: r.git.Author, Settings: r.settings,
		Backlogs: r.Config.ListBacklogs(r.Repo), HeadIsBaseline: true,
	}
}

// buildWorkspaceRequest describes a workspace on head. Settings, instructions and dependencies come from base.
func (r *backlogRun) buildWorkspaceRequest(ctx context.Context, base, head string) (workspace.Request, error) {
	candidate, err := r.newRepository().BuildCandidate(ctx, base, head)
	return candidate.Request, err
}

// verifyAndPushHead requires the checks to pass on branches.head, and then pushes it if it is a new commit.
func (r *backlogRun) verifyAndPushHead(ctx context.Context, branches *branchState) error {
	request, err := r.buildWorkspaceRequest(ctx, branches.base, branches.head)
	if err != nil {
		return err
	}
	switch {
	case len(r.record.Tasks) > 0:
	case len(request.Project.Checks) == 0:
		r.log.printf(
			"This project has no checks that Samovar knows of, so nothing is tested: name them in .samovar.yaml.")
	default:
		r.log.printf("Running the checks before the first task.")
	}
	report, err := r.Agent.Gates.MeasureBaseline(ctx, request)
	if err != nil {
		return err
	}
	if failure := report.Failure; failure != nil {
		r.log.printQuoted(failure.Output)
		checkedBranch := r.Base
		if branches.head != branches.base {
			checkedBranch = fmt.Sprintf("%s with %s merged in", r.Branch, r.Base)
		}
		return fmt.Errorf("the checks fail before any task, on %s; make them pass there first: %s", checkedBranch,
			failure.Reason)
	}
	if !branches.hasUnpushedHead() {
		return nil
	}
	r.log.printf("Bringing %s up to date with %s.", r.Branch, r.Base)
	return r.pushCommit(ctx, branches, branches.head)
}

func (r *backlogRun) newWriter() publish.Writer {
	return publish.Writer{Store: r.Store, Lease: r.lease, Account: r.Loader.Implementer}
}

// pushCommit sets the work branch to commit. It fails if that branch has moved, or if the base was force-pushed.
func (r *backlogRun) pushCommit(ctx context.Context, branches *branchState, commit string) error {
	base, _, err := r.fetchBranches(ctx)
	if err != nil {
		return err
	}
	if base != branches.base {
		if r.removedBase, err = r.git.Signer.FindRemovedBase(ctx, base, commit); err != nil {
			return err
		}
		if r.removedBase != "" {
			return errBaseRewritten
		}
	}
	// A push whose response was lost is safe to repeat: it succeeds if the branch is already at commit.
	err = r.retryTransient(ctx, func() error {
		return r.newWriter().PushBranch(ctx, r.git, commit, r.Branch, branches.branchTip)
	})
	if err == nil {
		branches.head, branches.branchTip = commit, commit
	}
	return err
}
