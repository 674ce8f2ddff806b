package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"samovar/internal/session"
)

// ollamaContextTokens is the default window, which Ollama advises for agents. Its own default may be 4,096 tokens.
const ollamaContextTokens = 65_536

type ollamaMessage struct {
	Role       string       `json:"role"`
	Content    string       `json:"content"`
	Thinking   string       `json:"thinking,omitempty"`
	Images     [][]byte     `json:"images,omitempty"`
	ToolCalls  []ollamaCall `json:"tool_calls,omitempty"`
	ToolName   string       `json:"tool_name,omitempty"`
	ToolCallID string       `json:"tool_call_id,omitempty"`
}

type ollamaCall struct {
	ID       string         `json:"id,omitempty"`
	Function ollamaFunction `json:"function"`
}

type ollamaFunction struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// encodeOllama uses Ollama's own API, because only that can set the context window
// and make an overlong prompt an error instead of dropping part of it.
func (c *Client) encodeOllama(r Request) object {
	var messages []ollamaMessage
	if r.System != "" {
		messages = append(messages, ollamaMessage{Role: "system", Content: r.System})
	}
	for _, turn := range foldNotices(r.Turns) {
		message := ollamaMessage{Role: string(turn.Role), Content: turn.Text}
		for _, thought := range turn.Thoughts {
			message.Thinking += thought.Text
		}
		for _, image := range turn.Images {
			message.Images = append(message.Images, image.Data)
		}
		for _, call := range turn.Calls {
			message.ToolCalls = append(message.ToolCalls, ollamaCall{
				call.ID, ollamaFunction{call.Name, normalizeArguments(call.Arguments)},
			})
		}
		messages = append(messages, message)
		for _, result := range turn.Results {
			messages = append(messages, ollamaMessage{
				Role: "tool", Content: result.Text, ToolName: result.Name, ToolCallID: result.ID,
			})
		}
	}
	return object{
		"messages": messages, "tools": encodeChatTools(r.Tools), "truncate": false, "shift": false,
		"options": object{"num_ctx": c.ContextTokens, "num_predict": cmp.Or(r.MaxOutput, c.OutputTokens)},
	}
}

// decodeOllama sets no Native, since Ollama signs nothing.
func decodeOllama(raw RawResponse) (Reply, error) {
	var reply Reply
	var content, thinking strings.Builder
	for lines := json.NewDecoder(bytes.NewReader(raw.Body)); ; {
		var chunk struct {
			Message    ollamaMessage
			Error      string
			Done       bool
			DoneReason string `json:"done_reason"`
			Input      int64  `json:"prompt_eval_count"`
			Output     int64  `json:"eval_count"`
		}
		switch err := lines.Decode(&chunk); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return Reply{Text: thinking.String() + content.String()}, errIncomplete
		case err != nil:
			return Reply{}, errNotAReply
		case chunk.Error != "":
			return Reply{Text: thinking.String() + content.String()}, &reportedError{chunk.Error}
		}
		content.WriteString(chunk.Message.Content)
		thinking.WriteString(chunk.Message.Thinking)
		for _, call := range chunk.Message.ToolCalls {
			reply.Calls = append(reply.Calls, session.ToolCall{
				ID: call.ID, Name: call.Function.Name, Arguments: string(call.Function.Arguments),
			})
		}
		if chunk.Done {
			reply.Text, reply.Truncated = content.String(), chunk.DoneReason == "length"
			reply.Usage = session.Usage{Input: chunk.Input, Output: chunk.Output}
			if thinking.Len() > 0 {
				reply.Thoughts = []session.Thought{{Field: "ollama", Text: thinking.String()}}
			}
			return reply, nil
		}
	}
}

// fetchOllamaInfo reads the model's longest context and whether it accepts images, which Ollama may drop silently.
func (c *Client) fetchOllamaInfo(ctx context.Context) error {
	c.info.contextTokens = cmp.Or(c.settings.ContextTokens, ollamaContextTokens)
	modelDetails, err := c.queryOllama(ctx, http.MethodPost, "/api/show")
	if err != nil {
		return err
	}
	for key, value := range modelDetails.Get("model_info").Map() {
		if key == modelDetails.Get(`model_info.general\.architecture`).Str+".context_length" && value.Int() > 0 {
			c.info.contextTokens = min(c.info.contextTokens, int(value.Int()))
		}
	}
	capabilities := modelDetails.Get("capabilities").Array()
	hasVision := slices.ContainsFunc(capabilities, func(r gjson.Result) bool { return r.Str == "vision" })
	c.info.isTextOnly = len(capabilities) > 0 && !hasVision
	return nil
}

// CheckRelay fails if Ollama would serve relayed calls, which cannot ask for
// a context window, with a smaller one than Context.
func (c *Client) CheckRelay(ctx context.Context) error {
	if c.api != APIOllama {
		return nil
	}
	// without a prompt, this loads the model
	if _, err := c.queryOllama(ctx, http.MethodPost, "/api/generate"); err != nil {
		return err
	}
	loadedModels, err := c.queryOllama(ctx, http.MethodGet, "/api/ps")
	if err != nil {
		return err
	}
	for _, m := range loadedModels.Get("models").Array() {
		servedContextTokens := int(m.Get("context_length").Int())
		if name := m.Get("name").
			Str; (name == c.settings.Name || name == c.settings.Name+":latest") && 0 < servedContextTokens &&
			servedContextTokens < c.ContextTokens {
			return &Error{Kind: ErrSettings,
				Message: fmt.Sprintf("Ollama serves %s with a context of %d tokens and would cut prompts silently",
					name, servedContextTokens),
				Fix: fmt.Sprintf("start it with OLLAMA_CONTEXT_LENGTH=%d", c.ContextTokens)}
		}
	}
	return nil
}

// queryOllama returns an empty result for a wrong name or key, since the first model call gives a better error.
func (c *Client) queryOllama(ctx context.Context, method, path string) (gjson.Result, error) {
	var body []byte
	if method == http.MethodPost {
		body, _ = json.Marshal(map[string]string{"model": c.settings.Name})
	}
	raw, err := c.send(ctx, method, path, nil, body)
	if errors.Is(err, ErrSettings) {
		err = nil
	}
	return gjson.ParseBytes(raw.Body), err
}
