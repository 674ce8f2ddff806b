package session

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"samovar/internal/text"
)

var errNewerFormat = errors.New("a newer version wrote this transcript")

type fileTranscripts struct {
	dir      string
	redactor *text.Redactor
}

// NewFileTranscripts keeps each transcript in dir/ID.jsonl. Offsets are byte positions.
func NewFileTranscripts(dir string, redactor *text.Redactor) Transcripts {
	return fileTranscripts{dir, redactor}
}

func (s fileTranscripts) resolvePath(id string) (string, error) {
	if id == "" || strings.ContainsAny(id, "/\\\x00") {
		return "", fmt.Errorf("%q is not a session id", id)
	}
	return filepath.Join(s.dir, id+".jsonl"), nil
}

func (s fileTranscripts) Append(_ context.Context, id string, e Entry) error {
	path, err := s.resolvePath(id)
	if err != nil {
		return err
	}
	line, err := Encode(e, s.redactor.Redact)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if hasPartialLastLine(f) {
		line = append([]byte{'\n'}, line...)
	}
	_, err = f.Write(line)
	return errors.Join(err, f.Close())
}

// hasPartialLastLine reports whether a crash cut the last line short.
func hasPartialLastLine(f *os.File) bool {
	if _, err := f.Seek(-1, io.SeekEnd); err != nil {
		return false // empty
	}
	var lastByte [1]byte
	_, err := f.Read(lastByte[:])
	return err == nil && lastByte[0] != '\n'
}

func (s fileTranscripts) Read(_ context.Context, id string, offset int64) ([]Entry, int64, error) {
	path, err := s.resolvePath(id)
	if err != nil {
		return nil, offset, err
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, offset, nil
	} else if err != nil {
		return nil, offset, err
	}
	defer func() { _ = f.Close() }()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, offset, err
	}
	var entries []Entry
	for lines := bufio.NewReaderSize(f, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return entries, offset, nil // A line without a newline is partial, or still being written.
		} else if err != nil {
			return nil, offset, err
		}
		offset += int64(len(line))
		if e, err := Decode(line); err == nil {
			entries = append(entries, e)
		} else if errors.Is(err, errNewerFormat) {
			return nil, offset, fmt.Errorf("%s: %w", path, err)
		}
	}
}
