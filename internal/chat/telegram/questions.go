package telegram

import (
	"context"
	"time"

	"samovar/internal/chat"
	"samovar/internal/chat/telegram/botapi"
	"samovar/internal/clock"
	"samovar/internal/store"
)

// typingInterval is a little less than Telegram shows "typing" for.
const typingInterval = 4 * time.Second

// answerNextQuestion passes the oldest question to the agent.
func (c *userChat) answerNextQuestion(ctx context.Context) error {
	return c.consumeNext(ctx, c.questions, func(msg chat.Message, mailBatch []store.Mail[botapi.Update]) error {
		r, err := c.buildRequest(ctx, msg, mailBatch)
		if err != nil {
			return err
		}
		typingCtx, stopTyping := context.WithCancel(ctx)
		go c.showTyping(typingCtx)
		answer, err := c.service.AnswerQuestion(ctx, msg, chat.Question{
			Conversation: r.Conversation, Text: r.Text, PhotoCount: len(r.Photos),
		})
		stopTyping()
		if err := c.sendResult(ctx, msg, chat.Reply{Markdown: answer.Text}, err); err != nil {
			return err
		}
		for i, task := range answer.OfferedTasks {
			if err := c.Send(ctx, chat.HashKey(msg.Key, "offer", i), chat.BuildOfferReply(task, r.Photos)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *userChat) showTyping(ctx context.Context) {
	for ctx.Err() == nil && c.client.ShowTyping(ctx, c.id) == nil {
		clock.Sleep(ctx, typingInterval)
	}
}
