package text

import (
	"fmt"
	"strings"
)

// BoundedBuffer is a writer that keeps the first HeadBytes and the last TailBytes of its input.
type BoundedBuffer struct {
	HeadBytes, TailBytes int
	// OverflowErr, if set, is returned by Write once input has been dropped, which stops the producer.
	OverflowErr error

	head, tail []byte
	totalBytes int
}

// NewBoundedBuffer returns a buffer that keeps maxBytes, half from each end.
func NewBoundedBuffer(maxBytes int) *BoundedBuffer {
	return &BoundedBuffer{HeadBytes: maxBytes / 2, TailBytes: maxBytes / 2}
}

func (b *BoundedBuffer) Write(p []byte) (int, error) {
	b.totalBytes += len(p)
	headCount := min(len(p), b.HeadBytes-len(b.head))
	b.head = append(b.head, p[:headCount]...)
	b.tail = append(b.tail, p[max(headCount, len(p)-b.TailBytes):]...)
	// Compacting only at twice the limit keeps the cost of a write linear in its length.
	if len(b.tail) > 2*b.TailBytes {
		b.tail = append(b.tail[:0], b.Tail()...)
	}
	if b.DroppedBytes() > 0 {
		return len(p), b.OverflowErr
	}
	return len(p), nil
}

// Head returns the start of the input.
func (b *BoundedBuffer) Head() []byte { return b.head }

// Tail returns the end of the input, which does not overlap Head.
func (b *BoundedBuffer) Tail() []byte { return b.tail[max(len(b.tail)-b.TailBytes, 0):] }

// DroppedBytes returns the length of the input between Head and Tail.
func (b *BoundedBuffer) DroppedBytes() int { return b.totalBytes - len(b.head) - len(b.Tail()) }

// String returns the kept input as valid UTF-8 without NUL, with a line that counts the dropped bytes.
func (b *BoundedBuffer) String() string {
	gap := ""
	if b.DroppedBytes() > 0 {
		gap = fmt.Sprintf("\n[… %d bytes cut …]\n", b.DroppedBytes())
	}
	return strings.ReplaceAll(strings.ToValidUTF8(string(b.head)+gap+string(b.Tail()), "?"), "\x00", "?")
}
