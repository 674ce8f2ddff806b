package agent

import (
	"context"

	"samovar/internal/engine"
	"samovar/internal/engine/engines"
	"samovar/internal/evidence"
	"samovar/internal/gate"
	"samovar/internal/workspace"
)

// Gates is the part of [gate.Gates] that sessions and their callers use.
type Gates interface {
	EvaluateChange(ctx context.Context, candidate gate.Candidate) (evidence.Report, error)
	MeasureBaseline(ctx context.Context, request workspace.Request) (evidence.Report, error)
}

// Workspaces opens the checkouts that sessions work in. See [workspace.Factory] for the methods.
type Workspaces interface {
	Open(ctx context.Context, request workspace.Request) (Workspace, error)
	UpdateLocks(ctx context.Context, request workspace.Request) (tree string, err error)
}

// Workspace is a checkout in which an engine can run. See [workspace.Workspace] for the other methods.
type Workspace interface {
	RunEngine(ctx context.Context, task engine.Task) (engine.Outcome, error)
	StoreTree(ctx context.Context) (string, error)
	ListOmitted(ctx context.Context) ([]string, error)
	RefusedHosts() []string
	CloseAsync()
}

// SandboxWorkspaces implements [Workspaces] with real sandboxes and the configured engine.
type SandboxWorkspaces struct{ *workspace.Factory }

// Open implements [Workspaces].
func (w SandboxWorkspaces) Open(ctx context.Context, request workspace.Request) (Workspace, error) {
	openedWorkspace, err := w.Factory.Open(ctx, request)
	if err != nil {
		return nil, err
	}
	return sandboxWorkspace{openedWorkspace, w.Factory}, nil
}

type sandboxWorkspace struct {
	*workspace.Workspace
	factory *workspace.Factory
}

func (w sandboxWorkspace) RunEngine(ctx context.Context, task engine.Task) (engine.Outcome, error) {
	task.Sandbox = w.Sandbox
	return engines.Run(ctx, task)
}

func (w sandboxWorkspace) CloseAsync() { w.factory.CloseAsync(w.Workspace) }
