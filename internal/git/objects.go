package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

// MaxFileBytes is the largest file that is read into memory.
const MaxFileBytes = 128 << 20

// ErrTooLarge means that a file is over MaxFileBytes.
var ErrTooLarge = errors.New("the file is larger than 128 MiB")

const (
	readerIdleTimeout = 2 * time.Second
	maxTreeCacheBytes = 256 << 10
)

// objectReader serves all reads from one `git cat-file` process, which exits after readerIdleTimeout.
type objectReader struct {
	mirror *Mirror

	mu        sync.Mutex
	cmd       *exec.Cmd
	kill      context.CancelFunc
	stdin     io.Writer
	stdout    *bufio.Reader
	idleTimer *time.Timer
	// treeCache holds the responses for immutable trees while the process runs, because every path lookup starts at the
	// same root.
	treeCache      map[string]object
	treeCacheBytes int
}

type object struct {
	id, kind string
	size     int64
	data     []byte
}

// statObject returns the ID, type and size of the object rev, or fs.ErrNotExist.
func (r *objectReader) statObject(ctx context.Context, rev string) (object, error) {
	return r.queryObject(ctx, "info", rev)
}

// readObject is statObject with the object's content.
func (r *objectReader) readObject(ctx context.Context, rev string) (object, error) {
	return r.queryObject(ctx, "contents", rev)
}

func (r *objectReader) queryObject(ctx context.Context, command, rev string) (object, error) {
	if err := errors.Join(ctx.Err(), checkRevisions(rev)); err != nil {
		return object{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cmd == nil {
		if err := r.start(); err != nil {
			return object{}, fmt.Errorf("run git (install 2.38 or later): %w", err)
		}
	}
	r.idleTimer.Reset(readerIdleTimeout)
	request := command + " " + rev
	if obj, ok := r.treeCache[request]; ok {
		return obj, nil
	}
	stopKill := context.AfterFunc(ctx, r.kill)
	obj, err := r.sendCommand(command, rev)
	if !stopKill() || err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.stop()
		err = errors.Join(ctx.Err(), err)
	}
	if err != nil {
		return object{}, fmt.Errorf("read %s from the mirror: %w", rev, err)
	}
	if obj.kind == "tree" && isObjectID(strings.TrimSuffix(rev, "^{tree}")) {
		r.cacheTree(request, obj)
	}
	return obj, nil
}

func isObjectID(rev string) bool {
	return len(rev) == 40 && strings.Trim(rev, "0123456789abcdef") == ""
}

func (r *objectReader) cacheTree(request string, obj object) {
	size := len(request) + len(obj.id) + len(obj.data)
	r.treeCacheBytes += size
	if r.treeCache == nil || r.treeCacheBytes > maxTreeCacheBytes {
		r.treeCache, r.treeCacheBytes = map[string]object{}, size
	}
	r.treeCache[request] = obj
}

func (r *objectReader) sendCommand(command, rev string) (object, error) {
	if _, err := io.WriteString(r.stdin, command+" "+rev+"\n"); err != nil {
		return object{}, err
	}
	line, err := r.stdout.ReadString('\n')
	if err != nil {
		return object{}, fmt.Errorf("git cat-file ended (it must be 2.38 or later): %w", err)
	}
	fields := strings.Fields(line)
	if len(fields) != 3 {
		return object{}, fs.ErrNotExist
	}
	obj := object{id: fields[0], kind: fields[1]}
	if obj.size, err = strconv.ParseInt(fields[2], 10, 64); err != nil || command == "info" {
		return obj, err
	}
	if obj.size > MaxFileBytes {
		return obj, ErrTooLarge
	}
	data := make([]byte, obj.size+1) // a newline follows
	_, err = io.ReadFull(r.stdout, data)
	obj.data = data[:obj.size]
	return obj, err
}

func (r *objectReader) start() error {
	ctx, killProcess := context.WithCancel(context.Background())
	cmd := r.mirror.newCommand(ctx, "cat-file", "--batch-command")
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		killProcess()
		return err
	}
	r.cmd, r.kill, r.stdin, r.stdout = cmd, killProcess, stdin, bufio.NewReaderSize(stdout, 32<<10)
	r.idleTimer = time.AfterFunc(readerIdleTimeout, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.cmd == cmd {
			r.stop()
		}
	})
	return nil
}

func (r *objectReader) stop() {
	r.idleTimer.Stop()
	r.kill()
	_ = r.cmd.Wait()
	r.cmd, r.stdin, r.stdout, r.treeCache = nil, nil, nil, nil
}
