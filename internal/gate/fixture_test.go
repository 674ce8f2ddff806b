//go:build !unit

package gate

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/evidence"
	"samovar/internal/git"
	"samovar/internal/project"
	"samovar/internal/sandbox/backends"
	"samovar/internal/testkit/sandboxtest"
	"samovar/internal/workspace"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

const forgeToken = "0f3c9d51e7a24b68-forge"

// fileContents maps a path to its content, which may be deletedFile or start with symlinkPrefix or executablePrefix.
type fileContents map[string]string

const (
	deletedFile      = "\x01gone"
	symlinkPrefix    = "\x01link"
	executablePrefix = "\x01executable"
)

// memoryCache encodes its entries as JSON, as the store does.
type memoryCache struct {
	mu       sync.Mutex
	entries  map[string][]byte
	putCount int
}

func (c *memoryCache) Get(_ context.Context, key string, target any) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	data, ok := c.entries[key]
	if !ok {
		return false, nil
	}
	return true, json.Unmarshal(data, target)
}

func (c *memoryCache) Put(_ context.Context, key string, v any) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putCount++
	c.entries[key], err = json.Marshal(v)
	return err
}

// fixture is a repository with one commit, and the gates that evaluate changes to it.
type fixture struct {
	*testing.T
	mirror    *git.Mirror
	mirrorDir string
	base      string
	settings  config.Project
	cache     *memoryCache
	gates     *Gates
}

func newFixture(t *testing.T, base fileContents, checks ...string) *fixture {
	t.Helper()
	f := &fixture{
		T: t, mirrorDir: t.TempDir(), cache: &memoryCache{entries: map[string][]byte{}}, settings: config.Project{
			Dir: ".", Setup: []string{}, Checks: append([]string{}, checks...), MaxChangedLines: 800,
			MaxBinaryBytes: 10_000, CommandTime: 3 * time.Minute,
		},
	}
	var err error
	f.mirror, err = git.OpenMirror(f.mirrorDir)
	require.NoError(t, err)
	f.base = f.createCommit(f.writeTree(git.EmptyTree, base))
	workspaces := workspace.New(t.TempDir(), backends.New(backends.Options{StateDir: t.TempDir()}))
	t.Cleanup(func() { workspaces.WaitForPendingCloses(time.Minute) })
	f.gates = New(workspaces, f.cache, []string{forgeToken, "none"})
	return f
}

func (f *fixture) writeTree(baseRevision string, edits fileContents) string {
	f.Helper()
	var list []git.File
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		content, mode := edits[name], git.ModeFile
		for prefix, prefixMode := range map[string]string{
			deletedFile: "", symlinkPrefix: git.ModeSymlink, executablePrefix: git.ModeExecutable,
		} {
			if remainingContent, ok := strings.CutPrefix(content, prefix); ok {
				content, mode = remainingContent, prefixMode
			}
		}
		list = append(list, git.File{Path: name, Mode: mode, Data: []byte(content)})
	}
	tree, err := f.mirror.WriteFiles(f.Context(), baseRevision, list)
	require.NoError(f, err)
	return tree
}

func (f *fixture) createCommit(tree string, parents ...string) string {
	f.Helper()
	id, err := f.mirror.CreateCommit(f.Context(), git.CommitSpec{
		Tree: tree, Parents: parents, Message: "Change", Author: "Maintainer <maintainer@example.invalid>",
	})
	require.NoError(f, err)
	return id
}

func (f *fixture) newRequest(tree string) workspace.Request {
	f.Helper()
	settings, err := project.Resolve(f.Context(), f.mirror, f.base, f.settings)
	require.NoError(f, err)
	return workspace.Request{
		Mirror: f.mirror, Base: f.base, Tree: tree, Project: settings, Sandbox: config.Sandbox{Kind: "bubblewrap"},
	}
}

func (f *fixture) newCandidate(edits fileContents) Candidate {
	f.Helper()
	return Candidate{Request: f.newRequest(f.writeTree(f.base, edits)), StartTreeish: f.base}
}

// requireOutcome evaluates a candidate, which must fail at gate, or pass if gate is "".
func (f *fixture) requireOutcome(gate evidence.Gate, candidate Candidate) evidence.Report {
	f.Helper()
	report, err := f.gates.EvaluateChange(f.Context(), candidate)
	require.NoError(f, err)
	if gate == "" {
		require.Nil(f, report.Failure)
	} else {
		require.NotNil(f, report.Failure, "the change passed")
		require.Equal(f, gate, report.Failure.Gate, "%+v", report.Failure)
	}
	return report
}

func (f *fixture) requirePass(edits fileContents) evidence.Report {
	f.Helper()
	return f.requireOutcome("", f.newCandidate(edits))
}

func (f *fixture) requireFailure(gate evidence.Gate, edits fileContents) *evidence.Failure {
	f.Helper()
	return f.requireOutcome(gate, f.newCandidate(edits)).Failure
}
