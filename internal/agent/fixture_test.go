package agent_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"samovar/internal/agent"
	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/evidence"
	"samovar/internal/gate"
	"samovar/internal/git"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/workspace"
)

const (
	author    = "Samovar <samovar@localhost>"
	secret    = "a-secret-token"
	emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	// rejectedFile makes fakeGates fail a tree that contains it with any content but "fixed".
	rejectedFile = "rejected.txt"
)

// engineFunc stands in for one run of an engine.
type engineFunc func(ctx context.Context, task engine.Task, checkout *fakeWorkspace) (engine.Outcome, error)

// fixture is a Runner with a real SQLite store and git mirror, and with fake workspaces and gates.
type fixture struct {
	*testing.T
	runner     *agent.Runner
	repository agent.Repository
	mirror     *git.Mirror
	lease      *store.Lease
	base       string
	limits     config.Limits
	// script holds the engine runs that are still expected, and prompts what the earlier ones were given.
	script  []engineFunc
	prompts []string
	// setupErr is returned by Open.
	setupErr error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T) *fixture {
	dir := t.TempDir()
	db := must(store.Open(t.Context(), dir, ""))
	t.Cleanup(func() { _ = db.Close() })
	_, lease, err := db.TryAcquireLease(t.Context(), "test")
	require.NoError(t, err)
	t.Cleanup(lease.Release)

	f := &fixture{T: t, lease: lease, mirror: must(git.OpenMirror(filepath.Join(dir, "mirror.git")))}
	f.runner = &agent.Runner{
		Store: db, Transcripts: session.NewFileTranscripts(dir, nil), Workspaces: fakeWorkspaces{f}, Gates: fakeGates{},
		Redactor: text.NewRedactor([]string{secret}), Log: slog.New(slog.DiscardHandler), StateDir: dir,
		Slots: semaphore.NewWeighted(1),
	}
	f.repository = agent.Repository{
		Runner: f.runner, Signer: git.Signer{Mirror: f.mirror, Key: []byte("key")}, Author: author,
		Settings: config.Settings{Engine: "builtin"},
	}
	tree := must(f.mirror.EditFiles(t.Context(), emptyTree, map[string][]byte{"README.md": []byte("base\n")}))
	spec := git.CommitSpec{Tree: tree, Author: author, When: time.Unix(1e9, 0), Message: "Base"}
	f.base = must(f.mirror.CreateCommit(t.Context(), spec))
	return f
}

// commitFile returns a child of parent in which the file called name has content.
func (f *fixture) commitFile(parent, name, content string) string {
	tree := must(f.mirror.EditFiles(f.Context(), parent, map[string][]byte{name: []byte(content)}))
	spec := git.CommitSpec{Tree: tree, Parents: []string{parent}, Author: author, Message: name}
	return must(f.mirror.CreateCommit(f.Context(), spec))
}

func (f *fixture) readFile(treeish, name string) string {
	return string(must(f.mirror.ReadFile(f.Context(), treeish, name)))
}

// runAttempt runs the attempt with this ID, and requires the engine to be run once for each element of script.
func (f *fixture) runAttempt(id string, script ...engineFunc) (agent.Result, error) {
	f.script = script
	result, err := f.runner.Run(f.Context(), agent.Job{
		Session: store.Session{ID: id, Repo: "acme/shop", Number: 1, Kind: session.Implement, TaskKey: "task"},
		Lease:   f.lease, Settings: f.repository.Settings, Limits: f.limits, Prompt: "Fix it with " + secret,
		SubmitTools: []string{session.SubmitChange},
		Candidate:   must(f.repository.BuildCandidate(f.Context(), f.base, f.base)),
	})
	require.Empty(f, f.script, "engine runs that did not happen")
	return result, err
}

func (f *fixture) listOutcomes(attemptID string) (outcomes []store.Outcome) {
	for _, record := range must(f.runner.Store.ListAttemptSessions(f.Context(), attemptID)) {
		outcomes = append(outcomes, record.Outcome)
	}
	return outcomes
}

// submitFile returns an engine run that writes one file and submits a change.
func submitFile(name, content string) engineFunc {
	return func(ctx context.Context, _ engine.Task, checkout *fakeWorkspace) (engine.Outcome, error) {
		checkout.writeFile(ctx, name, content)
		result := session.Result{Change: &session.Change{Title: "Write " + name}}
		return engine.Outcome{Result: result, Usage: session.Usage{Turns: 1}}, nil
	}
}

type fakeWorkspaces struct{ *fixture }

func (w fakeWorkspaces) Open(_ context.Context, request workspace.Request) (agent.Workspace, error) {
	return &fakeWorkspace{w.fixture, request.Tree}, w.setupErr
}

func (fakeWorkspaces) UpdateLocks(_ context.Context, request workspace.Request) (string, error) {
	return request.Tree, nil
}

// fakeWorkspace keeps its files as a tree in the mirror.
type fakeWorkspace struct {
	*fixture
	tree string
}

func (w *fakeWorkspace) writeFile(ctx context.Context, name, content string) {
	w.tree = must(w.mirror.EditFiles(ctx, w.tree, map[string][]byte{name: []byte(content)}))
}

func (w *fakeWorkspace) RunEngine(ctx context.Context, task engine.Task) (engine.Outcome, error) {
	require.NotEmpty(w, w.script, "unexpected engine run")
	nextEngine := w.script[0]
	w.script, w.prompts = w.script[1:], append(w.prompts, task.Prompt)
	return nextEngine(ctx, task, w)
}

func (w *fakeWorkspace) StoreTree(context.Context) (string, error)   { return w.tree, nil }
func (*fakeWorkspace) ListOmitted(context.Context) ([]string, error) { return nil, nil }
func (*fakeWorkspace) RefusedHosts() []string                        { return []string{"refused.example.com"} }
func (*fakeWorkspace) CloseAsync()                                   {}

type fakeGates struct{}

func (fakeGates) EvaluateChange(ctx context.Context, candidate gate.Candidate) (evidence.Report, error) {
	content, err := candidate.Request.Mirror.ReadFile(ctx, candidate.Request.Tree, rejectedFile)
	if err != nil || string(content) == "fixed" {
		return evidence.Report{}, nil
	}
	failure := &evidence.Failure{Gate: evidence.GateChecks, Reason: "The checks failed.", Output: string(content)}
	return evidence.Report{Failure: failure}, nil
}

func (fakeGates) MeasureBaseline(context.Context, workspace.Request) (evidence.Report, error) {
	return evidence.Report{}, nil
}
