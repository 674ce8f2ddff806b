package forge

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// ErrorKind says what a caller can do about an Error.
type ErrorKind int

// The kinds of failure.
const (
	Refused   ErrorKind = iota // the server will not do this; see Error.Status
	Transient                  // down, overloaded or answered by a proxy; a write may still have happened
	Auth                       // the token is wrong or lacks a scope
	NotFound                   // missing, or hidden from this account
	Moved                      // renamed; see Error.MovedTo
	TooLarge                   // past a size limit, ours or the server's
)

// Error is a failed call. Its text is one line with the cause and, where one is known, the fix.
type Error struct {
	Kind ErrorKind
	// Status is the HTTP status, or 0 if there was no response.
	Status int
	// MovedTo is the new "owner/name" of a renamed repository, or the new login of a renamed account.
	MovedTo string
	// RetryAfter is the server's Retry-After, or 0.
	RetryAfter time.Duration

	text  string
	cause error
}

func (e *Error) Error() string { return e.text }
func (e *Error) Unwrap() error { return e.cause }

// IsNotFound reports whether the forge itself, not a proxy, said that the resource is missing or hidden.
func IsNotFound(err error) bool { return isKind(err, NotFound) }

// IsTransient reports whether the same call may work later.
func IsTransient(err error) bool { return isKind(err, Transient) }

// IsAuth reports whether the token is wrong or lacks a scope.
func IsAuth(err error) bool { return isKind(err, Auth) }

// IsTooLarge reports whether a request or its response exceeded a size limit.
func IsTooLarge(err error) bool { return isKind(err, TooLarge) }

// IsConflict reports whether the resource to be created already exists.
func IsConflict(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == Refused && e.Status == http.StatusConflict
}

// GetRenameTarget returns the new name if err says that a repository or an account was renamed.
func GetRenameTarget(err error) (string, bool) {
	if e, ok := errors.AsType[*Error](err); ok && e.Kind == Moved {
		return e.MovedTo, true
	}
	return "", false
}

func isKind(err error, kind ErrorKind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == kind
}

const requiredScopes = "read:user, write:issue and write:repository"

func newError(kind ErrorKind, status int, format string, args ...any) *Error {
	return &Error{Kind: kind, Status: status, text: strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")}
}

func newTooLargeError(r request, maxBytes int64) error {
	return newError(TooLarge, http.StatusOK, "%s: the response is larger than the limit of %d bytes", r, maxBytes)
}

func (c *Reader) newNonAPIError(r request, status int) *Error {
	return newError(Transient, status, "%s did not answer %s as Gitea's API does (HTTP %d): "+
		"check that forge.url is the address of the forge's home page, and that no proxy answers in its place",
		c.baseURL, r, status)
}

func (c *Reader) newTokenError(status int) *Error {
	e := newError(Auth, status, "%s rejected the token: create one under Settings > Applications with the scopes %s",
		c.baseURL, requiredScopes)
	if c.TokenSetting != "" {
		e.text += ", and set it in " + c.TokenSetting
	}
	return e
}

// newTransportError describes a call that got no complete response.
func (c *Reader) newTransportError(ctx context.Context, r request, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", r, ctx.Err())
	}
	if urlError, ok := errors.AsType[*url.Error](err); ok {
		err = urlError.Err // its URL may carry a storage signature
	}
	var e *Error
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		e = newError(Transient, 0, "the TLS certificate of %s is not trusted (%v): "+
			"renew it, or add its authority to the system's store or to SSL_CERT_FILE", c.baseURL, err)
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		e = newError(Transient, 0, "%s does not speak TLS: start forge.url with http://", c.baseURL)
	} else {
		e = newError(Transient, 0, "cannot reach %s (%v): check forge.url and that the server is running", c.baseURL,
			err)
	}
	e.cause = err
	return e
}

// newStatusError describes a response with an unexpected status or content type.
func (c *Reader) newStatusError(r request, resp *http.Response) *Error {
	status := resp.StatusCode
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	var errorBody struct{ Message string }
	isJSON := json.Unmarshal(body, &errorBody) == nil
	if c.token != "" {
		errorBody.Message = strings.ReplaceAll(errorBody.Message, c.token, "[token]")
	}
	message := strings.TrimSpace(fmt.Sprintf("HTTP %d %.300s", status, errorBody.Message))
	isAPI := strings.HasPrefix(r.path, apiRoot)

	switch {
	case status >= 300 && status < 400:
		return c.newRedirectError(r, resp)
	case status == http.StatusRequestEntityTooLarge:
		return newError(TooLarge, status, "%s: the request is too large for the server (%s)", r, message)
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		e := newError(Transient, status, "%s is down or busy (%s: %s): see its log if this lasts", c.baseURL, r,
			message)
		e.RetryAfter = parseRetryAfter(resp)
		return e
	case status == http.StatusNotFound && (isJSON || !isAPI):
		return newError(NotFound, status,
			"%s: not found, or hidden from this account: check the name and the account's access", r)
	case isHTML(resp) && (isAPI || status < 300), status == http.StatusNotFound:
		// A proxy without its backend returns 404 too, which must not be taken for a deletion.
		return c.newNonAPIError(r, status)
	case status == http.StatusUnauthorized:
		return c.newTokenError(status)
	case status == http.StatusForbidden && strings.Contains(errorBody.Message, "scope"):
		return newError(Auth, status, "the token lacks a scope (%s: %s): create one with %s", r, message,
			requiredScopes)
	case status == http.StatusForbidden:
		return newError(Refused, status,
			"%s: the account may not do this (%s): check that it is active and has write access", r, message)
	case status == http.StatusLocked:
		return newError(Refused, status, "%s: the repository is archived", r)
	}
	return newError(Refused, status, "%s: refused (%s)", r, message)
}

// newRedirectError distinguishes a rename from a redirect of the whole server.
func (c *Reader) newRedirectError(r request, resp *http.Response) *Error {
	status := resp.StatusCode
	target, err := resp.Location()
	if err != nil {
		return c.newNonAPIError(r, status)
	}
	if strings.HasSuffix(target.Path, "/user/login") && !strings.HasPrefix(r.path, apiRoot) {
		return c.newTokenError(status)
	}
	if oldName, newName := parseResourceName(r.path), parseResourceName(target.Path); oldName != "" && newName != "" &&
		!strings.EqualFold(oldName, newName) {
		e := newError(Moved, status, "%s was renamed to %s: use the new name", oldName, newName)
		e.MovedTo = newName
		return e
	}
	if root, ok := strings.CutSuffix(target.EscapedPath(), r.path); ok {
		return newError(Transient, status, "%s redirects to %s://%s%s: set forge.url to that address", c.baseURL,
			target.Scheme, target.Host, root)
	}
	return c.newNonAPIError(r, status)
}

// parseResourceName returns the repository or the login in path, or "".
func parseResourceName(path string) string {
	match := regexp.MustCompile(`/api/v1/repos/([^/]+/[^/]+)|/api/v1/users/([^/]+)|([^/]+/[^/]+)/attachments/[^/]+$`).
		FindStringSubmatch(path)
	if match == nil {
		return ""
	}
	return strings.Join(match[1:], "")
}

func isHTML(resp *http.Response) bool {
	return resp.StatusCode != http.StatusNoContent && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html")
}
