// Package session defines the inputs, results and transcripts of agent sessions.
package session

import "fmt"

// Kind says what a session is for.
type Kind string

// The kinds of session.
const (
	Propose   Kind = "propose"
	Implement Kind = "implement"
	FixCI     Kind = "repair"
	FollowUp  Kind = "follow_up"
	Review    Kind = "review"
	Backlog   Kind = "backlog"
	Chat      Kind = "chat"
)

// The tools that end a session with a result.
const (
	SubmitProposal = "submit_proposal"
	SubmitChange   = "submit_change"
	SubmitReview   = "submit_review"
	SubmitReply    = "submit_reply"
)

// The values of Verdict.Verdict.
const (
	Approve        = "approve"
	RequestChanges = "request_changes"
)

// Image is an image that is sent to the model.
type Image struct {
	Name string `json:"name"`
	MIME string `json:"mime"`
	Data []byte `json:"data,omitempty"`
}

// FormatAnonymousImageName returns the name of the image at index in a session that is not shown attachments' names.
func FormatAnonymousImageName(index int) string { return fmt.Sprint("image-", index+1) }

// Result is what a session submitted. Exactly one field is set.
// The jsonschema tags of its parts are what the model reads about each field.
type Result struct {
	Proposal *Proposal `json:"proposal,omitempty"`
	Change   *Change   `json:"change,omitempty"`
	Review   *Verdict  `json:"review,omitempty"`
	Reply    *Reply    `json:"reply,omitempty"`
}

// Proposal is a plan that awaits approval.
type Proposal struct {
	Summary        string            `json:"summary" jsonschema:"The problem, briefly"`
	Cause          string            `json:"cause" jsonschema:"Likely cause, with file and line"`
	Plan           string            `json:"plan" jsonschema:"The change to make"`
	Tests          string            `json:"tests" jsonschema:"How it will be tested"`
	Files          []string          `json:"files,omitempty" jsonschema:"Paths to change"`
	Dependencies   []string          `json:"dependencies,omitempty" jsonschema:"New dependencies"`
	EstimatedLines int               `json:"lines,omitempty" jsonschema:"Estimated changed lines"`
	Language       string            `json:"language,omitempty" jsonschema:"ISO 639-1 code of your text"`
	Phrases        map[string]string `json:"phrases,omitempty" jsonschema:"Translations, if the task asks for them"`
}

// Change describes the edits that a session left in its work tree.
type Change struct {
	Title   string `json:"title" jsonschema:"One line, in the repository's commit style"`
	Summary string `json:"summary" jsonschema:"What changed and why"`
}

// Verdict is a review of a pull request.
type Verdict struct {
	Verdict          string    `json:"verdict"`
	Summary          string    `json:"summary"`
	Comments         []Finding `json:"comments,omitempty"`
	ResolvedFindings []string  `json:"settled,omitempty" jsonschema:"Earlier findings that are now fixed"`
	UnreviewedPaths  []string  `json:"unreviewed,omitempty" jsonschema:"Changed files that you did not look at"`
}

// Finding is a review comment on one line.
type Finding struct {
	Path string `json:"path"`
	Line int    `json:"line" jsonschema:"Line in the new file"`
	Body string `json:"body"`
}

// Reply is a text answer without a change.
type Reply struct {
	Text string `json:"text"`
}
