package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"samovar/internal/engine"
	"samovar/internal/llm"
	"samovar/internal/sandbox"
	"samovar/internal/session"
	"samovar/internal/text"
	"samovar/internal/tool"
)

// maxReminders is how often in a row a model that calls no tool is asked to continue.
const maxReminders = 2

type agentLoop struct {
	*engine.Session
	tools         *tool.Registry
	collector     *engine.ResultCollector
	window        contextWindow
	cache         promptCache
	loopDetector  loopDetector
	reminderCount int
}

func newAgentLoop(s *engine.Session, tools *tool.Registry, collector *engine.ResultCollector) *agentLoop {
	return &agentLoop{
		Session: s, tools: tools, collector: collector,
		window:       contextWindow{limit: s.Model.MaxInputTokens, tokenScale: 1},
		loopDetector: loopDetector{seen: map[uint64]bool{}},
	}
}

func (l *agentLoop) run(ctx context.Context) (session.Result, error) {
	err := l.resume(ctx)
	for err == nil && l.collector.Result() == nil {
		var reply llm.Reply
		reply, err = l.requestReply(ctx)
		switch {
		case errors.Is(err, llm.ErrMalformedCall):
			err = l.sendReminder(ctx, engine.RenderText("malformed_call", nil), err.Error())
		case err != nil:
		case reply.Refused:
			err = &engine.Failure{
				Cause: engine.CauseRefused, Reason: "the model refused to continue" + quoteReplyText(reply),
			}
		case len(reply.Calls) > 0:
			l.reminderCount = 0
			err = l.runToolCalls(ctx, reply.Calls, reply.Truncated)
		case l.hasSummaryReply():
		case l.Kind == session.Chat && stripThinking(reply.Text) != "":
			return session.Result{Reply: &session.Reply{Text: stripThinking(reply.Text)}}, nil
		case l.Kind == session.Chat:
			err = &engine.Failure{Cause: engine.CauseNoResult, Reason: "the model gave an empty answer"}
		case reply.Truncated:
			err = l.sendReminder(ctx, engine.RenderText("truncated", nil),
				"the model's replies keep being cut off; raise model.output_tokens")
		default:
			submitTools := slices.DeleteFunc(l.tools.Names(), func(name string) bool {
				return !slices.Contains(l.SubmitTools, name)
			})
			err = l.sendReminder(ctx, engine.RenderText("no_submit", submitTools),
				"the model stopped without submitting a result"+quoteReplyText(reply))
		}
	}
	if err != nil {
		return session.Result{}, err
	}
	return *l.collector.Result(), nil
}

// resume completes an interrupted turn. If no result was recorded, the files are as they were before the turn, and its
// calls run again. Otherwise only a submit_ call does.
func (l *agentLoop) resume(ctx context.Context) error {
	if len(l.ActiveTurns()) == 0 {
		return nil
	}
	lastTurn := l.Turns[len(l.Turns)-1]
	switch {
	case lastTurn.Role == session.User, len(lastTurn.Calls) == 0 && l.hasSummaryReply():
		return nil
	case len(lastTurn.Calls) == 0:
		return l.AppendMessage(ctx, session.Message{
			Role: session.User, Text: engine.RenderText("no_submit", l.SubmitTools),
		})
	case len(lastTurn.Results) == 0:
		return l.runToolCalls(ctx, lastTurn.Calls, false)
	}
	for i, call := range lastTurn.Calls {
		if slices.Contains(l.SubmitTools, call.Name) && (i >= len(lastTurn.Results) || !lastTurn.Results[i].IsError) {
			_, _ = l.tools.Call(ctx, call.Name, []byte(call.Arguments)) // An invalid call submits nothing.
		}
	}
	return nil
}

// normalizeCalls finds calls that were written as text, and gives every call a name.
func (l *agentLoop) normalizeCalls(reply *llm.Reply) {
	if len(reply.Calls) == 0 {
		reply.Text, reply.Calls = extractTextCalls(reply.Text, l.tools.Names())
		if len(reply.Calls) > 0 {
			reply.Native = nil // It lacks the calls that the results will refer to.
		}
	}
	for i := range reply.Calls {
		call := &reply.Calls[i]
		call.Name = cmp.Or(strings.TrimPrefix(strings.TrimSpace(call.Name), "functions."), "unnamed")
	}
}

// runToolCalls runs a turn's calls in order, up to a valid submit_ call.
func (l *agentLoop) runToolCalls(ctx context.Context, calls []session.ToolCall, isTruncated bool) error {
	var results []session.ToolResult
	mayHaveChanges := false
	for _, call := range calls {
		stopCacheRefresh := l.startCacheRefresh(ctx)
		value, err := l.tools.Call(ctx, call.Name, []byte(call.Arguments))
		stopCacheRefresh()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, sandbox.ErrClosed):
			// The results are recorded so that a call that kills the sandbox does not run again.
			return errors.Join(err,
				l.AppendResults(ctx, buildErrorResults(calls, engine.RenderText("sandbox_died", nil)), false))
		case isTruncated && errors.Is(err, tool.ErrInvalidArguments):
			err = errors.New(engine.RenderText("truncated", nil))
		}
		if tool, err := l.tools.Find(call.Name); err == nil && !tool.ReadOnly {
			mayHaveChanges = true
		}
		output, isError := tool.FormatResult(value, err)
		output = cmp.Or(text.TruncateMiddle(output, getMaxResultBytes(l.Model.ContextTokens)), "(no output)")
		results = append(results, session.ToolResult{ID: call.ID, Name: call.Name, Text: output, IsError: isError})
		if l.collector.Result() != nil {
			return l.AppendResults(ctx, results, mayHaveChanges)
		}
	}
	repeatCount := l.loopDetector.recordTurn(calls, results)
	if repeatCount >= warnAtRepeatCount {
		lastResult := &results[len(results)-1]
		lastResult.Text = engine.JoinParagraphs(lastResult.Text, engine.RenderText("loop_warning", nil))
	}
	if err := l.AppendResults(ctx, results, mayHaveChanges); err != nil || repeatCount < stopAtRepeatCount {
		return err
	}
	return &engine.Failure{
		Cause:  engine.CauseToolCallLoop,
		Reason: fmt.Sprintf("the model is stuck in a loop: %d turns in a row only repeated earlier ones", repeatCount),
	}
}

func buildErrorResults(calls []session.ToolCall, reason string) []session.ToolResult {
	var results []session.ToolResult
	for _, call := range calls {
		results = append(results, session.ToolResult{ID: call.ID, Name: call.Name, Text: reason, IsError: true})
	}
	return results
}

// sendReminder appends reminder, or fails the session with reason after maxReminders.
func (l *agentLoop) sendReminder(ctx context.Context, reminder, reason string) error {
	l.reminderCount++
	if l.reminderCount > maxReminders {
		return &engine.Failure{Cause: engine.CauseNoResult, Reason: reason}
	}
	return l.AppendMessage(ctx, session.Message{Role: session.User, Text: reminder})
}

func quoteReplyText(reply llm.Reply) string {
	if words := stripThinking(reply.Text); words != "" {
		return fmt.Sprintf("; it said %q", text.TruncateMiddle(words, 300))
	}
	return ""
}
