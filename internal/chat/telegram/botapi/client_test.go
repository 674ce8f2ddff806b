package botapi

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/telegram"
)

// The clock in this test is synctest's, so the times are exact.
func TestRateLimiter_SpacesMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newRateLimiter()
		measureDuration := func(messages int, chat func(int) int64) time.Duration {
			startedAt := time.Now()
			for i := range messages {
				require.NoError(t, limiter.wait(t.Context(), chat(i)))
			}
			return time.Since(startedAt)
		}
		require.Equal(t, 10*time.Second,
			measureDuration(chatBurst+10, func(int) int64 { return -1 }).Round(time.Millisecond))
		require.GreaterOrEqual(t, measureDuration(60, func(i int) int64 { return int64(i) }), 2*time.Second)
		limiter.pause(time.Minute)
		require.Equal(t, time.Minute, measureDuration(1, func(int) int64 { return -2 }))
	})
}

func TestClient_PausesAllChatsAfter429(t *testing.T) {
	server := telegram.Start()
	defer server.Close()
	server.SetFault(func(string) *telegram.Fault { return &telegram.Fault{Code: 429, RetryAfter: 3600} })
	c := New(server.URL, telegram.Token)
	_, err := c.SendMessage(t.Context(), 1, Content{Text: "text"})
	var apiErr *Error
	require.ErrorAs(t, err, &apiErr)
	require.Equal(t, time.Hour, apiErr.GetRetryAfter())
	require.False(t, IsPermanent(err))
	require.Greater(t, c.limiter.getRemainingPause(), 30*time.Minute)
}

func TestClient_ErrorsNameFixAndHideToken(t *testing.T) {
	const token = "1:wrong-secret"
	server := telegram.Start()
	defer server.Close()
	otherServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, server.URL+r.URL.Path, http.StatusTemporaryRedirect)
	}))
	defer otherServer.Close()
	droppingServer := httptest.NewServer(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer droppingServer.Close()
	for url, expected := range map[string]string{
		server.URL: "check telegram.token", otherServer.URL: "check telegram.api_url",
		droppingServer.URL: "cannot reach Telegram",
	} {
		_, err := New(url, token).GetUpdates(t.Context(), 0)
		require.ErrorContains(t, err, expected)
		require.NotContains(t, err.Error(), token)
	}
}
