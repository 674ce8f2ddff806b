package telegram

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"samovar/internal/chat"
	"samovar/internal/chat/telegram/botapi"
	"samovar/internal/clock"
	"samovar/internal/forge"
	"samovar/internal/store"
)

const (
	// albumTimeout is how long the next photo of an album may take to arrive.
	albumTimeout = 2 * time.Second
	// maxForgeRetries applies to a command that fails with a transient forge error.
	maxForgeRetries = 3
)

// handleNextUpdate handles the oldest update. Commands are idempotent, so it is marked as done last.
func (c *userChat) handleNextUpdate(ctx context.Context) error {
	return c.consumeNext(ctx, c.inbox, func(msg chat.Message, updates []store.Mail[botapi.Update]) error {
		if buttonPress := updates[0].Item.Callback; buttonPress != nil {
			go func() { _ = c.client.AnswerCallback(ctx, buttonPress.ID) }() // This only stops the loading indicator.
			return c.runCommand(ctx, msg, func() (chat.Reply, error) {
				return c.handleButtonPress(ctx, msg, buttonPress.Data)
			})
		}
		r, err := c.buildRequest(ctx, msg, updates)
		if err != nil {
			return err
		}
		if !r.IsQuestion() {
			return c.runCommand(ctx, msg, func() (chat.Reply, error) { return c.service.HandleCommand(ctx, r) })
		}
		for _, m := range updates {
			if err := c.questions.post(ctx, m); err != nil {
				return err
			}
		}
		return nil
	})
}

// consumeNext passes the oldest update of q to act, together with the rest of its album.
func (c *userChat) consumeNext(
	ctx context.Context, q *queue[botapi.Update], handleMessage func(chat.Message, []store.Mail[botapi.Update]) error,
) error {
	pendingMail, err := q.waitForMail(ctx)
	if err != nil {
		return err
	}
	firstMail, mailBatch := pendingMail[0], pendingMail[:1]
	if album := getAlbumID(firstMail); album != "" {
		mailBatch = slices.DeleteFunc(pendingMail,
			func(m store.Mail[botapi.Update]) bool { return getAlbumID(m) != album })
		if remainingTime := albumTimeout - mailBatch[len(mailBatch)-1].Age(); remainingTime > 0 {
			clock.Sleep(ctx, min(remainingTime, albumTimeout))
			return nil
		}
	}
	if err := handleMessage(chat.Message{Key: firstMail.ID, Login: c.login, SentAt: time.Now().Add(-firstMail.Age())},
		mailBatch); err != nil {
		return err
	}
	// The first update is marked last, so that an album keeps its key after a crash in this loop.
	for _, m := range slices.Backward(mailBatch) {
		if err := q.MarkDone(ctx, m.ID, 0); err != nil {
			return err
		}
	}
	return nil
}

func getAlbumID(m store.Mail[botapi.Update]) string {
	if m.Item.Message == nil {
		return ""
	}
	return m.Item.Message.AlbumID
}

func (c *userChat) buildRequest(
	ctx context.Context, msg chat.Message, mailBatch []store.Mail[botapi.Update],
) (chat.Request, error) {
	r := chat.Request{Message: msg, Conversation: c.questions.Name, Download: c.downloadPhotos}
	for _, m := range mailBatch {
		incomingMessage := m.Item.Message
		userText := convertToMarkdown(incomingMessage.Text,
			incomingMessage.Entities) + convertToMarkdown(incomingMessage.Caption,
			incomingMessage.CaptionEntities)
		if incomingMessage.Forwarded != nil && userText != "" {
			userText = chat.Render("forwarded", userText) // Forwarded text is never a command.
		}
		r.Text = strings.TrimSpace(r.Text + "\n\n" + userText)
		if photo, ok := getPhoto(incomingMessage); ok {
			r.Photos = append(r.Photos, chat.Photo{ID: photo.ID, Size: photo.Size})
		}
	}
	repliedTo := mailBatch[0].Item.Message.ReplyTo
	if repliedTo == nil {
		return r, nil
	}
	sentMail, err := c.outbox.FindByReceipt(ctx, repliedTo.ID)
	r.Subject = sentMail.Item.Subject
	return r, err
}

// runCommand runs a command and sends its result.
func (c *userChat) runCommand(ctx context.Context, msg chat.Message, buildReply func() (chat.Reply, error)) error {
	answer, err := buildReply()
	for retryIndex := 0; retryIndex < maxForgeRetries && forge.IsTransient(err) && ctx.Err() == nil; retryIndex++ {
		clock.Sleep(ctx, chat.RetryBackoff.GetDelay(retryIndex))
		answer, err = buildReply()
	}
	return c.sendResult(ctx, msg, answer, err)
}

// sendResult sends answer, or err in its place. A transient error is returned instead, to be retried.
func (c *userChat) sendResult(ctx context.Context, msg chat.Message, answer chat.Reply, err error) error {
	if ctx.Err() != nil || errors.Is(err, store.ErrDatabase) {
		return errors.Join(ctx.Err(), err)
	}
	if err != nil {
		answer = chat.Reply{Markdown: chat.Render("error", c.service.Redactor.Redact(err.Error()))}
	}
	return c.Send(ctx, msg.Key, answer)
}

// handleButtonPress executes the action in a button's callback data, and then removes the buttons of that message.
func (c *userChat) handleButtonPress(ctx context.Context, msg chat.Message, data string) (chat.Reply, error) {
	action, mailID, _ := strings.Cut(data, " ")
	sentMail, err := c.outbox.FindByID(ctx, mailID)
	if err != nil {
		return chat.Reply{}, err
	}
	// A second tap on the same button has the same key.
	msg.Key = chat.HashKey(c.outbox.Name, mailID, action)
	msg.SentAt = msg.SentAt.Add(-sentMail.Age())
	request := chat.Request{Message: msg, Subject: sentMail.Item.Subject, Download: c.downloadPhotos}
	reply, err := c.service.HandleButton(ctx, request, action)
	if err != nil {
		return chat.Reply{}, err
	}
	removal := store.Mail[outgoingMessage]{
		ID: chat.HashKey(mailID, "spent"), Item: outgoingMessage{RemoveButtonsOf: mailID},
	}
	return reply, c.outbox.post(ctx, removal)
}
