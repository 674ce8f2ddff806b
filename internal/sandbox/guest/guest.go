// Package guest is PID 1 of a sandbox. It runs commands, reads and writes files and forwards connections for the host,
// and enforces the sandbox's limits. When the host's stream closes it exits, and the kernel kills every other process
// of the sandbox.
package guest

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"syscall"

	"samovar/internal/sandbox/wire"
)

// Command is the hidden subcommand that calls Main.
const Command = wire.Command

// guestGCPercent defers the first collection until the heap is 8 MiB, which most sandboxes never reach.
const guestGCPercent = 200

// Main serves the host on standard input and output, and returns the exit status.
func Main(_ []string) int {
	// Outside a PID namespace, kill(-1) would kill the user's own processes.
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "samovar guest is started by Samovar itself, as the first process of a sandbox")
		return 2
	}
	if name, value, _ := strings.Cut(wire.QuickStartEnv, "="); os.Getenv(name) == value {
		_ = os.Unsetenv(name)
		debug.SetGCPercent(guestGCPercent)
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	// The host is waiting for this exit, so none of the runtime's exit hooks may delay it.
	syscall.Exit(0)
	return 0
}
