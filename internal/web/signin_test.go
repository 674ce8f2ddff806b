package web

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/store"
)

func TestPages_RequireSignIn(t *testing.T) {
	f := newFixture(t)
	f.saveSession(store.Session{ID: "s", Ref: newRef(1), Title: "Private title"})
	requireSignedOut := func() {
		t.Helper()
		for _, path := range []string{
			"/", "/threads/person", "/sessions", "/sessions/s", "/sessions/s/patch", "/sessions/s/steps/0",
			"/sessions/s/images/0", "/backlog", "/spend", "/health",
		} {
			require.Contains(t, f.getPage(401, path), "samovar dashboard")
		}
		f.sendRequest(401, "POST", "/sessions/s/cancel", "")
	}
	requireSignedOut()

	expiredKind := store.LinkToken
	expiredKind.TTL = -time.Second
	expiredToken, err := f.store.IssueToken(t.Context(), expiredKind)
	require.NoError(t, err)
	for _, token := range []string{"", "mistyped", expiredToken} {
		require.Contains(t, f.getPage(401, "/sign-in?token="+token), "Sign-in link expired")
	}
	requireSignedOut()

	page, header := f.signIn().sendRequest(200, "GET", "/sessions", "")
	require.Contains(t, page, "Private title")
	require.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'")
	require.Equal(t, "no-store", header.Get("Cache-Control"))
	f.getPage(200, "/sign-in?token="+expiredToken)
	f.getPage(200, f.findSubmatch(page, `<script src="([^"]+)"`))

	// Signing out revokes the browser token, in addition to deleting the cookie.
	address, err := url.Parse(f.url)
	require.NoError(t, err)
	cookies := f.client.Jar.Cookies(address)
	f.sendRequest(401, "POST", "/sign-out", "token="+f.findSubmatch(page, `name="token" value="(\w+)"`))
	f.client.Jar.SetCookies(address, cookies)
	requireSignedOut()

	f.signIn()
	require.NoError(t, f.store.RevokeAllTokens(t.Context()))
	requireSignedOut()
}

func TestForms_RequireCSRFTokenAndSameOrigin(t *testing.T) {
	f := newFixture(t).signIn()
	f.saveSession(store.Session{ID: "s", Ref: newRef(1)})
	form := "token=" + f.findSubmatch(f.getPage(200, "/sessions/s"), `name="token" value="(\w+)"`)

	f.sendRequest(403, "POST", "/sessions/s/cancel", "")
	f.sendRequest(403, "POST", "/sessions/s/cancel", "token=stale")
	f.sendRequest(403, "POST", "/sessions/s/cancel", form, "Sec-Fetch-Site", "same-site")
	f.sendRequest(403, "POST", "/sessions/s/cancel", form, "Origin", "https://forge.invalid")
	f.getPage(404, "/sessions/s/cancel?"+form)
	require.NotContains(t, f.getPage(200, "/sessions/s"), "Cancelling")

	page, _ := f.sendRequest(200, "POST", "/sessions/s/cancel", form, "Sec-Fetch-Site", "same-origin")
	require.Contains(t, page, "Cancelling")
	page, _ = f.sendRequest(503, "POST", "/sessions/s/retry", form)
	require.Contains(t, page, "still starting")
}
