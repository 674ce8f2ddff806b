//go:build interop

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/telegram"
)

// startTelegramEmulator starts telegram-test-api on a free loopback port, and returns its address.
func startTelegramEmulator(t *testing.T) string {
	t.Helper()
	module, err := filepath.Abs("../.cache/telegram/node_modules/telegram-test-api")
	require.NoError(t, err)
	node := exec.CommandContext(t.Context(), "node", "-e", `
		const server = new (require(process.argv[1]))({host: "127.0.0.1", storeTimeout: 3600});
		server.config.port = 0;
		server.start().then(() => console.log("http://127.0.0.1:" + server.server.address().port));`, module)
	out, err := node.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	address, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err, "run scripts/interop/telegram.sh")
	return strings.TrimSpace(address)
}

func TestInteropTelegram_WorksWithEmulator(t *testing.T) {
	env := newTestEnv(t)
	emulator := startTelegramEmulator(t)
	env.Set("telegram", object{
		"token": telegram.Token, "api_url": emulator, "allowed_users": map[int64]string{1: env.Maintainer.Login},
	})
	person, chat := object{"id": 1}, object{"id": 1, "type": "private"}
	post := func(path string, request object, answer any) {
		request["botToken"], request["token"], request["from"] = telegram.Token, telegram.Token, person
		body, err := json.Marshal(request)
		require.NoError(t, err)
		response, err := http.Post(emulator+path, "application/json", bytes.NewReader(body))
		require.NoError(t, err)
		defer response.Body.Close()
		require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
	}
	awaitMessage := func(substring string) (foundMessage telegram.Message) {
		env.waitUntil(substring, func() bool {
			var history struct {
				Result []struct {
					MessageID int64
					Message   telegram.Message
				}
			}
			post("/getUpdatesHistory", object{}, &history)
			for _, entry := range history.Result {
				if entry.Message.Chat == 1 && strings.Contains(entry.Message.Text, substring) {
					foundMessage, foundMessage.ID = entry.Message, entry.MessageID
				}
			}
			return foundMessage.ID != 0
		})
		return foundMessage
	}

	blockedScript, releaseScript := blockUntilReleased(defaultScript)
	env.model.SetScript(blockedScript)
	env.startDaemon()
	post("/sendMessage", object{"chat": chat, "text": "/task " + env.repo + " The total is wrong"}, nil)
	progressMessage := awaitMessage("the agent is working")
	releaseScript()
	firstProposal := awaitMessage("Add the prices.")
	require.Equal(t, progressMessage.ID, awaitMessage("\ndone").ID)
	post("/sendMessage",
		object{
			"chat": chat, "text": "Mind negative prices.", "reply_to_message": object{"message_id": firstProposal.ID},
		}, nil)
	post("/sendCallback",
		object{"message": object{"chat": chat}, "data": awaitMessage("Revised proposal").FindButtonData("Approve")},
		nil)
	require.Contains(t, awaitMessage("✅").Text, env.listPulls()[0].HTMLURL)
	env.requireCommentKinds(1, "proposal relay proposal relay pr_ready")
}
