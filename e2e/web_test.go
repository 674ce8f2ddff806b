package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/product"
)

// webClient talks to a daemon's port, and keeps cookies as a browser would.
type webClient struct {
	*testEnv
	http *http.Client
	// link is a sign-in link, and base the address in it.
	link, base string
}

// newWebClient waits until a daemon listens, and finds its address as a user would.
func (env *testEnv) newWebClient(daemon *product.Process) *webClient {
	env.t.Helper()
	env.waitUntil("the port", func() bool { return strings.Contains(daemon.Output(), "listening") })
	link := strings.TrimSpace(env.readOutput("dashboard"))
	parsedURL, err := url.Parse(link)
	require.NoError(env.t, err)
	jar, err := cookiejar.New(nil)
	require.NoError(env.t, err)
	return &webClient{testEnv: env, http: &http.Client{Jar: jar}, link: link, base: "http://" + parsedURL.Host}
}

// send takes headers as pairs of name and value.
func (c *webClient) send(method, path, body string, headers ...string) (int, string) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.ctx, method, c.base+strings.TrimPrefix(path, c.base),
		strings.NewReader(body))
	require.NoError(c.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return response.StatusCode, string(content)
}

// get returns a page that must come with the status.
func (c *webClient) get(status int, path string) string {
	c.t.Helper()
	actual, body := c.send("GET", path, "")
	require.Equal(c.t, status, actual, "%s: %s", path, body)
	return body
}

// waitForPage returns a page once it holds the text.
func (c *webClient) waitForPage(path, text string) (body string) {
	c.t.Helper()
	c.waitUntil(path+" to hold "+text, func() bool {
		_, body = c.send("GET", path, "")
		return strings.Contains(body, text)
	})
	return body
}
