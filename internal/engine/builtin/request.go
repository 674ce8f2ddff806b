package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"samovar/internal/engine"
	"samovar/internal/llm"
	"samovar/internal/session"
)

// requestReply gets the model's next message and appends it to the conversation.
func (l *agentLoop) requestReply(ctx context.Context) (llm.Reply, error) {
	for {
		var reply llm.Reply
		request, err := l.prepareRequest(ctx)
		if err == nil {
			reply, err = l.CallModel(ctx, func(ctx context.Context) (llm.Reply, error) {
				l.cache.requestedAt = time.Now()
				return l.Model.Complete(ctx, request)
			})
		}
		switch {
		case err == nil:
			l.cache.request, l.cache.isActive = request, reply.Usage.CacheRead+reply.Usage.CacheWrite > 0
			l.window.calibrate(request, reply.Usage)
			l.normalizeCalls(&reply)
			return reply, l.AppendMessage(ctx, reply.Message)
		case l.IsImageError(err):
			err = l.removeImages(ctx, err)
		case len(l.Turns) == 0 || len(request.Turns) == 0 || l.window.rejectionCount == maxRejections:
		case errors.Is(err, llm.ErrTooLong):
			l.window.shrink(request)
			err = l.compact(ctx, err.Error())
		case errors.Is(err, llm.ErrSignature):
			l.window.rejectionCount++
			err = l.compact(ctx, err.Error())
		}
		if err != nil {
			return reply, err
		}
	}
}

// prepareRequest appends to the conversation whatever the next request needs first.
func (l *agentLoop) prepareRequest(ctx context.Context) (llm.Request, error) {
	if l.Prefix == nil {
		if err := l.storePrefix(ctx); err != nil {
			return llm.Request{}, err
		}
	}
	if err := l.compactIfNeeded(ctx); err != nil {
		return llm.Request{}, err
	}
	notice := session.Message{Role: session.User, Notice: session.NoticeLimit, Text: l.BuildLimitNotice()}
	if notice.Text == "" && l.needsSummary() {
		notice.Notice, notice.Text = session.NoticeSummaryRequest, engine.RenderText("summary_request", nil)
	}
	activeTurns := l.ActiveTurns()
	if notice.Text != "" && (len(activeTurns) == 0 || activeTurns[len(activeTurns)-1].Notice == "") {
		if err := l.AppendMessage(ctx, notice); err != nil {
			return llm.Request{}, err
		}
	}
	return l.buildRequest(l.Summary, l.ActiveTurns()), nil
}

func (l *agentLoop) storePrefix(ctx context.Context) error {
	prefix := session.Prefix{System: engine.JoinParagraphs(l.System, l.Instructions)}
	for _, tool := range l.tools.ListPermitted() {
		schema, err := json.Marshal(tool.Schema)
		if err != nil {
			return err
		}
		prefix.Tools = append(prefix.Tools, session.Tool{
			Name: tool.Name, Description: tool.Description, Schema: schema,
		})
	}
	if l.Kind != session.Chat {
		firstMessage, err := l.BuildFirstMessage(ctx)
		if err != nil {
			return err
		}
		prefix.Text, prefix.Images = firstMessage.Text, firstMessage.Images
	}
	return l.SetPrefix(ctx, prefix)
}

// removeImages replaces the first message, which invalidates the signatures in any turns after it.
func (l *agentLoop) removeImages(ctx context.Context, cause error) error {
	if err := l.DropImages(ctx, cause); err != nil {
		return err
	}
	if err := l.storePrefix(ctx); err != nil || len(l.ActiveTurns()) == 0 {
		return err
	}
	return l.compact(ctx, "the images were removed")
}

// buildRequest depends only on the transcript, so a resumed session sends the same bytes.
func (l *agentLoop) buildRequest(summary string, turns []llm.Turn) llm.Request {
	request := llm.Request{System: l.Prefix.System, Tools: l.Prefix.Tools, CacheKey: l.ID}
	if firstText := engine.JoinParagraphs(l.Prefix.Text, summary); firstText != "" {
		request.Turns = []llm.Turn{{Role: session.User, Text: firstText, Images: l.Prefix.Images}}
	}
	for _, turn := range turns {
		// Many chat templates reject two user messages in a row.
		if lastIndex := len(request.Turns) - 1; lastIndex >= 0 && request.Turns[lastIndex].Role == session.User &&
			turn.Role == session.User {
			request.Turns[lastIndex].Text = engine.JoinParagraphs(request.Turns[lastIndex].Text, turn.Text)
			if turn.Notice == "" {
				// A question must not be folded into a tool result with the notice.
				request.Turns[lastIndex].Notice = ""
			}
			continue
		}
		// An interruption may have left calls without a result.
		if len(turn.Results) < len(turn.Calls) {
			turn.Results = slices.Concat(turn.Results,
				buildErrorResults(turn.Calls[len(turn.Results):], engine.RenderText("lost", nil)))
		}
		request.Turns = append(request.Turns, turn)
	}
	return request
}

// promptCache is the provider's cache entry for the last request.
type promptCache struct {
	request     llm.Request
	requestedAt time.Time
	isActive    bool
}

// startCacheRefresh keeps the cache entry alive while a slow tool runs. The session must not be used until stop
// returns.
func (l *agentLoop) startCacheRefresh(ctx context.Context) (stopRefresh func()) {
	if !l.cache.isActive || !l.Model.CanRefreshCache() {
		return func() {}
	}
	stopRequested, refreshDone := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(refreshDone)
		// After a reply that took this long, the entry may have expired, and a refresh would pay to write it again.
		for l.cache.isActive && time.Since(l.cache.requestedAt) < llm.CacheRefreshInterval {
			select {
			case <-stopRequested:
				return
			case <-time.After(llm.CacheRefreshInterval - time.Since(l.cache.requestedAt)):
				l.cache.requestedAt = time.Now()
				// A failed refresh only costs a cache miss, and the next call reports a lasting error.
				l.cache.isActive = l.RefreshCache(ctx, l.cache.request) == nil
			}
		}
	}()
	return func() { close(stopRequested); <-refreshDone }
}
