// Package wire is the protocol between the host and the guest in a sandbox.
//
// Each operation has its own multiplexed stream, opened by the host. The host sends one gob-encoded Request. The guest
// is untrusted, so it responds in plain frames of bounded size, the last of which is FrameDone or an error.
package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// Command is the hidden subcommand that runs the guest.
	Command = "guest"
	// Workdir is the work tree.
	Workdir = "/work"
	// PrivateDir holds what Samovar itself puts into a sandbox.
	PrivateDir = "/.samovar"
	// Executable is the guest program.
	Executable = PrivateDir + "/guest"
	// UpperDir, where it exists, is the layer of an overlay that receives the writes to Workdir.
	UpperDir = PrivateDir + "/upper"
	// DiskSetting is named in the notice of a command that exceeded the disk limit.
	DiskSetting = "sandbox.disk_mb"
)

// Git's modes for the entries of a tree.
const (
	ModeFile       = 0o100644
	ModeExecutable = 0o100755
	ModeSymlink    = 0o120000
	ModeSubmodule  = 0o160000
)

// Entry is a file of a git tree.
type Entry struct {
	Path string
	Mode uint32 // git's mode
	Blob string // git's object ID
}

// Change is a file's new state. A symlink's Data is its target.
type Change struct {
	Path    string
	Mode    uint32 // git's mode
	Data    []byte
	Deleted bool
}

// Op names an operation.
type Op int

// The operations, with the fields of Request that each one reads.
const (
	OpInit    Op = iota + 1 // MemoryMB, DiskMB, Processes, Mounted
	OpRun                   // Args, Dir, Env, Stdin, Combined; the command's input follows
	OpKill                  // PID
	OpRead                  // Path, Max
	OpWrite                 // Path, Data
	OpApply                 // Changes
	OpChanges               // Baseline or SameBaseline, Include, Max
	OpListen                // Address; listens until the stream closes
	OpAccept                // Address; the connection follows Done
	OpDial                  // Address; the connection follows Done
	OpTimestamp
	OpWritten // Since, Suffix; responds with a File frame, of the path alone, for each file
	OpOmitted // Baseline or SameBaseline, Include, Unreported; responds like OpWritten
)

// Request starts an operation.
type Request struct {
	Op                  Op
	MemoryMB, Processes int
	DiskMB              int
	Mounted             []string
	Args, Env           []string
	Dir                 string
	Stdin, Combined     bool
	PID                 int
	Path                string
	Max                 int64
	Data                []byte
	Changes             []Change
	Baseline            []Entry
	SameBaseline        bool
	Include             []string
	Unreported          string
	Address             string
	Since               int64
	Suffix              string
}

// FrameKind identifies the payload of a frame.
type FrameKind byte

// The kinds of frame.
const (
	FrameDone     FrameKind = iota + 1 // the result, as text
	FrameFailed                        // a message
	FrameNotExist                      // a message
	FrameTooLarge                      // a message
	FrameStarted                       // a command's process id, as text
	FrameData                          // standard output, or a piece of a file
	FrameStderr                        // standard error
	FrameFile                          // a changed file: "OCTAL-MODE PATH", mode 0 if deleted; FrameData frames follow
)

const (
	maxFrameBytes = 64 << 10
	headerSize    = 5
)

// Send writes a payload, split over several frames if it is long.
func Send(w io.Writer, kind FrameKind, payload []byte) error {
	for {
		n := min(len(payload), maxFrameBytes)
		frame := binary.BigEndian.AppendUint32(append(make([]byte, 0, headerSize+n), byte(kind)), uint32(n))
		if _, err := w.Write(append(frame, payload[:n]...)); err != nil {
			return err
		}
		payload = payload[n:]
		if len(payload) == 0 {
			return nil
		}
	}
}

// Receive reads one frame, and nothing past it.
func Receive(r io.Reader) (FrameKind, []byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > maxFrameBytes {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit", size)
	}
	payload := make([]byte, size)
	_, err := io.ReadFull(r, payload)
	return FrameKind(header[0]), payload, err
}

// NewMuxConfig returns the yamux settings of both ends. Timeouts are effectively disabled: the peer may be slow under
// load, and the pipe closes when it dies.
func NewMuxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = time.Hour
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.LogOutput = io.Discard
	return config
}

// GetThreadLimit returns the thread limit for a process limit. It is higher, because each process of a parallel build
// can have many threads.
func GetThreadLimit(processes int) int { return 4 * processes }

// GetKernelTaskLimit returns the number of processes and threads at which the kernel rejects more. It is well above the
// guest's limit, so that the guest acts first and reports the cause.
func GetKernelTaskLimit(processes int) int { return GetThreadLimit(processes) + processes + 64 }

// QuickStartEnv,, in the guest's environment, avoids a garbage collection during package initialization, which takes a
// fifth of the guest's start. The guest then unsets it, so commands do not inherit it.
const QuickStartEnv = "GOGC=off"
