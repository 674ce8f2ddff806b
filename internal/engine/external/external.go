// Package external runs another program as the agent, inside the sandbox. The program calls the model through the model
// proxy, which enforces limits and permissions and writes the transcript, and the submit_ tools over MCP.
package external

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/proxy"
	"samovar/internal/sandbox"
	"samovar/internal/session"
	"samovar/internal/text"
	"samovar/internal/tool"
)

const (
	// mcpServerName is the MCP server's name, which CLIs put before its tools' names.
	mcpServerName = "samovar"
	// submitGracePeriod is how long a program may keep running after a valid submit_ call.
	submitGracePeriod = 10 * time.Second
)

// Program is one kind of external agent.
type Program struct {
	// locate returns what to run in the sandbox, and the host paths that this needs.
	locate func(config.Settings) (args, mounts []string, err error)
	// prepare returns how to start the program.
	prepare func(context.Context, *programRun) (launchSpec, error)
}

// launchSpec holds a program's arguments after those from locate, and its input.
type launchSpec struct {
	args, env []string
	stdin     []byte
	// files are written to the run's directory.
	files map[string][]byte
	// onStart, if set, is called once: before the first model call, or when the program has ended without one.
	onStart func(context.Context) error
	// onExit, if set, is called when the program has exited with status 0 and no result.
	onExit func(context.Context) error
}

// programRun is one run of a program.
type programRun struct {
	*engine.Session
	submitTools *tool.Registry
	// url is the proxy's address inside the sandbox, and key its dummy key.
	url, key string
	// dir is a directory in the sandbox, outside the work tree.
	dir          string
	system       string
	firstMessage session.Message
}

// ListMounts returns the host paths that the program needs inside the sandbox.
func (p Program) ListMounts(s config.Settings) ([]string, error) {
	_, mounts, err := p.locate(s)
	return mounts, err
}

// Run has the program work on a task.
func (p Program) Run(ctx context.Context, task engine.Task) (engine.Outcome, error) {
	return engine.Run(ctx, task, func(ctx context.Context, s *engine.Session) (session.Result, error) {
		if s.Model != nil {
			if err := s.Model.CheckRelay(ctx); err != nil {
				return session.Result{}, err
			}
		}
		result, err := p.runOnce(ctx, s)
		if s.IsImageError(err) {
			if err = s.DropImages(ctx, err); err == nil {
				result, err = p.runOnce(ctx, s)
			}
		}
		return result, err
	})
}

func (p Program) runOnce(ctx context.Context, s *engine.Session) (noResult session.Result, err error) {
	collector := &engine.ResultCollector{}
	j, err := newProgramRun(ctx, s, collector)
	if err != nil {
		return noResult, err
	}
	listener, err := s.Sandbox.Listen(ctx)
	if err != nil {
		return noResult, err
	}
	defer func() { _ = listener.Close() }()
	j.url = "http://" + listener.Addr().String()
	command, launch, err := p.install(ctx, j)
	if err != nil {
		return noResult, err
	}

	runCtx, cancelRun := context.WithCancelCause(ctx)
	defer cancelRun(nil)
	interceptor := &callInterceptor{
		ctx: runCtx, stop: cancelRun, session: s, collector: collector, onStart: launch.onStart,
	}
	server := &http.Server{Handler: j.newHandler(interceptor), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	output := text.NewBoundedBuffer(2000)
	command.Stderr = output
	exit, runErr := s.Sandbox.Run(runCtx, command)
	stopCause := context.Cause(runCtx)
	rejection := interceptor.close()
	_ = server.Close()

	if interceptor.callCount == 0 && launch.onStart != nil {
		runErr = cmp.Or(runErr, launch.onStart(ctx))
	}
	if runErr == nil && exit == 0 && collector.Result() == nil && launch.onExit != nil {
		runErr = launch.onExit(ctx)
	}
	if result := collector.Result(); result != nil {
		return *result, s.AppendResults(ctx, nil, true)
	}
	if errors.Is(runErr, fs.ErrNotExist) {
		runErr = fmt.Errorf(
			"%s cannot be started in the sandbox: add what it needs to sandbox.mounts or the image: %w",
			command.Args[0], runErr)
	}
	reason := fmt.Sprintf("%s exited with status %d without submitting a result", path.Base(command.Args[0]), exit)
	if stderr := strings.TrimSpace(output.String()); stderr != "" {
		reason += fmt.Sprintf(": %q", stderr)
	}
	return noResult, cmp.Or[error](stopCause, runErr, rejection,
		&engine.Failure{Cause: engine.CauseNoResult, Reason: reason})
}

func newProgramRun(ctx context.Context, s *engine.Session, collector *engine.ResultCollector) (*programRun, error) {
	tools, err := collector.Tools(s.SubmitTools, s.Settings.Permissions)
	if err != nil {
		return nil, err
	}
	j := &programRun{
		Session: s, submitTools: tool.NewRegistry(s.Settings.Permissions, tools...), key: "samovar-" + rand.Text(),
		dir: "/tmp/samovar",
	}
	j.system = engine.JoinParagraphs(s.System, s.Instructions, engine.RenderText("external",
		map[string]any{
			"Workdir": sandbox.Workdir, "Dir": path.Clean(s.Settings.Project.Dir), "Submits": j.submitTools.Names(),
		}))
	j.firstMessage, err = s.BuildFirstMessage(ctx)
	if len(s.Turns) > 0 {
		// The program's own conversation was lost with its sandbox.
		j.firstMessage.Text = engine.JoinParagraphs(j.firstMessage.Text,
			engine.RenderText("resumed", engine.SummarizeSteps(s.Turns, 60)))
	}
	return j, err
}

// install writes the program's files into the sandbox and returns its command.
func (p Program) install(ctx context.Context, j *programRun) (sandbox.Command, launchSpec, error) {
	program, _, err := p.locate(j.Settings)
	if err != nil {
		return sandbox.Command{}, launchSpec{}, err
	}
	l, err := p.prepare(ctx, j)
	for name, data := range l.files {
		err = cmp.Or(err, j.Sandbox.WriteFile(ctx, j.joinPath(name), data))
	}
	return sandbox.Command{Args: append(program, l.args...), Env: l.env, Stdin: bytes.NewReader(l.stdin)}, l, err
}

func (j *programRun) joinPath(name string) string { return path.Join(j.dir, name) }

// addImageFiles adds the first message's images to files, and returns their paths.
func (j *programRun) addImageFiles(files map[string][]byte) []string {
	paths := []string{}
	for i, image := range j.firstMessage.Images {
		name := session.FormatAnonymousImageName(i) + "." + path.Base(image.MIME)
		files[name], paths = image.Data, append(paths, j.joinPath(name))
	}
	return paths
}

func (j *programRun) newHandler(interceptor *callInterceptor) http.Handler {
	tools := mcp.NewServer(&mcp.Implementation{Name: mcpServerName, Version: "1"}, nil)
	j.submitTools.RegisterMCP(tools)
	overMCP := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	mux := http.NewServeMux()
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if !proxy.IsAuthorized(r, j.key) {
			http.Error(w, "wrong key", http.StatusForbidden)
			return
		}
		http.MaxBytesHandler(overMCP, maxResultBytes).ServeHTTP(w, r)
		if interceptor.collector.Result() != nil {
			time.AfterFunc(submitGracePeriod, func() { interceptor.stop(errSubmitted) })
		}
	})
	if j.Model != nil {
		mux.Handle("/", &proxy.ModelProxy{Client: j.Model, Key: j.key, Interceptor: interceptor})
	}
	return mux
}
