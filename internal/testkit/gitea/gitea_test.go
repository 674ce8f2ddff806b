//go:build !unit

package gitea

import (
	"bufio"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
)

func TestCreateRepo_WorksWithEveryServerOption(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := New(t, Options{SubPath: "/git", RootURL: "https://forge.example.com/git", SignInOnly: true, SSH: true})
	name, err := s.CreateRepo(ctx, Repo{
		Name: "Shop", Files: map[string]string{"a b/æ.txt": "one\n", "old.txt": "old", "run.sh": "#!/bin/sh\n"},
	})
	require.NoError(t, err)

	repo, err := s.Bot.GetRepo(ctx, name)
	require.NoError(t, err)
	require.Equal(t, "https://forge.example.com/git/maintainer/Shop", repo.HTMLURL)
	require.Equal(t, "main", repo.DefaultBranch)
	require.Equal(t, forge.Permissions{Push: true, Pull: true}, repo.Permissions)
	require.True(t, repo.Private && repo.HasIssues && repo.HasPullRequests && !repo.Empty)
	_, err = s.Untrusted.GetRepo(ctx, name)
	require.True(t, forge.IsNotFound(err), err)
	anonymousResponse, err := http.Get(s.URL + "/api/v1/version")
	require.NoError(t, err)
	require.NoError(t, anonymousResponse.Body.Close())
	require.Equal(t, http.StatusForbidden, anonymousResponse.StatusCode)

	commit, err := s.Author.PushCommit(ctx, name, Change{
		Branch: "fix/one", Files: map[string]string{"a b/æ.txt": "two\n"}, Delete: []string{"old.txt"},
	})
	require.NoError(t, err)
	branch, err := s.Bot.GetBranch(ctx, name, "fix/one")
	require.NoError(t, err)
	require.Equal(t, commit, branch.Commit.ID)
	for ref, expected := range map[string]string{"main": "one\n", "fix/one": "two\n"} {
		content, err := s.ReadFile(ctx, name, ref, "a b/æ.txt")
		require.NoError(t, err)
		require.Equal(t, expected, content)
	}
	_, err = s.ReadFile(ctx, name, commit, "old.txt")
	require.ErrorIs(t, err, fs.ErrNotExist)
	refs, err := s.RunGit(ctx, name, "for-each-ref", "--format=%(refname)")
	require.NoError(t, err)
	require.Equal(t, "refs/heads/fix/one\nrefs/heads/main", refs)
	_, err = s.Untrusted.PushCommit(ctx, name, Change{Files: map[string]string{"x": "x"}})
	require.Error(t, err)

	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	publicKey, err := os.ReadFile(key + ".pub")
	require.NoError(t, err)
	require.NoError(t, s.Maintainer.CallAPI(ctx, "POST", "/repos/"+name+"/keys",
		map[string]any{"title": "deploy", "key": string(publicKey)}, nil))
	ssh := fmt.Sprintf("core.sshCommand=ssh -F none -i %s -o IdentitiesOnly=yes -o StrictHostKeyChecking=yes -o "+
		"UserKnownHostsFile=%s", key, s.KnownHosts)
	heads, err := s.RunGit(ctx, name, "-c", ssh, "ls-remote", s.SSHURL+"/"+name+".git")
	require.NoError(t, err)
	require.Contains(t, heads, commit)
}

func TestServer_ExitsWithParent(t *testing.T) {
	if os.Getenv("BE_THE_PARENT") != "" {
		s, err := Start(context.Background(), Options{})
		require.NoError(t, err)
		fmt.Println(s.URL, s.dir)
		time.Sleep(time.Minute)
		s.Close()
		return
	}
	t.Parallel()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "BE_THE_PARENT=1")
	stdout, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	address, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	require.DirExists(t, dir)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	require.Eventually(t, func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	}, 30*time.Second, 50*time.Millisecond)
	_, err = NewClient(address, "").CreateIssue(t.Context(), "a/b", "title", "")
	require.ErrorContains(t, err, "cannot reach")
}
