package web

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestResolveDashboardURL_PrefersLocalNode(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ leaseName, expected string }{
		{servingLeasePrefix + "127.0.0.1:7 far", `only on the loopback of "far"`},
		{servingLeasePrefix + "[::]:8 other", "http://other:8"},
		{ServingLeaseName(&net.TCPAddr{IP: net.IPv6loopback, Port: 9}), "http://[::1]:9"},
		{ServingLeaseName(&net.TCPAddr{IP: net.IPv6unspecified, Port: 8731}), "http://127.0.0.1:8731"},
	} {
		_, _, err := f.store.TryAcquireLease(t.Context(), c.leaseName)
		require.NoError(t, err)
		actual, err := ResolveDashboardURL(t.Context(), f.store, ":8731")
		if err != nil {
			actual = err.Error()
		}
		require.Contains(t, actual, c.expected)
	}
}
