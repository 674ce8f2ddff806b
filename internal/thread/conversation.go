package thread

import (
	"cmp"
	"slices"

	"samovar/internal/text"
)

// Post is one contribution to a thread that a model may read. Posts are stored with a
// proposal, so the JSON names are a stored format.
type Post struct {
	// ID is 0 for the issue or the pull request's description.
	ID     int64  `json:"id"`
	Author string `json:"author"`
	// Title is set on the opening post.
	Title string `json:"title,omitempty"`
	// FromBot is true for a post by one of Samovar's accounts.
	FromBot bool `json:"own,omitempty"`
	// Text is what a reader of the page sees. Raw is only for finding images.
	Text        string       `json:"text"`
	Raw         string       `json:"raw"`
	Attachments []Attachment `json:"attachments,omitempty"`
	Position    DiffPosition `json:"place,omitzero"`
	// Edited is set only in posts that the first release stored. A session must not read them.
	Edited bool `json:"edited,omitempty"`
	// Withheld marks an opening post whose title, text and attachments are left out.
	Withheld bool `json:"withheld,omitempty"`
	// IsConditionalApproval is true for a conditional approval, which counts as feedback.
	IsConditionalApproval bool `json:"hedged,omitempty"`
}

// ListTrustedPosts returns the opening post and the comments of allowed authors and of Samovar, ordered by ID. Other
// users' comments and edited comments are omitted.
func ListTrustedPosts(s *Snapshot) []Post {
	h := buildHistory(s)
	posts := []Post{
		{
			Author: h.opener.Login, FromBot: h.Policy.IsBot(h.opener), Title: text.StripControls(h.Title),
			Raw: h.openingBody, Attachments: h.Attachments,
		},
	}
	if len(h.openingBody) > MaxPostBytes || h.isOpeningWithheld() {
		posts[0] = Post{Author: h.opener.Login, Withheld: true}
	} else if h.Pull != nil && posts[0].FromBot && h.isRetitledByUntrustedUser() {
		posts[0].Title = ""
	}
	for _, comment := range h.trustedComments {
		if isFeedbackOrApproval(comment) || comment.Notes != "" {
			posts = append(posts, Post{
				ID: comment.ID, Author: comment.Actor.Login, Raw: comment.Body, Attachments: comment.Attachments,
				Position: comment.Position, IsConditionalApproval: comment.IsConditionalApproval,
			})
		}
	}
	for _, botComment := range h.botComments {
		if botComment.Body == "" || botComment.Kind == MarkerNotice {
			continue
		}
		author := h.Policy.Implementer
		if botComment.Step == StepReview {
			author = h.Policy.Reviewer
		}
		posts = append(posts, Post{ID: botComment.ID, Author: author.Login, FromBot: true, Raw: botComment.Body})
	}
	for _, e := range h.getOwnInlineComments() {
		posts = append(posts, Post{ID: e.ID, Author: e.Actor.Login, FromBot: true, Raw: e.Body, Position: e.Position})
	}
	slices.SortStableFunc(posts, func(a, b Post) int { return cmp.Compare(a.ID, b.ID) })
	for i := range posts {
		posts[i].Text = text.ExtractVisible(posts[i].Raw)
	}
	return posts
}

// ListSourcePosts returns the posts that the session of proposal read. It is used when they are not stored.
func ListSourcePosts(s *Snapshot, proposal BotComment) []Post {
	return slices.DeleteFunc(ListTrustedPosts(s), func(p Post) bool { return p.ID > proposal.LastEventID })
}

// ListParticipants returns the logins of the people who have taken part in the thread.
func ListParticipants(s *Snapshot) []string {
	people := []User{buildHistory(s).opener}
	for _, e := range s.Events {
		people = append(people, e.Actor)
	}
	var logins []string
	for _, u := range people {
		if u.ID > 0 && !s.Policy.IsBot(u) {
			logins = append(logins, u.Login)
		}
	}
	slices.Sort(logins)
	return slices.Compact(logins)
}

// IsOpenedByAllowedAuthor reports whether the opening post is an allowed author's.
func IsOpenedByAllowedAuthor(s *Snapshot) bool {
	return s.Policy.IsAllowedAuthor(buildHistory(s).opener)
}
