package forge

import (
	"regexp"
	"strings"
	"time"
)

// State selects issues and pull requests, or says whether one is open.
type State string

// The states. All is for selecting only.
const (
	Open   State = "open"
	Closed State = "closed"
	All    State = "all"
)

// User is an account. A deleted one has ID -1.
type User struct {
	ID       int64  `json:"id"`
	Login    string `json:"login"`
	FullName string `json:"full_name"`
	Email    string `json:"email"`
}

// Repo is a repository as the calling account sees it.
type Repo struct {
	ID              int64       `json:"id"`
	FullName        string      `json:"full_name"`
	Owner           User        `json:"owner"`
	Description     string      `json:"description"`
	DefaultBranch   string      `json:"default_branch"`
	HTMLURL         string      `json:"html_url"`
	Created         time.Time   `json:"created_at"`
	Private         bool        `json:"private"`
	Empty           bool        `json:"empty"`
	Archived        bool        `json:"archived"`
	Mirror          bool        `json:"mirror"`
	HasIssues       bool        `json:"has_issues"`
	HasPullRequests bool        `json:"has_pull_requests"`
	ExternalTracker *struct{}   `json:"external_tracker"` // set when the issues live elsewhere
	OpenIssues      int         `json:"open_issues_count"`
	OpenPulls       int         `json:"open_pr_counter"`
	Permissions     Permissions `json:"permissions"`
}

// HasInternalTracker reports whether the repository's issues are switched on, and on this forge.
func (r Repo) HasInternalTracker() bool { return r.HasIssues && r.ExternalTracker == nil }

// Permissions are the calling account's rights in a repository.
type Permissions struct {
	Admin bool `json:"admin"`
	Push  bool `json:"push"`
	Pull  bool `json:"pull"`
}

// Branch is a branch's head and protection.
type Branch struct {
	Name   string `json:"name"`
	Commit struct {
		ID string `json:"id"`
	} `json:"commit"`
	Protected         bool `json:"protected"`
	RequiredApprovals int  `json:"required_approvals"`
}

// Label is a repository's or an organisation's label.
type Label struct {
	ID          int64  `json:"id"`
	Name        string `json:"name"`
	Color       string `json:"color"`
	Description string `json:"description"`
	URL         string `json:"url,omitempty"`
}

var organizationLabelURL = regexp.MustCompile(`/api/v1/orgs/[^/]+/labels/\d+$`)

// IsOrganizationLabel reports whether the label belongs to the repository's owner, not to the repository.
func (l Label) IsOrganizationLabel() bool { return organizationLabelURL.MatchString(l.URL) }

// Asset is a file attached to an issue or a comment.
type Asset struct {
	ID      int64     `json:"id"`
	UUID    string    `json:"uuid"`
	Name    string    `json:"name"`
	Size    int64     `json:"size"`
	Created time.Time `json:"created_at"`
}

// Issue is an issue, or the issue side of a pull request.
type Issue struct {
	ID         int64     `json:"id"`
	Number     int64     `json:"number"`
	Repository RepoRef   `json:"repository"`
	User       User      `json:"user"`
	Title      string    `json:"title"`
	Body       string    `json:"body"`
	State      State     `json:"state"`
	Labels     []Label   `json:"labels"`
	Assignees  []User    `json:"assignees"`
	Assets     []Asset   `json:"assets"`
	Comments   int       `json:"comments"`
	HTMLURL    string    `json:"html_url"`
	Created    time.Time `json:"created_at"`
	Updated    time.Time `json:"updated_at"`
	// PullRequest is nil for an issue.
	PullRequest *PullRef `json:"pull_request"`
}

// RepoRef names an issue's repository.
type RepoRef struct {
	ID       int64  `json:"id"`
	FullName string `json:"full_name"`
}

// PullRef is the pull request data in an issue listing.
type PullRef struct {
	Merged bool `json:"merged"`
	Draft  bool `json:"draft"`
}

// Comment is a plain comment on an issue or a pull request. An edit shows only as Updated after Created.
type Comment struct {
	ID      int64     `json:"id"`
	User    User      `json:"user"`
	Body    string    `json:"body"`
	Assets  []Asset   `json:"assets"`
	HTMLURL string    `json:"html_url"`
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`
}

// The timeline's event types that Samovar reads.
const (
	EventComment       = "comment"
	EventLabel         = "label"
	EventAssignees     = "assignees"
	EventClose         = "close"
	EventTitle         = "change_title"
	EventPush          = "pull_push"
	EventMerge         = "merge_pull"
	EventReview        = "review"
	EventReviewRequest = "review_request"
	EventDismissal     = "dismiss_review"
	EventRetarget      = "change_target_branch"
)

// Event is a row of a timeline. A comment's row has the comment's ID, but no assets.
type Event struct {
	Comment
	Type string `json:"type"`
	// Label carries the label's present name, which a writer can change afterwards.
	Label *Label `json:"label"`
	// Assignee is who was assigned or asked for a review.
	Assignee        *User `json:"assignee"`
	RemovedAssignee bool  `json:"removed_assignee"`
	ReviewID        int64 `json:"review_id"`
}

// LabelAdded reports whether a label event added the label.
func (e Event) LabelAdded() bool { return e.Type == EventLabel && e.Body == "1" }

// Pull is a pull request.
type Pull struct {
	ID        int64      `json:"id"`
	Number    int64      `json:"number"`
	User      User       `json:"user"`
	Title     string     `json:"title"`
	Body      string     `json:"body"`
	State     State      `json:"state"`
	Draft     bool       `json:"draft"`
	Merged    bool       `json:"merged"`
	Labels    []Label    `json:"labels"`
	Assignees []User     `json:"assignees"`
	Head      PullBranch `json:"head"`
	Base      PullBranch `json:"base"`
	MergeBase string     `json:"merge_base"`
	// Flow is Forgejo's: 0 for a branch, 1 for AGit.
	Flow int `json:"flow"`
	// RequestedReviewers also lists everyone who has reviewed.
	RequestedReviewers []User    `json:"requested_reviewers"`
	HTMLURL            string    `json:"html_url"`
	Created            time.Time `json:"created_at"`
	Updated            time.Time `json:"updated_at"`
}

// PullBranch is a pull request's head or base.
type PullBranch struct {
	// Label is the branch's name, also after its deletion. It is empty for an AGit head.
	Label  string `json:"label"`
	Ref    string `json:"ref"`
	SHA    string `json:"sha"`
	RepoID int64  `json:"repo_id"`
}

// HeadBranch is the branch of the base repository that the pull request comes from; "" for a fork or AGit.
func (p Pull) HeadBranch() string {
	if p.Head.RepoID != p.Base.RepoID || p.Flow != 0 || strings.HasPrefix(p.Head.Label, "refs/pull/") {
		return ""
	}
	return p.Head.Label
}

// ReviewState is a review's verdict.
type ReviewState string

// The review states. Only the first three can be posted.
const (
	ReviewApproved         ReviewState = "APPROVED"
	ReviewChangesRequested ReviewState = "REQUEST_CHANGES"
	ReviewCommented        ReviewState = "COMMENT"
	ReviewPending          ReviewState = "PENDING"
	ReviewRequested        ReviewState = "REQUEST_REVIEW" // an open request for User's review
)

// Review is a review, or a request for one. User is zero when a team was asked.
type Review struct {
	ID        int64       `json:"id"`
	User      User        `json:"user"`
	State     ReviewState `json:"state"`
	Body      string      `json:"body"`
	CommitID  string      `json:"commit_id"`
	Official  bool        `json:"official"`
	Dismissed bool        `json:"dismissed"`
	// Comments grows when someone replies to an inline comment; Updated does not move.
	Comments int       `json:"comments_count"`
	HTMLURL  string    `json:"html_url"`
	Updated  time.Time `json:"updated_at"`
}

// ReviewComment is an inline comment, on Line of the new file or OldLine of the old one.
type ReviewComment struct {
	Comment
	ReviewID int64  `json:"pull_request_review_id"`
	Path     string `json:"path"`
	Line     int    `json:"position"`
	OldLine  int    `json:"original_position"`
	CommitID string `json:"commit_id"`
}

// Status is the latest status of one CI context on a commit.
type Status struct {
	ID      int64  `json:"id"`
	Context string `json:"context"`
	// State is pending, running, success, error, failure, warning or skipped.
	State       string    `json:"status"`
	Description string    `json:"description"`
	TargetURL   string    `json:"target_url"`
	Created     time.Time `json:"created_at"`
}

// cancelledDescription matches how Actions describes a cancelled job, whose state is failure.
var cancelledDescription = regexp.MustCompile(`^(?:Has been cancell?ed|Cancell?ed(?: after .*)?|Cancell?ing)$`)

// Failed reports whether the job ran to its end and did not pass. Gitea 1.26 counts a warning as a failure too.
func (s Status) Failed() bool {
	isFailure := s.State == "failure" || s.State == "error" || s.State == "warning"
	return isFailure && !cancelledDescription.MatchString(s.Description)
}

// Pending reports whether the job has no result: it is queued, running or cancelled, or its state is unknown.
// The API stores any string as a state, so only success and skipped pass.
func (s Status) Pending() bool { return s.State != "success" && s.State != "skipped" && !s.Failed() }

func (e Event) getID() int64  { return e.ID }
func (r Review) getID() int64 { return r.ID }
func (r Repo) getID() int64   { return r.ID }
func (l Label) getID() int64  { return l.ID }
func (i Issue) getID() int64  { return i.ID }
func (p Pull) getID() int64   { return p.ID }
func (s Status) getID() int64 { return s.ID }
