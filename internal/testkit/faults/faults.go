// Package faults is a proxy that injects errors, delays and lost responses in front of a real server.
package faults

import (
	"bytes"
	"context"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"
)

// A Fault answers one call. It is called concurrently.
type Fault func(*Call)

// Call is a request that the server has not yet seen.
type Call struct {
	*http.Request
	Content []byte

	client  http.ResponseWriter
	forward http.Handler
}

// Forward has the server answer the call, whether or not its client is still there.
func (c *Call) Forward() *httptest.ResponseRecorder { return c.ForwardUntil(context.Background()) }

// ForwardUntil is Forward, but disconnects from the server when ctx ends.
func (c *Call) ForwardUntil(ctx context.Context) *httptest.ResponseRecorder {
	// Without a context that can end, the reverse proxy would ask the recorder for one.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := c.Clone(ctx)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(c.Content)), int64(len(c.Content)), nil
	response := httptest.NewRecorder()
	c.forward.ServeHTTP(response, r)
	return response
}

// Reply sends response to the client.
func (c *Call) Reply(response *httptest.ResponseRecorder) {
	maps.Copy(c.client.Header(), response.Header())
	c.client.WriteHeader(response.Code)
	_, _ = c.client.Write(response.Body.Bytes())
}

// PassThrough is no fault.
func PassThrough(c *Call) { c.Reply(c.ForwardUntil(c.Context())) }

// DropConnection closes the connection without a response. It does not return.
func DropConnection(*Call) { panic(http.ErrAbortHandler) }

// DropResponse forwards the call, and closes the connection.
func DropResponse(c *Call) {
	c.Forward()
	DropConnection(c)
}

// TruncateResponse forwards the call, and closes the connection halfway through the response.
func TruncateResponse(c *Call) {
	response := c.Forward()
	response.Header().Set("Content-Length", strconv.Itoa(response.Body.Len()))
	response.Body.Truncate(response.Body.Len() / 2)
	c.Reply(response)
	_ = http.NewResponseController(c.client).Flush()
	DropConnection(c)
}

// RespondWithPage answers with a proxy's own HTML page. The client has all of it when the fault returns.
func RespondWithPage(status int) Fault {
	const page = "<!DOCTYPE html><html><body><h1>Back soon</h1></body></html>\n"
	return func(c *Call) {
		c.client.Header().Set("Content-Type", "text/html")
		c.client.Header().Set("Content-Length", strconv.Itoa(len(page)))
		// The client's next request must not wait behind the rest of this fault.
		c.client.Header().Set("Connection", "close")
		c.client.WriteHeader(status)
		_, _ = io.WriteString(c.client, page)
		_ = http.NewResponseController(c.client).Flush()
	}
}

// RateLimit responds with 429 and Retry-After.
func RateLimit(seconds int) Fault {
	return func(c *Call) {
		c.client.Header().Set("Retry-After", strconv.Itoa(seconds))
		RespondWithPage(http.StatusTooManyRequests)(c)
	}
}

// DelayRequest passes the call on after a delay.
func DelayRequest(delay time.Duration) Fault {
	return func(c *Call) {
		time.Sleep(delay)
		PassThrough(c)
	}
}

// ForwardAfterTimeout responds with a timeout at once, and forwards the call after wait has returned.
func ForwardAfterTimeout(waitForTimeout func()) Fault {
	return func(c *Call) {
		RespondWithPage(http.StatusGatewayTimeout)(c)
		waitForTimeout()
		c.Forward()
	}
}

// Proxy stands in front of one server.
type Proxy struct {
	URL string

	server *httptest.Server
	fault  atomic.Pointer[Fault]
	calls  atomic.Int64
}

// Start starts a proxy, on a loopback port, that passes everything to the server at target.
func Start(target string) (*Proxy, error) {
	address, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	reverseProxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(address) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	p := &Proxy{}
	p.SetFault(PassThrough)
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.calls.Add(1)
		if content, err := io.ReadAll(r.Body); err == nil {
			(*p.fault.Load())(&Call{Request: r, Content: content, client: w, forward: reverseProxy})
		}
	}))
	p.URL = p.server.URL
	return p, nil
}

// SetFault chooses what answers the calls from now on.
func (p *Proxy) SetFault(fault Fault) { p.fault.Store(&fault) }

// CallCount counts the calls so far.
func (p *Proxy) CallCount() int64 { return p.calls.Load() }

// Close stops the proxy, and waits for the faults in progress.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}
