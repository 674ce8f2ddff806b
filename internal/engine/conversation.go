package engine

import (
	"context"
	"fmt"

	"samovar/internal/llm"
	"samovar/internal/session"
)

// Conversation is the messages of a session, earlier runs included. It is append-only, because providers
// reject a request in which anything before a signature has changed.
type Conversation struct {
	// Prefix is nil until the built-in engine has stored one.
	Prefix *session.Prefix
	// Turns holds every turn after the first message. Summary replaces those before Compacted.
	Turns     []llm.Turn
	Summary   string
	Compacted int
	// Redacted says that the transcript lacks a secret that the model has received since the last compaction.
	Redacted bool

	callIDs map[string]bool
}

// ActiveTurns returns the turns since the last compaction.
func (c *Conversation) ActiveTurns() []llm.Turn { return c.Turns[c.Compacted:] }

func (c *Conversation) apply(e session.Entry) {
	switch {
	case e.Prefix != nil:
		c.Prefix = e.Prefix
	case e.Compaction != nil:
		c.Summary, c.Compacted, c.Redacted = e.Compaction.Summary, len(c.Turns), false
	case e.Start != nil && e.Start.Kind == session.Chat:
		c.Turns = append(c.Turns, llm.Turn{Role: session.User, Text: e.Start.Prompt})
	case e.Message != nil:
		c.Turns = append(c.Turns, llm.Turn{Message: *e.Message})
		for _, call := range e.Message.Calls {
			c.callIDs[call.ID] = true
		}
	case e.Tool != nil && len(c.Turns) > 0:
		lastTurn := &c.Turns[len(c.Turns)-1]
		lastTurn.Results = append(lastTurn.Results, *e.Tool)
	default:
		return
	}
	c.Redacted = c.Redacted || e.Redacted
}

// assignCallIDs gives each call an ID that no other in the session has. Local servers omit and repeat them.
func (c *Conversation) assignCallIDs(calls []session.ToolCall) {
	for i := range calls {
		call := &calls[i]
		for n := len(c.callIDs); call.ID == "" || c.callIDs[call.ID]; n++ {
			call.ID = fmt.Sprintf("call%05d", n)
		}
		c.callIDs[call.ID] = true
	}
}

// SetPrefix stores the start of every later request.
func (s *Session) SetPrefix(ctx context.Context, prefix session.Prefix) error {
	return s.appendEntry(ctx, session.Entry{Type: session.TypePrefix, Prefix: &prefix})
}

// Compact replaces all turns so far with summary. reason is for the readers of the transcript.
func (s *Session) Compact(ctx context.Context, summary, reason string) error {
	note := session.NewNote("Restarting the conversation from a summary: " + reason)
	note.Compaction = &session.Compaction{Summary: summary}
	return s.appendEntry(ctx, note)
}

// AppendMessage adds a message to the conversation. It makes the IDs of m.Calls unique, in place.
func (s *Session) AppendMessage(ctx context.Context, m session.Message) error {
	s.assignCallIDs(m.Calls)
	return s.appendEntry(ctx, session.Entry{Type: session.TypeMessage, Message: &m})
}

// AppendResults adds the results of the last message's calls, after a checkpoint if files may have changed.
func (s *Session) AppendResults(ctx context.Context, results []session.ToolResult, mayHaveChanges bool) error {
	if mayHaveChanges && s.Checkpoint != nil {
		if err := s.Checkpoint(ctx); err != nil {
			return err
		}
	}
	for _, result := range results {
		if err := s.appendEntry(ctx, session.Entry{Type: session.TypeTool, Tool: &result}); err != nil {
			return err
		}
	}
	return nil
}
