package web

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"samovar/internal/store"
)

// servingLeasePrefix starts the name of the lease that a process holds while it serves the dashboard. The rest of the
// name is the listen address and the hostname.
const servingLeasePrefix = "serving "

// ServingLeaseName returns the lease name for a process on this host that listens on address.
func ServingLeaseName(address net.Addr) string {
	host, _ := os.Hostname()
	return servingLeasePrefix + address.String() + " " + host
}

// Node is a running process.
type Node struct {
	Hostname string
	// URL is the dashboard's base URL as seen from this host.
	URL string
	// Local is true if the process runs on this host.
	Local bool
}

// ListNodes lists the running processes, those on this machine first.
func ListNodes(ctx context.Context, st *store.Store) ([]Node, error) {
	leaseNames, err := st.ListHeldLeases(ctx, servingLeasePrefix)
	localHostname, _ := os.Hostname()
	var localNodes, remoteNodes []Node
	for _, name := range leaseNames {
		address, hostname, _ := strings.Cut(name, " ")
		host, port, _ := net.SplitHostPort(address)
		if net.ParseIP(host).IsUnspecified() {
			host = hostname
			if hostname == localHostname {
				host = "127.0.0.1"
			}
		}
		if node := (Node{hostname, "http://" + net.JoinHostPort(host, port), hostname == localHostname}); node.Local {
			localNodes = append(localNodes, node)
		} else {
			remoteNodes = append(remoteNodes, node)
		}
	}
	return append(localNodes, remoteNodes...), err
}

// ResolveDashboardURL returns the URL of the local process on the port of listen, or else that of any process reachable
// from this host.
func ResolveDashboardURL(ctx context.Context, st *store.Store, listen string) (string, error) {
	nodes, err := ListNodes(ctx, st)
	if err != nil {
		return "", err
	}
	_, port, _ := net.SplitHostPort(listen)
	if i := slices.IndexFunc(nodes,
		func(n Node) bool { return n.Local && strings.HasSuffix(n.URL, ":"+port) }); i >= 0 {
		return nodes[i].URL, nil
	}
	for _, n := range nodes {
		if host, _, _ := net.SplitHostPort(strings.TrimPrefix(n.URL, "http://")); n.Local ||
			!net.ParseIP(host).IsLoopback() {
			return n.URL, nil
		}
	}
	if len(nodes) > 0 {
		return "", errors.New("the dashboard listens only on the loopback of " + strconv.Quote(nodes[0].Hostname) +
			": run this command on that host, or pass --url for a tunnel")
	}
	return "", errors.New("the dashboard is served by 'samovar run', which is not running: start it first")
}

// CreateSignInLink issues a link token and returns the sign-in URL for the dashboard at address.
func CreateSignInLink(ctx context.Context, st *store.Store, address string) (string, error) {
	token, err := st.IssueToken(ctx, store.LinkToken)
	return strings.TrimSuffix(address, "/") + "/sign-in?token=" + token, err
}
