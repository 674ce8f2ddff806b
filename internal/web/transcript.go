package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"samovar/internal/session"
	"samovar/internal/text"
)

const (
	stepsPerPage = 150
	// Display limits for a tool's input or output, a message and a summary line. The page links to the full text.
	maxExcerptBytes = 3 << 10
	maxMessageBytes = 12 << 10
	maxSummaryBytes = 200
)

// The kinds of step.
const (
	stepAgent   = "agent"
	stepUser    = "user"
	stepThought = "thought"
	stepTool    = "tool"
	stepNote    = "note"
)

// step is one displayed item of a transcript. A tool call and its result form one step.
type step struct {
	Number int
	Kind   string
	// Text is the message text or the tool's output.
	Text              string
	Call              session.ToolCall
	HasResult, Failed bool
}

// transcript holds the entries read so far, converted to steps.
type transcript struct {
	Start  *session.Start
	Result *session.Result
	steps  []step
	// turnStart is the index of the first step of the latest assistant message.
	turnStart int
	offset    int64
}

// readNewEntries appends the entries written since the previous call.
func (t *transcript) readNewEntries(ctx context.Context, transcripts session.Transcripts, id string) error {
	entries, nextOffset, err := transcripts.Read(ctx, id, t.offset)
	if err != nil {
		return err
	}
	t.offset = nextOffset
	for _, entry := range entries {
		switch {
		case entry.Start != nil && t.Start == nil:
			t.Start = entry.Start
		case entry.Start != nil:
			t.appendText(stepUser, entry.Start.Prompt)
		case entry.Message != nil:
			t.addMessage(entry.Message)
		case entry.Tool != nil:
			t.attachToolResult(entry.Tool)
		case entry.Outcome != nil:
			t.Result = entry.Outcome.Result
		case entry.Type == session.TypeNote:
			t.appendText(stepNote, entry.Text)
		}
	}
	return nil
}

func (t *transcript) appendStep(s step) {
	s.Number = len(t.steps)
	t.steps = append(t.steps, s)
}

func (t *transcript) appendText(kind, content string) {
	if strings.TrimSpace(content) != "" {
		t.appendStep(step{Kind: kind, Text: content})
	}
}

func (t *transcript) addMessage(message *session.Message) {
	if message.Role != session.Assistant {
		t.appendText(stepUser, message.Text)
		return
	}
	t.turnStart = len(t.steps)
	for _, thought := range message.Thoughts {
		t.appendText(stepThought, thought.Text)
	}
	t.appendText(stepAgent, message.Text)
	for _, call := range message.Calls {
		t.appendStep(step{Kind: stepTool, Call: call})
	}
}

func (t *transcript) attachToolResult(result *session.ToolResult) {
	// Search backwards: a result closely follows its call, and some servers reuse call IDs.
	for i := len(t.steps) - 1; i >= max(0, len(t.steps)-stepsPerPage); i-- {
		if s := &t.steps[i]; s.Kind == stepTool && !s.HasResult && s.Call.ID == result.ID {
			s.Text, s.HasResult, s.Failed = result.Text, true, result.IsError
			return
		}
	}
	t.appendStep(step{
		Kind: stepTool, Call: session.ToolCall{Name: result.Name}, Text: result.Text, HasResult: true,
		Failed: result.IsError,
	})
}

// window is the part of a transcript that one page shows.
type window struct {
	Steps []step
	// The page shows the steps in [From, To) out of Total.
	From, To, Total int
	// firstMutableStep is the index from which steps can still change or be appended.
	firstMutableStep int
}

// getWindow returns the page that starts at index from, or the last page if from is negative.
func (t *transcript) getWindow(startIndex int) window {
	total := len(t.steps)
	if startIndex < 0 {
		startIndex = max(0, total-stepsPerPage)
	}
	startIndex = min(startIndex, total)
	to := min(startIndex+stepsPerPage, total)
	w := window{
		Steps: slices.Clone(t.steps[startIndex:to]), From: startIndex, To: to, Total: total, firstMutableStep: to,
	}
	for i := max(startIndex, t.turnStart); i < to && to == total; i++ {
		if t.steps[i].Kind == stepTool && !t.steps[i].HasResult {
			w.firstMutableStep = i
			break
		}
	}
	return w
}

// PreviousPageStart returns the index of the previous page's first step.
func (w window) PreviousPageStart() int { return max(0, w.From-stepsPerPage) }

// labeledText is text that is displayed verbatim under a label.
type labeledText struct{ Label, Text string }

// Excerpt returns Text truncated to maxExcerptBytes.
func (p labeledText) Excerpt() string { return text.TruncateMiddle(p.Text, maxExcerptBytes) }

// parseArguments returns the call's arguments by name, with strings unquoted. Invalid JSON is returned as a single
// item.
func (s step) parseArguments() []labeledText {
	var namedArguments map[string]json.RawMessage
	if json.Unmarshal([]byte(s.Call.Arguments), &namedArguments) != nil {
		return []labeledText{{"arguments", s.Call.Arguments}}
	}
	// Arguments that identify the target sort first, and an edit's old text before its new text.
	priorityNames := []string{
		"command", "path", "file_path", "filePath", "pattern", "url", "title", "verdict", "summary", "old",
		"old_string", "oldString",
	}
	rank := func(name string) uint { return uint(slices.Index(priorityNames, name)) }
	var parts []labeledText
	for _, name := range slices.SortedFunc(maps.Keys(namedArguments), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	}) {
		value := string(namedArguments[name])
		_ = json.Unmarshal(namedArguments[name], &value) // Anything but a string stays JSON.
		parts = append(parts, labeledText{name, value})
	}
	return parts
}

// toolStepView is the template data of a tool step.
type toolStepView struct {
	// Summary is shown while the step is collapsed.
	Summary   string
	Parts     []labeledText
	Truncated bool
}

const maxToolArguments = 12

// BuildToolView returns the template data for a tool step.
func (s step) BuildToolView() (view toolStepView) {
	view.Parts = s.parseArguments()
	if view.Truncated = len(view.Parts) > maxToolArguments; view.Truncated {
		view.Parts = view.Parts[:maxToolArguments]
	}
	if len(view.Parts) > 0 {
		firstText := view.Parts[0].Text
		view.Summary = strings.Join(
			strings.Fields(strings.ToValidUTF8(firstText[:min(len(firstText), maxSummaryBytes)], "")),
			" ")
		if view.Summary == firstText {
			view.Parts = view.Parts[1:]
		}
	}
	if s.HasResult {
		view.Parts = append(view.Parts, labeledText{"result", s.Text})
	}
	view.Truncated = view.Truncated || slices.ContainsFunc(view.Parts, func(p labeledText) bool {
		return len(p.Text) > maxExcerptBytes
	})
	return view
}

// IsTruncated reports whether Text exceeds maxMessageBytes.
func (s step) IsTruncated() bool { return len(s.Text) > maxMessageBytes }

// Excerpt returns Text truncated to maxMessageBytes.
func (s step) Excerpt() string { return text.TruncateMiddle(s.Text, maxMessageBytes) }

func (s step) String() string {
	if s.Kind != stepTool {
		return s.Text
	}
	var fullText strings.Builder
	for _, p := range append(s.parseArguments(), labeledText{"result", s.Text}) {
		fmt.Fprintf(&fullText, "── %s\n%s\n\n", p.Label, p.Text)
	}
	return fullText.String()
}
