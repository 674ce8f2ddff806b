package publish

import (
	"strings"

	"samovar/internal/evidence"
	"samovar/internal/store"
	"samovar/internal/text"
)

const (
	// maxRows and maxRowBytes keep a backlog's pull request readable, however long it has been open.
	maxRows     = 100
	maxRowBytes = 1500
)

// TaskOutcome is the result of one task of a backlog. Its JSON is a stored format.
type TaskOutcome struct {
	Title string `json:"title"`
	// Summary is written by the agent.
	Summary string            `json:"summary,omitempty"`
	Failure *evidence.Failure `json:"failure,omitempty"`
	// Evidence is nil if it is no longer stored.
	Evidence *Evidence `json:"evidence,omitempty"`
	Commit   string    `json:"commit,omitempty"`
}

// RenderBacklogPull renders the description of a backlog's pull request. tasks are oldest first.
func (r Renderer) RenderBacklogPull(file string, tasks []TaskOutcome) string {
	omittedCount := max(len(tasks)-maxRows, 0)
	rows := make([]TaskOutcome, 0, maxRows)
	for _, task := range tasks[omittedCount:] {
		// A squash merge makes the description a commit message, where "fixes #1" takes effect even in a code span.
		task.Title, task.Summary = text.SanitizePlain(task.Title), text.TruncateMiddle(task.Summary, maxRowBytes)
		rows = append(rows, task)
	}
	return r.render("backlog_pull", map[string]any{"File": file, "Tasks": rows, "Omitted": omittedCount})
}

// RenderBacklogRun renders the summary of a run for a chat.
func (r Renderer) RenderBacklogRun(backlogRun store.BacklogRun) string {
	return r.render("backlog_run", backlogRun)
}

// BuildFailureCommitMessage returns the message of the commit that marks a task as failed.
func BuildFailureCommitMessage(task TaskOutcome, key string) string {
	return BuildCommitMessage("Give up on: "+task.Title, Renderer{}.render("backlog_failure", task), key)
}

// ParseCommitKey returns the key that [BuildCommitMessage] put in a commit's body, or "".
func ParseCommitKey(body string) string {
	if key, found := strings.CutPrefix(body[strings.LastIndexByte(body, '\n')+1:], keyTrailer); found {
		return key
	}
	return ""
}
