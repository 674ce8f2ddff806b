//go:build !unit

package forge_test

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
)

// proxiedClient is the bot's client behind a proxy that handles the first requests itself.
type proxiedClient struct {
	*gitea.Client
	requests, connections atomic.Int32
}

func newProxiedClient(t *testing.T, faults int32, fault http.HandlerFunc) *proxiedClient {
	f, reverseProxy := &proxiedClient{}, httputil.NewSingleHostReverseProxy(must(url.Parse(server.URL)))
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.requests.Add(1) <= faults {
			fault(w, r)
		} else {
			reverseProxy.ServeHTTP(w, r)
		}
	}))
	proxy.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.connections.Add(1)
		}
	}
	proxy.Start()
	t.Cleanup(proxy.Close)
	f.Client = gitea.NewClient(proxy.URL, server.Bot.Token)
	return f
}

func respondWith(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func abortConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

const htmlPage = "<html>\n<body>Sign in to the network</body></html>"

func TestClient_RetriesReadsButNotWrites(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]http.HandlerFunc{
		"502": respondWith(502, htmlPage), "429": respondWith(429, ""), "no response": abortConnection,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, "bot", must(newProxiedClient(t, 2, fault).GetCurrentUser(t.Context())).Login)

			writer := newProxiedClient(t, 1, fault)
			_, err := writer.CreateComment(t.Context(), "a/b", 1, "once")
			require.True(t, forge.IsTransient(err), err)
			require.EqualValues(t, 1, writer.requests.Load())
		})
	}
}

func TestReader_BoundsRetries(t *testing.T) {
	t.Parallel()
	unavailableClient := newProxiedClient(t, 100, respondWith(503, "", "Retry-After", "0"))
	_, err := unavailableClient.GetCurrentUser(t.Context())
	require.True(t, forge.IsTransient(err), err)
	require.EqualValues(t, 4, unavailableClient.requests.Load())

	longLimited := newProxiedClient(t, 1, respondWith(429, "", "Retry-After", "3600"))
	_, err = longLimited.GetCurrentUser(t.Context())
	var e *forge.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, time.Hour, e.RetryAfter)

	busy := newProxiedClient(t, 1, respondWith(429, "", "Retry-After", "20"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err = busy.GetCurrentUser(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded, "it waits for Retry-After until the context expires")
}

func TestClient_TreatsProxyResponseAsTransient(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"200 page": respondWith(200, htmlPage), "401 page": respondWith(401, htmlPage),
		"403 page": respondWith(403, htmlPage), "404 page": respondWith(404, htmlPage),
		"404 text": respondWith(404, "404 page not found"), "empty": respondWith(200, ""),
		"half":    respondWith(200, `{"id":`, "Content-Length", "99"),
		"sign-in": respondWith(302, "", "Location", "/sso?next=/api/v1/repos/c/d"),
	} {
		client := newProxiedClient(t, 1, fault)
		_, err := client.GetIssue(t.Context(), "a/b", 1)
		require.True(t, forge.IsTransient(err), "%s: %v", name, err)
		require.NotContains(t, err.Error(), "\n")
		require.EqualValues(t, 1, client.requests.Load())
	}
	err := newProxiedClient(t, 1, respondWith(200, htmlPage)).AddReaction(t.Context(), "a/b", 1, "eyes")
	require.True(t, forge.IsTransient(err), "a write: %v", err)

	_, err = newProxiedClient(t, 1, respondWith(308, "", "Location", "https://forge.example.com/git/api/v1/user")).
		GetCurrentUser(t.Context())
	require.ErrorContains(t, err, "redirects to https://forge.example.com/git: set forge.url")
}

func TestReader_ExplainsUntrustedCertificate(t *testing.T) {
	selfSigned := httptest.NewUnstartedServer(http.NotFoundHandler())
	selfSigned.Config.ErrorLog = log.New(io.Discard, "", 0)
	selfSigned.StartTLS()
	defer selfSigned.Close()
	_, err := gitea.NewClient(selfSigned.URL, "token").GetVersion(t.Context())
	require.ErrorContains(t, err, "SSL_CERT_FILE")
}

func TestReader_ReusesConnections(t *testing.T) {
	client := newProxiedClient(t, 0, nil)
	for range 5 {
		must(client.GetCurrentUser(t.Context()))
		_, err := client.GetUser(t.Context(), "nobody")
		require.True(t, forge.IsNotFound(err), err)
	}
	require.EqualValues(t, 1, client.connections.Load())
}

func TestDownloadAttachment_FollowsStorageRedirectWithoutToken(t *testing.T) {
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush() // so that no Content-Length is sent
		_, _ = io.WriteString(w, "file"+r.Header.Get("Authorization"))
	}))
	defer storage.Close()
	download := func(location string, maxBytes int64) (string, error) {
		data, err := newProxiedClient(t, 1, respondWith(303, "", "Location", storage.URL+location)).
			DownloadAttachment(t.Context(), "a/b", "12ab", maxBytes)
		return string(data), err
	}
	require.Equal(t, "file", must(download("/bucket/attachments/1/2/12ab?signature=s", 100)))
	_, err := download("/bucket/attachments/1/2/12ab", 3)
	require.True(t, forge.IsTooLarge(err), err)
	_, err = download("/user/login?redirect_to=/12ab", 100)
	require.True(t, forge.IsAuth(err), err)
}

func TestError_RedactsToken(t *testing.T) {
	_, err := newProxiedClient(t, 1, respondWith(400,
		`{"message":"`+strings.Repeat("x", 280)+server.Bot.Token+`\nmore"}`)).GetCurrentUser(t.Context())
	require.ErrorContains(t, err, "[token] more")
}

func TestReader_AppliesRateLimitToAllCalls(t *testing.T) {
	limitedClient := newProxiedClient(t, 1, respondWith(429, "", "Retry-After", "600"))
	for range 3 {
		_, err := limitedClient.GetCurrentUser(t.Context())
		require.True(t, forge.IsTransient(err), err)
	}
	require.EqualValues(t, 1, limitedClient.requests.Load())
}
