package store

import (
	"context"
	"fmt"
	"sync"

	"samovar/internal/session"
	"samovar/internal/text"
)

type transcripts struct {
	store    *Store
	redactor *text.Redactor
	// appendMutex keeps two entries of this process from taking one line number. Leases exclude other processes.
	appendMutex *sync.Mutex
	lease       *Lease
}

// NewTranscripts keeps transcripts in the database, where every machine can show and resume them.
// Offsets count lines. The result is read-only until it has passed through [Lease.FenceTranscripts].
func (s *Store) NewTranscripts(redactor *text.Redactor) session.Transcripts {
	return transcripts{store: s, redactor: redactor, appendMutex: new(sync.Mutex)}
}

// FenceTranscripts returns unfenced with its appends conditional on l, if it is stored in the database.
// Transcript files are returned unchanged: they belong to one machine, whose kernel reports when a process has ended.
func (l *Lease) FenceTranscripts(unfencedTranscripts session.Transcripts) session.Transcripts {
	fencedTranscripts, inDatabase := unfencedTranscripts.(transcripts)
	if !inDatabase {
		return unfencedTranscripts
	}
	fencedTranscripts.lease = l
	return fencedTranscripts
}

func (t transcripts) Append(ctx context.Context, id string, e session.Entry) error {
	if t.lease == nil {
		return fmt.Errorf("append to the transcript of session %s: no lease", id)
	}
	line, err := session.Encode(e, t.redactor.Redact)
	if err != nil {
		return err
	}
	t.appendMutex.Lock()
	defer t.appendMutex.Unlock()
	return t.lease.execFenced(ctx, `INSERT INTO transcripts (session, line, entry)
		SELECT $1, (SELECT COALESCE(MAX(line), 0) + 1 FROM transcripts WHERE session = $1), $2 WHERE `+whileHeldSQL,
		id, string(line))
}

func (t transcripts) Read(ctx context.Context, id string, offset int64) ([]session.Entry, int64, error) {
	lines, err := t.store.queryRows(ctx, singleColumn[[]byte], `SELECT entry FROM transcripts WHERE session = $1
		AND line > $2 ORDER BY line`, sanitizeText(id), offset)
	if err != nil {
		return nil, offset, err
	}
	var entries []session.Entry
	for _, line := range lines {
		e, err := session.Decode(line)
		if err != nil {
			return nil, offset, fmt.Errorf("the transcript of %s: %w", id, err)
		}
		entries = append(entries, e)
	}
	return entries, offset + int64(len(lines)), nil
}
