//go:build !unit

package telegram

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/chat"
	"samovar/internal/chat/telegram/botapi"
	"samovar/internal/config"
	"samovar/internal/session"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	mocktelegram "samovar/internal/testkit/telegram"
	"samovar/internal/thread"
)

const user = 7

var issue = thread.Ref{Repo: "acme/shop", Number: 1}

// fixture is a bot on a real database. Nothing that these tests ask for needs the forge.
type fixture struct {
	*mocktelegram.Server
	t      *testing.T
	config *config.Config
	store  *store.Store
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Server: mocktelegram.Start(), t: t}
	t.Cleanup(f.Close)
	f.config = &config.Config{
		Telegram: config.Telegram{
			Token: mocktelegram.Token, APIURL: f.URL, AllowedUsers: map[int64]string{user: "maintainer"},
		},
	}
	var err error
	f.store, err = store.Open(t.Context(), t.TempDir(), "")
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.store.Close() })
	return f
}

func (f *fixture) serve() (stopBot func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var waitGroup sync.WaitGroup
	waitGroup.Go(func() {
		service := chat.Service{Config: f.config, Store: f.store, Loader: snapshot.NewLoader(f.config, f.store)}
		chat.Serve(ctx, service, slog.New(slog.DiscardHandler), Platform)
	})
	stopBot = func() { cancel(); waitGroup.Wait() }
	f.t.Cleanup(stopBot)
	return stopBot
}

func (f *fixture) emitEvent(kind store.EventKind, workID, eventText string) {
	require.NoError(f.t, f.store.EmitEvent(f.t.Context(), store.Event{
		ID: store.NewID(), Kind: kind, Ref: issue, WorkID: workID, Title: "Total", Text: eventText, CommentID: 5,
	}))
}

// waitForText returns the chat once a message has this text in it.
func (f *fixture) waitForText(substring string) (messages []mocktelegram.Message) {
	f.t.Helper()
	require.Eventually(f.t, func() bool {
		messages = f.ListSentMessages(user)
		return slices.ContainsFunc(messages, func(m mocktelegram.Message) bool {
			return strings.Contains(m.Text, substring)
		})
	}, time.Minute, 20*time.Millisecond, substring)
	return messages
}

func TestProgress_EditsOneMessageAcrossRestart(t *testing.T) {
	f := newFixture(t)
	stopBot := f.serve()
	f.emitEvent(store.EventProgress, "work", "the agent is working")
	f.waitForText("the agent is working")
	stopBot()
	f.serve()
	f.emitEvent(store.EventProgress, "work", "running the gates")
	require.Len(t, f.waitForText("running the gates"), 1)
	f.emitEvent(store.EventReply, "silent work", "")
	f.emitEvent(store.EventStopped, "work", "The checks failed.")
	messages := f.waitForText("The checks failed.")
	require.Len(t, messages, 2)
	require.Equal(t, "⏹ acme/shop#1 Total\nstopped", messages[0].Text)
	require.Equal(t, []bool{true, false}, []bool{messages[0].IsSilent, messages[1].IsSilent})
}

func TestSend_OmitsButtonsOfTruncatedProposal(t *testing.T) {
	f := newFixture(t)
	f.serve()
	f.emitEvent(store.EventProposal, "long", strings.Repeat("A step.\n", 600))
	messages := f.waitForText("to give feedback")
	require.Len(t, messages, 2)
	require.Empty(t, messages[0].FindButtonData("Approve"))
	require.NotEmpty(t, messages[1].FindButtonData("Approve"))

	f.emitEvent(store.EventProposal, "endless", strings.Repeat("A step.\n", 6000))
	for _, m := range f.waitForText("too long for a chat")[2:] {
		require.Empty(t, m.FindButtonData("Approve"))
	}
}

func TestNotifier_SendsHealthEventWithoutThread(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.store.EmitEvent(t.Context(), store.Event{
		ID: "health", Kind: store.EventUnhealthy, Title: "The forge is *down*", Text: "`502`",
	}))
	f.serve()
	require.Equal(t, "⚠️ The forge is *down*\n\n502", f.waitForText("502")[0].Text)
}

func TestNotifier_SkipsEventsBeforeFirstStart(t *testing.T) {
	f := newFixture(t)
	f.emitEvent(store.EventLimitReached, "", "stale")
	_, err := f.store.RecordNotifySince(t.Context(), "telegram 4242", time.Now().Add(2*time.Millisecond))
	require.NoError(t, err)
	time.Sleep(10 * time.Millisecond)
	f.emitEvent(store.EventLimitReached, "", "fresh")
	f.serve()
	require.Len(t, f.waitForText("fresh"), 1)
}

func TestNotifier_KeepsNewestAccumulatedEvents(t *testing.T) {
	f := newFixture(t)
	for i := range 25 {
		f.emitEvent(store.EventLimitReached, "", fmt.Sprint("notice ", i))
	}
	f.serve()
	messages := f.waitForText("notice 5")
	require.Contains(t, messages[0].Text, "5 older notifications were omitted")
	require.Contains(t, messages[1].Text, "notice 5")
}

func TestOutbox_DropsRejectedMessageAndContinues(t *testing.T) {
	f := newFixture(t)
	codes := []int{502, 400, 0, 403, 403}
	f.SetFault(func(method string) *mocktelegram.Fault {
		if method != "sendMessage" || len(codes) == 0 {
			return nil
		}
		code := codes[0]
		codes = codes[1:]
		if code == 0 {
			return nil
		}
		return &mocktelegram.Fault{Code: code}
	})
	for _, eventText := range []string{"**first**", "**second**", "**third**"} {
		f.emitEvent(store.EventLimitReached, "", eventText)
	}
	f.serve()
	messages := f.waitForText("third")
	require.Len(t, messages, 2)
	require.Contains(t, messages[0].Text, "first")
	require.Empty(t, messages[0].Entities, "it is tried again without its formatting")
}

func TestPoller_AdmitsNobodyWithoutAllowedUsers(t *testing.T) {
	f := newFixture(t)
	f.config.Telegram.AllowedUsers = nil
	f.emitEvent(store.EventProposal, "work", "private")
	f.serve()
	f.DeliverMessage(user, mocktelegram.Fields{"text": "/status"})
	require.Len(t, f.waitForText("Your Telegram user ID is 7."), 1)
}

func TestHandleCommand_ExplainsInvalidInput(t *testing.T) {
	f := newFixture(t)
	f.serve()
	for expected, fields := range map[string]mocktelegram.Fields{
		"write it as: /task owner/repo":    {"text": "/task Fix the total"},
		"write it as: /work owner/repo#12": {"text": "/Work@samovar_bot 12"},
		"there is no command /merge":       {"text": "/merge"},
		"approve with the button":          {"text": "/approve acme/shop#1"},
		"reads text and photos":            {"sticker": mocktelegram.Fields{}},
		"photos go with a new task":        {"photo": f.StorePhoto([]byte("picture"))},
		"only pictures can be attached": {
			"caption": "/task acme/shop Fix it", "document": f.StorePhoto([]byte("a log"))[1],
		},
		"files of up to 20 MB": {
			"caption": "/task acme/shop Fix it", "document": mocktelegram.Fields{"file_id": "x", "file_size": 21 << 20},
		},
	} {
		f.DeliverMessage(user, fields)
		f.waitForText(expected)
	}
}

func TestBuildRequest_TreatsForwardedCommandAsQuestion(t *testing.T) {
	update := botapi.Update{Message: &botapi.Message{Text: "/cancel acme/shop#1", Forwarded: &struct{}{}}}
	c := &userChat{questions: new(queue[botapi.Update])}
	request, err := c.buildRequest(t.Context(), chat.Message{}, []store.Mail[botapi.Update]{{Item: update}})
	require.NoError(t, err)
	require.True(t, request.IsQuestion())
	require.Contains(t, request.Text, "/cancel acme/shop#1")
}

func TestDigest_IsSentOnceAfterMissedRuns(t *testing.T) {
	f := newFixture(t)
	f.config.Telegram.Digest = "0 8 * * *"
	ctx := t.Context()
	_, lease, err := f.store.TryAcquireLease(ctx, "work")
	require.NoError(t, err)
	defer lease.Release()
	for id, outcome := range map[string]store.Outcome{"Add the prices": store.Done, "Round the tax": store.GateFailed} {
		require.NoError(t, lease.StartSession(ctx,
			store.Session{ID: id, Ref: issue, Kind: session.Implement, Title: id, Pull: 2}, config.Limits{}))
		require.NoError(t, f.store.RecordUsage(ctx, id, session.Usage{Input: 100, USD: 1, Priced: true}))
		require.NoError(t, lease.EndSession(ctx, id, outcome, ""))
	}
	require.NoError(t, f.store.MarkDirty(ctx, issue))
	require.NoError(t,
		f.store.SaveEvaluation(ctx, store.Thread{
			Ref: issue, Title: "Total", WaitingOn: thread.WaitingOnPerson, Reason: "waits for /approve from maintainer",
		}, time.Time{}))
	// Several were missed.
	require.NoError(t, f.store.SaveDigestStart(ctx, "telegram 4242", store.SpendTotal{
		At: time.Now().AddDate(0, 0, -3), USD: 0.5, Tokens: 50,
	}))

	stopBot := f.serve()
	digest := f.waitForText("Since")[0].Text
	for _, expectedText := range []string{
		"Cost: $1.50; 150 tokens", "Done\n• acme/shop#1 Add the prices, in pull request #2",
		"Failed\n• acme/shop#1 Round the tax",
		"Waiting for a person\n• acme/shop#1 Total: waits for /approve from maintainer",
	} {
		require.Contains(t, digest, expectedText)
	}
	stopBot()
	f.serve()
	f.DeliverMessage(user, mocktelegram.Fields{"text": "/status"})
	require.Len(t, f.waitForText("Spent today: $2.00"), 2)
}
