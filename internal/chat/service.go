// Package chat implements the commands, buttons, conversations and notifications of a chat bot, independently of
// the chat platform. A [Platform] supplies the transport.
package chat

import (
	"context"
	"fmt"
	"time"

	"samovar/internal/api"
	"samovar/internal/session"
	"samovar/internal/thread"
)

// Service acts on behalf of chat users. It posts their commands on the thread under a signed marker, and
// [thread.Next] evaluates them like any other comment.
type Service struct {
	api.Service
	Transcripts session.Transcripts
	// Platform is the platform's name as readers of the thread see it.
	Platform string
	// Enqueue schedules threads for evaluation.
	Enqueue func(context.Context, ...thread.Ref) error
}

// Message identifies one message from a user.
type Message struct {
	// Key is an idempotency key: a command that is retried with the same Key takes effect once.
	Key string
	// Login is the user's forge login.
	Login  string
	SentAt time.Time
}

// DeclinedError tells the user why a command was not executed.
type DeclinedError struct{ reason string }

func (e *DeclinedError) Error() string { return e.reason }

// NewDeclinedError returns a [*DeclinedError].
func NewDeclinedError(format string, args ...any) error {
	return &DeclinedError{fmt.Sprintf(format, args...)}
}

// authorizeSender returns the forge account of the sender of msg, which must be an allowed author.
func (s *Service) authorizeSender(msg Message, policy thread.Policy) (thread.User, error) {
	sender, _ := s.Loader.FindUser(msg.Login)
	if !policy.IsAllowedAuthor(sender) {
		return sender, NewDeclinedError("%s is not in allowed_authors: ask the operator to add you", msg.Login)
	}
	return sender, nil
}

// relayedText is the data of the templates that post a user's text on the forge.
type relayedText struct{ Login, Platform, Text string }
