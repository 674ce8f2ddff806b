// Package gitea runs a real, throwaway Gitea for tests, the demo and the benchmark.
// The gitea program must be on PATH; `make tools` puts one in .cache/bin.
package gitea

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"text/template"
	"time"
)

//go:embed app.ini.tmpl
var appINI string

// Options are the ways in which real servers differ. The zero value is a default Gitea.
type Options struct {
	// SubPath, such as "/git", puts the server behind a proxy under that path.
	SubPath string
	// RootURL is the address that the server gives as its own, where that is not the one it is reached at.
	RootURL string
	// SignInOnly hides everything from anonymous visitors.
	SignInOnly bool
	// SSH starts the built-in SSH server.
	SSH bool
	// MaxPageSize replaces the API's 50.
	MaxPageSize int
	// CloseKeywords, a comma-separated list, replaces the words that close an issue.
	CloseKeywords string
}

// Server is a running Gitea. It is safe for concurrent use, so that tests can share one.
type Server struct {
	// URL has no trailing slash.
	URL string
	// SSHURL, as in ssh://git@127.0.0.1:2222, and the file KnownHosts are set with Options.SSH.
	SSHURL, KnownHosts string

	// Maintainer owns the repositories. The tokens of Bot and Reviewer have only BotScopes.
	Admin, Maintainer, Author, Untrusted, Bot, Reviewer *Account

	dir        string
	proxy      *httptest.Server
	parentPipe io.Closer
	exited     chan struct{}
}

// New starts a server that stops with the test.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	s, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Start starts a server on a free loopback port; ctx bounds only the start.
// The server ends, and its files go, on Close or when this process dies.
func Start(ctx context.Context, options Options) (*Server, error) {
	if _, err := exec.LookPath("gitea"); err != nil {
		return nil, errors.New("gitea is not on PATH: use `make test`, or run `make tools` and add .cache/bin to PATH")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for attempt := 1; ; attempt++ {
		dir, err := os.MkdirTemp("", "samovar-gitea-")
		if err != nil {
			return nil, err
		}
		s := &Server{dir: dir}
		if err = s.start(ctx, options); err == nil {
			return s, nil
		}
		log := s.Log()
		s.Close()
		// Another process can take a port between our choosing it and Gitea's binding it.
		if attempt == 3 || !strings.Contains(log, "address already in use") {
			return nil, fmt.Errorf("starting Gitea: %w\n%s", err, log)
		}
	}
}

func (s *Server) start(ctx context.Context, options Options) error {
	ports, err := findFreePorts(2)
	if err != nil {
		return err
	}
	directURL := &url.URL{Scheme: "http", Host: fmt.Sprintf("127.0.0.1:%d", ports[0])}
	s.URL = directURL.String()
	if options.SubPath != "" {
		s.proxy = httptest.NewServer(http.StripPrefix(options.SubPath, httputil.NewSingleHostReverseProxy(directURL)))
		s.URL = s.proxy.URL + options.SubPath
	}
	if options.SSH {
		if err := s.writeHostKey(ports[1]); err != nil {
			return err
		}
	}
	options.RootURL = strings.TrimRight(cmp.Or(options.RootURL, s.URL), "/")
	var ini bytes.Buffer
	err = template.Must(template.New("").Parse(appINI)).Execute(&ini, struct {
		Options
		Dir           string
		Port, SSHPort int
	}{options, s.dir, ports[0], ports[1]})
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.dir, "app.ini"), ini.Bytes(), 0o600); err != nil {
		return err
	}
	if err := s.launch(); err != nil {
		return err
	}
	if err := s.waitUntilHealthy(ctx, directURL.String()); err != nil {
		return err
	}
	return s.createAccounts(ctx)
}

func findFreePorts(n int) ([]int, error) {
	var ports []int
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// newCommand prepares a program that sees none of the user's own settings.
func (s *Server) newCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "USER=gitea", "GITEA_WORK_DIR=" + s.dir, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0",
	}
	return cmd
}

// readOutput runs a program and returns what it printed.
func readOutput(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s%s", cmd.Args[0], err, out, &stderr)
	}
	return string(out), nil
}

// exitWithParentScript runs Gitea until standard input closes, which the kernel guarantees when this process exits.
const exitWithParentScript = `exec 3<&0
(read -r _ <&3; kill -9 $$; sleep 1; rm -rf "$GITEA_WORK_DIR") &
exec gitea web --config "$GITEA_WORK_DIR/app.ini" </dev/null 3<&-`

func (s *Server) launch() error {
	log, err := os.Create(filepath.Join(s.dir, "gitea.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	childPipe, parentPipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childPipe.Close()
	cmd := s.newCommand(context.Background(), "sh", "-c", exitWithParentScript)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childPipe, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return errors.Join(err, parentPipe.Close())
	}
	s.parentPipe, s.exited = parentPipe, make(chan struct{})
	go func() {
		_ = cmd.Wait() // killed, or the log says why
		close(s.exited)
	}()
	return nil
}

func (s *Server) waitUntilHealthy(ctx context.Context, base string) error {
	client := http.Client{Timeout: 5 * time.Second}
	for {
		if resp, err := client.Get(base + "/api/healthz"); err == nil {
			_ = resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Log returns the warnings and errors that the server has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "gitea.log"))
	return string(log)
}

// Close stops the server and removes its files.
func (s *Server) Close() {
	if s.proxy != nil {
		s.proxy.Close()
	}
	if s.parentPipe != nil {
		_ = s.parentPipe.Close()
		<-s.exited
	}
	_ = os.RemoveAll(s.dir) // the shell tries again, after Gitea's children have ended
}
