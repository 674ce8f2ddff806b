package hostfs

import (
	"strings"

	"samovar/internal/text"
)

// NewMessageBuffer returns a buffer for the start of a program's output, to be quoted in a message.
func NewMessageBuffer() *text.BoundedBuffer { return &text.BoundedBuffer{HeadBytes: 1000} }

// FormatMessage returns the head of output as one line of valid UTF-8.
func FormatMessage(output *text.BoundedBuffer) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(output.Head()), "?")), " ")
}
