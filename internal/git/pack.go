package git

import (
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"sync"
)

// objectBatch collects new objects, so that one git process can store them all.
type objectBatch struct{ objects []object }

// addObject returns the object's id.
func (p *objectBatch) addObject(kind string, data []byte) string {
	h := sha1.New()
	_, _ = fmt.Fprintf(h, "%s %d\x00", kind, len(data))
	h.Write(data)
	id := hex.EncodeToString(h.Sum(nil))
	p.objects = append(p.objects, object{id: id, kind: kind, data: data})
	return id
}

// compressors are pooled because each is large, and checkpoints need one after every turn.
var compressors = sync.Pool{New: func() any {
	compressor, _ := zlib.NewWriterLevel(nil, zlib.NoCompression)
	return compressor
}}

// storeObjects writes the objects that the mirror lacks.
func (m *Mirror) storeObjects(ctx context.Context, batch *objectBatch) error {
	compressor := compressors.Get().(*zlib.Writer)
	defer compressors.Put(compressor)
	buf := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x00")
	writtenIDs := map[string]bool{}
	for _, obj := range batch.objects {
		_, err := m.objects.statObject(ctx, obj.id)
		if err == nil || writtenIDs[obj.id] {
			continue
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		writtenIDs[obj.id] = true
		buf.Write(encodePackHeader(obj))
		compressor.Reset(buf)
		_, _ = compressor.Write(obj.data) // writes to a buffer cannot fail
		_ = compressor.Close()
	}
	compressor.Reset(nil)
	if len(writtenIDs) == 0 {
		return nil
	}
	binary.BigEndian.PutUint32(buf.Bytes()[8:], uint32(len(writtenIDs)))
	sum := sha1.Sum(buf.Bytes())
	buf.Write(sum[:])
	cmd := m.newCommand(ctx, "unpack-objects", "-q")
	cmd.Stdin = buf
	_, err := runCommand(ctx, cmd)
	return err
}

// encodePackHeader encodes an object's type and size. See gitformat-pack(5).
func encodePackHeader(obj object) []byte {
	firstByte := byte(3 << 4)
	if obj.kind == "tree" {
		firstByte = 2 << 4
	}
	size := uint64(len(obj.data))
	firstByte |= byte(size & 15)
	if size < 16 {
		return []byte{firstByte}
	}
	return binary.AppendUvarint([]byte{firstByte | 0x80}, size>>4)
}
