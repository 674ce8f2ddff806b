// Package bubblewrap isolates the guest in Linux namespaces, with the bwrap
// program. The sandbox sees the host's system directories and toolchains, read-only.
package bubblewrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"samovar/internal/sandbox"
	"samovar/internal/sandbox/hostfs"
	"samovar/internal/sandbox/wire"
	"samovar/internal/text"
)

// Name is this backend's sandbox.kind.
const Name = "bubblewrap"

// Backend starts bubblewrap sandboxes.
type Backend struct {
	program          string
	guestExecutable  string
	dirs             hostfs.DirPool
	hiddenPaths      []string
	tools            hostToolchains
	inherited        hostfs.InheritedEnvironment
	isolationArgs    []string
	supportsOverlays bool
}

// New finds bwrap and probes its features. Sandboxes never see hiddenPaths.
func New(ctx context.Context, dirs hostfs.DirPool, hiddenPaths []string) (*Backend, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("bubblewrap runs on Linux only")
	}
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bwrap is not on PATH; install the bubblewrap package")
	}
	guest, err := os.Executable()
	if err != nil {
		return nil, err
	}
	b := &Backend{program: program, guestExecutable: guest, dirs: dirs, hiddenPaths: hiddenPaths}
	if err := b.probeFeatures(ctx); err != nil {
		return nil, err
	}
	b.tools, b.inherited = findToolchains(hiddenPaths), hostfs.InheritEnvironment()
	return b, nil
}

// Name implements sandbox.Backend.
func (b *Backend) Name() string { return Name }

// SupportsOverlays reports whether Scratch mounts are overlays, not copies.
func (b *Backend) SupportsOverlays() bool { return b.supportsOverlays }

// probeFeatures selects the best options that work on this host. Overlays need bwrap 0.11, Linux 5.11 and a file system
// that supports them; --disable-userns needs bwrap 0.8.
func (b *Backend) probeFeatures(ctx context.Context) error {
	dir, err := b.dirs.New()
	if err != nil {
		return err
	}
	defer dir.Remove() //nolint:errcheck // any remains are reaped later
	lowerDir, err := createSubdirectory(dir.Path, "lower")
	if err != nil {
		return err
	}
	overlay, err := buildOverlayArgs(dir.Path, sandbox.Mount{Source: lowerDir, Target: sandbox.Workdir})
	if err != nil {
		return err
	}
	tryArgs := func(args ...[]string) error {
		stderr := hostfs.NewMessageBuffer()
		cmd := exec.CommandContext(ctx, b.program,
			slices.Concat(slices.Concat(args...), buildSystemArgs(), []string{"/bin/sh", "-c", ":"})...)
		cmd.Env, cmd.Stderr = []string{}, stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s (%w)", hostfs.FormatMessage(stderr), err)
		}
		return nil
	}
	for _, b.isolationArgs = range [][]string{append(buildIsolationArgs(), "--disable-userns"), buildIsolationArgs()} {
		b.supportsOverlays = tryArgs(b.isolationArgs, overlay) == nil
		if b.supportsOverlays {
			return nil
		}
		if err = tryArgs(b.isolationArgs); err == nil {
			return nil
		}
	}
	return fmt.Errorf("bwrap cannot make a sandbox here: %w; "+
		"allow unprivileged user namespaces (on Ubuntu, with an AppArmor profile for bwrap)", err)
}

// Start implements sandbox.Backend.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) (io.ReadWriteCloser, error) {
	dir, err := b.dirs.New()
	if err != nil {
		return nil, err
	}
	args, files, err := b.buildMountArgs(ctx, dir.Path, spec)
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	for _, file := range files {
		defer file.Close()
	}
	// the sandbox outlives ctx
	cmd := exec.Command(b.program, slices.Concat(b.isolationArgs, args, []string{wire.Executable, wire.Command})...)
	cmd.Env, cmd.ExtraFiles = slices.Concat(b.inherited.Env, b.tools.env, []string{wire.QuickStartEnv}), files
	// A separate process group keeps Ctrl-C from the sandbox, which the daemon then stops cleanly.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	bwrap, err := startProcess(cmd, dir)
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	return bwrap, nil
}

// process is a running bwrap.
type process struct {
	io.ReadCloser
	io.WriteCloser
	cmd    *exec.Cmd
	dir    *hostfs.Dir
	stderr *text.BoundedBuffer
	exited chan error
}

func startProcess(cmd *exec.Cmd, dir *hostfs.Dir) (bwrap *process, err error) {
	bwrap = &process{cmd: cmd, dir: dir, stderr: hostfs.NewMessageBuffer(), exited: make(chan error, 1)}
	cmd.Stderr = bwrap.stderr
	if bwrap.WriteCloser, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if bwrap.ReadCloser, err = cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	startResult := make(chan error)
	go func() {
		// For --die-with-parent, the parent is the thread that started bwrap.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		startResult <- err
		if err == nil {
			bwrap.exited <- cmd.Wait()
		}
	}()
	return bwrap, <-startResult
}

// Close closes the guest's stdin and waits for bwrap, which exits after all processes of the sandbox.
func (p *process) Close() error {
	_ = p.WriteCloser.Close()
	defer time.AfterFunc(10*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop()
	var failure error
	if err := <-p.exited; err != nil && hostfs.FormatMessage(p.stderr) != "" {
		failure = fmt.Errorf("%s (%w)", hostfs.FormatMessage(p.stderr), err)
	}
	return errors.Join(failure, p.dir.Remove())
}

func createSubdirectory(dir, name string) (string, error) {
	path := filepath.Join(dir, name)
	return path, os.Mkdir(path, 0o755) // inside a private directory
}
