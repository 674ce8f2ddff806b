package backlog

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"samovar/internal/publish"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/text"
)

// maxQuoteBytes bounds a summary or a command's output in the log.
const maxQuoteBytes = 4000

// runLog writes a run's progress to its caller and to the log file of the day on which it began.
type runLog struct {
	file     *os.File
	progress io.Writer
	repo     string
	redactor *text.Redactor
}

func openRunLog(stateDir, repo string, progressWriter io.Writer, redactor *text.Redactor) (*runLog, error) {
	dir := filepath.Join(stateDir, "logs")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "backlog-"+time.Now().Format(time.DateOnly)+".log"),
		os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return &runLog{file, progressWriter, repo, redactor}, err
}

func (l *runLog) close() { _ = l.file.Close() }

// printf ignores write errors, which are no reason to stop the run.
func (l *runLog) printf(format string, args ...any) {
	var lines strings.Builder
	now := time.Now().Format(time.TimeOnly)
	// Runs of several repositories share the file, so every line names its own.
	for line := range strings.SplitSeq(l.redactor.Redact(text.StripControls(fmt.Sprintf(format, args...))), "\n") {
		lines.WriteString(strings.TrimRight(fmt.Sprint(now, " ", l.repo, "  ", line), " ") + "\n")
	}
	_, _ = l.file.WriteString(lines.String())
	_, _ = io.WriteString(l.progress, lines.String())
}

// printQuoted writes untrusted text, such as a summary or a command's output, with a prefix on each line.
func (l *runLog) printQuoted(content string) {
	content = strings.TrimSpace(text.TruncateMiddle(text.StripControls(l.redactor.Redact(content)), maxQuoteBytes))
	if content != "" {
		l.printf("  | %s", strings.ReplaceAll(content, "\n", "\n  | "))
	}
}

// printSession writes a session's outcome and the summary that it submitted.
func (l *runLog) printSession(s store.Session, transcript []session.Entry) {
	if s.Outcome == store.Done {
		l.printf("Session %s passed the gates after %d turn(s).", s.ID, s.Usage.Turns)
	} else {
		l.printf("Session %s failed after %d turn(s): %s", s.ID, s.Usage.Turns, s.Reason)
	}
	for _, e := range transcript {
		if e.Outcome != nil && e.Outcome.Result != nil && e.Outcome.Result.Change != nil {
			l.printQuoted(e.Outcome.Result.Change.Title + "\n" + e.Outcome.Result.Change.Summary)
		}
	}
}

func (l *runLog) printSummary(runRecord store.BacklogRun) {
	usage := runRecord.Usage()
	cost := fmt.Sprintf("%d tokens", usage.Tokens())
	if usage.Priced {
		cost += ", " + publish.FormatCost(usage)
	}
	l.printf("Summary: %s, in %s (%s).", formatTaskCounts(runRecord),
		runRecord.Ended.Sub(runRecord.Started).Round(time.Second), cost)
	checkboxes := map[store.Outcome]string{store.Done: "[x]", store.Failed: "[!]", store.Paused: "[ ]"}
	for _, task := range runRecord.Tasks {
		l.printf("  %s %s", checkboxes[task.State], task.Title)
	}
	if runRecord.PullURL != "" {
		l.printf("Pull request: %s", runRecord.PullURL)
	}
	if runRecord.Outcome == store.Done {
		l.printf("%s", runRecord.Reason)
	} else {
		l.printf("Stopped: %s", runRecord.Reason)
	}
}

func countTasks(runRecord store.BacklogRun, state store.Outcome) (n int) {
	for _, task := range runRecord.Tasks {
		if task.State == state {
			n++
		}
	}
	return n
}

func formatTaskCounts(runRecord store.BacklogRun) string {
	return fmt.Sprintf("%d done, %d failed", countTasks(runRecord, store.Done), countTasks(runRecord, store.Failed))
}
