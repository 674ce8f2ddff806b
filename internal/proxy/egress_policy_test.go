package proxy

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Nothing in this file opens a connection or looks up a name.

func TestIsPublic_ClassifiesAddresses(t *testing.T) {
	for addr := range strings.FieldsSeq(
		`1.2.3.4 100.63.255.255 100.128.0.0 172.32.0.1 223.1.1.1 ::ffff:1.2.3.4 64:ff9b::102:304 2600::1 2001:200::1`) {
		require.True(t, isPublic(netip.MustParseAddr(addr)), addr)
	}
	for addr := range strings.FieldsSeq(
		`0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 172.31.255.255
		192.0.0.8 192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
		:: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1
		fc00::1 fd12::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1`) {
		require.False(t, isPublic(netip.MustParseAddr(addr)), addr)
	}
}

func TestEgressPolicy_MatchesAllowHosts(t *testing.T) {
	r := newEgressRouter(false, []string{
		"Registry.Test", "git.test:8443", "*.cdn.test", "*.3.4", "10.0.0.5", "[fd00::1]:443", "fd00::2",
		"localhost:4873",
	})
	for address, expected := range map[string]bool{
		"registry.test:443": true, "REGISTRY.test.:8080": true, "sub.registry.test:443": false,
		"registry.test.other.test:443": false,
		"git.test:8443":                true, "git.test:08443": true, "git.test:443": false,
		"a.cdn.test:443": true, "a.b.cdn.test:80": true, "cdn.test:443": false, "notcdn.test:443": false,
		"1.2.3.4:80":    false,
		"10.0.0.5:5432": true, "[::ffff:10.0.0.5]:80": true, "10.0.0.50:80": false,
		"[fd00:0::1]:443": true, "[fd00::1]:80": false, "[fd00::2]:80": true,
		"127.0.0.1:4873": true, "127.0.0.2:4873": false, "localhost:4874": false,
	} {
		target, err := parseTarget(address)
		require.NoError(t, err, address)
		require.Equal(t, expected, r.isListed(target), address)
	}
	for _, address := range []string{
		"", "host", ":80", "host:0", "host:70000", "host:http", "@user:80", "a b:80", "a`b.test:80", "[a:b]:80",
		strings.Repeat("a", 254) + ":80",
	} {
		_, err := parseTarget(address)
		require.ErrorIs(t, err, errInvalidHost, address)
	}
}

func TestEgressPolicy_ChecksResolvedAddress(t *testing.T) {
	name, publicAddress, privateAddress := endpoint{"name.test", "443"}, netip.MustParseAddr("1.2.3.4"),
		netip.MustParseAddr("10.0.0.5")
	require.True(t, newEgressRouter(true, nil).permitsAddress(name, publicAddress))
	require.False(t, newEgressRouter(true, nil).permitsAddress(name, privateAddress))
	require.False(t, newEgressRouter(false, nil).permitsAddress(name, publicAddress))
	require.True(t, newEgressRouter(true, []string{"10.0.0.5"}).permitsAddress(name, privateAddress))
	require.True(t, newEgressRouter(false, []string{"name.test"}).permitsAddress(name, privateAddress))
}

func TestRoute_RefusesPrivateAddressViaUpstreamProxy(t *testing.T) {
	setProxy(t, "http://127.0.0.1:1")
	r := newEgressRouter(true, nil)
	_, proxyURL, err := r.selectRoute(t.Context(), "https", "1.2.3.4:443")
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:1", proxyURL.Host)
	_, _, err = r.selectRoute(t.Context(), "https", "10.0.0.5:443")
	require.Equal(t, refusedHostError("10.0.0.5"), err)

	// Names that only the proxy can resolve.
	for host, expected := range map[string]bool{
		"example.org": true, "a.example.co.uk": true, "wiki": false, "db.internal": false, "nas.home.arpa": false,
		"0x7f.1": false, "2130706433": false,
	} {
		require.Equal(t, expected, hasPublicSuffix(host), host)
	}
}

func setProxy(t *testing.T, url string) {
	for name, value := range map[string]string{"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": ""} {
		t.Setenv(name, value)
		t.Setenv(strings.ToLower(name), value)
	}
}
