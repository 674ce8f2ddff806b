package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"samovar/internal/publish"
)

const headsPrefix = "refs/heads/"

// startPoint is the commits and branches that a new attempt would start from.
type startPoint struct {
	base, head, branch, baseBranch string
	// tips maps each branch that could already contain the step's commit to its tip.
	tips map[string]string
}

// fetchStartPoint fetches the step's code into the mirror.
func (a *attempt) fetchStartPoint(ctx context.Context) (startPoint, error) {
	if pull := a.snap.Pull; pull != nil {
		return startPoint{
			base: pull.Base, head: pull.Head, branch: a.step.Branch, baseBranch: pull.BaseBranch,
			tips: map[string]string{a.step.Branch: pull.Head},
		}, a.git.FetchPull(ctx, a.snap.Number, pull)
	}
	repository, err := a.Loader.GetRepository(ctx, a.snap.Repo)
	if err != nil {
		return startPoint{}, err
	}
	start := startPoint{baseBranch: repository.BaseBranch, tips: map[string]string{}}
	if a.definition.usesLinkedPull && a.snap.Linked != nil {
		start.baseBranch = cmp.Or(a.snap.Linked.BaseBranch, start.baseBranch)
	}
	preferredBranch := publish.BuildIssueBranchName(a.Config.BranchPrefix, a.snap.Number, a.snap.Title)
	branchPattern := cmp.Or(a.step.Branch, preferredBranch+"*")
	fetchedTips, err := a.git.Fetch(ctx, a.git.Source, headsPrefix+start.baseBranch, headsPrefix+branchPattern)
	if err != nil {
		return start, err
	}
	for ref, commit := range fetchedTips {
		start.tips[strings.TrimPrefix(ref, headsPrefix)] = commit
	}
	if start.base = start.tips[start.baseBranch]; start.base == "" {
		return start, newMissingBaseError(start.baseBranch)
	}
	delete(start.tips, start.baseBranch)
	if a.step.Branch == "" {
		start.head, start.branch = start.base, findUnusedBranchName(preferredBranch, start.tips)
		return start, nil
	}
	start.head, start.branch = start.tips[a.step.Branch], a.step.Branch
	if start.head == "" {
		return start, fmt.Errorf("the branch %s no longer exists", a.step.Branch)
	}
	return start, nil
}

func newMissingBaseError(branch string) error {
	return fmt.Errorf("the base branch %s does not exist: check forge.base_branch", branch)
}

// findUnusedBranchName returns preferred, with a numeric suffix if tips has it: an existing branch may
// hold a user's work.
func findUnusedBranchName(preferredName string, tips map[string]string) string {
	name := preferredName
	for suffix := 2; tips[name] != ""; suffix++ {
		name = fmt.Sprintf("%s-%d", preferredName, suffix)
	}
	return name
}

// fetchStoredCommits fetches a.Base and a.Head of a resumed attempt, which the mirror of another machine may lack.
func (a *attempt) fetchStoredCommits(ctx context.Context) error {
	hasCommits := func() bool { return a.git.HasObject(ctx, a.Base) && a.git.HasObject(ctx, a.Head) }
	if a.Base == "" || hasCommits() {
		return nil
	}
	// a.BaseBranch may have been renamed to the repository's current base branch.
	refs := slices.Compact([]string{headsPrefix + a.BaseBranch, headsPrefix + a.git.BaseBranch})
	if a.step.Branch != "" {
		refs = append(refs, headsPrefix+a.step.Branch)
	}
	if a.snap.Pull != nil {
		refs = append(refs, fmt.Sprintf("refs/pull/%d/head", a.snap.Number))
	}
	if _, err := a.git.Fetch(ctx, a.git.Source, refs...); err != nil || hasCommits() {
		return err
	}
	return cmp.Or(ctx.Err(), errStartCommitRemoved)
}
