package store

import (
	"context"
	"time"
)

// PinTaskIssue records number as the issue of the chat message with messageKey, unless it has one. It returns the
// recorded number; any other issue with that key is a duplicate.
func (s *Store) PinTaskIssue(ctx context.Context, messageKey string, number int64) (int64, error) {
	number, _, err := s.queryRow(ctx, singleColumn[int64], `INSERT INTO task_issues (message_key, number, stored_at)
		VALUES ($1, $2, $3) ON CONFLICT (message_key) DO UPDATE SET number = task_issues.number RETURNING number`,
		sanitizeText(messageKey), number, toMillis(time.Now()))
	return number, err
}

// Conversation is the session that answers the questions of one chat.
type Conversation struct {
	SessionID      string
	QuestionCount  int
	LastQuestionAt time.Time
}

// GetConversation returns the zero Conversation if there is none with that name.
func (s *Store) GetConversation(ctx context.Context, name string) (Conversation, error) {
	conversation, _, err := s.queryRow(ctx, func(c *Conversation) []any {
		return []any{&c.SessionID, &c.QuestionCount, millisColumn{&c.LastQuestionAt}}
	}, `SELECT session, question_count, asked_at FROM conversations WHERE name = $1`, name)
	return conversation, err
}

// SaveConversation creates or replaces the conversation with that name.
func (s *Store) SaveConversation(ctx context.Context, name string, c Conversation) error {
	return s.exec(ctx, `INSERT INTO conversations (name, session, question_count, asked_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET session = $2, question_count = $3, asked_at = $4`,
		name, c.SessionID, c.QuestionCount, toMillis(c.LastQuestionAt))
}

// DeleteConversation deletes the conversation with that name. Its session stays.
func (s *Store) DeleteConversation(ctx context.Context, name string) error {
	return s.exec(ctx, `DELETE FROM conversations WHERE name = $1`, name)
}

// RecordNotifySince returns the time from which bot sends notifications. The first call sets it to since.
func (s *Store) RecordNotifySince(ctx context.Context, bot string, notifySince time.Time) (time.Time, error) {
	return s.queryTime(ctx, `INSERT INTO chat_bots (name, notify_since) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING notify_since`, bot, toMillis(notifySince))
}

// LoadDigestStart returns the total that bot's next digest counts from. The first call sets it to the current total.
func (s *Store) LoadDigestStart(ctx context.Context, bot string) (SpendTotal, error) {
	var unixNanos int64
	total, found, err := s.queryRow(ctx, func(t *SpendTotal) []any { return []any{&unixNanos, &t.Tokens, &t.USD} },
		`SELECT sent_at_ns, tokens, usd FROM chat_digests WHERE bot = $1`, bot)
	if found || err != nil {
		total.At = time.Unix(0, unixNanos)
		return total, err
	}
	if total, err = s.GetSpendTotal(ctx); err != nil {
		return total, err
	}
	return total, s.SaveDigestStart(ctx, bot, total)
}

// SaveDigestStart sets what [Store.LoadDigestStart] returns.
func (s *Store) SaveDigestStart(ctx context.Context, bot string, total SpendTotal) error {
	return s.exec(ctx, `INSERT INTO chat_digests (bot, sent_at_ns, tokens, usd) VALUES ($1, $2, $3, $4)
		ON CONFLICT (bot) DO UPDATE SET sent_at_ns = $2, tokens = $3, usd = $4`,
		bot, total.At.UnixNano(), total.Tokens, total.USD)
}
