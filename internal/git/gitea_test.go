//go:build !unit

package git_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/git"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/projects"
)

func TestMirror_FetchesAndPushesWithGitea(t *testing.T) {
	server, ctx := gitea.New(t, gitea.Options{SSH: true}), t.Context()
	name, err := server.CreateRepo(ctx, gitea.Repo{Name: "shop", Files: map[string]string{"a": "1"}})
	require.NoError(t, err)
	require.NoError(t, server.Maintainer.CallAPI(ctx, "POST", "/repos/"+name+"/branch_protections",
		map[string]any{"rule_name": "main"}, nil))

	specialDir := filepath.Join(t.TempDir(), "it's 100% odd")
	require.NoError(t, os.Mkdir(specialDir, 0o700))
	newKey := func(file string) (path, publicKey string) {
		path = filepath.Join(specialDir, file)
		require.NoError(t, exec.CommandContext(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path).Run())
		data, err := os.ReadFile(path + ".pub")
		require.NoError(t, err)
		return path, string(data)
	}
	key, publicKey := newKey("deploy")
	otherKey, otherPublic := newKey("other")
	require.NoError(t, server.Maintainer.CallAPI(ctx, "POST", "/repos/"+name+"/keys",
		map[string]any{"title": "deploy", "key": publicKey}, nil))
	pinnedHostKeys, err := os.ReadFile(server.KnownHosts)
	require.NoError(t, err)
	hosts, wrongHosts := filepath.Join(specialDir, "hosts"), filepath.Join(specialDir, "wrong hosts")
	require.NoError(t, os.WriteFile(hosts, pinnedHostKeys, 0o600))
	require.NoError(t,
		os.WriteFile(wrongHosts, []byte(strings.Fields(string(pinnedHostKeys))[0]+" "+otherPublic), 0o600))

	overHTTP, overSSH := server.URL+"/"+name+".git", server.SSHURL+"/"+name+".git"
	for branch, remote := range map[string]git.Remote{
		"http": {URL: overHTTP, Token: server.Bot.Token},
		"ssh":  {URL: overSSH, SSHKey: key, KnownHosts: hosts},
	} {
		mirror, err := git.OpenMirror(t.TempDir())
		require.NoError(t, err)
		require.NoError(t, git.CheckAccess(ctx, remote))
		refs, err := mirror.Fetch(ctx, remote, "refs/heads/main")
		require.NoError(t, err)
		base := refs["refs/heads/main"]
		head := projects.CreateCommit(t, mirror, base, map[string]string{"a": branch})
		require.NoError(t, mirror.Push(ctx, remote, head, branch, ""))
		pushedCommit, err := server.RunGit(ctx, name, "rev-parse", branch)
		require.NoError(t, err)
		require.Equal(t, head, pushedCommit)
		require.ErrorIs(t, mirror.Push(ctx, remote, head, "main", base), git.ErrRejected)
	}

	for remote, expected := range map[git.Remote]string{
		{URL: overHTTP, Token: "wrong"}:                                   "refused the token",
		{URL: overHTTP, Token: server.Untrusted.Token}:                    "check its name",
		{URL: overSSH, SSHKey: otherKey, KnownHosts: hosts}:               "check its name",
		{URL: server.SSHURL + "/a/b.git", SSHKey: key, KnownHosts: hosts}: "check its name",
		{URL: overSSH, SSHKey: key, KnownHosts: wrongHosts}:               "host key",
	} {
		err := git.CheckAccess(ctx, remote)
		require.ErrorIs(t, err, git.ErrAuth, expected)
		require.ErrorContains(t, err, expected)
	}
}
