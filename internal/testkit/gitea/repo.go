package gitea

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Repo is a repository to be created.
type Repo struct {
	Name string
	// Owner is a user or an organisation; "" is the maintainer.
	Owner string
	// Files are the first commit on main. Without any, the repository is empty.
	Files  map[string]string
	Public bool
	// Writers, when not nil, replace the author, the bot and the reviewer as write collaborators.
	Writers []*Account
}

// CreateRepo creates a repository and returns its owner/name. The untrusted user can see it only if it is public, or
// after GrantAccess.
func (s *Server) CreateRepo(ctx context.Context, r Repo) (string, error) {
	owner := cmp.Or(r.Owner, s.Maintainer.Login)
	repo := owner + "/" + r.Name
	var err error
	if len(r.Files) == 0 {
		err = s.Admin.CallAPI(ctx, "POST", "/admin/users/"+owner+"/repos",
			map[string]any{"name": r.Name, "private": !r.Public}, nil)
	} else if err = s.adoptRepository(ctx, repo, r.Files); err == nil && r.Public {
		err = s.Admin.CallAPI(ctx, "PATCH", "/repos/"+repo, map[string]any{"private": false}, nil)
	}
	if err != nil {
		return "", err
	}
	if r.Writers == nil {
		r.Writers = []*Account{s.Author, s.Bot, s.Reviewer}
	}
	for _, writer := range r.Writers {
		if err := s.GrantAccess(ctx, repo, writer, "write"); err != nil {
			return "", err
		}
	}
	return repo, nil
}

// adoptRepository builds the repository on the server's disk, which takes a fraction of the time of a push through
// Gitea's hooks.
func (s *Server) adoptRepository(ctx context.Context, repo string, files map[string]string) error {
	if _, err := readOutput(s.newCommand(ctx, "git", "init", "--bare", "--template=", "--initial-branch=main",
		s.gitDir(repo))); err != nil {
		return err
	}
	firstChange := Change{Message: "Add the project", Files: files}
	if _, err := s.execGit(ctx, repo, firstChange.buildFastImportStream("refs/heads/main", "", s.Maintainer),
		"fast-import",
		"--quiet"); err != nil {
		return err
	}
	return s.Admin.CallAPI(ctx, "POST", "/admin/unadopted/"+repo, nil, nil)
}

// GrantAccess makes an account a collaborator with read, write or admin access.
func (s *Server) GrantAccess(ctx context.Context, repo string, a *Account, access string) error {
	return s.Admin.CallAPI(ctx, "PUT", "/repos/"+repo+"/collaborators/"+a.Login, map[string]any{"permission": access},
		nil)
}

// Change is a commit to be pushed.
type Change struct {
	// Branch is main if empty.
	Branch string
	// From is the parent, which makes the push a forced one. Empty: the branch's head, or main's for a new branch.
	From    string
	Message string
	// Files that start with "#!" are executable.
	Files  map[string]string
	Delete []string
}

// PushCommit pushes a change as this account, over HTTP and through Gitea's hooks, and returns the commit's id.
func (a *Account) PushCommit(ctx context.Context, repo string, c Change) (string, error) {
	s, ref := a.server, "refs/heads/"+cmp.Or(c.Branch, "main")
	parent, err := s.execGit(ctx, repo, "", "rev-parse", "--verify", cmp.Or(c.From, ref))
	if err != nil && c.From != "" {
		return "", err
	} else if err != nil {
		parent, _ = s.execGit(ctx, repo, "", "rev-parse", "--verify", "HEAD") // none in an empty repository
	}
	// The reset leaves the commit without a ref, so that only the push makes it known.
	const scratch = "refs/scratch"
	commit, err := s.execGit(ctx, repo, c.buildFastImportStream(scratch, strings.TrimSpace(parent),
		a)+"get-mark :1\nreset "+scratch+"\n", "fast-import", "--quiet")
	if err != nil {
		return "", err
	}
	commit = strings.TrimSpace(commit)
	refspec := commit + ":" + ref
	if c.From != "" {
		refspec = "+" + refspec
	}
	_, err = s.execGit(ctx, repo, "", "push", "--quiet", a.CloneURL(repo), refspec)
	return commit, err
}

// buildFastImportStream is the change in the language of git fast-import.
func (c Change) buildFastImportStream(ref, parent string, by *Account) string {
	var b strings.Builder
	message := cmp.Or(c.Message, "Change files") + "\n"
	fmt.Fprintf(&b, "commit %s\nmark :1\ncommitter %s <%[2]s@example.com> %d +0000\ndata %d\n%s", ref, by.Login,
		time.Now().Unix(), len(message), message)
	if parent != "" {
		fmt.Fprintf(&b, "from %s\n", parent)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	for _, path := range c.Delete {
		fmt.Fprintf(&b, "D \"%s\"\n", quote(path))
	}
	for _, path := range slices.Sorted(maps.Keys(c.Files)) {
		mode, content := "644", c.Files[path]
		if strings.HasPrefix(content, "#!") {
			mode = "755"
		}
		fmt.Fprintf(&b, "M %s inline \"%s\"\ndata %d\n%s\n", mode, quote(path), len(content), content)
	}
	return b.String() + "\n"
}

// CloneURL is the repository's HTTP address with this account's token in it.
func (a *Account) CloneURL(repo string) string {
	return strings.Replace(a.server.URL, "://", "://"+url.UserPassword(a.Login, a.Token).String()+"@",
		1) + "/" + repo + ".git"
}

// ReadFile returns a file of a branch or a commit. A missing one gives fs.ErrNotExist.
func (s *Server) ReadFile(ctx context.Context, repo, ref, path string) (string, error) {
	treeListing, err := s.execGit(ctx, repo, "", "ls-tree", ref, "--", path)
	if err != nil {
		return "", err
	} else if treeListing == "" {
		return "", fmt.Errorf("%s in %s of %s: %w", path, ref, repo, fs.ErrNotExist)
	}
	return s.execGit(ctx, repo, "", "cat-file", "blob", ref+":"+path)
}

// RunGit runs a reading command, such as log, in the server's own copy of a repository, and returns its trimmed output.
func (s *Server) RunGit(ctx context.Context, repo string, args ...string) (string, error) {
	out, err := s.execGit(ctx, repo, "", args...)
	return strings.TrimSpace(out), err
}

func (s *Server) execGit(ctx context.Context, repo, stdin string, args ...string) (string, error) {
	cmd := s.newCommand(ctx, "git", append([]string{"--git-dir", s.gitDir(repo), "-c", "core.fsync=none"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return readOutput(cmd)
}

func (s *Server) gitDir(repo string) string {
	return filepath.Join(s.dir, "repositories", strings.ToLower(repo)+".git")
}
