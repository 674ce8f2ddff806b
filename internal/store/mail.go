package store

import (
	"context"
	"time"
)

// maxPendingMail is the most items that [Mailbox.ListPending] returns.
const maxPendingMail = 100

// Mail is one item in a [Mailbox].
type Mail[T any] struct {
	// ID is unique in its box: posting it again does nothing.
	ID string
	// Topic, if set, is shared by items that belong together.
	Topic string
	Item  T
	// Receipt is the message ID that the chat platform assigned to the item, or 0.
	Receipt int64

	postedAtNanos int64
}

// Age is how long ago the mail was posted.
func (m Mail[T]) Age() time.Duration { return time.Since(time.Unix(0, m.postedAtNanos)) }

// Mailbox is a named, durable FIFO queue that deduplicates its items by ID.
type Mailbox[T any] struct {
	Store *Store
	Name  string
}

// Post adds mail to the end of the queue.
func (b Mailbox[T]) Post(ctx context.Context, m Mail[T]) error {
	return b.Store.exec(ctx, `INSERT INTO mail (box, id, posted_at, topic, item) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT DO NOTHING`,
		b.Name, m.ID, time.Now().UnixNano(), m.Topic, jsonColumn{m.Item})
}

// ListPending lists the oldest mail that is not done, in order.
func (b Mailbox[T]) ListPending(ctx context.Context) ([]Mail[T], error) {
	return b.list(ctx, `NOT done ORDER BY posted_at LIMIT $2`, maxPendingMail)
}

// MarkDone removes the item with id from the pending ones, and stores its receipt.
func (b Mailbox[T]) MarkDone(ctx context.Context, id string, receipt int64) error {
	return b.Store.exec(ctx, `UPDATE mail SET done = TRUE, receipt = $3 WHERE box = $1 AND id = $2`,
		b.Name, id, receipt)
}

// FindByID finds mail, done or not. Like the other finders, it returns the zero Mail if there is none.
func (b Mailbox[T]) FindByID(ctx context.Context, id string) (Mail[T], error) {
	return b.findLatest(ctx, `id = $2`, sanitizeText(id))
}

// FindByReceipt finds the latest mail with this receipt.
func (b Mailbox[T]) FindByReceipt(ctx context.Context, receipt int64) (Mail[T], error) {
	return b.findLatest(ctx, `receipt = $2 AND receipt <> 0`, receipt)
}

// FindByTopic finds the latest mail on a topic that has a receipt.
func (b Mailbox[T]) FindByTopic(ctx context.Context, topic string) (Mail[T], error) {
	return b.findLatest(ctx, `topic = $2 AND receipt <> 0`, topic)
}

func (b Mailbox[T]) findLatest(ctx context.Context, whereClause string, arg any) (Mail[T], error) {
	foundMail, err := b.list(ctx, whereClause+` ORDER BY posted_at DESC LIMIT 1`, arg)
	if len(foundMail) == 0 {
		return Mail[T]{}, err
	}
	return foundMail[0], err
}

func (b Mailbox[T]) list(ctx context.Context, whereClause string, arg any) ([]Mail[T], error) {
	return b.Store.queryRows(ctx, func(m *Mail[T]) []any {
		return []any{&m.ID, &m.Topic, jsonColumn{&m.Item}, &m.Receipt, &m.postedAtNanos}
	},
		`SELECT id, topic, item, receipt, posted_at FROM mail WHERE box = $1 AND `+whereClause, b.Name, arg)
}

// PruneMail deletes the mail of every box from before a time.
func (s *Store) PruneMail(ctx context.Context, cutoffAt time.Time) error {
	return s.exec(ctx, `DELETE FROM mail WHERE posted_at < $1`, cutoffAt.UnixNano())
}
