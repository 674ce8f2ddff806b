// Package forge is a small typed client for the API of Gitea and Forgejo.
//
// A repository is always "owner/name". Reads are retried; writes never are, because a write whose response was lost may
// have happened. Redirects are not followed, and the token is sent to no URL that the server reports.
package forge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	maxResponseBytes = 64 << 20
	maxErrorBytes    = 8 << 10
	// maxRetryAfter is the longest Retry-After that a call waits for. A longer one is returned to the caller.
	maxRetryAfter = 30 * time.Second
)

// Reader makes the read-only API calls to one server as one account. It is safe for concurrent use.
type Reader struct {
	// TokenSetting, if set before use, is the config key of the token, for error messages.
	TokenSetting string

	baseURL string
	token   string
	http    *retryablehttp.Client
	// hasUnpagedTimelines is set once the server has sent a timeline unpaged.
	hasUnpagedTimelines atomic.Bool
	// clockSkew holds a time.Duration. rateLimitedUntil is the end of the server's last Retry-After.
	clockSkew        atomic.Int64
	rateLimitedUntil atomic.Pointer[time.Time]
}

// NewReader returns a Reader for the server at baseURL, which may have a sub-path.
func NewReader(baseURL, token string) *Reader {
	h := retryablehttp.NewClient()
	h.Logger = nil
	h.RetryMax = 3
	h.RetryWaitMin = 200 * time.Millisecond
	h.ErrorHandler = retryablehttp.PassthroughErrorHandler
	h.HTTPClient.Timeout = 2 * time.Minute
	h.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	transport := h.HTTPClient.Transport.(*http.Transport)
	transport.MaxIdleConnsPerHost = 32
	transport.ResponseHeaderTimeout = 30 * time.Second
	c := &Reader{baseURL: strings.TrimRight(baseURL, "/"), token: token, http: h}
	h.CheckRetry = c.shouldRetry
	return c
}

// URL is the server's address as configured, without a trailing slash.
func (c *Reader) URL() string { return c.baseURL }

func (c *Reader) shouldRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	c.recordRateLimit(resp)
	if resp != nil && parseRetryAfter(resp) > maxRetryAfter {
		return false, nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
}

func parseRetryAfter(resp *http.Response) time.Duration {
	return min(retryablehttp.DefaultBackoff(0, 0, 0, resp), maxRateLimitWait)
}

// request is one HTTP call. Its path is relative to the server's address.
type request struct {
	method, path string
	query        url.Values
	contentType  string
	body         []byte
	// maxBytes, if set, replaces maxResponseBytes.
	maxBytes int64
}

// String names the call in errors.
func (r request) String() string { return r.method + " " + strings.TrimPrefix(r.path, apiRoot) }

const apiRoot = "/api/v1"

// send makes the call with the token, and returns the response whatever its status.
func (c *Reader) send(ctx context.Context, r request) (*http.Response, error) {
	target := c.baseURL + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	header := http.Header{"Authorization": {"token " + c.token}}
	if r.contentType != "" {
		header.Set("Content-Type", r.contentType)
	}
	if err := c.waitForRateLimit(ctx, r); err != nil {
		return nil, err
	}
	sentAt := time.Now()
	resp, err := c.roundTrip(ctx, r, target, header)
	if err == nil {
		c.recordClockSkew(sentAt, resp)
	}
	return resp, err
}

func (c *Reader) roundTrip(ctx context.Context, r request, target string, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, c.newTransportError(ctx, r, err)
	}
	req.Header = header
	req.Header.Set("User-Agent", "Samovar")
	var resp *http.Response
	if r.method == http.MethodGet {
		resp, err = c.http.Do(&retryablehttp.Request{Request: req})
	} else {
		resp, err = c.http.HTTPClient.Do(req)
		c.recordRateLimit(resp)
	}
	if err != nil {
		if resp != nil {
			_ = resp.Body.Close()
		}
		return nil, c.newTransportError(ctx, r, err)
	}
	return resp, nil
}

// readBody closes resp and returns its body, or an error if its status is no success or it exceeds maxBytes.
func (c *Reader) readBody(ctx context.Context, r request, resp *http.Response, maxBytes int64) ([]byte, error) {
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices || isHTML(resp) {
		return nil, c.newStatusError(r, resp)
	}
	if resp.ContentLength > maxBytes {
		return nil, newTooLargeError(r, maxBytes)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBytes+1))
	if err != nil {
		return nil, c.newTransportError(ctx, r, err)
	}
	if int64(len(body)) > maxBytes {
		return nil, newTooLargeError(r, maxBytes)
	}
	return body, nil
}

// requestJSON makes the call and decodes the JSON response into out, unless out is nil.
func (c *Reader) requestJSON(ctx context.Context, r request, out any) (http.Header, error) {
	resp, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	body, err := c.readBody(ctx, r, resp, cmp.Or(r.maxBytes, maxResponseBytes))
	if err != nil {
		return nil, err
	}
	if out != nil && json.Unmarshal(body, out) != nil {
		return nil, c.newNonAPIError(r, resp.StatusCode)
	}
	return resp.Header, nil
}

func (c *Reader) get[T any](ctx context.Context, path string, query url.Values) (T, error) {
	var out T
	_, err := c.requestJSON(ctx, request{method: http.MethodGet, path: path, query: query}, &out)
	return out, err
}

type object = map[string]any

// buildRepoPath is the API path of something in a repository. Each part is one escaped segment.
func buildRepoPath(repo string, parts ...any) string {
	return apiRoot + "/repos" + buildWebPath(repo) + joinSegments(parts...)
}

func buildWebPath(repo string) string {
	owner, name, _ := strings.Cut(repo, "/")
	return joinSegments(owner, name)
}

func joinSegments(parts ...any) string {
	var path strings.Builder
	for _, rawSegment := range parts {
		segment := url.PathEscape(fmt.Sprint(rawSegment))
		if segment == "." || segment == ".." {
			segment = strings.Repeat("%2E", len(segment))
		}
		path.WriteString("/" + segment)
	}
	return path.String()
}

// parseTotalCount returns the length of the whole list that a response is a page of, or -1.
func parseTotalCount(header http.Header) int {
	total, err := strconv.Atoi(header.Get("X-Total-Count"))
	if err != nil {
		return -1
	}
	return total
}
