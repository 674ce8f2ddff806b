package external

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/syntax"

	"samovar/internal/engine"
	"samovar/internal/llm"
	"samovar/internal/proxy"
	"samovar/internal/session"
	"samovar/internal/tool"
)

var errSubmitted = errors.New("the result is in")

// callInterceptor passes a program's model calls through the session's meter, one at a time.
type callInterceptor struct {
	// ctx lasts as long as the program. A call outlives the program's connection, or disconnecting would avoid the
	// meter.
	ctx       context.Context
	stop      context.CancelCauseFunc
	session   *engine.Session
	collector *engine.ResultCollector
	onStart   func(context.Context) error

	mu        sync.Mutex
	callCount int
	// pendingCalls is the calls of the last reply that had any.
	pendingCalls []session.ToolCall
	history      llm.History
	// rejection is the error of the last call, if it was left to the program.
	rejection error
}

// close waits until a call in progress has been counted, and returns the last rejection.
func (o *callInterceptor) close() error {
	o.stop(nil)
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.rejection
}

func (o *callInterceptor) Call(call proxy.ModelCall) (llm.Reply, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return llm.Reply{}, o.ctx.Err()
	}
	reply, err := o.forwardCall(call)
	isRecoverable := slices.ContainsFunc([]error{
		llm.ErrTooLong, llm.ErrRejected, llm.ErrImages, llm.ErrMalformedCall, llm.ErrSignature,
	},
		func(kind error) bool { return errors.Is(err, kind) })
	o.rejection = nil
	if isRecoverable && !o.session.IsImageError(err) {
		o.rejection = err // The program may compact its conversation and retry.
	} else if err != nil {
		o.stop(err)
	}
	return reply, err
}

func (o *callInterceptor) forwardCall(request proxy.ModelCall) (reply llm.Reply, err error) {
	o.callCount++
	if o.callCount == 1 && o.onStart != nil {
		if err := o.onStart(o.ctx); err != nil {
			return reply, err
		}
	}
	// Stopping here, and not at the submit_ call, lets the other calls of that turn finish.
	isSubmitted := o.collector.Result() != nil
	results := o.takeNewResults(llm.FindToolResults(request.API, request.History))
	if notice := o.session.BuildLimitNotice(); notice != "" && len(results) > 0 && !isSubmitted {
		lastResult := &results[len(results)-1]
		o.history.AddNotice(lastResult.ID, notice)
		lastResult.Text = engine.JoinParagraphs(lastResult.Text, notice)
	}
	if err := o.session.AppendResults(o.ctx, results, o.callCount > 1 && !isSubmitted); err != nil {
		return reply, err
	} else if isSubmitted {
		return reply, errSubmitted
	}
	sendRequest := func(ctx context.Context) (llm.Reply, error) {
		return request.Send(ctx, o.history.Restore(request.API, request.History))
	}
	reply, err = o.session.CallModel(o.ctx, sendRequest)
	if errors.Is(err, llm.ErrSignature) && o.history.DropSignatures(request.API, request.History) {
		reply, err = o.session.CallModel(o.ctx, sendRequest)
	}
	if err != nil {
		return reply, err
	}
	if err := o.session.AppendMessage(o.ctx, reply.Message); err != nil {
		return reply, err
	}
	if len(reply.Calls) > 0 {
		o.history.AddReply(reply.Message)
		o.pendingCalls, reply.Calls = slices.Clone(reply.Calls), slices.Clone(reply.Calls)
		for i, call := range reply.Calls {
			reply.Calls[i] = o.applyPermissions(call)
		}
	}
	return reply, nil
}

// takeNewResults returns the results of pendingCalls with their tool names, and removes those calls.
func (o *callInterceptor) takeNewResults(results []session.ToolResult) []session.ToolResult {
	var newResults []session.ToolResult
	for _, result := range results {
		if i := slices.IndexFunc(o.pendingCalls, func(c session.ToolCall) bool { return c.ID == result.ID }); i >= 0 {
			result.Name = o.pendingCalls[i].Name
			newResults, o.pendingCalls = append(newResults, result), slices.Delete(o.pendingCalls, i, i+1)
		}
	}
	return newResults
}

// PermitsTool checks both the program's name for a tool and Samovar's.
func (o *callInterceptor) PermitsTool(toolName string) bool {
	permissions := o.session.Settings.Permissions
	return tool.IsPermitted(permissions, toolName) && tool.IsPermitted(permissions, mapToolName(toolName))
}

// applyPermissions turns a forbidden call into one that fails, with the reason, when the program runs it.
func (o *callInterceptor) applyPermissions(call session.ToolCall) session.ToolCall {
	if !o.PermitsTool(call.Name) {
		// A CLI's error for an unknown tool repeats this name to the model.
		call.Name, call.Arguments = "blocked_by_the_operator", "{}"
	} else if mapToolName(call.Name) == "shell" {
		if err := tool.CheckScript(o.session.Settings.Permissions,
			gjson.Get(call.Arguments, "command").Str); err != nil {
			quotedReason, _ := syntax.Quote(err.Error(), syntax.LangBash) // fails only on NUL, and then returns ""
			arguments, _ := json.Marshal(map[string]string{"command": engine.RenderText("denied", quotedReason)})
			call.Arguments = string(arguments)
		}
	}
	return call
}

// mapToolName returns the name of the built-in tool that does the same as a program's tool.
func mapToolName(toolName string) string {
	switch name := strings.ToLower(toolName); name {
	case "bash":
		return "shell"
	case "read", "glob", "grep", "list":
		return "read_file"
	case "write":
		return "write_file"
	case "edit", "multiedit", "patch", "apply_patch":
		return "edit_file"
	default:
		return strings.TrimPrefix(strings.TrimPrefix(name, "mcp__"+mcpServerName+"__"), mcpServerName+"_")
	}
}
