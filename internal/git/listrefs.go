package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	listRefsTimeout = 10 * time.Second
	maxListingBytes = 1 << 20
)

var errNoListing = errors.New("the server did not list its refs")

// listRefs returns the commits of the refs that start with one of the prefixes, by the ls-refs
// command of gitprotocol-v2(5). It works over HTTP only.
func (r Remote) listRefs(ctx context.Context, timeout time.Duration, prefixes []string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request := formatPktLine("command=ls-refs") + "0001"
	for _, prefix := range prefixes {
		request += formatPktLine("ref-prefix " + prefix)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL+"/git-upload-pack",
		strings.NewReader(request+"0000"))
	if err != nil || req.URL.User != nil {
		return nil, errNoListing
	}
	req.Header = http.Header{"Content-Type": {"application/x-git-upload-pack-request"}, "Git-Protocol": {"version=2"}}
	if r.Token != "" {
		req.Header.Set("Authorization", "Basic "+r.encodeBasicAuth())
	}
	// A bare transport follows no redirect, so the token goes nowhere else.
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, errNoListing
	}
	response, err := io.ReadAll(io.LimitReader(resp.Body, maxListingBytes))
	if err != nil {
		return nil, err
	}
	return parseRefListing(string(response))
}

func formatPktLine(line string) string { return fmt.Sprintf("%04x%s\n", len(line)+5, line) }

// parseRefListing parses pkt-lines of "ID REF". A listing without the final flush packet, 0000, is truncated.
func parseRefListing(response string) (map[string]string, error) {
	tips := map[string]string{}
	for response != "0000" {
		size, err := strconv.ParseUint(response[:min(4, len(response))], 16, 16)
		if err != nil || size < 4 || int(size) > len(response) {
			return nil, errNoListing
		}
		id, ref, _ := strings.Cut(strings.TrimSuffix(response[4:size], "\n"), " ")
		if !isObjectID(id) {
			return nil, errNoListing
		}
		tips[ref], response = id, response[size:]
	}
	return tips, nil
}
