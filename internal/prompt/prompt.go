// Package prompt renders the prompts of agent sessions from plain data. It makes no forge request.
package prompt

import (
	"embed"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"samovar/internal/evidence"
	"samovar/internal/git"
	"samovar/internal/project"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// Size limits in a prompt. A thread over maxThreadBytes keeps its opening post and its newest posts.
const (
	maxPostBytes   = 32_000
	maxThreadBytes = 96_000
	maxPatchBytes  = 24_000
	maxJobLogBytes = 12_000
)

// NoChangeTitle is the title that an agent submits when no change is needed.
const NoChangeTitle = "no change"

// System is the system prompt. It is constant, so that providers can cache it.
//
//go:embed system.txt
var System string

//go:embed *.tmpl
var templateFiles embed.FS

var postTagPattern = regexp.MustCompile(`(?i)<(\s*/?\s*post\b)`)

var templates = text.NewTemplates(templateFiles, "*.tmpl", template.FuncMap{
	"quote": strconv.Quote,
	"join":  strings.Join,
	"fence": text.FormatCodeBlock,
	// A post must not be able to close its own tag and continue under another author.
	"escapePostTags": func(body string) string { return postTagPattern.ReplaceAllString(body, "&lt;$1") },
	"json": func(value any) (string, error) {
		encodedValue, err := json.Marshal(value)
		return string(encodedValue), err
	},
})

// RenderStep returns the prompt for a step of kind, which must be one that runs an agent.
func RenderStep(kind thread.StepKind, task Task) string { return templates.Render(string(kind), task) }

// RenderSetupFailure returns the addition to the prompt of a session whose setup command failed with output.
func RenderSetupFailure(command, output string) string {
	return templates.Render("setup_failure", map[string]any{"Command": command, "Output": output})
}

// Task is the input of a step's template. Each template uses a subset of the fields.
type Task struct {
	Project project.Project
	// Language is the one to write in, or "" for the thread's own.
	Language string
	// Phrases are fixed texts to be translated.
	Phrases                      map[string]string
	Issue, Pull, Proposal, Notes *Thread
	Revising, MayChange          bool
	NewDependencies              bool
	// CommitSubjects are recent commit subjects, and Template is the project's pull request template.
	CommitSubjects []string
	PullTemplate   string
	// Base is the commit that Diff starts from, or that is being merged.
	Base          string
	Diff          string
	DiffTruncated bool
	Files         []git.FileChange
	// ReviewedCommit is the commit of the last review; Incremental says that Diff starts there.
	ReviewedCommit string
	Incremental    bool
	Conflicts      []string
	FailingJobs    []FailingJob
}

// NoChange exposes NoChangeTitle to the templates.
func (Task) NoChange() string { return NoChangeTitle }

// FailingJob is a failing CI job.
type FailingJob struct {
	thread.CIStatus
	Log string
}

// AddFailingJob adds a failing CI job and its truncated log to t. The caller must redact log.
func (t *Task) AddFailingJob(status thread.CIStatus, log string) {
	t.FailingJobs = append(t.FailingJobs, FailingJob{status, text.TruncateMiddle(log, maxJobLogBytes)})
}

// Thread is a list of posts, truncated to maxThreadBytes.
type Thread struct {
	Number           int64
	Posts            []Post
	OmittedPostCount int
}

// Post is one post. New is true if the session must answer it.
type Post struct {
	thread.Post
	IsNew bool
}

// NewThread truncates posts and marks those for which isNew, which may be nil, is true. It returns nil for no posts.
func NewThread(number int64, posts []thread.Post, isNew func(thread.Post) bool) *Thread {
	if len(posts) == 0 {
		return nil
	}
	t := &Thread{Number: number}
	remainingBytes := maxThreadBytes
	for _, p := range slices.Backward(posts) {
		p.Text = text.TruncateMiddle(p.Text, maxPostBytes)
		remainingBytes -= len(p.Text) + len(p.Author)
		if remainingBytes < 0 && p.ID != 0 {
			t.OmittedPostCount++
			continue
		}
		t.Posts = append(t.Posts, Post{Post: p, IsNew: isNew != nil && isNew(p)})
	}
	slices.Reverse(t.Posts)
	return t
}

// RenderGateRetry returns the addition to the prompt of the session that follows a gate failure.
func RenderGateRetry(failure evidence.Failure, patch []byte) string {
	return templates.Render("gate_retry",
		map[string]any{"Failure": failure, "Patch": text.TruncateMiddle(string(patch), maxPatchBytes)})
}

// RenderUnfinished returns the addition to the prompt about the patch of a session that reached a limit. applied is
// true if the patch is in the work tree.
func RenderUnfinished(patch []byte, isApplied bool) string {
	return templates.Render("unfinished",
		map[string]any{"Applied": isApplied, "Patch": text.TruncateMiddle(string(patch), maxPatchBytes)})
}
