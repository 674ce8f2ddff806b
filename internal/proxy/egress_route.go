package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
	"golang.org/x/net/publicsuffix"
)

const dialTimeout = 30 * time.Second

// sandboxPorts is a listener that can also listen and dial on its sandbox's loopback interface.
type sandboxPorts interface {
	ListenAt(ctx context.Context, address string) (net.Listener, error)
	DialInside(ctx context.Context, address string) (net.Conn, error)
}

// egressRouter makes the connections that the policy permits.
type egressRouter struct {
	egressPolicy
	selectUpstream  func(*url.URL) (*url.URL, error) // selects the daemon's own proxy
	sandboxLoopback sandboxPorts                     // set if the sandbox sends its loopback traffic here
}

func newEgressRouter(allowsPublic bool, allowHosts []string) *egressRouter {
	r := &egressRouter{allowPublic: allowsPublic, selectUpstream: httpproxy.FromEnvironment().ProxyFunc()}
	for _, entry := range allowHosts {
		r.allowed = append(r.allowed, splitEndpoint(strings.TrimSpace(entry)))
	}
	return r
}

// forwardLoopback also listens on each allowed loopback port in the sandbox, because many programs bypass a proxy for
// loopback. It reports whether it did so for every such entry.
func (r *egressRouter) forwardLoopback(ctx context.Context, ports sandboxPorts) (allForwarded bool) {
	allForwarded = true
	openedAddresses := map[string]bool{}
	for _, allowedEndpoint := range r.allowed {
		address := strings.Replace(allowedEndpoint.address(), "localhost", "127.0.0.1", 1)
		if !allowedEndpoint.isLoopback() || openedAddresses[address] {
			continue
		}
		if allowedEndpoint.port == "" {
			allForwarded = false
			continue
		}
		l, err := ports.ListenAt(ctx, address)
		if err != nil {
			allForwarded = false
			continue
		}
		openedAddresses[address] = true
		go r.forwardPort(ctx, l, allowedEndpoint)
	}
	return allForwarded
}

func (r *egressRouter) forwardPort(ctx context.Context, l net.Listener, target endpoint) {
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			remoteConn, err := r.dialFromHost(ctx, target)
			if err != nil {
				_ = client.Close()
				return
			}
			splice(ctx, client, remoteConn)
		}()
	}
}

// dialTunnel opens a tunnel to address, which the sandbox requested.
func (r *egressRouter) dialTunnel(ctx context.Context, address string) (net.Conn, error) {
	target, proxyURL, err := r.selectRoute(ctx, "https", address)
	if err != nil {
		return nil, err
	}
	if proxyURL != nil {
		return connectViaUpstream(ctx, proxyURL, target)
	}
	return r.dialWithoutUpstream(ctx, target)
}

// selectRoute applies the policy as far as possible without connecting, and returns the upstream proxy for address, if
// any.
func (r *egressRouter) selectRoute(
	ctx context.Context, scheme, address string,
) (target endpoint, proxyURL *url.URL, err error) {
	if target, err = parseTarget(address); err != nil {
		return target, nil, err
	}
	if r.sandboxLoopback != nil && target.isLoopback() {
		return target, nil, nil
	}
	isListed := r.isListed(target)
	if !isListed && !r.allowPublic {
		return target, nil, target.newRefusedError() // before resolving, because a DNS lookup could leak data
	}
	if proxyURL, err = r.selectUpstream(&url.URL{Scheme: scheme, Host: target.address()}); err != nil ||
		proxyURL == nil || isListed {
		return target, proxyURL, err
	}
	// The upstream proxy resolves the name itself. Behind one, public names often do not resolve locally, so such a
	// name is passed on if it has a public suffix.
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", target.host)
	if err != nil && !hasPublicSuffix(target.host) || slices.ContainsFunc(addrs, func(a netip.Addr) bool {
		return !r.permitsAddress(target, a)
	}) {
		return target, nil, target.newRefusedError()
	}
	return target, proxyURL, nil
}

// hasPublicSuffix reports whether host ends in a public top-level domain. That excludes local names, and IP addresses
// in notations such as 0x7f.1.
func hasPublicSuffix(host string) bool {
	dot := strings.LastIndexByte(host, '.')
	_, isPublic := publicsuffix.PublicSuffix("name" + host[max(dot, 0):])
	return dot > 0 && isPublic && !strings.HasSuffix(host, ".arpa")
}

// dialWithoutUpstream prefers the sandbox's own loopback services to the host's.
func (r *egressRouter) dialWithoutUpstream(ctx context.Context, target endpoint) (net.Conn, error) {
	if r.sandboxLoopback != nil && target.isLoopback() {
		if conn, err := r.sandboxLoopback.DialInside(ctx, target.address()); err == nil {
			return conn, nil
		}
	}
	return r.dialFromHost(ctx, target)
}

// dialFromHost checks each address as it is dialed, which prevents DNS rebinding.
func (r *egressRouter) dialFromHost(ctx context.Context, target endpoint) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || !r.permitsAddress(target, to.Addr()) {
			return target.newRefusedError()
		}
		return nil
	}}
	return dialer.DialContext(ctx, "tcp", target.address())
}

// plainTransport carries requests that are not tunnelled.
type plainTransport struct {
	router          *egressRouter
	direct, proxied *http.Transport
}

func (r *egressRouter) newTransport() plainTransport {
	directTransport := &http.Transport{
		DisableCompression: true, MaxIdleConns: 32, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
	}
	proxiedTransport := directTransport.Clone()
	directTransport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		target, err := parseTarget(address)
		if err != nil {
			return nil, err
		}
		return r.dialWithoutUpstream(ctx, target)
	}
	proxiedTransport.Proxy = func(req *http.Request) (*url.URL, error) { return r.selectUpstream(req.URL) }
	return plainTransport{r, directTransport, proxiedTransport}
}

func (t plainTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	target, proxyURL, err := t.router.selectRoute(req.Context(), req.URL.Scheme, getHostPort(req.URL))
	if err != nil {
		return nil, err
	}
	if proxyURL == nil {
		return t.direct.RoundTrip(req)
	}
	// An upstream proxy's response to TRACE, or its error page, may quote the credentials that it was sent.
	if req.Method == http.MethodTrace || req.Header.Get("Max-Forwards") != "" {
		return nil, errUpstreamProxy
	}
	req = req.Clone(req.Context())
	req.URL.Host = target.address()
	resp, err := t.proxied.RoundTrip(req)
	if err != nil || proxyURL.User == nil || resp.StatusCode < http.StatusBadRequest {
		return resp, err
	}
	_ = resp.Body.Close()
	return &http.Response{StatusCode: resp.StatusCode, Header: http.Header{}, Body: http.NoBody}, nil
}

func (t plainTransport) CloseIdleConnections() {
	t.direct.CloseIdleConnections()
	t.proxied.CloseIdleConnections()
}

func getHostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

var errUpstreamProxy = errors.New("the upstream proxy did not forward the request")

// connectViaUpstream opens a tunnel to target through the upstream proxy at proxyURL.
func connectViaUpstream(ctx context.Context, proxyURL *url.URL, target endpoint) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var dialer proxy.ContextDialer = &net.Dialer{}
	switch proxyURL.Scheme {
	case "https":
		dialer = &tls.Dialer{}
	case "socks5", "socks5h":
		socks, err := proxy.FromURL(proxyURL, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", target.address())
	}
	conn, err := dialer.DialContext(ctx, "tcp", getHostPort(proxyURL))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	req := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: target.address()}, Host: target.address(),
		Header: http.Header{},
	}
	if proxyURL.User != nil {
		password, _ := proxyURL.User.Password()
		req.Header.Set("Proxy-Authorization",
			"Basic "+base64.StdEncoding.EncodeToString([]byte(proxyURL.User.Username()+":"+password)))
	}
	input := bufio.NewReader(conn)
	if req.Write(conn) == nil {
		resp, err := http.ReadResponse(input, req) // the body is the tunnel
		if err == nil && resp.StatusCode == http.StatusOK {
			return bufferedConn{conn, input}, nil
		}
	}
	return nil, errors.Join(errUpstreamProxy, conn.Close())
}
