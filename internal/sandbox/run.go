package sandbox

import (
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"strconv"
	"time"

	"samovar/internal/sandbox/wire"
)

// killGracePeriod is how long a canceled command may take to exit and flush its output.
const killGracePeriod = 5 * time.Second

// Command is a program to run in a sandbox.
type Command struct {
	Args []string
	// Dir is absolute, or relative to Workdir.
	Dir   string
	Env   []string
	Stdin io.Reader
	// Stdout and Stderr are never written at the same time, nor after Run returns.
	// If they are the same writer, the output keeps its order. A failed write kills the command.
	Stdout, Stderr io.Writer
}

// ShellArgs returns the Args that run script with bash, which most scripts assume, or with sh if bash is missing.
func ShellArgs(script string) []string {
	return []string{
		"/bin/sh", "-c", `command -v bash >/dev/null && exec bash -c "$1"; exec /bin/sh -c "$1"`, "sh", script,
	}
}

// Run returns when the process exits, even if it left background processes. Termination by a signal gives 128 plus the
// signal's number. When ctx ends, the process group is killed and ctx.Err() is returned. A missing program or directory
// is an fs.ErrNotExist.
func (i *Instance) Run(ctx context.Context, cmd Command) (exitCode int, err error) {
	if len(cmd.Args) == 0 {
		return -1, errors.New("the command is empty")
	}
	if err := ctx.Err(); err != nil {
		return -1, err
	}
	i.envMu.Lock()
	env := slices.Concat(i.env, cmd.Env)
	i.envMu.Unlock()

	// The stream outlives ctx by killGracePeriod, to receive the command's exit.
	streamCtx, cancelStream := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelStream()
	ctx, killCommand := context.WithCancel(ctx)
	defer killCommand()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(killGracePeriod, cancelStream) })()

	op, err := i.beginOperation(streamCtx, wire.Request{
		Op: wire.OpRun, Args: cmd.Args, Dir: cmd.Dir, Env: env,
		Stdin: cmd.Stdin != nil, Combined: isSameWriter(cmd.Stdout, cmd.Stderr),
	})
	if err != nil {
		return -1, err
	}
	defer op.closeStream()
	if cmd.Stdin != nil {
		go func() {
			_, _ = io.Copy(op, cmd.Stdin) // the command need not read it all
			_ = op.Close()
		}()
	}

	var cancelKill func() bool
	var writeErr error
	status, err := op.readResult(func(kind wire.FrameKind, payload []byte) error {
		w := cmd.Stdout
		switch {
		case kind == wire.FrameStarted && cancelKill == nil:
			pid, _ := strconv.Atoi(string(payload))
			cancelKill = context.AfterFunc(ctx, func() {
				_ = i.callGuest(context.WithoutCancel(ctx), wire.Request{Op: wire.OpKill, PID: pid}, nil)
			})
			return nil
		case kind == wire.FrameStderr:
			w = cmd.Stderr
		case kind != wire.FrameData:
			return errProtocol
		}
		if w != nil && writeErr == nil {
			if _, writeErr = w.Write(payload); writeErr != nil {
				killCommand()
			}
		}
		return nil
	})
	if cancelKill != nil {
		cancelKill()
	}
	switch {
	case writeErr != nil:
		return -1, writeErr
	case ctx.Err() != nil:
		return -1, ctx.Err()
	case err != nil:
		return -1, err
	}
	if exitCode, err = strconv.Atoi(status); err != nil {
		return -1, errProtocol
	}
	return exitCode, nil
}

func isSameWriter(a, b io.Writer) bool {
	return a != nil && reflect.ValueOf(a).Comparable() && a == b
}
