// Package postgres runs a real, throwaway PostgreSQL for tests. scripts/interop/postgres.sh installs one.
package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Server is a running PostgreSQL.
type Server struct {
	t        testing.TB
	bin, dir string
	port     int
	account  *syscall.Credential
	process  *exec.Cmd
}

// New starts a server on a free loopback port. It stops with the test.
func New(t testing.TB) *Server {
	t.Helper()
	// Debian keeps the server's programs off the PATH.
	initdbPaths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		initdbPaths = append(initdbPaths, path)
	}
	require.NotEmpty(t, initdbPaths, "PostgreSQL is not installed: run scripts/interop/postgres.sh")
	dir, err := os.MkdirTemp("", "samovar-postgres")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &Server{t: t, bin: filepath.Dir(initdbPaths[len(initdbPaths)-1]), dir: dir}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		owner, err := user.Lookup("postgres")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(owner.Uid)
		gid, _ := strconv.Atoi(owner.Gid)
		require.NoError(t, os.Chown(dir, uid, gid))
		s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	out, err := s.newCommand("initdb", "--username=samovar", "--auth=trust", "--encoding=UTF8", "--no-locale",
		"--no-sync").CombinedOutput()
	require.NoError(t, err, string(out))

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s.port = listener.Addr().(*net.TCPAddr).Port
	require.NoError(t, listener.Close())
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *Server) newCommand(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), append(args, "-D", s.dir)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, []string{}, &syscall.SysProcAttr{Credential: s.account}
	return cmd
}

func (s *Server) start() {
	s.process = s.newCommand("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "")
	require.NoError(s.t, s.process.Start())
	require.Eventually(s.t, func() bool { return s.exec("SELECT 1") == nil }, time.Minute, 50*time.Millisecond,
		"PostgreSQL did not start")
}

func (s *Server) stop() {
	_ = s.process.Process.Signal(syscall.SIGQUIT)
	_ = s.process.Wait()
}

// Crash ends the server without a shutdown, and starts it again after a while.
func (s *Server) Crash(downtime time.Duration) {
	s.stop()
	time.Sleep(downtime)
	s.start()
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://samovar@127.0.0.1:%d/%s?sslmode=disable", s.port, database)
}

func (s *Server) exec(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, statement)
	return err
}

// NewDatabase creates an empty database, and returns its URL.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	require.NoError(t, s.exec("CREATE DATABASE "+name))
	return s.url(name)
}
