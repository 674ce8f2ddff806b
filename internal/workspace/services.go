package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"samovar/internal/sandbox"
)

// serviceStartTimeout is how long to wait for a service to listen. After that, the service is left running.
const serviceStartTimeout = 20 * time.Second

// startService returns when the service listens on a new socket, or has moved to the background.
func (w *Workspace) startService(ctx context.Context, command string) error {
	socketsBefore, err := w.listListeningSockets(ctx)
	if err != nil {
		return err
	}
	serviceExited := make(chan error, 1)
	go func() {
		output := newOutputBuffer()
		exitCode, err := w.runScript(w.lifetimeCtx, command, output)
		if err == nil && exitCode != 0 && w.lifetimeCtx.Err() == nil {
			failure := w.newSetupError(command, output, fmt.Sprintf("The service ended with status %d.", exitCode))
			w.request.OnNote(fmt.Sprintf("The service %q has ended:\n%s", command, failure.Output))
			err = failure
		}
		serviceExited <- err
	}()
	deadline := time.After(serviceStartTimeout)
	for {
		select {
		case err := <-serviceExited:
			return err
		case <-deadline:
			w.request.OnNote(
				fmt.Sprintf("The service %q is not listening after %s. If it never does, "+
					"end its command with & to save the wait.", command, serviceStartTimeout))
			return nil
		case <-time.After(50 * time.Millisecond):
		}
		sockets, err := w.listListeningSockets(ctx)
		if err != nil || slices.ContainsFunc(sockets, func(socket string) bool {
			return !slices.Contains(socketsBefore, socket)
		}) {
			return err
		}
	}
}

// listListeningSockets returns an identifier for each listening socket of the sandbox. See proc_net(5).
func (w *Workspace) listListeningSockets(ctx context.Context) ([]string, error) {
	// The fourth field is a TCP socket's state, or a Unix socket's flags.
	const script = `cat /proc/net/tcp /proc/net/tcp6 /proc/net/unix | while read -r _ address _ state _ _ inode _; do
		case $state in 0A) echo "$address";; 00010000) echo "$inode";; esac
	done`
	output := newOutputBuffer()
	_, err := w.Sandbox.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", script}, Stdout: output})
	return strings.Fields(string(output.Tail())), err
}
