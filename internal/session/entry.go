package session

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Version is the transcript format that this build writes and reads.
const Version = 1

// Type says which fields of an Entry are set.
type Type string

// The types of entry.
const (
	TypeStart   Type = "start"   // Start
	TypePrefix  Type = "prefix"  // Prefix
	TypeMessage Type = "message" // Message
	TypeTool    Type = "tool"    // Tool
	TypeUsage   Type = "usage"   // Usage
	TypeNote    Type = "note"    // Text, and perhaps Blind or Compaction
	TypeOutcome Type = "outcome" // Outcome
)

// Entry is one line of a transcript.
type Entry struct {
	Version int         `json:"v"`
	Time    time.Time   `json:"time"`
	Type    Type        `json:"type"`
	Start   *Start      `json:"start,omitempty"`
	Prefix  *Prefix     `json:"prefix,omitempty"`
	Message *Message    `json:"message,omitempty"`
	Tool    *ToolResult `json:"tool,omitempty"`
	// Usage is that of one model call.
	Usage *Usage `json:"usage,omitempty"`
	// Incomplete marks the Usage of a call whose reply broke off.
	Incomplete bool `json:"incomplete,omitempty"`
	// Elapsed is how much of its time limit the session had used.
	Elapsed       time.Duration  `json:"elapsed_ns,omitempty"`
	Text          string         `json:"text,omitempty"`
	ImageFallback *ImageFallback `json:"blind,omitempty"`
	Outcome       *Outcome       `json:"outcome,omitempty"`
	Compaction    *Compaction    `json:"compaction,omitempty"`
	// Redacted marks an entry that was stored without a secret, and so differs from what the model received.
	Redacted bool `json:"redacted,omitempty"`
}

// Start is the input of a session.
type Start struct {
	Kind         Kind   `json:"kind"`
	Engine       string `json:"engine"`
	Model        string `json:"model"`
	System       string `json:"system"`
	Instructions string `json:"instructions,omitempty"`
	Prompt       string `json:"prompt"`
	// Images holds the images' names.
	Images []string `json:"images,omitempty"`
}

// ImageFallback records that the model could not be shown the images, and the text that replaced them.
type ImageFallback struct {
	Text string `json:"told"`
	// SkippedImages names the images that no other model described either.
	SkippedImages []string `json:"unseen,omitempty"`
}

// Outcome is how a session ended: with a Result, or else for a Cause.
type Outcome struct {
	Result        *Result  `json:"result,omitempty"`
	Cause         string   `json:"cause,omitempty"`
	Reason        string   `json:"reason,omitempty"`
	Usage         Usage    `json:"usage"`
	SkippedImages []string `json:"unseen,omitempty"`
}

// NewNote is an entry for the people who read the transcript. The model never sees it.
func NewNote(text string) Entry {
	return Entry{Type: TypeNote, Text: text}
}

// Transcripts stores each session's entries in order.
type Transcripts interface {
	Append(ctx context.Context, id string, e Entry) error
	// Read returns the entries from offset on, and the offset that follows them.
	// The first offset is 0. An unknown id has no entries.
	Read(ctx context.Context, id string, offset int64) (entries []Entry, nextOffset int64, err error)
}

// Decode reads a line that Encode wrote.
func Decode(line []byte) (Entry, error) {
	var e Entry
	if err := json.Unmarshal(line, &e); err != nil {
		return e, err
	}
	if e.Version > Version {
		return e, fmt.Errorf("%w (format %d): upgrade Samovar", errNewerFormat, e.Version)
	}
	return e, nil
}

// Encode returns e as one line of JSON with its version and time filled in and every text passed through redact.
func Encode(e Entry, redactText func(string) string) ([]byte, error) {
	e.Version = Version
	if e.Time.IsZero() {
		e.Time = time.Now().UTC()
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(redactEntry(e, redactText))
	return line.Bytes(), err
}
