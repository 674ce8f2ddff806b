package app

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/git"
	"samovar/internal/sandbox/backends"
	"samovar/internal/store"
	"samovar/internal/thread"
	"samovar/internal/workspace"
)

const pruneDay = 24 * time.Hour

func newPruneApp(t *testing.T) *App {
	a := New(config.Source{Environ: []string{"HOME=" + t.TempDir()}})
	t.Cleanup(a.Close)
	require.NoError(t, a.Start(t.Context(), PhaseStore))
	a.Workspaces = workspace.New(filepath.Join(a.Config.StateDir, "cache"),
		backends.New(backends.Options{StateDir: t.TempDir()}))
	return a
}

func createAgedFile(t *testing.T, a *App, name string, size int, age time.Duration) string {
	path := filepath.Join(a.Config.StateDir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, make([]byte, size), 0o600))
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	return path
}

func createThread(t *testing.T, a *App, ref thread.Ref, waitingOn thread.WaitingOn) {
	require.NoError(t, a.Store.MarkDirty(t.Context(), ref))
	require.NoError(t,
		a.Store.SaveEvaluation(t.Context(), store.Thread{Ref: ref, WaitingOn: waitingOn, DirtyCount: 1}, time.Time{}))
}

func TestPrune_RemovesFilesByAgeAndSize(t *testing.T) {
	a, ctx := newPruneApp(t), t.Context()
	a.Config.Retention.MaxMB = 1
	openRef := thread.Ref{Repo: "acme/shop", Number: 1}
	createThread(t, a, openRef, thread.WaitingIgnored)
	_, lease, err := a.Store.TryAcquireLease(ctx, "test")
	require.NoError(t, err)
	defer lease.Release()
	require.NoError(t, lease.StartSession(ctx, store.Session{ID: "open", Ref: openRef}, config.Limits{}))
	require.NoError(t, lease.EndSession(ctx, "open", store.Done, ""))

	retainedPaths := []string{
		createAgedFile(t, a, "sessions/open.jsonl", 10, 400*pruneDay),
		createAgedFile(t, a, "sessions/newer.jsonl", 700<<10, 2*pruneDay),
		createAgedFile(t, a, "images/acme/shop/1/just-fetched.png", 2<<20, time.Minute),
	}
	deletedPaths := []string{
		createAgedFile(t, a, "sessions/ancient.jsonl", 10, 91*pruneDay),
		createAgedFile(t, a, "sessions/older.jsonl", 700<<10, 3*pruneDay),
		createAgedFile(t, a, "images/acme/blog/2/old.png", 10, 15*pruneDay),
	}
	a.pruneIfDue(ctx)
	for _, path := range retainedPaths {
		require.FileExists(t, path)
	}
	for _, path := range deletedPaths {
		require.NoFileExists(t, path)
	}
	require.NoDirExists(t, filepath.Join(a.Config.StateDir, "images/acme/blog"))

	lateFile := createAgedFile(t, a, "sessions/late.jsonl", 10, 91*pruneDay)
	a.pruneIfDue(ctx)
	require.FileExists(t, lateFile, "pruning is not due again yet")
	createAgedFile(t, a, "pruned", 0, pruneDay)
	a.pruneIfDue(ctx)
	require.NoFileExists(t, lateFile)
}

func TestPrune_PurgesIdleMirrorsAndKeepsThemUsable(t *testing.T) {
	a, ctx := newPruneApp(t), t.Context()
	origin := git.Remote{URL: t.TempDir()}
	createCommand := exec.CommandContext(ctx, "sh", "-c", "git init -q -b main && git -c user.name=author -c "+
		"user.email=author@example.com commit -q --allow-empty -m first && git rev-parse HEAD")
	createCommand.Dir, createCommand.Env = origin.URL, []string{"PATH=" + os.Getenv("PATH")}
	out, err := createCommand.Output()
	require.NoError(t, err)
	commit := strings.TrimSpace(string(out))

	mirrors := map[string]*git.Mirror{}
	for name, age := range map[string]time.Duration{
		"idle": 15 * pruneDay, "waiting": 15 * pruneDay, "recent": pruneDay,
	} {
		dir := filepath.Join("mirrors", "acme", name+".git")
		mirrors[name], err = git.OpenMirror(filepath.Join(a.Config.StateDir, dir))
		require.NoError(t, err)
		_, err = mirrors[name].Fetch(ctx, origin, "refs/heads/main")
		require.NoError(t, err)
		createAgedFile(t, a, filepath.Join(dir, "FETCH_HEAD"), 0, age)
	}
	createThread(t, a, thread.Ref{Repo: "acme/idle", Number: 1}, thread.WaitingEnded)
	createThread(t, a, thread.Ref{Repo: "Acme/Waiting", Number: 1}, thread.WaitingOnPerson)

	require.NoError(t, a.pruneMirrors(ctx))
	require.True(t, mirrors["waiting"].HasObject(ctx, commit))
	require.True(t, mirrors["recent"].HasObject(ctx, commit))
	require.False(t, mirrors["idle"].HasObject(ctx, commit))
	_, err = mirrors["idle"].Fetch(ctx, origin, "refs/heads/main")
	require.NoError(t, err)
	require.True(t, mirrors["idle"].HasObject(ctx, commit))
}
