package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"samovar/internal/attachment"
	"samovar/internal/publish"
	"samovar/internal/text"
	"samovar/internal/thread"
)

const (
	// maxPostBytes bounds one post, and maxCommentsBytes all comments together.
	maxPostBytes     = 64 << 10
	maxCommentsBytes = 256 << 10
	// Untrusted users have a separate, smaller limit, so that their comments cannot displace trusted ones.
	maxUntrustedPostBytes     = 4 << 10
	maxUntrustedCommentsBytes = 16 << 10
	// commentOverheadBytes estimates the size of a comment's other JSON fields.
	commentOverheadBytes = 100
)

// ThreadResult is what gitea_get_issue returns.
type ThreadResult struct {
	Issue    Issue     `json:"issue"`
	Comments []Comment `json:"comments"`
	// Truncated is set if older comments were omitted.
	Truncated bool                   `json:"truncated"`
	Images    []attachment.ImageName `json:"images"`
	Status    thread.Status          `json:"status"`
	Reason    string                 `json:"reason"`
	WaitingOn thread.WaitingOn       `json:"turn"`
	Step      thread.StepKind        `json:"step,omitempty"`
	// Proposal is the comment that holds the current proposal.
	Proposal    int64 `json:"proposal_id,omitempty"`
	PullRequest int64 `json:"pull_request,omitempty"`
	// Branch is the existing or suggested work branch.
	Branch     string `json:"branch,omitempty"`
	BaseBranch string `json:"base_branch"`
	CloneURL   string `json:"clone_url"`
	// Version changes with each event by a person on the thread.
	Version  string   `json:"version"`
	Warnings []string `json:"warnings,omitempty"`
}

// Issue is a thread's opening post.
type Issue struct {
	thread.Ref
	Title     string    `json:"title"`
	Body      string    `json:"body"`
	Author    string    `json:"author"`
	Untrusted bool      `json:"untrusted"`
	Labels    []string  `json:"labels"`
	Closed    bool      `json:"closed"`
	IsPull    bool      `json:"is_pull_request,omitempty"`
	Created   time.Time `json:"created_at"`
	URL       string    `json:"url"`
}

// Comment is a comment or a review as a reader of the page sees it.
type Comment struct {
	ID     int64  `json:"id"`
	Author string `json:"author"`
	Body   string `json:"body"`
	// Untrusted is set if Body was written by neither an allowed author nor the agent.
	Untrusted bool              `json:"untrusted"`
	Own       bool              `json:"own,omitempty"`
	Marker    thread.MarkerKind `json:"marker,omitempty"`
	Edited    bool              `json:"edited,omitempty"`
	thread.DiffPosition
}

// loadWithAttachments returns a thread with its attachments.
func (t toolHandlers) loadWithAttachments(
	ctx context.Context, toolName string, args issueArgs,
) (*thread.Snapshot, error) {
	ref, err := t.resolveRef(ctx, toolName, args)
	if err != nil {
		return nil, err
	}
	snap, err := t.loadSnapshot(ctx, ref)
	if err != nil {
		return nil, err
	}
	return snap, t.addAttachments(ctx, snap)
}

func (t toolHandlers) getIssue(ctx context.Context, args issueArgs) (any, error) {
	snap, err := t.loadWithAttachments(ctx, ToolIssue, args)
	if err != nil {
		return nil, err
	}
	if err := t.Loader.AddLinkedBranch(ctx, snap); err != nil {
		return nil, err
	}
	r, err := t.Loader.GetRepository(ctx, snap.Repo)
	decision, posts := thread.Next(snap), thread.ListTrustedPosts(snap)
	body, isUntrusted := readOpeningPost(snap, posts[0])
	result := ThreadResult{
		Issue: Issue{
			Ref: snap.Ref, Title: text.StripControls(snap.Title), Body: text.TruncateMiddle(body, maxPostBytes),
			Author:    posts[0].Author,
			Untrusted: isUntrusted, Labels: []string{}, Closed: snap.Closed, IsPull: snap.Pull != nil,
			Created: snap.Created, URL: snap.URL,
		},
		Images: attachment.ListImageNames(attachment.ConvertPosts(posts)), Status: decision.Status,
		Reason: decision.Reason, WaitingOn: decision.WaitingOn, Proposal: decision.Proposal.ID,
		BaseBranch: r.BaseBranch, CloneURL: t.describeRepository(r).CloneURL, Version: computeVersion(snap),
		Warnings: t.listWarnings(),
	}
	result.Comments, result.Truncated = keepNewestComments(listComments(snap, posts))
	for _, label := range snap.Labels {
		result.Issue.Labels = append(result.Issue.Labels, label.Name)
	}
	if decision.Step != nil {
		result.Step = decision.Step.Kind()
	}
	switch {
	case snap.Pull != nil:
		result.Branch, result.BaseBranch = snap.Pull.Branch, snap.Pull.BaseBranch
	case decision.Status == thread.StatusPRReady && snap.Linked != nil:
		result.Branch, result.PullRequest = snap.Linked.Branch, snap.Linked.Number
		result.BaseBranch = cmp.Or(snap.Linked.BaseBranch, r.BaseBranch)
	default:
		result.Branch = publish.BuildIssueBranchName(t.Config.BranchPrefix, snap.Number, snap.Title)
	}
	return result, err
}

// readOpeningPost returns the text of the opening post. One that sessions may not read is returned as untrusted.
func readOpeningPost(snap *thread.Snapshot, openingPost thread.Post) (body string, isUntrusted bool) {
	if openingPost.Withheld && len(snap.Body) <= thread.MaxPostBytes {
		openingPost.Text = text.ExtractVisible(snap.Body)
	}
	return openingPost.Text, openingPost.Withheld || !thread.IsOpenedByAllowedAuthor(snap)
}

func computeVersion(snap *thread.Snapshot) string {
	return thread.BuildExternalMarker(snap, thread.MarkerReply, "").Key[:12]
}

// listComments lists all comments. The conversation identifies the unedited comments of Samovar's accounts, and the
// users that they relay.
func listComments(snap *thread.Snapshot, conversation []thread.Post) []Comment {
	trustedComments := map[int64]thread.Post{}
	for _, post := range conversation {
		trustedComments[post.ID] = post
	}
	var comments []Comment
	isEdited := thread.IsEdited(snap)
	for _, e := range snap.Events {
		if e.Kind != thread.EventComment && e.Kind != thread.EventReview && e.Kind != thread.EventInlineComment {
			continue
		}
		c := Comment{
			ID: e.ID, Author: e.Actor.Login, Body: text.ExtractVisible(e.Body), Edited: isEdited(e),
			DiffPosition: e.Position,
		}
		c.Untrusted = c.Edited || !snap.Policy.IsAllowedAuthor(e.Actor)
		if post, ok := trustedComments[e.ID]; ok && !c.Edited && snap.Policy.IsBot(e.Actor) {
			c.Author, c.Own, c.Untrusted = post.Author, post.FromBot, false
			if marker, _, _ := thread.ParseMarker(e.Body); post.FromBot {
				c.Marker = marker.Kind
			}
		}
		if c.Body != "" {
			comments = append(comments, c)
		}
	}
	return comments
}

// keepNewestComments keeps the latest comments that fit the limits.
func keepNewestComments(comments []Comment) (keptComments []Comment, isTruncated bool) {
	maxBytesPerPost := map[bool]int{false: maxPostBytes, true: maxUntrustedPostBytes}
	remainingBytes := map[bool]int{false: maxCommentsBytes, true: maxUntrustedCommentsBytes}
	keptComments = []Comment{}
	for _, c := range slices.Backward(comments) {
		c.Body = text.TruncateMiddle(c.Body, maxBytesPerPost[c.Untrusted])
		remainingBytes[c.Untrusted] -= len(c.Body) + commentOverheadBytes
		if remainingBytes[c.Untrusted] >= 0 {
			keptComments = append(keptComments, c)
		}
	}
	slices.Reverse(keptComments)
	return keptComments, len(keptComments) < len(comments)
}
