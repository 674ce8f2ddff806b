// Package sandbox runs commands in isolation.
//
// A Backend starts a small guest process and returns its standard input and output. Commands, file access and forwarded
// connections all use that one stream, so the host never follows a path that an agent controls. All output of the guest
// is untrusted.
package sandbox

import (
	"context"
	"errors"
	"io"

	"samovar/internal/config"
	"samovar/internal/sandbox/wire"
)

const (
	// Workdir is the work tree, and where commands start.
	Workdir = wire.Workdir
	// Home is the home directory. Unless something is mounted there it starts empty.
	Home = "/home/agent"
	// User is the user and group id of all commands.
	User = 1000
)

var (
	// ErrTooLarge means that a file or a set of changes is over the caller's limit.
	ErrTooLarge = errors.New("too large")
	// ErrUnavailable means that sandboxes temporarily cannot start, for example while Docker restarts.
	ErrUnavailable = errors.New("the container engine is down")
	// ErrClosed means that the sandbox is closed, or has died.
	ErrClosed = errors.New("the sandbox has ended")
)

// Mode selects what happens to writes under a Mount.
type Mode int

const (
	// ReadOnly rejects writes.
	ReadOnly Mode = iota
	// Writable is for setup only. The writes are on the host once Instance.Close has returned nil; with Docker, no
	// sooner.
	Writable
	// Scratch accepts writes and discards them on Close. The source must not change while it is mounted.
	Scratch
)

// Mount exposes a host path in the sandbox. Only a ReadOnly source may be a file.
type Mount struct {
	Source, Target string
	Mode           Mode
}

// Spec describes a sandbox.
type Spec struct {
	Settings config.Sandbox
	// Image is Docker's image when Settings.Image is empty.
	Image  string
	Mounts []Mount
	// PersistentSources,, if set, is a directory that holds the sources of the Scratch mounts. They are immutable and
	// its path is never reused, so a backend may cache a copy while it exists.
	PersistentSources string
	// Env is added to the environment of every command.
	Env []string
}

// Backend is one way to isolate the guest.
type Backend interface {
	Name() string
	// Start returns the guest's standard input and output. Close kills every process in the sandbox, and returns the
	// guest's error, if any. ctx bounds only the start.
	Start(ctx context.Context, spec Spec) (io.ReadWriteCloser, error)
}

// Entry is a file of a git tree: Path, Mode (git's) and Blob (git's object id).
type Entry = wire.Entry

// Change is a file's new state: Path, Mode (git's), Data (a symlink's target) or Deleted.
type Change = wire.Change
