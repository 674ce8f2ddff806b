package workspace

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"samovar/internal/git"
	"samovar/internal/sandbox"
)

// objectsMount is the read-only mount of the git objects that are reachable from the sandbox's refs.
const objectsMount = "/run/samovar-objects"

// gitConfig has no remote. The index was written on the host, so only its times and sizes are valid in the sandbox.
const gitConfig = `[core]
	repositoryformatversion = 0
	checkStat = minimal
	trustCtime = false
[user]
	name = Samovar
	email = samovar@localhost
[gc]
	auto = 0
`

// createCheckout creates a work tree with its own .git in workDir, which must never have been mounted in a sandbox.
func createCheckout(ctx context.Context, mirror *git.Mirror, tree, workDir string) error {
	gitDir := filepath.Join(workDir, ".git")
	for _, dir := range []string{"objects/info", "info", "refs/heads"} {
		if err := os.MkdirAll(filepath.Join(gitDir, dir), 0o755); err != nil {
			return err
		}
	}
	for name, content := range map[string]string{
		"config": gitConfig, "info/attributes": git.PlainAttributes, "objects/info/alternates": objectsMount + "\n",
	} {
		if err := os.WriteFile(filepath.Join(gitDir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return mirror.Checkout(ctx, tree, workDir, filepath.Join(gitDir, "index"))
}

// prepareGit points HEAD and the branch "base" at the request's Head and Base, and resets the index to HEAD.
func (w *Workspace) prepareGit(ctx context.Context, layer *cachedLayer) error {
	var ignorePatterns strings.Builder
	ignorePatterns.WriteString(getDefaultIgnorePatterns(w.request.Project))
	globEscaper := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	for _, output := range layer.SetupOutputs {
		ignorePatterns.WriteString("/" + globEscaper.Replace(output) + "\n")
	}
	for name, content := range map[string]string{
		"HEAD": "ref: refs/heads/work", "refs/heads/work": w.request.Head, "refs/heads/base": w.request.Base,
		"info/exclude": ignorePatterns.String(),
	} {
		if err := w.Sandbox.WriteFile(ctx, path.Join(".git", name), []byte(content+"\n")); err != nil {
			return err
		}
	}
	head, err := w.request.Mirror.ResolveTree(ctx, w.request.Head)
	if err != nil || head == layer.Tree {
		return err
	}
	script := `git read-tree --reset "$0"`
	// Git rereads every file that is as new as the index, in case it was edited within that second. That cannot have
	// happened if the sandbox started in a later second.
	if w.startedAt.Sub(layer.CreatedAt) > 1100*time.Millisecond {
		script = "touch .git/index; " + script
	}
	// The exit status is ignored: git is only a convenience for the agent, and an image may lack it.
	_, err = w.Sandbox.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", script, head}})
	return err
}
