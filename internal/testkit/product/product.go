// Package product builds the samovar program and runs it as a user would: with a config file
// in an otherwise empty home, and nothing of this machine's environment but PATH.
package product

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v4"
)

// Build compiles the program into the checkout's cache directory, and returns its path. Without the race detector it is
// static, as a release is.
func Build(ctx context.Context, race bool) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	variant, cgo := "static", "0"
	if race {
		variant, cgo = "race", "1"
	}
	binary := filepath.Join(strings.TrimSpace(string(root)), ".cache", "build", variant, "samovar")
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(binary + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	buildCommand := exec.CommandContext(ctx, "go", "build", fmt.Sprint("-race=", race), "-o", binary,
		"samovar/cmd/samovar")
	buildCommand.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if out, err := buildCommand.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building samovar: %w\n%s", err, out)
	}
	return binary, nil
}

// Install is one user's Samovar.
type Install struct {
	Binary, Home string
	// Env is added to PATH and HOME.
	Env []string
	// Config is written before each command. If it is nil, the config file is left alone.
	Config map[string]any
}

// Set changes a setting such as "forge.poll_interval". Nil removes it.
func (in *Install) Set(key string, value any) {
	if in.Config == nil {
		in.Config = map[string]any{}
	}
	section, names := in.Config, strings.Split(key, ".")
	for _, name := range names[:len(names)-1] {
		if section[name] == nil {
			section[name] = map[string]any{}
		}
		section = section[name].(map[string]any)
	}
	section[names[len(names)-1]] = value
	if value == nil {
		delete(section, names[len(names)-1])
	}
}

// ConfigFile is where the config file is by default.
func (in *Install) ConfigFile() string {
	return filepath.Join(in.Home, ".config", "samovar", "config.yaml")
}

// StateDir is where the state is by default.
func (in *Install) StateDir() string { return filepath.Join(in.Home, ".local", "state", "samovar") }

// Command writes the config file and prepares a command.
func (in *Install) Command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	if in.Config != nil {
		content, err := yaml.Marshal(in.Config)
		// Another command may be reading the file.
		draft := in.ConfigFile() + ".new"
		err = errors.Join(err, os.MkdirAll(filepath.Dir(draft), 0o700), os.WriteFile(draft, content, 0o600),
			os.Rename(draft, in.ConfigFile()))
		if err != nil {
			return nil, err
		}
	}
	cmd := exec.CommandContext(ctx, in.Binary, args...)
	cmd.Dir = in.Home
	// The race detector would otherwise sleep a second at exit, and only report at the end.
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + in.Home, "GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}, in.Env...)
	return cmd, nil
}

// Process is a started command.
type Process struct {
	Cmd            *exec.Cmd
	Stdout, Stderr Buffer
	done           chan struct{}
}

// Start starts a command; ctx kills it.
func (in *Install) Start(ctx context.Context, args ...string) (*Process, error) {
	cmd, err := in.Command(ctx, args...)
	if err != nil {
		return nil, err
	}
	p := &Process{Cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.Stdout, &p.Stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait()
	}()
	return p, nil
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns the exit status, which is -1 after a kill.
func (p *Process) Wait() int {
	<-p.done
	return p.Cmd.ProcessState.ExitCode()
}

// Signal sends a signal, and waits for the exit status.
func (p *Process) Signal(signal syscall.Signal) int {
	_ = p.Cmd.Process.Signal(signal)
	return p.Wait()
}

// Output is all that the process has printed so far.
func (p *Process) Output() string { return p.Stdout.String() + p.Stderr.String() }

// Buffer can be read while it is written to.
type Buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
