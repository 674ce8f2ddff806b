package proxy

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newEgressClient starts the proxy, and returns a client that sends everything through it.
func newEgressClient(
	ctx context.Context, t *testing.T, egress *EgressProxy, trustedServer *httptest.Server,
) *http.Client {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	env := egress.Serve(ctx, l)
	require.Contains(t, env, "https_proxy=http://"+l.Addr().String())
	require.NotContains(t, strings.Join(env, " "), "@")
	transport := trustedServer.Client().Transport.(*http.Transport).Clone()
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: l.Addr().String()})
	transport.TLSClientConfig.ServerName = trustedServer.Certificate().DNSNames[0]
	return &http.Client{Transport: transport}
}

// fetchVia returns the status, headers and body, or the error, as text.
func fetchVia(t *testing.T, client *http.Client, method, address string) string {
	req, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	require.NoError(t, err)
	resp, err := client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return fmt.Sprint(resp.StatusCode, " ", string(body), " ", resp.Header)
}

func startOriginServers(t *testing.T, handler http.HandlerFunc) (httpServer, tlsServer *httptest.Server) {
	httpServer, tlsServer = httptest.NewServer(handler), httptest.NewTLSServer(handler)
	t.Cleanup(httpServer.Close)
	t.Cleanup(tlsServer.Close)
	return httpServer, tlsServer
}

func TestEgressProxy_ReachesOnlyAllowedHosts(t *testing.T) {
	setProxy(t, "")
	var forbiddenRequests atomic.Int32
	otherServer, otherTLS := startOriginServers(t,
		func(http.ResponseWriter, *http.Request) { forbiddenRequests.Add(1) })
	httpServer, tlsServer := startOriginServers(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, otherServer.URL, http.StatusFound)
			return
		}
		fmt.Fprint(w, "hello ", r.URL.RequestURI())
	})
	byName := strings.Replace(otherServer.URL, "127.0.0.1", "localhost", 1)

	for _, isPublic := range []bool{false, true} {
		refusedHosts := make(chan string, 10)
		egress := &EgressProxy{
			Public:     isPublic,
			AllowHosts: []string{httpServer.Listener.Addr().String(), tlsServer.Listener.Addr().String()},
			OnRefuse:   func(host string) { refusedHosts <- host },
		}
		client := newEgressClient(t.Context(), t, egress, tlsServer)
		require.Contains(t, fetchVia(t, client, "GET", httpServer.URL+"/@scope%2fname?a=1;b"),
			"200 hello /@scope%2fname?a=1;b ")
		require.Contains(t, fetchVia(t, client, "GET", tlsServer.URL), "200 hello")
		require.Empty(t, egress.ListRefusedHosts())

		for _, address := range []string{otherServer.URL, httpServer.URL + "/away", byName} {
			require.Regexp(t, `^403 .*sandbox\.allow_hosts`, fetchVia(t, client, "GET", address))
		}
		require.Contains(t, fetchVia(t, client, "GET", otherTLS.URL), "Forbidden")
		require.Equal(t, []string{
			otherServer.Listener.Addr().String(), strings.TrimPrefix(byName, "http://"),
			otherTLS.Listener.Addr().String(),
		}, egress.ListRefusedHosts())
		require.Len(t, refusedHosts, 3)
	}
	require.Zero(t, forbiddenRequests.Load())
}

func TestEgressProxy_LimitsRefusedHostList(t *testing.T) {
	var egress EgressProxy
	for i := range 2 * maxRefusedHosts {
		egress.recordRefusal(fmt.Sprint("host", i))
	}
	require.Len(t, egress.ListRefusedHosts(), maxRefusedHosts)
}

func TestEgressProxy_ClosesTunnelsOnCancellation(t *testing.T) {
	setProxy(t, "")
	_, tlsServer := startOriginServers(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client := newEgressClient(ctx, t, &EgressProxy{AllowHosts: []string{tlsServer.Listener.Addr().String()}}, tlsServer)
	client.Timeout = time.Minute
	resp, err := client.Get(tlsServer.URL) // bounded by the client
	require.NoError(t, err)
	defer resp.Body.Close()
	cancel()
	_, err = io.ReadAll(resp.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestEgressProxy_UsesUpstreamProxyAndHidesItsPassword(t *testing.T) {
	credentials := base64.StdEncoding.EncodeToString([]byte("daemon:pass word"))
	_, tlsServer := startOriginServers(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "tunnelled") })
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorizationHeader := r.Header.Get("Proxy-Authorization")
		assert.Equal(t, "Basic "+credentials, authorizationHeader)
		switch {
		case r.Method == http.MethodTrace:
			fmt.Fprint(w, authorizationHeader)
		case strings.HasPrefix(r.Host, "broken.test"):
			w.Header().Set("X-Request", authorizationHeader)
			http.Error(w, "the request was: "+authorizationHeader, http.StatusServiceUnavailable)
		case r.Method == http.MethodConnect:
			assert.Equal(t, "registry.test:443", r.Host)
			remoteConn, err := new(net.Dialer).DialContext(r.Context(), "tcp", tlsServer.Listener.Addr().String())
			assert.NoError(t, err)
			client, _, err := http.NewResponseController(w).Hijack()
			assert.NoError(t, err)
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			splice(t.Context(), client, remoteConn)
		default:
			fmt.Fprint(w, "proxied ", r.RequestURI)
		}
	}))
	t.Cleanup(upstream.Close)
	setProxy(t, "http://daemon:pass%20word@"+upstream.Listener.Addr().String())
	client := newEgressClient(t.Context(), t, &EgressProxy{AllowHosts: []string{"registry.test", "broken.test"}},
		tlsServer)

	require.Contains(t, fetchVia(t, client, "GET", "http://registry.test/a"), "200 proxied http://registry.test/a")
	require.Contains(t, fetchVia(t, client, "GET", "https://registry.test/a"), "200 tunnelled")
	require.Contains(t, fetchVia(t, client, "GET", "http://other.test/"), "403 ")
	for request, expected := range map[string]string{
		"GET http://broken.test": "503 ", "GET https://broken.test": "Bad Gateway",
		"TRACE http://registry.test": "502 ",
	} {
		method, address, _ := strings.Cut(request, " ")
		actual := fetchVia(t, client, method, address)
		require.Contains(t, actual, expected)
		require.NotContains(t, actual, credentials)
	}
}
