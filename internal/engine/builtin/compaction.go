package builtin

import (
	"context"
	"fmt"
	"slices"

	"samovar/internal/engine"
	"samovar/internal/llm"
	"samovar/internal/session"
	"samovar/internal/text"
)

const (
	// maxRejections bounds the compactions that the server forces in one run.
	maxRejections = 6
	// minSummaryTurns is the shortest conversation that is worth a model call for notes.
	minSummaryTurns = 4
	maxSummaryBytes = 48_000
	maxSummarySteps = 60
)

// getMaxResultBytes is the most bytes of one tool result: about an eighth of a small window.
func getMaxResultBytes(contextTokens int) int {
	return min(max(contextTokens/2, 2000), 32_000)
}

// contextWindow measures requests against the model's limit on input tokens.
type contextWindow struct {
	limit int
	// tokenScale corrects the estimate of tokens by what the server has counted.
	tokenScale     float64
	rejectionCount int
}

func (w *contextWindow) countTokens(r llm.Request) int {
	return int(float64(r.EstimateTokens()) * w.tokenScale)
}

// calibrate only ever raises the estimate, because some servers leave cached tokens out of their count.
func (w *contextWindow) calibrate(r llm.Request, usage session.Usage) {
	const maxScale = 3 // dense text such as Chinese or hashes
	w.tokenScale = min(max(float64(usage.PromptTokens())/float64(max(r.EstimateTokens(), 1)), 1), maxScale)
}

// shrink lowers the limit after the server has rejected r as too long.
func (w *contextWindow) shrink(r llm.Request) {
	w.limit = min(w.limit, w.countTokens(r)) * 3 / 4
	w.rejectionCount++
}

// countFreeTokens returns what the limit leaves after the prefix and these turns.
func (l *agentLoop) countFreeTokens(summary string, turns []llm.Turn) int {
	return l.window.limit - l.window.countTokens(l.buildRequest(summary, turns))
}

// findSummaryRequest returns the index in turns of the request for notes, or -1.
func findSummaryRequest(turns []llm.Turn) int {
	return slices.IndexFunc(turns, func(turn llm.Turn) bool { return turn.Notice == session.NoticeSummaryRequest })
}

// needsSummary reports whether it is time to ask for notes: while the request and the reply still fit.
func (l *agentLoop) needsSummary() bool {
	activeTurns := l.ActiveTurns()
	return l.Kind != session.Chat && len(activeTurns) >= minSummaryTurns && findSummaryRequest(activeTurns) < 0 &&
		l.countFreeTokens(l.Summary, activeTurns) < l.countFreeTokens("", nil)/5
}

// hasSummaryReply reports whether the model has answered the request for notes.
func (l *agentLoop) hasSummaryReply() bool {
	activeTurns := l.ActiveTurns()
	index := findSummaryRequest(activeTurns)
	return index >= 0 && index < len(activeTurns)-1
}

func (l *agentLoop) compactIfNeeded(ctx context.Context) error {
	switch {
	case l.Redacted && slices.ContainsFunc(l.ActiveTurns(), func(turn llm.Turn) bool {
		return turn.Role == session.Assistant
	}):
		return l.compact(ctx, "the transcript omits a secret that earlier signatures cover")
	case l.hasSummaryReply(), l.countFreeTokens(l.Summary, l.ActiveTurns()) < 0:
		return l.compact(ctx, "the context window is full")
	}
	return nil
}

// compact restarts the conversation from a summary, which every provider accepts. The task is never cut.
func (l *agentLoop) compact(ctx context.Context, reason string) error {
	question := ""
	if l.Kind == session.Chat {
		question = l.Prompt
	}
	freeTokens := l.countFreeTokens(question, nil)
	maxBytes := min(int(float64(freeTokens)/l.window.tokenScale)*llm.BytesPerToken*2/5, maxSummaryBytes)
	summary := engine.JoinParagraphs(buildSummary(l.Turns, maxBytes), question)
	if l.countFreeTokens(summary, nil) < 0 {
		return &llm.Error{Kind: llm.ErrTooLong, Message: fmt.Sprintf(
			"the task needs about %d tokens, and there is room for %d", l.window.limit-freeTokens, l.window.limit)}
	}
	l.loopDetector = loopDetector{seen: map[uint64]bool{}} // The model may rightly read the same files again.
	return l.Compact(ctx, summary, reason)
}

// buildSummary returns about maxBytes: the model's latest notes, its last steps, and the results that it has not yet
// seen.
func buildSummary(turns []llm.Turn, maxBytes int) string {
	var summary struct {
		Notes   string
		Steps   []string
		Results []session.ToolResult
	}
	var lastReply llm.Turn
	for index, turn := range turns {
		if turn.Role != session.Assistant {
			continue
		}
		lastReply = turn
		if index > 0 && turns[index-1].Notice == session.NoticeSummaryRequest && len(turn.Calls) == 0 {
			summary.Notes = text.TruncateMiddle(stripThinking(turn.Text), maxBytes*2/5)
		}
	}
	summary.Steps = engine.SummarizeSteps(turns, min(max(maxBytes/5/engine.MaxStepLineBytes, 1), maxSummarySteps))
	for _, result := range lastReply.Results {
		result.Text = text.FormatCodeBlock(text.TruncateMiddle(result.Text, maxBytes*2/5/len(lastReply.Results)))
		summary.Results = append(summary.Results, result)
	}
	return engine.RenderText("summary", summary)
}
