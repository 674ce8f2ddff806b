package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"samovar/internal/text"
)

// What a failed call means. Test for them with errors.Is.
var (
	// ErrUnavailable says that the server is down or rate-limited: wait and try again.
	ErrUnavailable = errors.New("the model is unavailable")
	// ErrSettings says that no request can succeed until the operator acts.
	ErrSettings = errors.New("the model cannot be used")
	// ErrTooLong says that the request does not fit the context window.
	ErrTooLong = errors.New("the request is too long for the model")
	// ErrImages says that the server does not take the request's images.
	ErrImages = errors.New("the model does not take images")
	// ErrMalformedCall says that the server could not parse the tool call that its model wrote.
	ErrMalformedCall = errors.New("the model wrote a broken tool call")
	// ErrSignature says that the server rejects replayed reasoning, or requires some that is missing.
	ErrSignature = errors.New("the model server rejected the replayed reasoning")
	// ErrRejected says that the server refused this request for another reason.
	ErrRejected = errors.New("the model server rejected the request")
)

// Error is a failed call.
type Error struct {
	// Kind is one of the errors above.
	Kind error
	// Status is the HTTP status, or 0 if there was none.
	Status int
	// Message is the server's own, and Fix what the operator can do about it.
	Message, Fix string
	// SuggestedAPI is the value of model.api that may avoid the error, or "".
	SuggestedAPI API
	// GetRetryAfter is the server's Retry-After, or 0.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	line := e.Kind.Error()
	if e.Status != 0 {
		line += fmt.Sprintf(" (HTTP %d)", e.Status)
	}
	line += ": " + e.Message
	if e.Fix != "" {
		line += "; " + e.Fix
	}
	return line
}

func (e *Error) Unwrap() error { return e.Kind }

// GetRetryAfter returns the wait that the server asked for with err, or 0.
func GetRetryAfter(err error) time.Duration {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.RetryAfter
	}
	return 0
}

// reportedError is an error that a server put in a response with status 200.
type reportedError struct{ body string }

func (e *reportedError) Error() string { return e.body }

// parseWholeBody parses a response that is not streamed, and that must have requiredField.
func parseWholeBody(raw RawResponse, requiredField string) (gjson.Result, error) {
	body := gjson.ParseBytes(raw.Body)
	switch {
	case !json.Valid(raw.Body):
		return gjson.Result{}, errNotAReply
	case body.Get("error").IsObject():
		return gjson.Result{}, &reportedError{body.Raw}
	case !body.Get(requiredField).Exists():
		return gjson.Result{}, errNotAReply
	}
	return body, nil
}

// permanentErrorStatuses gives the HTTP status that goes with the type or code of an error inside a stream.
var permanentErrorStatuses = map[string]int{
	"invalid_request_error": 400, "invalid_request": 400, "invalid_prompt": 400, "content_filter": 400,
	"cyber_policy": 400, "bio_policy": 400, "invalid_argument": 400, "badrequesterror": 400,
	"authentication_error": 401, "billing_error": 402, "permission_error": 403, "not_found_error": 404,
	"request_too_large": 413,
}

// classifyReportedError treats an error of an unknown type as transient.
func (c *Client) classifyReportedError(body string) *Error {
	status := 0
	for _, field := range gjson.Get(body, "[error.code,error.type,error.status,code]").Array() {
		if code := int(field.Int()); code >= 400 && code < 600 {
			status = cmp.Or(status, code)
		}
		status = cmp.Or(status, permanentErrorStatuses[strings.ToLower(field.Str)])
	}
	return c.classifyError(status, nil, body)
}

// usageLimitRetryDelay is the wait after a spending limit of the account, which the operator may raise at any time.
const usageLimitRetryDelay = 10 * time.Minute

var contextOverflowPhrases = []string{
	"context length", "context_length", "context size", "context window", "context_window", "context limit",
	"prompt is too long", "prompt too long", "input is too long", "token limit", "too many tokens",
	"input token count", "maximum prompt length", "prompt exceeds max length", "reduce the length of the messages",
	"maximum allowed input length", "range of input length", "prompt token count", "request_too_large",
	"decoded body exceeds",
}

// effortPhrases match errors about the fields that model.effort sets, and not those about thinking blocks.
var effortPhrases = []string{
	"effort", "support thinking", "think value", "thinking.type", "adaptive thinking", "thinking level",
	"budget_tokens",
}

// classifyError goes by the text as well as the status, which differs between servers: llama.cpp answers 500
// to an image that it cannot take. status is 0 if there was none.
func (c *Client) classifyError(status int, header http.Header, body string) *Error {
	message := cmp.Or(gjson.Get(body, "error.message").Str, gjson.Get(body, "0.error.message").Str,
		gjson.Get(body, "error").Str, gjson.Get(body, "message").Str, strings.TrimSpace(body), http.StatusText(status))
	e := &Error{Status: status, Message: c.sanitizeMessage(message), RetryAfter: parseRetryAfter(header)}
	lowerBody := strings.ToLower(body)
	containsPhrase := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lowerBody, phrase) })
	}
	isBadRequest := status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
	switch {
	case containsPhrase("api usage limit", "workspace usage limit", "enforced_spend_limit_reached"):
		e.Kind, e.RetryAfter = ErrUnavailable, max(e.RetryAfter, usageLimitRetryDelay)
		e.Fix = "wait, or raise the account's spending limit"
		// the key is valid, and the input is refused
	case status == http.StatusForbidden && containsPhrase("moderation", "was flagged"):
		e.Kind = ErrRejected
	case status == http.StatusUnauthorized, status == http.StatusForbidden, containsPhrase("api key not valid"):
		e.Kind, e.Fix = ErrSettings, "check model.api_key"
	case status == http.StatusPaymentRequired,
		containsPhrase("insufficient_quota", "credit balance", "insufficient balance"):
		e.Kind, e.Fix = ErrSettings, "add credit to the account"
	case containsPhrase("request too large for"): // larger than the account's tokens per minute, so waiting cannot help
		e.Kind, e.Fix = ErrTooLong, "raise the account's rate limit, or lower model.output_tokens"
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests,
		status > http.StatusNotImplemented, status == 0 && containsPhrase("rate limit", "rate_limit"):
		e.Kind = ErrUnavailable
	case c.api == APIChat && containsPhrase("use /v1/responses", "in v1/responses", "use the responses api"):
		e.Kind, e.Fix, e.SuggestedAPI = ErrSettings, "set model.api to responses", APIResponses
	case containsPhrase(contextOverflowPhrases...):
		e.Kind = ErrTooLong
	case status < 500 &&
		containsPhrase("invalid signature", "invalid `signature`", "thought_signature", "thought signature",
			"reasoning_details", "encrypted content", "encrypted_content", "'reasoning' item", "`thinking` block",
			"redacted_thinking", "reasoning_content"):
		e.Kind = ErrSignature
	case containsPhrase("image input", "image_url", "support image", "support vision", "multimodal", "mmproj"):
		e.Kind = ErrImages
	case status == http.StatusRequestEntityTooLarge:
		e.Kind = ErrTooLong
	case containsPhrase("parsing tool call", "parse tool call", "tool_use_failed", "failed to parse input",
		"xml syntax error"):
		e.Kind = ErrMalformedCall
	case containsPhrase("support tool", "--jinja", "--enable-auto-tool-choice"):
		e.Kind, e.Fix = ErrSettings, "set model.name to a model that supports tool calls, or enable them on its server"
	case isBadRequest && c.settings.Effort != "" && containsPhrase(effortPhrases...):
		e.Kind, e.Fix = ErrSettings, fmt.Sprintf("change or remove model.effort (%s)", c.settings.Effort)
	case isBadRequest && containsPhrase("use 'max_completion_tokens'"):
		e.Kind, e.Fix = ErrSettings, fmt.Sprintf(
			"set model.api to responses, or model.extra_body to {max_tokens: null, max_completion_tokens: %d}",
			c.OutputTokens)
	case isBadRequest && containsPhrase("max_tokens", "max_completion_tokens", "max_output_tokens"):
		e.Kind, e.Fix = ErrRejected, fmt.Sprintf("check model.output_tokens (%d)", c.OutputTokens)
	case status >= 500, status == 0:
		e.Kind = ErrUnavailable
	case status < 400, status == http.StatusNotFound, status == http.StatusMethodNotAllowed,
		containsPhrase("model_not_found", "invalid model", "not a valid model"):
		e.Kind, e.Fix = ErrSettings,
			fmt.Sprintf("check model.name (%s) and model.base_url (%s)", c.settings.Name, c.baseURL)
		if c.api == APIResponses {
			e.Fix += ", and set model.api to chat if the server has no Responses API"
			e.SuggestedAPI = APIChat
		}
	default:
		e.Kind = ErrRejected
	}
	return e
}

// sanitizeMessage makes a server's message fit for one line of a log or a comment. Some servers echo the key.
func (c *Client) sanitizeMessage(message string) string {
	secrets := c.settings.ListSecrets()
	return strings.Join(strings.Fields(text.TruncateMiddle(text.NewRedactor(secrets).Redact(message), 400)), " ")
}

func parseRetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 7*24*3600) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
