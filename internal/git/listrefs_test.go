//go:build !unit

package git

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFetch_SendsOneRequestIfUpToDate(t *testing.T) {
	remote, _ := serveRepository(t)
	source, mirror, ctx := newMirror(t), newMirror(t), t.Context()
	firstCommit := createTestCommit(t, source, "", map[string]string{"a": "1"})
	secondCommit := createTestCommit(t, source, firstCommit, map[string]string{"a": "2"})
	require.NoError(t, source.Push(ctx, remote, firstCommit, "main", ""))
	require.NoError(t, source.Push(ctx, remote, secondCommit, "main2", ""))

	origin, err := url.Parse(strings.TrimSuffix(remote.URL, "/shop.git"))
	require.NoError(t, err)
	var requests atomic.Int32
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		requests.Add(1)
		httputil.NewSingleHostReverseProxy(origin).ServeHTTP(w, req)
	}))
	defer counter.Close()
	fetchAndCount := func(expected string) int32 {
		t.Helper()
		requests.Store(0)
		actual, err := mirror.Fetch(ctx, Remote{URL: counter.URL + "/shop.git", Token: testToken}, "refs/heads/main",
			"refs/heads/none*")
		require.NoError(t, err)
		require.Equal(t, map[string]string{"refs/heads/main": expected}, actual)
		require.True(t, mirror.HasObject(ctx, expected))
		return requests.Load()
	}
	require.Greater(t, fetchAndCount(firstCommit), int32(1))
	previousFetchAt := mirror.LastFetch()
	require.EqualValues(t, 1, fetchAndCount(firstCommit))
	require.True(t, mirror.LastFetch().After(previousFetchAt))

	require.NoError(t, mirror.Purge(ctx, time.Now()))
	require.Greater(t, fetchAndCount(firstCommit), int32(1))
	thirdCommit := createTestCommit(t, source, firstCommit, map[string]string{"a": "3"})
	require.NoError(t, source.Push(ctx, remote, thirdCommit, "main", firstCommit))
	require.Greater(t, fetchAndCount(thirdCommit), int32(1))
}

func FuzzParseRefListing(f *testing.F) {
	line := formatPktLine(strings.Repeat("a", 40) + " refs/heads/main")
	for _, seed := range []string{line + "0000", line, "0000", "", "0004", "<html>", formatPktLine("ERR no") + "0000"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, response string) {
		tips, err := parseRefListing(response)
		if err != nil {
			return
		}
		require.True(t, strings.HasSuffix(response, "0000"), "a truncated listing was accepted")
		for ref, id := range tips {
			require.Len(t, id, 40)
			require.Contains(t, response, ref)
		}
	})
}
