package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"samovar/internal/git"
	"samovar/internal/sandbox"
	"samovar/internal/text"
)

// SetupError is a setup command or a service that failed.
type SetupError struct {
	Command string
	// Output is the tail of the command's output, followed by its exit status.
	Output       string
	RefusedHosts []string
}

func (e *SetupError) Error() string {
	message := fmt.Sprintf("the command %q failed", e.Command)
	if len(e.RefusedHosts) > 0 {
		return message + "; if it needs " + strings.Join(e.RefusedHosts, ", ") + ", add that to sandbox.allow_hosts"
	}
	return message + "; correct it, or set project.setup or project.services"
}

// runSetup runs the recipe in a separate sandbox, the only kind that can write to a layer. Its processes and its
// network access end before the layer is used.
func (f *Factory) runSetup(ctx context.Context, plan layerPlan, layer *cachedLayer) error {
	if err := os.Mkdir(layer.homeDir(), 0o700); err != nil {
		return err
	}
	layer.HasHome = true
	req := plan.Request
	req.Tree, req.Head = plan.tree, req.Base
	w, err := f.startSandbox(ctx, req, layer, sandbox.Writable, true)
	if err != nil {
		return err
	}
	if err = w.prepareGit(ctx, layer); err == nil {
		layer.Path, err = f.runInstallCommands(ctx, w, plan.recipe.BinDir, plan.recipe.Commands)
	}
	if err == nil {
		err = w.restoreTracked(ctx)
	}
	if err := cmp.Or(err, w.Close()); err != nil {
		return err
	}
	layer.SetupOutputs, err = listSetupOutputs(layer.workDir(), w.baseline)
	return err
}

// runInstallCommands runs commands with binDir, relative to the sandbox's home, first on PATH. It returns that PATH.
func (f *Factory) runInstallCommands(
	ctx context.Context, w *Workspace, binDir string, commands []string,
) (searchPath string, err error) {
	if binDir != "" {
		output := newOutputBuffer()
		if _, err := w.Sandbox.Run(ctx, sandbox.Command{
			Args: []string{"/bin/sh", "-c", `printf %s "$PATH"`}, Stdout: output,
		}); err != nil {
			return "", err
		}
		searchPath = path.Join(sandbox.Home, binDir) + ":" + output.String()
		w.Sandbox.Setenv("PATH=" + searchPath)
	}
	for _, warning := range f.registries.withheldNotices {
		w.request.OnNote(warning)
	}
	for _, command := range commands {
		w.request.OnNote("Setup: " + command)
		if err := w.runSetupCommand(ctx, command, f.registries.withheldNotices); err != nil {
			return "", err
		}
	}
	return searchPath, nil
}

func (w *Workspace) runSetupCommand(ctx context.Context, command string, hints []string) error {
	timeout := cmp.Or(w.request.Project.CommandTime, time.Hour)
	commandCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output := newOutputBuffer()
	exitCode, err := w.runScript(commandCtx, command, output)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case commandCtx.Err() != nil:
		return w.newSetupError(command, output, fmt.Sprintf("It was stopped after %s (project.command_time).", timeout))
	case err != nil:
		return err
	case exitCode != 0:
		return w.newSetupError(command, output,
			append([]string{fmt.Sprintf("It ended with status %d.", exitCode)}, hints...)...)
	}
	return nil
}

func (w *Workspace) runScript(
	ctx context.Context, command string, output *text.BoundedBuffer,
) (exitCode int, err error) {
	args := sandbox.StrictShellArgs(command)
	exitCode, err = w.Sandbox.Run(ctx, sandbox.Command{
		Args: args, Dir: w.request.Project.Dir, Stdout: output, Stderr: output,
	})
	if errors.Is(err, fs.ErrNotExist) { // a change has removed project.dir
		_, _ = fmt.Fprintln(output, err)
		return 127, nil
	}
	return exitCode, err
}

func (w *Workspace) newSetupError(command string, output *text.BoundedBuffer, statusLines ...string) *SetupError {
	lines := append(append([]string{strings.TrimSpace(output.String())}, statusLines...), w.request.Project.Notices...)
	return &SetupError{command, strings.TrimSpace(strings.Join(lines, "\n")), w.RefusedHosts()}
}

// restoreTracked reverts the changes of setup to tracked files, so that gates evaluate exactly the tree to be pushed.
func (w *Workspace) restoreTracked(ctx context.Context) error {
	if err := w.Sandbox.WriteFile(ctx, ".git/info/exclude", []byte("*\n")); err != nil {
		return err
	}
	// What setup has staged would count as added by the agent. An image may lack git.
	resetIndex := []string{"/bin/sh", "-c", `git read-tree --reset "$0"`, w.request.Head}
	if _, err := w.Sandbox.Run(ctx, sandbox.Command{Args: resetIndex}); err != nil {
		return err
	}
	files, err := w.listChangedFiles(ctx)
	if changeErr := (*ChangeError)(nil); errors.As(err, &changeErr) {
		return &SetupError{
			Command: strings.Join(w.request.Project.Setup, "; "), Output: "After setup, " + changeErr.Reason + ".",
		}
	} else if err != nil {
		return err
	}
	var deltas []git.Delta
	for _, file := range files {
		entry, err := w.request.Mirror.Stat(ctx, w.request.Tree, file.Path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if entry.IsFile() {
			deltas = append(deltas, git.Delta{Path: file.Path, New: entry})
			w.request.OnNote(fmt.Sprintf("Setup changed %q, which is tracked; it was put back.", file.Path))
		}
	}
	return w.applyDeltas(ctx, deltas)
}

// listSetupOutputs returns the outermost untracked files and directories in workDir. It reads only names, and follows
// no symlink.
func listSetupOutputs(workDir string, trackedEntries []sandbox.Entry) ([]string, error) {
	isFile, isDir := map[string]bool{".git": true}, map[string]bool{".": true}
	for _, entry := range trackedEntries {
		isFile[entry.Path] = true
		for dir := path.Dir(entry.Path); !isDir[dir]; dir = path.Dir(dir) {
			isDir[dir] = true
		}
	}
	var outputPaths []string
	err := filepath.WalkDir(workDir, func(name string, entry fs.DirEntry, err error) error {
		name = path.Join(".", strings.TrimPrefix(name, workDir))
		if err != nil || isDir[name] {
			return err
		}
		if !isFile[name] {
			outputPaths = append(outputPaths, name)
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return outputPaths, err
}

func newOutputBuffer() *text.BoundedBuffer { return &text.BoundedBuffer{TailBytes: 16 << 10} }
