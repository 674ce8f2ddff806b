package session

import "encoding/json"

// Role says who wrote a message.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Prefix is the start of every request of a session. Providers bind their signatures to it, so a
// resumed session replays the stored one.
type Prefix struct {
	System string `json:"system"`
	Tools  []Tool `json:"tools,omitempty"`
	// Text and Images are the first message. Both are empty in a chat.
	Text   string  `json:"text,omitempty"`
	Images []Image `json:"images,omitempty"`
}

// Tool is the definition of a tool that is offered to the model.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Compaction restarts the conversation: Summary replaces all earlier messages after the Prefix.
type Compaction struct {
	Summary string `json:"summary"`
}

// Notice is the kind of a user message that the engine wrote.
type Notice string

// The notices.
const (
	NoticeLimit          Notice = "limit"
	NoticeSummaryRequest Notice = "summary_request"
)

// Message is one message to or from the model.
type Message struct {
	Role     Role       `json:"role"`
	Text     string     `json:"text,omitempty"`
	Images   []Image    `json:"-"`
	Thoughts []Thought  `json:"thoughts,omitempty"`
	Calls    []ToolCall `json:"calls,omitempty"`
	Notice   Notice     `json:"notice,omitempty"`
	// Native is replayed in place of Text, Thoughts and Calls, which are derived from it.
	Native *Native `json:"native,omitempty"`
}

// Native is an assistant message as the provider sent it, with its signatures and in its order.
type Native struct {
	// API names the wire format of Content.
	API     string          `json:"api"`
	Content json.RawMessage `json:"content"`
}

// Thought is the readable part of a model's reasoning.
type Thought struct {
	Text string `json:"text,omitempty"`
	// Field is the server's name for it.
	Field string `json:"field"`
	// Signature is set only in a message without Native. It is never replayed, since its prefix is unknown.
	Signature string `json:"signature,omitempty"`
}

// ToolCall is a model's request to run a tool. Arguments is meant to be JSON, but may be malformed.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// ToolResult answers the ToolCall with the same ID.
type ToolResult struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitempty"`
}
