// Package telegram is the Telegram transport of package chat.
//
// All messages pass through mailboxes in the database. An update is stored before it is acknowledged to Telegram,
// and each outgoing message is stored under an idempotency key, so a restart neither loses nor duplicates one.
// Workers only emit events, so a slow Telegram server delays nothing but these mailboxes.
package telegram

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"samovar/internal/chat"
	"samovar/internal/chat/telegram/botapi"
	"samovar/internal/clock"
	"samovar/internal/config"
)

// Platform is the entry for the table of chat platforms.
var Platform = chat.Platform{
	Name:         "Telegram",
	IsConfigured: func(cfg *config.Config) bool { return cfg.Telegram.Token != "" },
	Check:        checkToken,
	NewBot:       newBot,
}

// mailRetention is how long buttons work, and replies are matched to their thread.
const mailRetention = 90 * 24 * time.Hour

type bot struct {
	service *chat.Service
	client  *botapi.Client
	log     *slog.Logger
	// name separates this bot's stored state from that of a previously configured bot.
	name  string
	chats map[int64]*userChat
	// unknownUsers queues the IDs of senders who are not in telegram.allowed_users.
	unknownUsers chan int64
}

// userChat is an allowed user's private chat with the bot. It implements [chat.Recipient].
type userChat struct {
	*bot
	id    int64
	login string
	// Questions have a separate queue, so that a slow model delays no command or button.
	inbox, questions *queue[botapi.Update]
	outbox           *queue[outgoingMessage]
}

func checkToken(ctx context.Context, cfg *config.Config) (string, error) {
	name, err := botapi.New(cfg.Telegram.APIURL, cfg.Telegram.Token).GetUsername(ctx)
	return fmt.Sprintf("@%s, listening to %d user(s)", name, len(cfg.Telegram.AllowedUsers)), err
}

func newBot(service *chat.Service, log *slog.Logger) chat.Bot {
	settings := service.Config.Telegram
	b := &bot{
		service: service, client: botapi.New(settings.APIURL, settings.Token), log: log,
		name: "telegram", chats: map[int64]*userChat{}, unknownUsers: make(chan int64, unknownUserQueueSize),
	}
	if id, _, ok := strings.Cut(settings.Token, ":"); ok {
		b.name += " " + id // The part before the colon is the bot's public ID.
	}
	var recipients []chat.Recipient
	for id, login := range settings.AllowedUsers {
		prefix := fmt.Sprint(b.name, " ", id)
		b.chats[id] = &userChat{
			bot: b, id: id, login: login,
			outbox:    newQueue[outgoingMessage](service.Store, prefix+" out"),
			inbox:     newQueue[botapi.Update](service.Store, prefix+" in"),
			questions: newQueue[botapi.Update](service.Store, prefix+" questions"),
		}
		recipients = append(recipients, b.chats[id])
		if _, isListed := service.Loader.FindUser(login); !isListed {
			log.Warn("telegram: " + login + " is not in allowed_authors, so has read-only access")
		}
	}
	if len(recipients) == 0 {
		log.Warn("telegram: nobody is listed in telegram.allowed_users; write to the bot to get your ID")
	}
	return chat.Bot{Name: b.name, Recipients: recipients, DigestSchedule: settings.Digest, Serve: b.serve}
}

func (b *bot) serve(ctx context.Context) {
	var group sync.WaitGroup
	startLoop := func(operation string, step func(context.Context) error) {
		group.Go(func() { chat.RunLoop(ctx, b.log, "telegram: "+operation, step) })
	}
	for id, c := range b.chats {
		startLoop("reading messages", c.handleNextUpdate)
		startLoop("answering questions", c.answerNextQuestion)
		startLoop(fmt.Sprint("sending to user ", id), c.sendNext)
	}
	b.log.Info("telegram: polling", "users", len(b.chats))
	startLoop("polling", (&poller{bot: b}).poll)
	startLoop("replying to an unknown user",
		(&unknownUserHandler{bot: b, repliedAt: map[int64]time.Time{}}).replyToNext)
	startLoop("pruning mailboxes", b.pruneMail)
	group.Wait()
}

func (b *bot) pruneMail(ctx context.Context) error {
	err := b.service.Store.PruneMail(ctx, time.Now().Add(-mailRetention))
	if err == nil {
		clock.Sleep(ctx, time.Hour)
	}
	return err
}
