// Package scripted is a model server whose replies come from a Go function. It speaks the Messages,
// Responses and Chat Completions APIs and Ollama's own, streamed or not.
//
// It rejects what the providers document that they reject: missing and unknown fields, tool calls without
// their results, a prompt beyond the context window, and signed reasoning whose prefix has changed.
// It counts tokens by their cache rules.
package scripted

import (
	"context"
	"net/http"
	"slices"
)

// Script answers a request. It may block, should then heed Request.Context, and is called concurrently.
type Script func(Request) Reply

// Request is a model call, whatever its API.
type Request struct {
	Context context.Context
	// API is "messages", "responses", "chat" or "ollama".
	API        string
	Model, Key string
	Header     http.Header
	Body       []byte
	// Tools names the tools on offer.
	Tools  []string
	System string
	// Prompt is the text of all user messages, without tool results.
	Prompt  string
	Images  []Image
	Results []Result
	// Turn is the number of the model's own messages so far: 0 in a session's first request.
	Turn int
	// SignatureCount is the number of valid signed reasoning blocks that the request returns.
	SignatureCount int

	prefix                prefix
	callIDs, pendingCalls []string
	lastSequence          int
	isCacheRefresh        bool
}

// Image is a picture in a request.
type Image struct {
	MIME string
	Data []byte
}

// Result is what a tool returned.
type Result struct{ ID, Text string }

// HasTool reports whether the tool is on offer.
func (r Request) HasTool(tool string) bool { return slices.Contains(r.Tools, tool) }

// LastResult returns the text of the latest tool result, or "".
func (r Request) LastResult() string {
	if len(r.Results) == 0 {
		return ""
	}
	return r.Results[len(r.Results)-1].Text
}

// Reply is the model's message, or an HTTP error if Status is set.
type Reply struct {
	Text, Reasoning string
	Calls           []Call
	// Usage defaults to a token for every four bytes in, split by the API's cache rules, and 20 out.
	Usage     Usage
	Truncated bool
	// AbortStream closes the connection before the end of the stream.
	AbortStream bool
	// Status makes the reply an error, with Text as its message.
	Status     int
	RetryAfter string
}

// Usage is a reply's token counts. Input leaves out the cached ones.
type Usage struct{ Input, Output, CacheRead, CacheWrite int }

// Call is a tool call. Args is sent as JSON, or as it is if it is a string.
type Call struct {
	Name string
	Args any
	// ID defaults to a fresh one. NoID leaves it out.
	ID string
}

// NoID is the Call.ID of a call that has none.
const NoID = "-"

// Args is a call's arguments.
type Args = map[string]any

// CallTool returns a reply that calls one tool.
func CallTool(tool string, args any) Reply { return Reply{Calls: []Call{{Name: tool, Args: args}}} }

// Steps gives the reply for each turn of a session, and repeats the last.
func Steps(replies ...Reply) Script {
	return func(r Request) Reply { return replies[min(r.Turn, len(replies)-1)] }
}
