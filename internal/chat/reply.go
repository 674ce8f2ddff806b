package chat

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"samovar/internal/thread"
)

// Reply is a message to a user, of any length.
type Reply struct {
	Markdown string
	Subject
	// Buttons holds rows of buttons.
	Buttons [][]Button
}

// Button is a button under a [Reply]. Its Action is passed to [Service.HandleButton].
type Button struct{ Label, Action string }

// Subject is what a user's reply to a message, or a tap on one of its buttons, refers to. It is stored as JSON.
type Subject struct {
	Thread thread.Ref `json:"thread,omitzero"`
	// ProposalID is the ID of the comment that the message shows in full.
	ProposalID int64 `json:"proposal,omitempty"`
	// Choices are the threads that the buttons select.
	Choices []thread.Ref `json:"choices,omitempty"`
	// OfferedTask is a task that the agent has offered to file, with Photos.
	OfferedTask *Task   `json:"offer,omitempty"`
	Photos      []Photo `json:"photos,omitempty"`
}

// Photo refers to a file on the chat platform.
type Photo struct {
	ID   string `json:"file_id"`
	Size int64  `json:"file_size,omitempty"`
}

// HashKey derives an idempotency key that is short enough for a button's callback data.
func HashKey(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return hex.EncodeToString(sum[:16])
}
