package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"samovar/internal/config"
	"samovar/internal/session"
)

// hiddenTokensPerSecond estimates the output of a reply that broke off, since reasoning is billed but not streamed.
const hiddenTokensPerSecond = 60

// protocol is the part of a call that depends on its API.
type protocol struct {
	path   string
	encode func(*Client, Request) object
	// decode returns the part of the reply that arrived, even with an error.
	decode func(RawResponse) (Reply, error)
}

var protocols = map[API]protocol{
	APIMessages:  {"/v1/messages", (*Client).encodeMessages, decodeMessages},
	APIResponses: {"/responses", (*Client).encodeResponses, decodeResponses},
	APIChat:      {"/chat/completions", (*Client).encodeChat, decodeChat},
	APIOllama:    {"/api/chat", (*Client).encodeOllama, decodeOllama},
}

// Client calls one model. It never retries, and takes no key or address from the environment.
type Client struct {
	// ContextTokens is the size in tokens that a conversation may reach, of which a request may use InputLimit.
	// Output is the limit on a reply.
	ContextTokens, MaxInputTokens, OutputTokens int
	// TextOnly is true if the model is known not to accept images.
	TextOnly bool
	// SkipDefaultThinking leaves a request's thinking as it is, unless model.effort is set.
	SkipDefaultThinking bool

	settings config.Model
	api      API
	baseURL  string
	info     modelInfo
}

// Open returns a client for the model. It asks the server about a model that the catalog cannot describe.
func Open(ctx context.Context, m config.Model) (*Client, error) {
	c, err := newClient(m)
	if err != nil {
		return nil, err
	}
	switch {
	case c.api == APIOllama:
		err = c.fetchOllamaInfo(ctx)
	case c.api == APIMessages && c.info.contextTokens == 0 && !c.IsSubscription():
		c.fetchAnthropicInfo(ctx)
	}
	c.setLimits()
	return c, err
}

// newClient makes no request.
func newClient(m config.Model) (*Client, error) {
	c := &Client{settings: m, baseURL: strings.TrimRight(m.BaseURL, "/")}
	address, err := url.Parse(c.baseURL)
	// Ollama's OpenAI-compatible endpoints truncate long prompts silently.
	isOllamaPort := err == nil && address.Port() == "11434"
	switch {
	case m.Provider == "anthropic":
		c.api, c.baseURL = APIMessages, strings.TrimSuffix(cmp.Or(c.baseURL, "https://api.anthropic.com"), "/v1")
	case m.Provider == "ollama", m.Provider == "openai" && isOllamaPort:
		c.api, c.baseURL = APIOllama, strings.TrimSuffix(cmp.Or(c.baseURL, "http://127.0.0.1:11434"), "/v1")
		return c, nil
	case m.Provider == "openai":
		c.baseURL = cmp.Or(c.baseURL, "https://api.openai.com/v1")
		c.api = APIChat
		if c.isOpenAIService() {
			c.api = APIResponses
		}
		c.api = cmp.Or(API(m.API), c.api)
	default:
		return nil, &Error{
			Kind: ErrSettings, Message: fmt.Sprintf("unknown provider %q", m.Provider),
			Fix: "set model.provider to anthropic, openai or ollama",
		}
	}
	c.info = findModelInfo(parseHost(c.baseURL), m.Name)
	return c, nil
}

// isOpenAIService reports whether the server is OpenAI's or Azure's.
func (c *Client) isOpenAIService() bool {
	return c.isHostInDomains("api.openai.com", "openai.azure.com", "cognitiveservices.azure.com",
		"services.ai.azure.com",
		"openai.azure.us", "cognitiveservices.azure.us")
}

// isHostInDomains reports whether the server's host is one of domains, or a subdomain of one.
func (c *Client) isHostInDomains(domains ...string) bool {
	for _, domain := range domains {
		if strings.HasSuffix("."+parseHost(c.baseURL), "."+domain) {
			return true
		}
	}
	return false
}

// IsSubscription reports whether a Claude subscription pays for the calls.
func (c *Client) IsSubscription() bool {
	return c.api == APIMessages && c.settings.APIKey == "" && c.settings.OAuthToken != ""
}

// ErrSubscription is returned in place of sending a subscription's token from anything but Claude Code.
var ErrSubscription = &Error{
	Kind: ErrSettings, Message: "a Claude subscription's token is valid only for Claude Code's own requests",
	Fix: "set model.api_key or ANTHROPIC_API_KEY",
}

// Complete asks the model for its next message.
func (c *Client) Complete(ctx context.Context, r Request) (Reply, error) {
	return c.complete(ctx, r, nil)
}

// complete applies patch to the body last.
func (c *Client) complete(ctx context.Context, r Request, patch object) (Reply, error) {
	if c.IsSubscription() {
		return Reply{}, ErrSubscription
	}
	body := protocols[c.api].encode(c, r)
	body["stream"] = true
	c.applySettings(c.api, body)
	applyMergePatch(body, patch)
	reply, _, err := c.exchange(ctx, c.api, nil, body, r.EstimateTokens())
	return reply, err
}

// exchange makes one call. inputEstimate replaces the count of input tokens if the server reports none.
func (c *Client) exchange(
	ctx context.Context, api API, header http.Header, body object, inputEstimate int,
) (Reply, RawResponse, error) {
	encodedBody, err := json.Marshal(body)
	if err != nil {
		return Reply{}, RawResponse{}, &Error{Kind: ErrSettings, Message: err.Error(), Fix: "check model.extra_body"}
	}
	path := protocols[api].path
	switch {
	case api == APIMessages && header.Get("Anthropic-Beta") != "":
		path += "?beta=true" // as Anthropic's own clients send it
	case c.api == APIOllama && api != APIOllama:
		path = "/v1" + path
	}
	start := time.Now()
	raw, sendErr := c.send(ctx, http.MethodPost, path, header, encodedBody)
	if !raw.accepted {
		return Reply{}, raw, sendErr
	}

	reply, err := protocols[api].decode(raw)
	reply.Role = session.Assistant
	outputEstimate := Turn{Message: reply.Message}.estimateTokens()
	hasOutput := reply.Text != "" || len(reply.Thoughts)+len(reply.Calls) > 0
	reportedErr, isReported := errors.AsType[*reportedError](err)
	switch {
	case err == nil:
		reply.Usage.Turns = 1
		if reply.Usage.Tokens() == 0 {
			reply.Usage.Output = int64(outputEstimate)
		}
	case isReported:
		// A model may reason for minutes without any output.
		err, reply.Incomplete = c.classifyReportedError(reportedErr.body), hasOutput ||
			time.Since(start) >= minBilledRequestDuration
	case sendErr != nil:
		err, reply.Incomplete = sendErr, true
	case errors.Is(err, errNotAReply):
		err = c.classifyError(http.StatusOK, nil, "the response is not that of the "+string(api)+" API")
	default:
		err, reply.Incomplete = &Error{Kind: ErrUnavailable, Message: err.Error()}, true
	}
	if reply.Incomplete {
		hidden := min(int(time.Since(start).Seconds())*hiddenTokensPerSecond, c.OutputTokens)
		reply.Usage.Output = max(reply.Usage.Output, int64(outputEstimate), int64(hidden))
	}
	if (err == nil || reply.Incomplete) && reply.Usage.PromptTokens() == 0 {
		reply.Usage.Input = int64(inputEstimate)
	}
	reply.Usage = c.addCost(api, reply)
	return reply, raw, err
}
