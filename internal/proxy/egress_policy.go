package proxy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var errInvalidHost = errors.New("the target is not a host name or IP address with a port")

// refusedHostError is a refused host, in the syntax of sandbox.allow_hosts.
type refusedHostError string

func (r refusedHostError) Error() string {
	return "The sandbox may not reach " + string(r) + ". The operator can add it to sandbox.allow_hosts."
}

// endpoint is a host in canonical form. In allow_hosts an empty port means any.
type endpoint struct{ host, port string }

func splitEndpoint(s string) endpoint {
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		host, port = strings.Trim(s, "[]"), ""
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		host = addr.Unmap().String()
	}
	return endpoint{strings.TrimSuffix(strings.ToLower(host), "."), port}
}

// parseTarget parses an address that the sandbox requests. The host can appear in comments, so it is limited to the
// characters of a host name.
func parseTarget(address string) (endpoint, error) {
	target := splitEndpoint(address)
	port, err := strconv.ParseUint(target.port, 10, 16)
	allowedCharacters := "abcdefghijklmnopqrstuvwxyz0123456789.-_"
	if _, err := netip.ParseAddr(target.host); err == nil {
		allowedCharacters += ":"
	}
	if err != nil || port == 0 || target.host == "" || len(target.host) > 253 ||
		strings.Trim(target.host, allowedCharacters) != "" {
		return endpoint{}, errInvalidHost
	}
	target.port = strconv.FormatUint(port, 10)
	return target, nil
}

func (e endpoint) address() string { return net.JoinHostPort(e.host, e.port) }

func (e endpoint) newRefusedError() refusedHostError {
	if e.port == "80" || e.port == "443" {
		return refusedHostError(e.host)
	}
	return refusedHostError(e.address())
}

func (e endpoint) isLoopback() bool {
	addr, _ := netip.ParseAddr(e.host)
	return e.host == "localhost" || addr.IsLoopback()
}

func (e endpoint) matches(target endpoint) bool {
	if e.port != "" && e.port != target.port {
		return false
	}
	if suffix, ok := strings.CutPrefix(e.host, "*."); ok {
		_, err := netip.ParseAddr(target.host)
		return err != nil && strings.HasSuffix(target.host, "."+suffix)
	}
	isLocal := func(host string) bool { return host == "localhost" || host == "127.0.0.1" }
	return e.host == target.host || isLocal(e.host) && isLocal(target.host)
}

// egressPolicy decides where a sandbox may connect.
type egressPolicy struct {
	allowPublic bool
	allowed     []endpoint
}

func (p egressPolicy) isListed(target endpoint) bool {
	return slices.ContainsFunc(p.allowed, func(e endpoint) bool { return e.matches(target) })
}

// permitsAddress reports whether addr, one of the addresses that target resolved to, may be dialed.
func (p egressPolicy) permitsAddress(target endpoint, addr netip.Addr) bool {
	return p.isListed(target) ||
		p.allowPublic && (isPublic(addr) || p.isListed(endpoint{addr.Unmap().String(), target.port}))
}

// specialPurposePrefixes returns the ranges of IANA's special-purpose registries that netip does not classify.
var specialPurposePrefixes = sync.OnceValue(func() (prefixes []netip.Prefix) {
	for prefix := range strings.FieldsSeq(
		`0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15
		198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		prefixes = append(prefixes, netip.MustParsePrefix(prefix))
	}
	return prefixes
})

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	if netip.MustParsePrefix("64:ff9b::/96").Contains(addr) { // NAT64 carries an IPv4 address
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		(addr.Is4() || netip.MustParsePrefix("2000::/3").Contains(addr)) &&
		!slices.ContainsFunc(specialPurposePrefixes(), func(p netip.Prefix) bool { return p.Contains(addr) })
}
