package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// newCommand returns a git command that inherits only PATH from the environment.
func (m *Mirror) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = m.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + os.DevNull,
		"LC_ALL=C",
		"GIT_DIR=" + m.dir,
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_ATTR_NOSYSTEM=1",
		"GIT_LITERAL_PATHSPECS=1",
		"GIT_NO_REPLACE_OBJECTS=1",
		"GIT_TERMINAL_PROMPT=0",
	}
	// Cancellation must also kill git's transport helpers.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (m *Mirror) runGit(ctx context.Context, args ...string) (string, error) {
	return runCommand(ctx, m.newCommand(ctx, args...))
}

// runCommand runs cmd and returns its stdout, even if it fails.
func runCommand(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var stdout strings.Builder
	var stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	err := cmd.Run()
	var exitErr *exec.ExitError
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = fmt.Errorf("git %s: %w", cmd.Args[1], context.Cause(ctx))
	case errors.As(err, &exitErr):
		err = &gitError{subcommand: cmd.Args[1], exitCode: exitErr.ExitCode(), stderr: stderr.String()}
	default:
		err = fmt.Errorf("run git (install 2.38 or later): %w", err)
	}
	return stdout.String(), err
}

// gitError is a nonzero exit of git.
type gitError struct {
	subcommand string
	exitCode   int
	stderr     string
}

func (e *gitError) Error() string {
	return fmt.Sprintf("git %s (status %d): %s", e.subcommand, e.exitCode, formatOneLine(e.stderr))
}

// isExitStatusOne reports whether err is exit status 1, with which some git commands report a negative result.
func isExitStatusOne(err error) bool {
	var gitErr *gitError
	return errors.As(err, &gitErr) && gitErr.exitCode == 1
}

func formatOneLine(s string) string {
	const maxBytes = 1000
	s = strings.Join(strings.Fields(s), " ")
	if len(s) > maxBytes {
		s = strings.ToValidUTF8(s[:maxBytes], "") + "…"
	}
	return s
}

// checkRevisions rejects a revision that git could parse as an option or as a second request.
func checkRevisions(revs ...string) error {
	for _, rev := range revs {
		if rev == "" || rev[0] == '-' || strings.ContainsFunc(rev, func(r rune) bool { return r <= ' ' }) {
			return fmt.Errorf("%q is not a git revision", rev)
		}
	}
	return nil
}
