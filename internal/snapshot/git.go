package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"samovar/internal/config"
	"samovar/internal/git"
	"samovar/internal/thread"
)

type mirrorOpener func() (*git.Mirror, error)

// RepositoryGit is a repository's mirror with its remotes.
type RepositoryGit struct {
	*git.Mirror
	// Source is fetched from and Target pushed to, as Author ("Name <mail>").
	Source, Target git.Remote
	Author         string
	// Signer is set by [Loader.OpenThreadGit] and [Loader.OpenBacklogGit].
	Signer git.Signer
	// BaseBranch is the repository's base branch. Only [Loader.OpenThreadGit] sets it.
	BaseBranch string
}

// OpenGit returns the mirror of the repository name, with the target remote and the author from push.
func (l *Loader) OpenGit(ctx context.Context, name string, pushConfig config.Push) (RepositoryGit, error) {
	key := strings.ToLower(name)
	l.mu.Lock()
	openMirror, ok := l.mirrors[key]
	if !ok {
		openMirror = sync.OnceValues(func() (*git.Mirror, error) {
			return git.OpenMirror(filepath.Join(l.config.StateDir, "mirrors", filepath.FromSlash(key)+".git"))
		})
		l.mirrors[key] = openMirror
	}
	cachedRepository := l.repositoriesByName[key]
	l.mu.Unlock()
	mirror, err := openMirror()
	if err == nil && cachedRepository.ID != 0 {
		err = mirror.AssignRepository(ctx, cachedRepository.formatIdentity())
	}
	if err != nil {
		l.mu.Lock()
		delete(l.mirrors, key)
		l.mu.Unlock()
		return RepositoryGit{}, err
	}
	repositoryGit := RepositoryGit{Mirror: mirror, Author: cmp.Or(pushConfig.Author, l.formatCommitAuthor())}
	repositoryGit.Source, repositoryGit.Target, err = l.ResolveRemotes(name, pushConfig)
	return repositoryGit, err
}

// ResolveRemotes returns where a repository is fetched from and pushed to.
func (l *Loader) ResolveRemotes(name string, pushConfig config.Push) (source, target git.Remote, err error) {
	source = git.Remote{URL: l.Implementer.URL() + "/" + name + ".git", Token: l.Implementer.Personality.Token}
	target.Token = cmp.Or(pushConfig.Token, source.Token)
	target.URL, err = pushConfig.ResolveURL(l.Implementer.URL(), name)
	if pushConfig.SSHKey != "" {
		target.Token, target.SSHKey, target.KnownHosts = "", pushConfig.SSHKey, pushConfig.KnownHosts
	}
	if source.Token == "" {
		source = target
	}
	return source, target, err
}

func (l *Loader) formatCommitAuthor() string {
	if l.Implementer.Email == "" {
		return "Samovar <samovar@localhost>"
	}
	return fmt.Sprintf("%s <%s>", l.Implementer.Login, l.Implementer.Email)
}

// FetchBranch fetches a branch and returns its tip, or "" if it does not exist.
func (repositoryGit RepositoryGit) FetchBranch(ctx context.Context, branch string) (string, error) {
	ref := "refs/heads/" + branch
	tips, err := repositoryGit.Fetch(ctx, repositoryGit.Source, ref)
	return tips[ref], err
}

// FindRemovedBase is [git.Signer.FindRemovedBase], except that a commit on g.BaseBranch does not count as removed: it
// is missing from base because the pull request was retargeted.
func (repositoryGit RepositoryGit) FindRemovedBase(ctx context.Context, base, head string) (string, error) {
	removedBase, err := repositoryGit.Signer.FindRemovedBase(ctx, base, head)
	if removedBase == "" || err != nil {
		return "", err
	}
	tip, err := repositoryGit.FetchBranch(ctx, repositoryGit.BaseBranch)
	if tip == "" || err != nil {
		return removedBase, err
	}
	if isContained, err := repositoryGit.IsAncestor(ctx, removedBase, tip); isContained || err != nil {
		return "", err
	}
	return removedBase, nil
}

// FetchPull makes sure that the mirror has a pull request's head and base commits.
func (repositoryGit RepositoryGit) FetchPull(ctx context.Context, number int64, pull *thread.Pull) error {
	hasCommits := func() bool {
		return repositoryGit.HasObject(ctx, pull.Head) && repositoryGit.HasObject(ctx, pull.Base)
	}
	if hasCommits() {
		return nil
	}
	refs := []string{"refs/heads/" + pull.BaseBranch, fmt.Sprintf("refs/pull/%d/head", number)}
	if pull.Branch != "" {
		// The forge moves refs/pull a moment after the branch.
		refs = append(refs, "refs/heads/"+pull.Branch)
	}
	if _, err := repositoryGit.Fetch(ctx, repositoryGit.Source, refs...); err != nil || hasCommits() {
		return err
	}
	return fmt.Errorf("%w: it does not yet serve commit %.10s of pull request #%d", git.ErrUnreachable, pull.Head,
		number)
}

// conflictCheck is the cached result of detectConflict for one head and base.
type conflictCheck struct {
	head, base  string
	hasConflict bool
}

// detectConflict asks git, because the forge's own flag is also false for drafts and while it is checking.
// A head that contains commits which were force-pushed off the base also counts, since it needs a rebase.
func (l *Loader) detectConflict(ctx context.Context, ref thread.Ref, pull *thread.Pull) (bool, error) {
	if l.SkipConflictCheck {
		return false, nil
	}
	l.mu.Lock()
	cachedCheck := l.conflictChecks[ref]
	l.mu.Unlock()
	if cachedCheck.head == pull.Head && cachedCheck.base == pull.Base {
		return cachedCheck.hasConflict, nil
	}
	repositoryGit, err := l.OpenThreadGit(ctx, ref.Repo)
	if err == nil {
		err = repositoryGit.FetchPull(ctx, ref.Number, pull)
	}
	if err != nil {
		return false, err
	}
	removedBase, err := repositoryGit.FindRemovedBase(ctx, pull.Base, pull.Head)
	var paths []string
	if removedBase == "" && err == nil {
		_, paths, err = repositoryGit.Merge(ctx, pull.Head, pull.Base)
	}
	if err != nil {
		return false, err
	}
	found := removedBase != "" || len(paths) > 0
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conflictChecks[ref] = conflictCheck{pull.Head, pull.Base, found}
	return found, nil
}

func (l *Loader) evictConflictCheck(ref thread.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conflictChecks, ref)
}
