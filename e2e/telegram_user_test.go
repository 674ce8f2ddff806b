package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/telegram"
)

// telegramUser is one person's chat with the bot.
type telegramUser struct {
	env    *testEnv
	server *telegram.Server
	id     int64
	// returnedIDs holds the messages that waitForMessage has returned.
	returnedIDs map[int64]bool
}

// withTelegram adds the maintainer and the author to telegram.allowed_users.
func (env *testEnv) withTelegram() (server *telegram.Server, maintainer, author *telegramUser) {
	server = telegram.Start()
	env.t.Cleanup(server.Close)
	env.Set("telegram", object{
		"token": telegram.Token, "api_url": server.URL,
		"allowed_users": map[int64]string{1: env.Maintainer.Login, 2: env.Author.Login},
	})
	return server, &telegramUser{env, server, 1, map[int64]bool{}}, &telegramUser{env, server, 2, map[int64]bool{}}
}

// waitForMessage returns the first message with this text in it that it has not returned before.
func (u *telegramUser) waitForMessage(substring string) (foundMessage telegram.Message) {
	u.env.t.Helper()
	defer func() {
		if foundMessage.ID == 0 {
			u.env.t.Logf("the chat:\n%s", u.formatTranscript())
		}
	}()
	u.env.waitUntil(fmt.Sprintf("%q in chat %d", substring, u.id), func() bool {
		for _, m := range u.server.ListSentMessages(u.id) {
			if !u.returnedIDs[m.ID] && strings.Contains(m.Text, substring) {
				foundMessage, u.returnedIDs[m.ID] = m, true
				return true
			}
		}
		return false
	})
	return foundMessage
}

func (u *telegramUser) formatTranscript() string {
	var transcript strings.Builder
	for _, m := range u.server.ListSentMessages(u.id) {
		fmt.Fprintf(&transcript, "%s\n-----\n", m.Text)
	}
	return transcript.String()
}

func (u *telegramUser) sendAndWait(text, answer string) telegram.Message {
	u.env.t.Helper()
	u.server.DeliverMessage(u.id, object{"text": text})
	return u.waitForMessage(answer)
}

func (u *telegramUser) replyTo(m telegram.Message, text, answer string) telegram.Message {
	u.env.t.Helper()
	u.server.DeliverMessage(u.id, object{"text": text, "reply_to_message": object{"message_id": m.ID}})
	return u.waitForMessage(answer)
}

func (u *telegramUser) pressButton(m telegram.Message, button, answer string) telegram.Message {
	u.env.t.Helper()
	require.NotEmpty(u.env.t, m.FindButtonData(button), "no %s button under %q", button, m.Text)
	u.server.DeliverCallback(u.id, m.FindButtonData(button))
	return u.waitForMessage(answer)
}

func (env *testEnv) listIssues() []forge.Issue {
	env.t.Helper()
	issues, err := env.Maintainer.ListIssues(env.ctx, env.repo, forge.All)
	require.NoError(env.t, err)
	return slices.DeleteFunc(issues, func(i forge.Issue) bool { return i.PullRequest != nil })
}
