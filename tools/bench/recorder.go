package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// requestRecorder is a proxy in front of Gitea. Samovar, the baseline and the recipe all use it, so that requests are
// counted and timed in one way, and nothing has to poll the server for completion.
type requestRecorder struct {
	*httptest.Server
	mu  sync.Mutex
	log []exchange
}

// exchange is a request to Gitea, or with the method "MODEL" one to the model.
type exchange struct {
	method, path       string
	status             int
	startedAt, endedAt time.Time
}

func newRequestRecorder(target string) *requestRecorder {
	t := &requestRecorder{}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(target)))
	proxy.Transport, proxy.ErrorLog = &http.Transport{MaxIdleConnsPerHost: 32}, log.New(io.Discard, "", 0)
	t.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e, recordingProxy := exchange{method: r.Method, path: r.URL.Path, startedAt: time.Now()}, *proxy
		recordingProxy.ModifyResponse = func(resp *http.Response) error { e.status = resp.StatusCode; return nil }
		recordingProxy.ServeHTTP(w, r)
		t.recordExchange(e)
	}))
	return t
}

func (t *requestRecorder) recordExchange(e exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e.endedAt = time.Now()
	t.log = append(t.log, e)
}

type exchangeFilter func(exchange) bool

func isModelRequest(e exchange) bool { return e.method == "MODEL" }

func isForgeRequest(e exchange) bool { return !isModelRequest(e) }

// matchCreation matches the successful creation of comments, pulls or reviews.
func matchCreation(description string) exchangeFilter {
	return func(e exchange) bool {
		return e.method == http.MethodPost && strings.HasSuffix(e.path, "/"+description) && e.status/100 == 2
	}
}

// listSince returns the matching exchanges that began at or after start, in the order of their completion.
func (t *requestRecorder) listSince(start time.Time, matches exchangeFilter) []exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	var foundExchanges []exchange
	firstIndex, _ := slices.BinarySearchFunc(t.log, start,
		func(e exchange, m time.Time) int { return e.endedAt.Compare(m) })
	for _, e := range t.log[firstIndex:] {
		if !e.startedAt.Before(start) && matches(e) {
			foundExchanges = append(foundExchanges, e)
		}
	}
	return foundExchanges
}

// waitForExchange returns the time from start until the nth matching exchange ended.
func (b *bench) waitForExchange(d *daemon, start time.Time, n int, matches exchangeFilter) time.Duration {
	var foundExchanges []exchange
	b.waitUntil(d, fmt.Sprint(n, " requests"), func() bool {
		foundExchanges = b.recorder.listSince(start, matches)
		return len(foundExchanges) >= n
	})
	return foundExchanges[n-1].endedAt.Sub(start)
}

func (b *bench) printTrace(title string, start time.Time) {
	if !b.trace {
		return
	}
	fmt.Fprintln(os.Stderr, "--", title)
	for _, e := range b.recorder.listSince(start, func(exchange) bool { return true }) {
		fmt.Fprintf(os.Stderr, "%6d to %6d ms  %s %s\n", e.startedAt.Sub(start).Milliseconds(),
			e.endedAt.Sub(start).Milliseconds(), e.method, e.path)
	}
}
