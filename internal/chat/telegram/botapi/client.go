// Package botapi calls the few methods of Telegram's Bot API that Samovar needs.
//
// It leaves polling to its caller, because an update must be stored before the next poll
// confirms it. No error of this package holds the bot's token.
package botapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	defaultURL = "https://api.telegram.org"
	// pollTimeout is how long Telegram may hold a poll; callTimeout is allowed on top, and for any other call.
	pollTimeout     = 30 * time.Second
	callTimeout     = 20 * time.Second
	downloadTimeout = 2 * time.Minute
)

// Error is an error response from Telegram. Any other error is transient.
type Error struct {
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int `json:"retry_after"`
	} `json:"parameters"`
}

func (e *Error) Error() string {
	fixHint := map[int]string{
		http.StatusUnauthorized: "check telegram.token",
		http.StatusNotFound:     "check telegram.token and telegram.api_url",
		http.StatusForbidden:    "the user must open the bot's chat and press Start",
		http.StatusConflict: "another program polls with this token, or the bot has a webhook; " +
			"give Samovar a bot of its own",
	}[e.Code]
	return strings.TrimSuffix(fmt.Sprintf("Telegram answered %d (%s): %s", e.Code, e.Description, fixHint), ": ")
}

// IsPermanent reports whether Telegram rejects the request on every retry.
func IsPermanent(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Code == http.StatusBadRequest || e.Code == http.StatusForbidden)
}

// GetRetryAfter returns the delay that Telegram requests before the next call, or 0.
func (e *Error) GetRetryAfter() time.Duration {
	return time.Duration(e.Parameters.RetryAfter) * time.Second
}

// Client is one bot. It is safe for concurrent use.
type Client struct {
	url, token string
	limiter    *rateLimiter
}

// New returns a client; an empty apiURL means Telegram's own server.
func New(apiURL, token string) *Client {
	return &Client{url: strings.TrimSuffix(cmp.Or(apiURL, defaultURL), "/"), token: token, limiter: newRateLimiter()}
}

type params map[string]any

// GetUsername returns the bot's own name, which verifies the token.
func (c *Client) GetUsername(ctx context.Context) (string, error) {
	var me struct{ Username string }
	err := c.call(ctx, callTimeout, "getMe", params{}, &me)
	return me.Username, err
}

// GetUpdates waits for updates from offset on, which confirms all earlier ones.
func (c *Client) GetUpdates(ctx context.Context, offset int64) (updates []Update, err error) {
	err = c.call(ctx, pollTimeout+callTimeout, "getUpdates", params{
		"offset": offset, "timeout": int(pollTimeout.Seconds()),
		"allowed_updates": []string{"message", "callback_query"},
	}, &updates)
	return updates, err
}

// SendMessage sends a message and returns its ID.
func (c *Client) SendMessage(ctx context.Context, chatID int64, content Content) (int64, error) {
	p := content.buildParams()
	p["disable_notification"] = content.IsSilent
	var sentMessage Message
	err := c.callRateLimited(ctx, chatID, "sendMessage", p, &sentMessage)
	return sentMessage.ID, err
}

// EditMessage replaces a message's content.
func (c *Client) EditMessage(ctx context.Context, chatID, messageID int64, content Content) error {
	p := content.buildParams()
	p["message_id"] = messageID
	err := c.callRateLimited(ctx, chatID, "editMessageText", p, nil)
	if IsPermanent(err) && strings.Contains(err.Error(), "message is not modified") {
		return nil
	}
	return err
}

// RemoveButtons takes the buttons off a message.
func (c *Client) RemoveButtons(ctx context.Context, chatID, messageID int64) error {
	return c.callRateLimited(ctx, chatID, "editMessageReplyMarkup",
		params{"message_id": messageID, "reply_markup": params{"inline_keyboard": [][]Button{}}}, nil)
}

// AnswerCallback ends the spinner on a button that was tapped.
func (c *Client) AnswerCallback(ctx context.Context, callback string) error {
	return c.callUnlessPaused(ctx, "answerCallbackQuery", params{"callback_query_id": callback})
}

// ShowTyping shows for five seconds that the bot is writing.
func (c *Client) ShowTyping(ctx context.Context, chatID int64) error {
	return c.callUnlessPaused(ctx, "sendChatAction", params{"chat_id": chatID, "action": "typing"})
}

// DownloadFile fetches a file that was sent to the bot.
func (c *Client) DownloadFile(ctx context.Context, fileID string) ([]byte, error) {
	var file File
	if err := c.call(ctx, callTimeout, "getFile", params{"file_id": fileID}, &file); err != nil {
		return nil, err
	}
	status, data, err := c.fetch(ctx, downloadTimeout, http.MethodGet, "/file/bot"+c.token+"/"+file.Path, nil)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("the download from Telegram ended with status %d", status)
	}
	return data, err
}

func (content Content) buildParams() params {
	// For a preview, Telegram would fetch whatever address a model has written.
	p := params{"text": content.Text, "link_preview_options": params{"is_disabled": true}}
	if len(content.Entities) > 0 {
		p["entities"] = content.Entities
	}
	if len(content.Buttons) > 0 {
		p["reply_markup"] = params{"inline_keyboard": content.Buttons}
	}
	return p
}

// callRateLimited makes a call that counts against the rate limits.
func (c *Client) callRateLimited(ctx context.Context, chatID int64, method string, p params, result any) error {
	if err := c.limiter.wait(ctx, chatID); err != nil {
		return err
	}
	p["chat_id"] = chatID
	return c.call(ctx, callTimeout, method, p, result)
}

// callUnlessPaused makes a call that is useless if delayed, so it is skipped while Telegram asks for a pause.
func (c *Client) callUnlessPaused(ctx context.Context, method string, p params) error {
	if c.limiter.getRemainingPause() > 0 {
		return nil
	}
	return c.call(ctx, callTimeout, method, p, nil)
}

func (c *Client) call(ctx context.Context, timeout time.Duration, method string, p params, result any) error {
	request, err := json.Marshal(p)
	if err != nil {
		return err
	}
	status, body, err := c.fetch(ctx, timeout, http.MethodPost, "/bot"+c.token+"/"+method, request)
	if err != nil {
		return err
	}
	answer := struct {
		OK     bool `json:"ok"`
		Result any  `json:"result"`
		Error
	}{Result: result}
	switch err := json.Unmarshal(body, &answer); {
	case err != nil, !answer.OK && answer.Code == 0:
		return fmt.Errorf("%s returned status %d without a Bot API response: if this persists, check telegram.api_url",
			method, status)
	case !answer.OK:
		answer.Description = c.redactToken(answer.Description)
		c.limiter.pause(answer.GetRetryAfter())
		return &answer.Error
	}
	return nil
}

func (c *Client) fetch(
	ctx context.Context, timeout time.Duration, method, path string, body []byte,
) (status int, data []byte, err error) {
	defer func() {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = errors.New("cannot reach Telegram: " + c.redactToken(urlErr.Err.Error()))
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would hand the token on, in the path or in Referer.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(io.LimitReader(response.Body, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return 0, nil, &Error{Code: http.StatusBadRequest, Description: "the answer is larger than 20 MB"}
	}
	return response.StatusCode, data, err
}

func (c *Client) redactToken(text string) string { return strings.ReplaceAll(text, c.token, "[token]") }
