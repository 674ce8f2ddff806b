package guest

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strconv"
	"sync"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"samovar/internal/sandbox/wire"
)

var errTooLarge = errors.New("too large")

type server struct {
	processes *processTable
	ports     sync.Map // maps an address to its *net.TCPListener
	tree      *workTree
}

func serve() error {
	// Commands inherit the score, so the OOM killer selects them before the daemon.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	// bwrap passes on any descriptor that the daemon inherited, and no command may get one.
	for _, name := range listDirectory("/proc/self/fd") {
		if fd, _ := strconv.Atoi(name); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	// Commands run as the same user. They must not trace the guest, reach its stream or stop it.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("protect the guest: %w", err)
	}
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT)
	unix.Umask(0o022)

	session, err := yamux.Server(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}, wire.NewMuxConfig())
	if err != nil {
		return err
	}
	s := &server{processes: newProcessTable()}
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return nil // the host closed the stream, which is the normal shutdown
		}
		go s.handleStream(stream)
	}
}

// call is one operation: its request, the input that follows, and the stream for the response.
type call struct {
	wire.Request
	input  io.Reader
	stream *yamux.Stream
	mu     sync.Mutex
}

func (c *call) sendFrame(kind wire.FrameKind, payload []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return wire.Send(c.stream, kind, payload)
}

func (c *call) sendResult(result string) error { return c.sendFrame(wire.FrameDone, []byte(result)) }

// frameWriter sends each write as frames of one kind.
type frameWriter struct {
	call *call
	kind wire.FrameKind
}

func (f frameWriter) Write(p []byte) (int, error) { return len(p), f.call.sendFrame(f.kind, p) }

func (s *server) handleStream(stream *yamux.Stream) {
	defer stream.Close()
	call := &call{input: bufio.NewReader(stream), stream: stream}
	err := gob.NewDecoder(call.input).Decode(&call.Request)
	if err == nil {
		err = s.dispatch(call)
	}
	if err == nil {
		return
	}
	kind := wire.FrameFailed
	if errors.Is(err, fs.ErrNotExist) {
		kind = wire.FrameNotExist
	} else if errors.Is(err, errTooLarge) {
		kind = wire.FrameTooLarge
	}
	_ = call.sendFrame(kind, []byte(err.Error()))
}

func (s *server) dispatch(call *call) (err error) {
	switch call.Op {
	case wire.OpRun:
		return s.processes.runCommand(call)
	case wire.OpListen:
		return s.listen(call)
	case wire.OpAccept:
		return s.accept(call)
	case wire.OpDial:
		return dial(call)
	case wire.OpTimestamp:
		return sendTimestamp(call)
	case wire.OpWritten:
		err = errors.Join(s.tree.reportWritten(call, wire.Workdir), s.tree.reportWritten(call, "/tmp"))
	case wire.OpInit:
		s.tree = newWorkTree(call.Mounted)
		go s.processes.enforceLimits(int64(call.MemoryMB)<<20, call.Processes)
		if call.DiskMB > 0 {
			s.processes.startDiskMonitor(int64(call.DiskMB) << 20)
		}
	case wire.OpKill:
		killGroup(call.PID)
	case wire.OpRead:
		err = readFile(frameWriter{call, wire.FrameData}, call.Path, call.Max)
	case wire.OpWrite:
		err = writeFile(call.Path, call.Data)
	case wire.OpApply:
		err = applyChanges(call.Changes)
	case wire.OpChanges:
		err = s.tree.reportChanges(call)
	case wire.OpOmitted:
		err = s.tree.reportOmitted(call)
	default:
		err = fmt.Errorf("unknown operation %d: the guest is from another version of Samovar", call.Op)
	}
	if err != nil {
		return err
	}
	return call.sendResult("")
}
