package guest

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"samovar/internal/sandbox/wire"
)

// processTable starts commands and, as PID 1 must, reaps every child, including orphans.
type processTable struct {
	mu      sync.Mutex
	running map[int]*process
	disk    atomic.Pointer[diskMonitor] // nil without a disk limit
	// diskNoticeCount is how often the disk limit has been exceeded.
	diskNoticeCount atomic.Int64
}

type process struct {
	exitCode    chan int
	limitNotice string // describes a limit that was exceeded while it ran; final once exit is sent
}

func newProcessTable() *processTable {
	p := &processTable{running: map[int]*process{}}
	childExited := make(chan os.Signal, 1)
	signal.Notify(childExited, unix.SIGCHLD)
	go func() {
		for range childExited {
			for p.reapOne() {
			}
		}
	}()
	return p
}

func (p *processTable) reapOne() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	var status unix.WaitStatus
	pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil)
	if child := p.running[pid]; child != nil {
		delete(p.running, pid)
		if status.Signaled() {
			child.exitCode <- 128 + int(status.Signal())
		} else {
			child.exitCode <- status.ExitStatus()
		}
	}
	return pid > 0
}

func (p *processTable) runCommand(call *call) error {
	var childFiles []*os.File // closed in the guest once the command has inherited them
	closeChildFiles := func() {
		for _, f := range childFiles {
			_ = f.Close()
		}
	}
	defer closeChildFiles()

	stdin, err := openStdin(call)
	if err != nil {
		return err
	}
	childFiles = append(childFiles, stdin)
	kinds := []wire.FrameKind{wire.FrameData, wire.FrameStderr}
	if call.Combined {
		kinds = kinds[:1]
	}
	var outputs []*os.File
	for range kinds {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		childFiles, outputs = append(childFiles, w), append(outputs, r)
	}
	noticeCount := p.diskNoticeCount.Load()
	pid, child, err := p.startProcess(call, stdin, childFiles[1], childFiles[len(childFiles)-1])
	closeChildFiles()
	if err != nil {
		for _, r := range outputs {
			_ = r.Close()
		}
		return err
	}
	_ = call.sendFrame(wire.FrameStarted, []byte(strconv.Itoa(pid)))

	var relays sync.WaitGroup
	for i, r := range outputs {
		relays.Go(func() { relayOutput(frameWriter{call, kinds[i]}, r) })
	}
	exitCode := <-child.exitCode
	// A command can exceed the disk limit and exit between two samples, or during a walk.
	if notice := p.checkDiskLimit(noticeCount); notice != "" {
		exitCode, child.limitNotice = 128+int(unix.SIGKILL), notice
	}
	for _, r := range outputs {
		_ = r.SetReadDeadline(time.Now())
	}
	relays.Wait()
	if child.limitNotice != "" {
		_ = call.sendFrame(wire.FrameStderr, []byte("\nsandbox: "+child.limitNotice+"\n"))
	}
	return call.sendResult(strconv.Itoa(exitCode))
}

func openStdin(call *call) (*os.File, error) {
	if !call.Stdin {
		return os.Open(os.DevNull)
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(w, call.input)
		_ = w.Close()
		_, _ = io.Copy(io.Discard, call.input)
	}()
	return r, nil
}

// relayOutput copies pipe until its read deadline, and then the data that it has buffered. Later output of background
// processes is discarded.
func relayOutput(w io.Writer, pipe *os.File) {
	_, _ = io.Copy(w, pipe)
	var pendingByteCount int
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pendingByteCount, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	_, _ = io.CopyN(w, deadlineIgnoringReader{pipe}, int64(pendingByteCount))
	go func() {
		_, _ = io.Copy(io.Discard, deadlineIgnoringReader{pipe})
		_ = pipe.Close()
	}()
}

// deadlineIgnoringReader clears the pipe's read deadline whenever it expires, and continues.
type deadlineIgnoringReader struct{ pipe *os.File }

func (u deadlineIgnoringReader) Read(p []byte) (int, error) {
	n, err := u.pipe.Read(p)
	if os.IsTimeout(err) {
		return n, u.pipe.SetReadDeadline(time.Time{})
	}
	return n, err
}

func (p *processTable) startProcess(call *call, stdin, stdout, stderr *os.File) (int, *process, error) {
	dir := resolvePath(call.Dir)
	if _, err := os.Stat(dir); err != nil {
		return 0, nil, err
	}
	// keeps the last value of each name
	env := (&exec.Cmd{Env: slices.Concat(os.Environ(), []string{"PWD=" + dir}, call.Env)}).Environ()
	program, err := lookPath(call.Args[0], dir, env)
	if err != nil {
		return 0, nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	pid, err := syscall.ForkExec(program, call.Args, &syscall.ProcAttr{
		Dir: dir, Env: env,
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, nil, fmt.Errorf("run %s: %w", call.Args[0], err)
	}
	p.running[pid] = &process{exitCode: make(chan int, 1)}
	return pid, p.running[pid], nil
}

// lookPath searches the command's own PATH, which may differ from the guest's.
func lookPath(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, variable := range env {
		path, ok := strings.CutPrefix(variable, "PATH=")
		if !ok {
			continue
		}
		for _, entry := range filepath.SplitList(path) {
			if !filepath.IsAbs(entry) {
				entry = filepath.Join(dir, entry)
			}
			if program, err := exec.LookPath(filepath.Join(entry, name)); err == nil {
				return program, nil
			}
		}
	}
	return "", fmt.Errorf("%s is not on the sandbox's PATH: %w", name, fs.ErrNotExist)
}

func killGroup(pid int) {
	if pid > 1 {
		_ = unix.Kill(-pid, unix.SIGKILL)
	}
}
