//go:build !unit

package workspace_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/git"
	"samovar/internal/project"
	"samovar/internal/sandbox/backends"
	"samovar/internal/testkit/projects"
	"samovar/internal/testkit/sandboxtest"
	"samovar/internal/workspace"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

type fileContents = map[string]string

// fixture is a mirror, a factory, and the notes of its workspaces.
type fixture struct {
	*testing.T
	*workspace.Factory
	mirror   *git.Mirror
	cacheDir string
	sandbox  config.Sandbox

	mu    sync.Mutex
	notes string
}

func newFixture(t *testing.T) *fixture {
	state := t.TempDir()
	mirror, err := git.OpenMirror(state + "/mirror")
	require.NoError(t, err)
	f := &fixture{T: t, mirror: mirror, cacheDir: state + "/layers", sandbox: config.Sandbox{Kind: "bubblewrap"}}
	f.Factory = workspace.New(f.cacheDir, backends.New(backends.Options{StateDir: state}))
	t.Cleanup(func() { require.NoError(t, f.Prune(context.Background(), 0, 0)) }) // Go's module cache is read-only
	return f
}

func (f *fixture) createCommit(parent string, sets ...fileContents) string {
	return projects.CreateCommit(f.T, f.mirror, parent, sets...)
}

func (f *fixture) newRequest(base string, settings config.Project) workspace.Request {
	p, err := project.Resolve(f.Context(), f.mirror, base, settings)
	require.NoError(f, err)
	return workspace.Request{Mirror: f.mirror, Base: base, Project: p, Sandbox: f.sandbox, OnNote: func(note string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notes += note + "\n"
	}}
}

func (f *fixture) countNotes(text string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(f.notes, text)
}

func (f *fixture) openWorkspace(req workspace.Request) *workspace.Workspace {
	f.Helper()
	w, err := f.Open(f.Context(), req)
	if setupErr := (*workspace.SetupError)(nil); errors.As(err, &setupErr) {
		f.Log(setupErr.Output)
	}
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, w.Close()) })
	return w
}

func (f *fixture) runShell(w *workspace.Workspace, script string) string {
	f.Helper()
	return sandboxtest.RequireOutput(f.T, w.Sandbox, script)
}

// listChanges lists how the workspace differs from a tree, as "M path".
func (f *fixture) listChanges(w *workspace.Workspace, baseRevision string) []string {
	f.Helper()
	tree, err := w.StoreTree(f.Context())
	require.NoError(f, err)
	diff, err := f.mirror.Diff(f.Context(), baseRevision, tree)
	require.NoError(f, err)
	var list []string
	for _, c := range diff {
		list = append(list, string(c.Status)+" "+c.Path)
	}
	return list
}

//nolint:lll // The lines of a multi-line fixture cannot be wrapped.
func TestStoreTree_ReturnsSandboxChanges(t *testing.T) {
	f := newFixture(t)
	base := f.createCommit("", fileContents{
		"edit": "1\n", "gone/a": "a\n", "mode": "m\n", "kept.log": "k\n", ".gitignore": "*.log\n",
	})
	w := f.openWorkspace(f.newRequest(base, config.Project{}))
	require.Empty(t, f.listChanges(w, base))
	f.runShell(w, `echo 2 >edit; rm -r gone; chmod +x mode; ln -s edit link; echo more >>kept.log; echo x >new.log
		mkdir -p new/__pycache__ .pytest_cache; echo n >new/file; touch new/__pycache__/a.pyc .pytest_cache/v; git commit -qam "The agent's own"`)
	require.Equal(t, []string{"M edit", "D gone/a", "M kept.log", "A link", "M mode", "A new/file"},
		f.listChanges(w, base))

	nextWorkspace := f.openWorkspace(f.newRequest(base, config.Project{}))
	require.Equal(t, "1\n", f.runShell(nextWorkspace, "cat edit; git status --porcelain"),
		"the next session sees none of it")
}

func TestStoreTree_RejectsUnsupportedChanges(t *testing.T) {
	f := newFixture(t)
	base := f.createCommit("", fileContents{
		".gitattributes": "*.png filter=lfs\n", ".gitmodules": "[submodule \"lib\"]\n",
		"logo.png": "version https://git-lfs.github.com/spec/v1\n",
	})
	patch := "diff --git a/lib b/lib\nnew file mode 160000\n--- /dev/null\n+++ b/lib\n@@ -0,0 +1 @@\n" +
		"+Subproject commit " + base + "\n"
	tree, err := f.mirror.ApplyPatch(t.Context(), base, []byte(patch))
	require.NoError(t, err)
	base, err = f.mirror.CreateCommit(t.Context(), git.CommitSpec{
		Tree: tree, Parents: []string{base}, Author: "Maintainer <m@example.invalid>",
	})
	require.NoError(t, err)
	require.Empty(t, f.listChanges(f.openWorkspace(f.newRequest(base, config.Project{})), base))
	require.Equal(t, 1, f.countNotes("submodules"))
	require.Equal(t, 1, f.countNotes("Git LFS"))
	for script, expected := range map[string]string{
		"mkdir git~1; touch git~1/config": "the .git directory",
		"truncate -s 100M huge":           "too large",
		"rmdir lib":                       "submodule",
	} {
		w := f.openWorkspace(f.newRequest(base, config.Project{}))
		f.runShell(w, script)
		_, err := w.StoreTree(t.Context())
		require.ErrorAs(t, err, new(*workspace.ChangeError), script)
		require.ErrorContains(t, err, expected)
	}
}

func TestOpen_ReusesCheckoutAndPreparesGit(t *testing.T) {
	f := newFixture(t)
	oldEntry := f.createCommit("", fileContents{
		"a": "1\n", "to-dir": "f\n", "to-file/x": "x\n", ".gitattributes": "* text eol=crlf\n",
	})
	f.openWorkspace(f.newRequest(oldEntry, config.Project{}))
	base := f.createCommit(oldEntry, fileContents{"a": "2\n", "to-dir/y": "y\n", "to-file": "f\n"})
	req := f.newRequest(base, config.Project{})
	req.Head = f.createCommit(base, fileContents{"b": "b\n"})
	req.Tree = f.createCommit(req.Head, fileContents{"a": "3\n"})
	w := f.openWorkspace(req)
	require.Len(t, f.listLayerDirs(), 1)
	require.Equal(t, "3\ny\nf\n", f.runShell(w, "cat a to-dir/y to-file"))
	require.Equal(t, " M a\n", f.runShell(w, "git status --porcelain"))
	require.Contains(t, f.runShell(w, "git diff"), "-2\n+3\n")
	require.Equal(t, req.Head+"\n"+base+"\n"+oldEntry+"\n", f.runShell(w, "git log --format=%H"))
	require.Equal(t, base+"\n",
		f.runShell(w, `git rev-parse base; git remote; ! touch "$(cat .git/objects/info/alternates)/x" 2>/dev/null`))
	require.Empty(t, f.listChanges(w, req.Tree))
}

func TestOpen_StartsServices(t *testing.T) {
	f := newFixture(t)
	base := f.createCommit("", fileContents{"app/row": "a row\n"})
	w := f.openWorkspace(f.newRequest(base, config.Project{
		Dir: "app", Services: []string{"sleep 0.2; exec python3 -m http.server -b 127.0.0.1 8123", "sleep 1000 &"},
	}))
	require.Contains(t,
		f.runShell(w, `exec 3<>/dev/tcp/127.0.0.1/8123; printf 'GET /row HTTP/1.0\r\n\r\n' >&3; cat <&3`), "a row")

	_, err := f.Open(t.Context(), f.newRequest(base, config.Project{Services: []string{"echo no database; exit 3"}}))
	var setupErr *workspace.SetupError
	require.ErrorAs(t, err, &setupErr)
	require.Equal(t, "no database\nThe service ended with status 3.", setupErr.Output)
}
