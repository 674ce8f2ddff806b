package sandbox

import (
	"context"
	"errors"
	"strconv"

	"samovar/internal/sandbox/wire"
)

// maxWrittenPathBytes is the total length at which a list of written files is truncated.
const maxWrittenPathBytes = 1 << 20

// Timestamp is a time on the clock of a sandbox's file system.
type Timestamp int64

// TakeTimestamp returns a time that is at or after every earlier write, and before every later one.
func (i *Instance) TakeTimestamp(ctx context.Context) (Timestamp, error) {
	op, err := i.beginOperation(ctx, wire.Request{Op: wire.OpTimestamp})
	if err != nil {
		return 0, err
	}
	defer op.closeStream()
	response, err := op.readResult(nil)
	if err != nil {
		return 0, err
	}
	nanoseconds, err := strconv.ParseInt(response, 10, 64)
	if err != nil {
		return 0, errProtocol
	}
	return Timestamp(nanoseconds), nil
}

// ListWrittenSince returns the regular files in Workdir and /tmp, outside .git and node_modules, whose names end in
// suffix and that were written after since.
func (i *Instance) ListWrittenSince(
	ctx context.Context, startedAt Timestamp, suffix string,
) (paths []string, err error) {
	bytesLeft := maxWrittenPathBytes
	err = i.callGuest(ctx, wire.Request{Op: wire.OpWritten, Since: int64(startedAt), Suffix: suffix},
		func(_ wire.FrameKind, name []byte) error {
			bytesLeft -= len(name) + 1
			if bytesLeft < 0 {
				return ErrTooLarge
			}
			paths = append(paths, string(name))
			return nil
		})
	if errors.Is(err, ErrTooLarge) {
		return paths, nil
	}
	return paths, err
}
