package telegram

import (
	"context"

	"samovar/internal/store"
)

// queue is a mailbox with one consumer, which blocks while it is empty.
type queue[T any] struct {
	store.Mailbox[T]
	notify chan struct{}
}

func newQueue[T any](s *store.Store, name string) *queue[T] {
	return &queue[T]{store.Mailbox[T]{Store: s, Name: name}, make(chan struct{}, 1)}
}

func (q *queue[T]) post(ctx context.Context, m store.Mail[T]) error {
	err := q.Post(ctx, m)
	select {
	case q.notify <- struct{}{}:
	default:
	}
	return err
}

// waitForMail returns the pending mail, blocking until there is some.
func (q *queue[T]) waitForMail(ctx context.Context) ([]store.Mail[T], error) {
	for {
		if pendingMail, err := q.ListPending(ctx); len(pendingMail) > 0 || err != nil {
			return pendingMail, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-q.notify:
		}
	}
}
