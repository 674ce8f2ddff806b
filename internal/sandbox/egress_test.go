//go:build !unit

package sandbox_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/proxy"
	"samovar/internal/sandbox"
	"samovar/internal/testkit/sandboxtest"
)

func newTextHandler(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
}

// startPrivateCAServer starts a TLS server whose certificate is only in the daemon's CA bundle.
func startPrivateCAServer(t *testing.T) *httptest.Server {
	server := httptest.NewTLSServer(newTextHandler("secure"))
	t.Cleanup(server.Close)
	bundle := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	t.Setenv("SSL_CERT_FILE", sandboxtest.CreateDirectory(t, map[string]string{"ca.pem": bundle})+"/ca.pem")
	return server
}

func (s *conformanceSuite) testEgress(t *testing.T) {
	listedServer, unlistedServer := httptest.NewServer(newTextHandler("listed")),
		httptest.NewServer(newTextHandler("unlisted"))
	defer listedServer.Close()
	defer unlistedServer.Close()
	// open returns a sandbox with the proxy, and the address of a service on the sandbox's own loopback.
	openInstance := func(e *proxy.EgressProxy) (*sandbox.Instance, string) {
		instance := s.openSandbox(t, sandbox.Spec{})
		l, err := instance.Listen(t.Context())
		require.NoError(t, err)
		instance.Setenv(e.Serve(t.Context(), l)...)
		service, err := instance.Listen(t.Context())
		require.NoError(t, err)
		server := &http.Server{Handler: newTextHandler("own"), ReadHeaderTimeout: time.Minute}
		go server.Serve(service) //nolint:errcheck // ends with the sandbox
		return instance, "http://" + service.Addr().String()
	}

	e := &proxy.EgressProxy{
		AllowHosts: []string{
			strings.Replace(listedServer.URL, "http://127.0.0.1", "localhost", 1), s.tlsServer.Listener.Addr().String(),
		},
	}
	instance, serviceURL := openInstance(e)
	require.Equal(t, "ownlistedsecure",
		sandboxtest.RequireOutput(t, instance, "curl -sS "+serviceURL+" "+listedServer.URL+" "+s.tlsServer.URL))
	require.Equal(t, "listed", sandboxtest.RequireOutput(t, instance, "curl -sS --noproxy '*' http://"+e.AllowHosts[0]))
	require.Equal(t, "listedsecure",
		sandboxtest.RequireOutput(t, instance, "curl -sS --noproxy '' "+listedServer.URL+" "+s.tlsServer.URL))
	require.Contains(t, sandboxtest.RequireOutput(t, instance, "curl -sS --noproxy '' "+unlistedServer.URL),
		"sandbox.allow_hosts")
	require.Equal(t, []string{unlistedServer.Listener.Addr().String()}, e.ListRefusedHosts())
	require.NotContains(t, sandboxtest.RequireOutput(t, instance, "cat $NODE_EXTRA_CA_CERTS"), "PRIVATE KEY")

	instance, serviceURL = openInstance(&proxy.EgressProxy{AllowHosts: []string{"127.0.0.1"}})
	require.Equal(t, "ownlisted", sandboxtest.RequireOutput(t, instance, "curl -sS "+serviceURL+" "+listedServer.URL))
}
