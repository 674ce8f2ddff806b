// Package proxy is the only network access of a sandbox. EgressProxy forwards to the hosts that the sandbox may reach,
// and the model proxy lets an agent's CLI call the model without holding the key.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxRefusedHosts bounds the list of refused hosts, whose names the sandbox chooses.
const maxRefusedHosts = 50

// EgressProxy is an HTTP and CONNECT proxy for one sandbox.
type EgressProxy struct {
	// Public allows every public address, besides AllowHosts.
	Public bool
	// AllowHosts holds names, addresses and *.suffix patterns, each with an optional
	// port. A listed host is reached whatever its address.
	AllowHosts []string
	// OnRefuse, if set, is called once for each refused host.
	OnRefuse func(host string)

	mu           sync.Mutex
	refusedHosts []string
}

// Serve starts the proxy on listener, until ctx ends. It returns the environment variables that make programs use it.
func (e *EgressProxy) Serve(ctx context.Context, listener net.Listener) (env []string) {
	router := newEgressRouter(e.Public, e.AllowHosts)
	noProxy := "localhost,127.0.0.1,::1"
	if ports, ok := listener.(sandboxPorts); ok && !router.forwardLoopback(ctx, ports) {
		router.sandboxLoopback, noProxy = ports, ""
	}
	transport := router.newTransport()
	forwardingProxy := &httputil.ReverseProxy{
		// even one that Go cannot parse
		Rewrite:       func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { e.writeError(w, err) },
	}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          forwardingProxy.ErrorLog,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			switch {
			case req.Method == http.MethodConnect:
				e.serveConnect(ctx, w, req.URL.Host, router)
			case req.URL.Scheme == "http" || req.URL.Scheme == "https":
				forwardingProxy.ServeHTTP(w, req)
			default:
				http.Error(w, "This is the sandbox's proxy: it takes CONNECT and absolute http URLs.",
					http.StatusBadRequest)
			}
		}),
	}
	cancelClose := context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		_ = server.Serve(listener) // ends with the context or the sandbox
		cancelClose()
		_ = server.Close()
		transport.CloseIdleConnections()
	}()

	proxy := "http://" + listener.Addr().String()
	for _, kv := range [][2]string{{"HTTP_PROXY", proxy}, {"HTTPS_PROXY", proxy}, {"NO_PROXY", noProxy}} {
		env = append(env, kv[0]+"="+kv[1], strings.ToLower(kv[0])+"="+kv[1])
	}
	return env
}

// ListRefusedHosts returns the refused hosts, in the syntax of sandbox.allow_hosts.
func (e *EgressProxy) ListRefusedHosts() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.refusedHosts)
}

func (e *EgressProxy) serveConnect(ctx context.Context, w http.ResponseWriter, address string, r *egressRouter) {
	remoteConn, err := r.dialTunnel(ctx, address)
	if err != nil {
		e.writeError(w, err)
		return
	}
	client, clientBuffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = remoteConn.Close()
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	splice(ctx, bufferedConn{client, clientBuffer}, remoteConn)
}

// writeError hides the text of an unknown error, which may contain the URL of the upstream proxy.
func (e *EgressProxy) writeError(w http.ResponseWriter, err error) {
	var refusal refusedHostError
	switch {
	case errors.As(err, &refusal):
		e.recordRefusal(string(refusal))
		http.Error(w, refusal.Error(), http.StatusForbidden)
	case errors.Is(err, errInvalidHost):
		http.Error(w, errInvalidHost.Error(), http.StatusBadRequest)
	default:
		http.Error(w, "The sandbox's proxy could not reach the host.", http.StatusBadGateway)
	}
}

func (e *EgressProxy) recordRefusal(host string) {
	e.mu.Lock()
	isNew := len(e.refusedHosts) < maxRefusedHosts && !slices.Contains(e.refusedHosts, host)
	if isNew {
		e.refusedHosts = append(e.refusedHosts, host)
	}
	e.mu.Unlock()
	if isNew && e.OnRefuse != nil {
		e.OnRefuse(host)
	}
}

// bufferedConn is a connection of which some input has been read ahead.
type bufferedConn struct {
	net.Conn
	input io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.input.Read(p) }

func (c bufferedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(c net.Conn) error {
	if halfCloser, ok := c.(interface{ CloseWrite() error }); ok {
		return halfCloser.CloseWrite()
	}
	return c.Close()
}

// splice copies in both directions until both reach EOF, one fails, or ctx ends.
func splice(ctx context.Context, a, b net.Conn) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	var copies sync.WaitGroup
	for _, direction := range [][2]net.Conn{{a, b}, {b, a}} {
		copies.Go(func() {
			if _, err := io.Copy(direction[0], direction[1]); err != nil || closeWrite(direction[0]) != nil {
				closeBoth()
			}
		})
	}
	copies.Wait()
}
