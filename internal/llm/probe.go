package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"samovar/internal/config"
	"samovar/internal/session"
)

const (
	probeTimeout = 5 * time.Minute
	// probeOutputTokens bounds the reply of an unknown model, which may be a small one that does not stop.
	probeOutputTokens = 2048
)

var pingTool = session.Tool{
	Name: "ping", Description: "Checks the connection.", Schema: json.RawMessage(`{"type":"object","properties":{}}`),
}

// Probe has the model call a tool and read its result, with the request fields of a real session.
// That finds a server that rejects tools, or that needs state returned in the second turn.
// The warnings do not prevent a session.
func Probe(ctx context.Context, m config.Model) (warnings []string, err error) {
	ctx, cancel := withProbeTimeout(ctx)
	defer cancel()
	c, err := Open(ctx, m)
	if err != nil {
		return nil, err
	}
	prompt := Turn{Role: session.User, Text: "Call the ping tool once. After its result, answer with one word."}
	request := Request{Tools: []session.Tool{pingTool}, Turns: []Turn{prompt}}
	if !c.info.hasReasoning && m.OutputTokens == 0 {
		request.MaxOutput = min(c.OutputTokens, probeOutputTokens)
	}
	reply, err := c.Complete(ctx, request)
	if err != nil && !errors.Is(err, ErrMalformedCall) {
		return nil, addFix(err, "check model.name, model.api, model.effort and model.extra_body")
	}
	warnings = c.getPriceWarnings(reply)
	if len(reply.Calls) == 0 {
		return append(warnings, fmt.Sprintf("%s answered in text instead of calling a tool, so sessions may fail: "+
			"set model.name to a model that supports tool calls, or enable them on its server", m.Name)), nil
	}
	turn := Turn{Message: reply.Message}
	for index := range turn.Calls {
		call := &turn.Calls[index]
		if call.ID == "" {
			call.ID = fmt.Sprintf("call%05d", index)
		}
		turn.Results = append(turn.Results, session.ToolResult{ID: call.ID, Name: call.Name, Text: "pong"})
	}
	request.Turns = append(request.Turns, turn)
	if _, err = c.Complete(ctx, request); err != nil && !errors.Is(err, ErrMalformedCall) {
		suggestedFix := "the server rejects its own tool call in the next turn: set model.effort to none"
		if c.api == APIChat || c.api == APIResponses {
			suggestedFix += ", or change model.api from " + string(c.api)
		}
		return nil, addFix(err, suggestedFix)
	}
	return warnings, nil
}

// ProbeVision checks the address, key and name of a model that is never offered a tool.
func ProbeVision(ctx context.Context, m config.Model) (warnings []string, err error) {
	ctx, cancel := withProbeTimeout(ctx)
	defer cancel()
	c, err := Open(ctx, m)
	if err != nil {
		return nil, err
	}
	reply, err := c.Complete(ctx, Request{MaxOutput: 16, Turns: []Turn{{Role: session.User, Text: "ping"}}})
	return c.getPriceWarnings(reply), err
}

func withProbeTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := &Error{Kind: ErrUnavailable, Message: "no answer within " + probeTimeout.String()}
	return context.WithTimeoutCause(ctx, probeTimeout, timeout)
}

func (c *Client) getPriceWarnings(reply Reply) []string {
	if !c.UsesFallbackPrice() || reply.reportedUSD != nil {
		return nil
	}
	return []string{fmt.Sprintf("%s has no known price, so the limits count an estimate of $%g in and $%g out for a "+
		"million tokens: set model.price, with 0 for input and output if it is free",
		c.settings.Name, FallbackPrice.Input, FallbackPrice.Output)}
}

// addFix sets the Fix of a rejection that has none.
func addFix(err error, suggestedFix string) error {
	if modelError, ok := errors.AsType[*Error](err); ok && modelError.Fix == "" && !errors.Is(err, ErrUnavailable) {
		modelError.Fix = suggestedFix
	}
	return err
}
