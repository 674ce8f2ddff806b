// Package workspace provides a session or a gate with a sandbox in which a project is checked out and set up, and its
// services are running.
//
// The checkout and the result of setup are in a cached layer, which sandboxes see through a scratch mount. Files and
// changes cross the boundary as data. After setup, the host never runs git in a layer or follows a symlink in it.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"samovar/internal/config"
	"samovar/internal/git"
	"samovar/internal/project"
	"samovar/internal/proxy"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/backends"
)

// Factory opens workspaces. Several goroutines and processes may share a cache directory.
type Factory struct {
	cache         layerCache
	backends      *backends.Set
	registries    registrySettings
	pendingCloses sync.WaitGroup
}

// New returns a factory that caches layers in cacheDir. It performs no I/O.
func New(cacheDir string, backends *backends.Set) *Factory {
	return &Factory{cache: layerCache(cacheDir), backends: backends, registries: findRegistrySettings(os.Environ())}
}

// Request describes a workspace.
type Request struct {
	Mirror *git.Mirror
	// Base is the trusted commit, on which setup runs.
	Base string
	// Tree is the commit or tree that is checked out; "" means Base.
	Tree string
	// Head is the commit that git in the sandbox shows as HEAD; "" means Base.
	Head    string
	Project project.Project
	Sandbox config.Sandbox
	// NewDependencies runs setup again, in a temporary layer, if Tree's manifests differ from
	// Base's. An agent cannot write lock files offline: pass its tree through UpdateLocks first.
	NewDependencies bool
	// OnNote,, if set, receives lines for the transcript. It may be called from any goroutine.
	OnNote func(string)
}

func (r Request) withDefaults() Request {
	r.Tree, r.Head = cmp.Or(r.Tree, r.Base), cmp.Or(r.Head, r.Base)
	if r.OnNote == nil {
		r.OnNote = func(string) {}
	}
	return r
}

// Workspace is a running sandbox with a project in it.
type Workspace struct {
	Sandbox *sandbox.Instance

	request   Request
	objects   *git.Export
	startedAt time.Time
	egress    *proxy.EgressProxy
	// lifetimeCtx is canceled by Close, which stops the proxy and the services.
	lifetimeCtx    context.Context
	cancelLifetime context.CancelFunc
	releaseLayer   func() error

	mu       sync.Mutex
	baseline []sandbox.Entry
}

// Open returns a workspace whose services are running. ctx bounds only this call. It returns a *SetupError if a setup
// command or service fails, and a *ChangeError if req.Tree cannot be checked out.
func (f *Factory) Open(ctx context.Context, req Request) (*Workspace, error) {
	req = req.withDefaults()
	for _, notice := range req.Project.Notices {
		req.OnNote(notice)
	}
	plan, err := f.planLayer(ctx, req)
	if err != nil {
		return nil, err
	}
	return f.openPlan(ctx, plan, false)
}

func (f *Factory) openPlan(ctx context.Context, plan layerPlan, allowPublic bool) (*Workspace, error) {
	layer, err := f.acquireLayer(ctx, plan)
	if err != nil {
		return nil, err
	}
	w, err := f.startSandbox(ctx, plan.Request, layer, sandbox.Scratch, allowPublic)
	if err != nil {
		return nil, errors.Join(err, layer.release())
	}
	w.releaseLayer = sync.OnceValue(layer.release)
	if err := w.populateWorkspace(ctx, layer); err != nil {
		_ = w.Close() // err is the more useful error
		return nil, err
	}
	return w, nil
}

// startSandbox starts a sandbox on layer. It can reach sandbox.allow_hosts and, with allowPublic, every public address.
func (f *Factory) startSandbox(
	ctx context.Context, req Request, layer *cachedLayer, mode sandbox.Mode, allowPublic bool,
) (*Workspace, error) {
	backend, err := f.backends.Select(ctx, req.Sandbox)
	if err != nil {
		return nil, err
	}
	objects, err := req.Mirror.ExportObjects(ctx, req.Base, req.Head)
	if err != nil {
		return nil, err
	}
	spec := sandbox.Spec{
		Settings: req.Sandbox, Image: req.Project.Image, Env: append([]string{"CI=true"}, f.registries.env...),
		Mounts: []sandbox.Mount{
			{Source: layer.workDir(), Target: sandbox.Workdir, Mode: mode},
			{Source: objects.Dir, Target: objectsMount, Mode: sandbox.ReadOnly},
		},
	}
	if layer.HasHome {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: layer.homeDir(), Target: sandbox.Home, Mode: mode})
	}
	if layer.isCached {
		spec.PersistentSources = layer.dir
	}
	if layer.Path != "" {
		spec.Env = append(spec.Env, "PATH="+layer.Path)
	}
	instance, err := sandbox.Open(ctx, backend, spec)
	if err != nil {
		return nil, errors.Join(err, objects.Close())
	}
	port, err := instance.Listen(ctx)
	if err != nil {
		return nil, errors.Join(err, instance.Close(), objects.Close())
	}
	w := &Workspace{
		Sandbox: instance, request: req, objects: objects, startedAt: time.Now(),
		releaseLayer: func() error { return nil },
	}
	w.lifetimeCtx, w.cancelLifetime = context.WithCancel(context.WithoutCancel(ctx))
	w.egress = &proxy.EgressProxy{Public: allowPublic, AllowHosts: req.Sandbox.AllowHosts, OnRefuse: func(host string) {
		req.OnNote(fmt.Sprintf(
			"The sandbox was refused a connection to %s. To allow it, add it to sandbox.allow_hosts.", host))
	}}
	instance.Setenv(w.egress.Serve(w.lifetimeCtx, port)...)
	return w, nil
}

// populateWorkspace updates the layer's checkout to the request's Tree, and starts the services.
func (w *Workspace) populateWorkspace(ctx context.Context, layer *cachedLayer) error {
	deltas, err := w.request.Mirror.CompareTrees(ctx, layer.Tree, w.request.Tree)
	if err != nil {
		return asChangeError(err)
	}
	if err := w.applyDeltas(ctx, deltas); err != nil {
		return err
	}
	if err := w.prepareGit(ctx, layer); err != nil {
		return err
	}
	for _, command := range w.request.Project.Services {
		if err := w.startService(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

// RefusedHosts returns the hosts to which the proxy refused a connection.
func (w *Workspace) RefusedHosts() []string { return w.egress.ListRefusedHosts() }

// Close stops the sandbox and all its processes.
func (w *Workspace) Close() error {
	w.cancelLifetime()
	return errors.Join(w.Sandbox.Close(), w.objects.Close(), w.releaseLayer())
}

// CloseAsync closes a workspace in the background, because removing its files is slow.
func (f *Factory) CloseAsync(w *Workspace) {
	f.pendingCloses.Go(func() { _ = w.Close() }) // any remains are reaped later
}

// WaitForPendingCloses waits until the calls of CloseAsync have finished, for at most timeout.
func (f *Factory) WaitForPendingCloses(timeout time.Duration) {
	closesDone := make(chan struct{})
	go func() { f.pendingCloses.Wait(); close(closesDone) }()
	select {
	case <-closesDone:
	case <-time.After(timeout):
	}
}
