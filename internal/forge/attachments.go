package forge

import (
	"context"
	"net/http"
	"net/url"
	"strings"
)

// DownloadAttachment downloads a file that is attached to something in this repository.
// One of more than maxBytes gives a TooLarge error.
func (c *Reader) DownloadAttachment(ctx context.Context, repo, uuid string, maxBytes int64) ([]byte, error) {
	r := request{method: http.MethodGet, path: buildWebPath(repo) + joinSegments("attachments", uuid)}
	resp, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	if storage, ok := getStorageURL(resp, uuid); ok {
		_ = resp.Body.Close()
		if resp, err = c.roundTrip(ctx, r, storage, http.Header{}); err != nil {
			return nil, err
		}
	}
	return c.readBody(ctx, r, resp, maxBytes)
}

// getStorageURL returns the signed address that a server with object storage redirects to.
// It ends in the file's UUID, but not in one of the forge's own routes to that file.
func getStorageURL(resp *http.Response, uuid string) (string, bool) {
	target, err := url.Parse(resp.Header.Get("Location"))
	if err != nil || resp.StatusCode/100 != 3 || !target.IsAbs() {
		return "", false
	}
	return target.String(), strings.HasSuffix(target.Path, "/"+uuid) &&
		!strings.HasSuffix(target.Path, "/attachments/"+uuid)
}
