package telegram

import (
	"context"
	"maps"
	"time"

	"samovar/internal/chat"
	"samovar/internal/chat/telegram/botapi"
	"samovar/internal/clock"
	"samovar/internal/store"
)

const (
	// minPollInterval keeps a server that ignores long polling from being asked in a tight loop.
	minPollInterval = 300 * time.Millisecond
	// Unknown users get one reply a second in all, and one a minute each; none if the queue is full.
	unknownUserQueueSize = 16
	unknownUserInterval  = time.Second
	unknownUserCooldown  = time.Minute
)

type poller struct {
	*bot
	offset int64
}

// poll stores a batch of updates. The next poll confirms them to Telegram.
func (p *poller) poll(ctx context.Context) error {
	startedAt := time.Now()
	updates, err := p.client.GetUpdates(ctx, p.offset)
	// An offset is used once: after a quiet week, Telegram numbers updates from anywhere.
	p.offset = 0
	if err != nil {
		return err
	}
	for _, u := range updates {
		if err := p.storeUpdate(ctx, u); err != nil {
			return err
		}
		p.offset = u.ID + 1
	}
	if len(updates) == 0 {
		clock.Sleep(ctx, minPollInterval-time.Since(startedAt))
	}
	return nil
}

// storeUpdate stores an update from an allowed user's private chat. Groups are ignored.
func (p *poller) storeUpdate(ctx context.Context, u botapi.Update) error {
	var senderID int64
	var source botapi.Chat
	var id string
	switch {
	case u.Message != nil:
		senderID, source, id = u.Message.From.ID, u.Message.Chat,
			chat.HashKey(p.name, u.ID, u.Message.Chat.ID, u.Message.ID)
	case u.Callback != nil && u.Callback.Message != nil:
		senderID, source, id = u.Callback.From.ID, u.Callback.Message.Chat, chat.HashKey(p.name, u.ID, u.Callback.ID)
	}
	if source.Type != "private" || source.ID != senderID {
		return nil
	}
	if c := p.chats[senderID]; c != nil {
		return c.inbox.post(ctx, store.Mail[botapi.Update]{ID: id, Item: u})
	}
	select {
	case p.unknownUsers <- senderID:
	default:
	}
	return nil
}

// unknownUserHandler sends unknown users their ID, which the operator needs for telegram.allowed_users.
type unknownUserHandler struct {
	*bot
	repliedAt map[int64]time.Time
}

func (d *unknownUserHandler) replyToNext(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case id := <-d.unknownUsers:
		maps.DeleteFunc(d.repliedAt, func(_ int64, repliedAt time.Time) bool {
			return time.Since(repliedAt) > unknownUserCooldown
		})
		if _, found := d.repliedAt[id]; found {
			return nil
		}
		d.repliedAt[id] = time.Now()
		defer clock.Sleep(ctx, unknownUserInterval)
		_, err := d.client.SendMessage(ctx, id, splitMessages(chat.Render("unknown_user", id))[0])
		return err
	}
}
