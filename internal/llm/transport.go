package llm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tmaxmax/go-sse"
)

const (
	maxReplyBytes = 64 << 20
	// idleTimeout is long because a model on a CPU sends nothing while it reads the prompt.
	idleTimeout = 15 * time.Minute
	// minBilledRequestDuration is the time after which a request that gets no response is assumed to have reached the
	// model.
	minBilledRequestDuration = 30 * time.Second
)

var (
	errNotAReply  = errors.New("not a model's reply")
	errIncomplete = errors.New("the reply broke off")
)

// gatewayFailureStatuses are those with which a gateway reports a timeout or a lost connection to the model.
// 520 and 524 are Cloudflare's.
var gatewayFailureStatuses = []int{408, 500, 502, 504, 520, 524}

// RawResponse is a response body as the server sent it.
type RawResponse struct {
	ContentType string
	Body        []byte
	// accepted says that the server began to process the request, whether or not it finished.
	accepted bool
}

// send makes one HTTP request. If the response breaks off, it returns the part that arrived with the error.
func (c *Client) send(ctx context.Context, method, path string, header http.Header, body []byte) (RawResponse, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idleTimer := time.AfterFunc(idleTimeout, func() {
		cancel(&Error{Kind: ErrUnavailable, Message: "no data for " + idleTimeout.String()})
	})
	defer idleTimer.Stop()
	wrapError := func(err error) error {
		return cmp.Or[error](context.Cause(ctx), &Error{
			Kind: ErrUnavailable, Message: c.sanitizeMessage(err.Error()),
			Fix: "check model.base_url and that the server is running",
		})
	}

	var sentAt atomic.Pointer[time.Time]
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sentAt.Store(new(time.Now())) }}
	wasPendingLong := func() bool {
		return sentAt.Load() != nil && time.Since(*sentAt.Load()) >= minBilledRequestDuration
	}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), method, c.baseURL+path,
		bytes.NewReader(body))
	if err != nil {
		return RawResponse{}, &Error{Kind: ErrSettings, Message: err.Error(), Fix: "check model.base_url"}
	}
	maps.Copy(request.Header, header)
	c.setHeaders(request.Header)
	// A redirect would carry the key to another host.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return RawResponse{accepted: wasPendingLong()}, wrapError(err)
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(idleTimeoutReader{response.Body, idleTimer}, maxReplyBytes))
	if status := response.StatusCode; status != http.StatusOK {
		isAccepted := slices.Contains(gatewayFailureStatuses, status) && wasPendingLong()
		return RawResponse{accepted: isAccepted}, c.classifyError(status, response.Header, string(data))
	}
	raw := RawResponse{ContentType: response.Header.Get("Content-Type"), Body: data, accepted: true}
	if err != nil {
		return raw, wrapError(err)
	}
	return raw, nil
}

func (c *Client) setHeaders(header http.Header) {
	header.Set("Content-Type", "application/json")
	if c.api == APIMessages {
		header.Set("Anthropic-Version", "2023-06-01")
	}
	switch key := c.settings.APIKey; {
	case key != "" && c.api == APIMessages:
		header.Set("X-Api-Key", key)
	case key != "":
		header.Set("Authorization", "Bearer "+key)
	case c.IsSubscription():
		header.Set("Authorization", "Bearer "+c.settings.OAuthToken)
	}
	for name, value := range c.settings.Headers {
		if existingValue := header.Get(name); existingValue != "" && strings.EqualFold(name, "Anthropic-Beta") {
			value = existingValue + "," + value // Claude Code's request depends on its own betas.
		}
		header.Set(name, value)
	}
}

// idleTimeoutReader restarts timer on every read.
type idleTimeoutReader struct {
	io.Reader
	timer *time.Timer
}

func (r idleTimeoutReader) Read(p []byte) (int, error) {
	r.timer.Reset(idleTimeout)
	return r.Reader.Read(p)
}

// IsStream reports whether the body is server-sent events. Some servers ignore "stream".
func (r RawResponse) IsStream() bool {
	return strings.HasPrefix(r.ContentType, "text/event-stream")
}

// readEvents yields the server-sent events up to the first malformed one.
func (r RawResponse) readEvents() iter.Seq[sse.Event] {
	return func(yield func(sse.Event) bool) {
		// The added line ends a last event that lacks its blank line.
		body := io.MultiReader(bytes.NewReader(r.Body), strings.NewReader("\n\n"))
		for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: maxReplyBytes}) {
			if err != nil || !yield(event) {
				return
			}
		}
	}
}
