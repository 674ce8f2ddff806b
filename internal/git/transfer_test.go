//go:build !unit

package git

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const testToken = "0123456789abcdef-test-token"

// serveRepository serves a new repository with git http-backend.
func serveRepository(t *testing.T) (remote Remote, dir string) {
	t.Helper()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	dir = filepath.Join(t.TempDir(), "shop.git")
	require.NoError(t, exec.CommandContext(t.Context(), git, "init", "-q", "--bare", dir).Run())
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(dir), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=bot"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != testToken {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	return Remote{URL: server.URL + "/shop.git", Token: testToken}, dir
}

func TestPush_ComparesAndSwaps(t *testing.T) {
	remote, dir := serveRepository(t)
	mirror, ctx := newMirror(t), t.Context()
	firstCommit := createTestCommit(t, mirror, "", map[string]string{"a": "1"})
	secondCommit := createTestCommit(t, mirror, firstCommit, map[string]string{"a": "2"})
	require.NoError(t, CheckAccess(ctx, remote))
	require.NoError(t, mirror.Push(ctx, remote, firstCommit, "topic", ""))
	require.NoError(t, mirror.Push(ctx, remote, firstCommit, "topic", ""), "already there")
	require.ErrorIs(t, mirror.Push(ctx, remote, secondCommit, "topic", ""), ErrBranchMoved)
	require.ErrorIs(t, mirror.Push(ctx, remote, secondCommit, "other", firstCommit), ErrBranchMoved)
	require.NoError(t, mirror.Push(ctx, remote, secondCommit, "topic", firstCommit))
	require.ErrorIs(t, mirror.Push(ctx, remote, secondCommit, "topic/below", ""), ErrRejected)
	require.Error(t, mirror.Push(ctx, remote, "", "topic", secondCommit), "an empty commit must not delete the branch")
	require.ErrorContains(t, mirror.Push(ctx, remote, firstCommit, "a:refs/heads/topic", ""), "not a name")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "hooks/pre-receive"),
		[]byte("#!/bin/sh\necho protected branch\nexit 1\n"), 0o755))
	err := mirror.Push(ctx, remote, firstCommit, "topic", secondCommit)
	require.ErrorIs(t, err, ErrRejected)
	require.ErrorContains(t, err, "protected branch")

	require.NoError(t, filepath.WalkDir(mirror.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		require.NotContains(t, string(data), testToken)
		require.NotContains(t, string(data), remote.encodeBasicAuth())
		return err
	}))
}

func TestFetch_HandlesPatternsConcurrencyAndStaleLocks(t *testing.T) {
	remote, dir := serveRepository(t)
	source, mirror, ctx := newMirror(t), newMirror(t), t.Context()
	actual, err := mirror.Fetch(ctx, remote, "refs/heads/main")
	require.NoError(t, err)
	require.Empty(t, actual, "an empty repository")

	firstCommit := createTestCommit(t, source, "", map[string]string{"a": "1"})
	secondCommit := createTestCommit(t, source, firstCommit, map[string]string{"a": "2"})
	for _, branch := range []string{"main", "main2", "-x'$(y)æ", "s/a", "s/b"} {
		require.NoError(t, source.Push(ctx, remote, firstCommit, branch, ""))
	}
	updateServerRef := func(args ...string) {
		require.NoError(t,
			exec.CommandContext(ctx, "git", append([]string{"--git-dir", dir, "update-ref"}, args...)...).Run())
	}
	updateServerRef("refs/pull/1/head", firstCommit)
	require.False(t, mirror.HasObject(ctx, firstCommit))
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			otherMirror, err := OpenMirror(mirror.dir)
			if err == nil {
				_, err = otherMirror.Fetch(ctx, remote, "refs/heads/main")
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.True(t, mirror.HasObject(ctx, firstCommit))
	actual, err = mirror.Fetch(ctx, remote, "refs/heads/main", "refs/heads/-x'$(y)æ", "refs/heads/s/*",
		"refs/heads/none", "refs/pull/1/head")
	require.NoError(t, err)
	require.Equal(t, map[string]string{
		"refs/heads/main": firstCommit, "refs/heads/-x'$(y)æ": firstCommit, "refs/heads/s/a": firstCommit,
		"refs/heads/s/b": firstCommit, "refs/pull/1/head": firstCommit,
	}, actual)

	// A killed fetch leaves lock files, and a directory may replace a branch of the same name.
	refs, _ := filepath.Glob(filepath.Join(mirror.dir, "refs/fetched/*/ref*"))
	require.NotEmpty(t, refs)
	for _, ref := range append(refs, filepath.Join(mirror.dir, "packed-refs")) {
		require.NoError(t, os.WriteFile(ref+".lock", nil, 0o600))
	}
	require.NoError(t, source.Push(ctx, remote, secondCommit, "main", firstCommit))
	updateServerRef("-d", "refs/heads/s/a")
	updateServerRef("-d", "refs/heads/s/b")
	updateServerRef("refs/heads/s/a/deep", secondCommit)
	actual, err = mirror.Fetch(ctx, remote, "refs/heads/main", "refs/heads/s/*")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"refs/heads/main": secondCommit, "refs/heads/s/a/deep": secondCommit}, actual)
	require.NoError(t, mirror.Compact(ctx))
}

func TestFetch_ClassifiesErrorsAndRedactsToken(t *testing.T) {
	validRemote, _ := serveRepository(t)
	var hasFollowedRedirect atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch firstSegment, _, _ := strings.Cut(req.URL.Path[1:], "/"); firstSegment {
		case "moved":
			http.Redirect(w, req, "/elsewhere/info/refs?service=git-upload-pack", http.StatusMovedPermanently)
		case "elsewhere":
			hasFollowedRedirect.Store(true)
		case "echo":
			http.Error(w, req.Header.Get("Authorization")+" "+testToken, http.StatusBadGateway)
		case "silent":
			_, _ = io.Copy(io.Discard, req.Body) // the server detects a disconnect only after reading the body
			<-req.Context().Done()
		}
	}))
	defer server.Close()
	mirror := newMirror(t)
	mirror.stallTimeout = time.Second
	for remote, expected := range map[Remote]error{
		{URL: validRemote.URL, Token: "wrong"}:          ErrAuth,
		{URL: server.URL + "/moved", Token: testToken}:  ErrAuth,
		{URL: server.URL + "/echo", Token: testToken}:   ErrUnreachable,
		{URL: server.URL + "/silent", Token: testToken}: ErrUnreachable,
	} {
		_, err := mirror.Fetch(t.Context(), remote, "refs/heads/main")
		require.ErrorIs(t, err, expected, remote.URL)
		require.NotContains(t, err.Error(), testToken)
		require.NotContains(t, err.Error(), remote.encodeBasicAuth())
	}
	require.False(t, hasFollowedRedirect.Load())
	require.ErrorIs(t, CheckAccess(t.Context(), Remote{URL: validRemote.URL, Token: "wrong"}), ErrAuth)
	err := CheckAccess(t.Context(), Remote{URL: strings.Replace(validRemote.URL, "//", "//bot:"+testToken+"@", 1)})
	require.ErrorContains(t, err, "plain URL")
	require.NotContains(t, err.Error(), testToken)
}

func TestMirror_IgnoresUserGitConfig(t *testing.T) {
	remote, _ := serveRepository(t)
	home := t.TempDir()
	settings := filepath.Join(home, ".gitconfig")
	require.NoError(t, os.WriteFile(settings,
		[]byte("[url \""+home+"\"]\ninsteadOf = "+remote.URL+"\n[commit]\ngpgSign = true\n"), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_GLOBAL", settings)
	t.Setenv("GIT_OBJECT_DIRECTORY", home)
	mirror := newMirror(t)
	require.NoError(t,
		mirror.Push(t.Context(), remote, createTestCommit(t, mirror, "", map[string]string{"a": "1"}), "main", ""))
}

func TestFetch_ExplainsSHA256Repository(t *testing.T) {
	dir := t.TempDir()
	script := "git init -q --object-format=sha256 && " +
		"git -c user.name=Maintainer -c user.email=m@example.invalid commit -q --allow-empty -m First"
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	require.NoError(t, cmd.Run())
	_, err := newMirror(t).Fetch(t.Context(), Remote{URL: dir}, "refs/heads/*")
	require.ErrorContains(t, err, "works with SHA-1 only")
}
