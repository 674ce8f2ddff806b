package telegram

import (
	"context"
	"slices"
	"time"

	"samovar/internal/chat"
	"samovar/internal/chat/telegram/botapi"
	"samovar/internal/store"
)

const (
	// maxMessageParts limits the messages into which one text is split.
	maxMessageParts = 8
)

// outgoingMessage is one call to Telegram. It is stored. If its mail has a topic, it replaces
// the message that was last sent on that topic.
type outgoingMessage struct {
	botapi.Content
	chat.Subject
	// OnlyEdit sends nothing if there is no message on the topic.
	OnlyEdit bool `json:"only_edit,omitempty"`
	// RemoveButtonsOf is the ID of mail whose buttons are removed; nothing is sent.
	RemoveButtonsOf string `json:"spent,omitempty"`
}

// Send enqueues m, unless a message with this key has been enqueued before.
func (c *userChat) Send(ctx context.Context, key string, m chat.Reply) error {
	parts := splitMessages(c.service.Redactor.Redact(m.Markdown))
	if len(parts) > maxMessageParts {
		// A truncated text gets no buttons, so nobody approves or files what they have not seen.
		parts = append(parts[:maxMessageParts-1], splitMessages(chat.Render("too_long", m.Thread))...)
		m = chat.Reply{Thread: m.Thread}
	}
	for i, messagePart := range parts {
		id := chat.HashKey(key, i)
		messagePart.IsSilent = i > 0
		if i == len(parts)-1 {
			messagePart.Buttons = bindButtons(id, m.Buttons)
		}
		if err := c.outbox.post(ctx, store.Mail[outgoingMessage]{
			ID: id, Item: outgoingMessage{Content: messagePart, Subject: m.Subject},
		}); err != nil {
			return err
		}
	}
	return nil
}

// ShowProgress implements [chat.Recipient].
func (c *userChat) ShowProgress(ctx context.Context, key, topic string, reply chat.Reply, onlyEdit bool) error {
	item := outgoingMessage{
		Content: splitMessages(c.service.Redactor.Redact(reply.Markdown))[0], Subject: reply.Subject,
		OnlyEdit: onlyEdit,
	}
	item.IsSilent = true
	return c.outbox.post(ctx, store.Mail[outgoingMessage]{
		ID: chat.HashKey(key, topic), Topic: chat.HashKey(topic), Item: item,
	})
}

// bindButtons puts mailID in the callback data of each button. The subject stays in the database, because the data is
// too short for a repository name and a client can forge it.
func bindButtons(mailID string, rows [][]chat.Button) [][]botapi.Button {
	boundRows := make([][]botapi.Button, len(rows))
	for i, row := range rows {
		for _, button := range row {
			boundRows[i] = append(boundRows[i], botapi.Button{Text: button.Label, Data: button.Action + " " + mailID})
		}
	}
	return boundRows
}

// sendNext sends the oldest pending mail. After an error it stays at the head of the queue.
func (c *userChat) sendNext(ctx context.Context) error {
	pendingMail, err := c.outbox.waitForMail(ctx)
	if err != nil {
		return err
	}
	m := pendingMail[0]
	isSuperseded := m.Topic != "" &&
		slices.ContainsFunc(pendingMail[1:], func(laterMail store.Mail[outgoingMessage]) bool {
			return laterMail.Topic == m.Topic
		})
	if isSuperseded || m.Age() > chat.NotificationTTL {
		return c.outbox.MarkDone(ctx, m.ID, 0)
	}
	// A send in flight is completed and recorded, or a restart would duplicate it.
	ctx, cancel := withGracePeriod(ctx)
	defer cancel()
	receipt, err := c.send(ctx, m)
	if botapi.IsPermanent(err) && len(m.Item.Entities) > 0 {
		// Telegram rejects a whole message because of one invalid link.
		m.Item.Entities = nil
		receipt, err = c.send(ctx, m)
	}
	if botapi.IsPermanent(err) {
		c.log.Warn("telegram: a message was refused, and is dropped", "user", c.id, "error", err)
	} else if err != nil {
		return err
	}
	return c.outbox.MarkDone(ctx, m.ID, receipt)
}

func (c *userChat) send(ctx context.Context, m store.Mail[outgoingMessage]) (receipt int64, err error) {
	var earlierMail store.Mail[outgoingMessage]
	switch {
	case m.Item.RemoveButtonsOf != "":
		earlierMail, err = c.outbox.FindByID(ctx, m.Item.RemoveButtonsOf)
	case m.Topic != "":
		earlierMail, err = c.outbox.FindByTopic(ctx, m.Topic)
	}
	switch {
	case err != nil:
		return 0, err
	case earlierMail.Receipt == 0 && (m.Item.OnlyEdit || m.Item.RemoveButtonsOf != ""):
		return 0, nil
	case earlierMail.Receipt == 0:
		return c.client.SendMessage(ctx, c.id, m.Item.Content)
	case m.Item.RemoveButtonsOf != "":
		return 0, c.client.RemoveButtons(ctx, c.id, earlierMail.Receipt)
	}
	return earlierMail.Receipt, c.client.EditMessage(ctx, c.id, earlierMail.Receipt, m.Item.Content)
}

// withGracePeriod returns a context that is cancelled a grace period after ctx.
func withGracePeriod(ctx context.Context) (context.Context, context.CancelFunc) {
	const grace = 2 * time.Second
	graceCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopAfterFunc := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return graceCtx, func() { stopAfterFunc(); cancel() }
}
