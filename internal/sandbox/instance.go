package sandbox

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"samovar/internal/sandbox/wire"
)

// Instance is a running sandbox. It is safe for concurrent use.
type Instance struct {
	session     *yamux.Session
	stopBackend func() error

	envMu sync.Mutex
	env   []string

	changesMu sync.Mutex
	baseline  []Entry // the last baseline that was sent to the guest
}

// Open starts a sandbox. ctx bounds only the start; Close stops the sandbox.
func Open(ctx context.Context, backend Backend, spec Spec) (*Instance, error) {
	stream, err := backend.Start(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("start the %s sandbox: %w", backend.Name(), err)
	}
	instance := &Instance{stopBackend: sync.OnceValue(stream.Close), env: slices.Clone(spec.Env)}
	if err := instance.initializeGuest(ctx, stream, spec); err != nil {
		if cause := instance.stopBackend(); cause != nil && ctx.Err() == nil {
			err = cause
		}
		return nil, fmt.Errorf("start the %s sandbox: %w", backend.Name(), err)
	}
	return instance, nil
}

func (i *Instance) initializeGuest(ctx context.Context, stream io.ReadWriter, spec Spec) (err error) {
	if i.session, err = yamux.Client(transport{stream, i.stopBackend}, wire.NewMuxConfig()); err != nil {
		return err
	}
	var mountTargets []string
	for _, mount := range spec.Mounts {
		mountTargets = append(mountTargets, mount.Target)
	}
	limits := spec.Settings
	return i.callGuest(ctx, wire.Request{
		Op: wire.OpInit, MemoryMB: limits.MemoryMB, DiskMB: limits.DiskMB, Processes: limits.Processes,
		Mounted: mountTargets,
	}, nil)
}

// transport lets both the multiplexer and Instance.Close stop the backend, exactly once.
type transport struct {
	io.ReadWriter
	stop func() error
}

func (t transport) Close() error { return t.stop() }

// Setenv sets variables, each given as NAME=value, for all later commands.
func (i *Instance) Setenv(variables ...string) {
	i.envMu.Lock()
	defer i.envMu.Unlock()
	i.env = append(i.env, variables...)
}

// Close kills every process in the sandbox and discards its scratch data.
func (i *Instance) Close() error {
	_ = i.session.Close() // always nil
	return i.stopBackend()
}

// operation is one operation's stream.
type operation struct {
	*yamux.Stream
	ctx           context.Context
	detachContext func() bool // detaches the stream from ctx
}

// frameHandler handles each frame of an operation except the last.
type frameHandler func(kind wire.FrameKind, payload []byte) error

func (i *Instance) beginOperation(ctx context.Context, req wire.Request) (*operation, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	stream, err := i.session.OpenStream()
	if err != nil {
		return nil, fmt.Errorf("%w: %v", ErrClosed, err) //nolint:errorlint // an EOF inside would mislead callers
	}
	op := &operation{stream, ctx, context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })}
	if err := gob.NewEncoder(stream).Encode(req); err != nil {
		op.closeStream()
		return nil, op.wrapStreamError(err)
	}
	return op, nil
}

// readResult passes frames to handleFrame until the last one, and returns its payload.
func (o *operation) readResult(handleFrame frameHandler) (string, error) {
	for {
		frameKind, payload, err := wire.Receive(o)
		switch {
		case err != nil || o.ctx.Err() != nil:
			return "", o.wrapStreamError(err)
		case frameKind == wire.FrameDone:
			return string(payload), nil
		case frameKind == wire.FrameFailed:
			return "", guestError{payload, nil}
		case frameKind == wire.FrameNotExist:
			return "", guestError{payload, fs.ErrNotExist}
		case frameKind == wire.FrameTooLarge:
			return "", guestError{payload, ErrTooLarge}
		case handleFrame == nil:
			return "", errProtocol
		}
		if err := handleFrame(frameKind, payload); err != nil {
			return "", err
		}
	}
}

func (o *operation) wrapStreamError(err error) error {
	if o.ctx.Err() != nil {
		return o.ctx.Err()
	}
	return fmt.Errorf("%w: %v", ErrClosed, err) //nolint:errorlint // an EOF inside would mislead callers
}

func (o *operation) closeStream() {
	o.detachContext()
	_ = o.SetDeadline(time.Now()) // Close alone does not unblock a reader
	_ = o.Close()
}

func (i *Instance) callGuest(ctx context.Context, req wire.Request, handleFrame frameHandler) error {
	op, err := i.beginOperation(ctx, req)
	if err != nil {
		return err
	}
	defer op.closeStream()
	_, err = op.readResult(handleFrame)
	return err
}

var errProtocol = guestError{message: []byte("the sandbox sent an invalid response")}

// guestError is an error that the guest reported. Its message is untrusted.
type guestError struct {
	message []byte
	kind    error
}

func (e guestError) Error() string {
	const maxMessage = 1000
	return strings.ToValidUTF8(string(e.message[:min(len(e.message), maxMessage)]), "?")
}

func (e guestError) Unwrap() error { return e.kind }
