// Package model calls model servers over four APIs: Anthropic's Messages, OpenAI's Responses,
// Chat Completions, and Ollama's own.
//
// Providers sign reasoning together with everything before it. A reply is therefore kept in its
// wire format ([session.Native]) and replayed unchanged, and callers must only append to a Request.
package llm

import (
	"encoding/base64"
	"encoding/json"

	"samovar/internal/session"
)

// API is a wire format. Its values are stored in transcripts.
type API string

// The APIs.
const (
	APIMessages  API = "messages"
	APIResponses API = "responses"
	APIChat      API = "chat"
	APIOllama    API = "ollama"
)

// Request is a conversation for the model to continue.
type Request struct {
	System string
	Tools  []session.Tool
	Turns  []Turn
	// CacheKey routes the requests of one conversation to the same prompt cache.
	CacheKey string
	// MaxOutput, when set, replaces the model's limit on output tokens.
	MaxOutput int
}

// Turn is a message, with the results of the tools that it called.
type Turn struct {
	session.Message
	Results []session.ToolResult
}

// Reply is the model's next message. Usage may be set even when the call failed.
type Reply struct {
	session.Message
	Usage session.Usage
	// Truncated says that the reply reached the output limit.
	Truncated bool
	// Refused says that the model or a filter declined to answer.
	Refused bool
	// Incomplete says that the call failed after the provider had begun to bill it.
	Incomplete bool

	// reportedUSD is the cost according to the provider, or nil.
	reportedUSD *float64
	// oneHourCacheWriteTokens is the part of Usage.CacheWrite that went to the one-hour cache.
	oneHourCacheWriteTokens int64
}

// BytesPerToken is the ratio behind every estimate of tokens.
const BytesPerToken = 4

const tokensPerImage = 1600

// EstimateTokens returns the approximate size of the request.
func (r Request) EstimateTokens() int {
	size, tokens := len(r.System), 0
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, turn := range r.Turns {
		tokens += turn.estimateTokens()
	}
	return size/BytesPerToken + tokens
}

func (t Turn) estimateTokens() int {
	const framingBytes = 32 // bytes of role markers and IDs around each part
	size := framingBytes + len(t.Text)
	for _, thought := range t.Thoughts {
		size += len(thought.Text)
	}
	for _, call := range t.Calls {
		size += framingBytes + len(call.Name) + len(call.Arguments)
	}
	if t.Native != nil {
		size = max(size, len(t.Native.Content)) // includes encrypted reasoning
	}
	for _, result := range t.Results {
		size += framingBytes + len(result.Text)
	}
	return size/BytesPerToken + len(t.Images)*tokensPerImage
}

type object = map[string]any

// encodeJSON is for values that are known to be JSON.
func encodeJSON(value any) json.RawMessage {
	encodedValue, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encodedValue
}

func encodeDataURL(image session.Image) string {
	return "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
