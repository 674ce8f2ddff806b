package chat

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"samovar/internal/api"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// Request is a message, or an album of messages, from an allowed user.
type Request struct {
	Message
	// Conversation is the key of the user's conversation with the agent.
	Conversation string
	// Text is Markdown.
	Text   string
	Photos []Photo
	// Subject belongs to the message that the request replies to, or whose button was tapped.
	Subject Subject
	// Download fetches photos from the platform.
	Download func(context.Context, []Photo) ([]Upload, error)
}

// IsQuestion reports whether the request is for [Service.AnswerQuestion], not [Service.HandleCommand].
func (r Request) IsQuestion() bool {
	return r.Text != "" && !strings.HasPrefix(r.Text, "/") && r.Subject.Thread.Number == 0
}

// parseCommand splits a leading command, lowercased and without the bot's name, from its arguments.
func parseCommand(text string) (name, args string) {
	if !strings.HasPrefix(text, "/") {
		return "", ""
	}
	name, args = cutWord(text)
	name, _, _ = strings.Cut(strings.ToLower(name), "@")
	return name, args
}

// HandleCommand executes a command, or posts a reply on the thread that it refers to.
func (s *Service) HandleCommand(ctx context.Context, r Request) (Reply, error) {
	name, args := parseCommand(r.Text)
	if len(r.Photos) > 0 && name != "/task" {
		return Reply{},
			NewDeclinedError("photos go with a new task: give them the caption /task owner/repo what is wrong")
	}
	switch name {
	case "":
		if r.Text == "" {
			return Reply{}, NewDeclinedError("Samovar reads text and photos; /help lists the commands")
		}
		return buildStatusReply(s.PostFeedback(ctx, r.Message, r.Subject.Thread, r.Text))
	case "/start", "/help":
		return Reply{Markdown: Render("help", r.Login)}, nil
	case "/status":
		overview, err := s.GetOverview(ctx)
		return Reply{Markdown: Render("status", overview)}, err
	case "/issues":
		return s.listIssues(ctx, args)
	case "/task":
		repo, body := cutWord(args)
		if !api.IsRepoName(repo) {
			return Reply{}, NewDeclinedError("write it as: /task owner/repo what should be done")
		}
		return s.fileTaskWithPhotos(ctx, r, Task{Repo: repo, Text: body}, r.Photos)
	case "/work":
		return s.runOnThread(ctx, r, s.StartIssue)
	case "/retry":
		return s.runOnThread(ctx, r, s.Retry)
	case "/approve":
		if r.Subject.ProposalID == 0 {
			return Reply{}, NewDeclinedError("approve with the button under a proposal, or in a reply to it; " +
				"/work owner/repo#12 shows the proposal again")
		}
		return buildStatusReply(s.Approve(ctx, r.Message, r.Subject.Thread, r.Subject.ProposalID, args))
	case "/cancel":
		return s.handleCancel(ctx, r, args)
	case "/backlog":
		if args != "" && !api.IsRepoName(args) {
			return Reply{}, NewDeclinedError("write it as: /backlog owner/repo")
		}
		repo, err := s.StartBacklog(ctx, r.Message, args)
		return Reply{Markdown: Render("backlog_started", repo)}, err
	case "/new":
		return Reply{Markdown: Render("new_conversation", nil)}, s.EndConversation(ctx, r.Conversation)
	}
	return Reply{}, NewDeclinedError("there is no command %.40s; /help lists them", name)
}

// buildStatusReply reports the state of a thread, or shows its pending proposal if nothing was posted.
func buildStatusReply(s ThreadStatus, err error) (Reply, error) {
	if !s.Relayed && s.WaitingOn == thread.WaitingOnPerson && s.Status == thread.StatusAwaitingApproval {
		return buildProposalReply(store.Event{
			Ref: s.Ref, Title: s.Title, URL: s.URL, Text: s.Proposal.Body, CommentID: s.Proposal.ID,
		}), err
	}
	return Reply{Markdown: Render("thread_status", s), Thread: s.Ref}, err
}

type threadCommand func(context.Context, Message, thread.Ref) (ThreadStatus, error)

// runOnThread runs a command on the thread that the request names or replies to.
func (s *Service) runOnThread(ctx context.Context, r Request, runCommand threadCommand) (Reply, error) {
	name, args := parseCommand(r.Text)
	ref := r.Subject.Thread
	if args != "" {
		ref = parseRef(args)
	}
	if ref.Number == 0 {
		return Reply{}, NewDeclinedError("write it as: %s owner/repo#12", name)
	}
	return buildStatusReply(runCommand(ctx, r.Message, ref))
}

// handleCancel asks for a choice if no thread is named: chat apps turn every "/cancel" in a text into a link.
func (s *Service) handleCancel(ctx context.Context, r Request, args string) (Reply, error) {
	switch {
	case api.IsRepoName(args):
		return Reply{Markdown: Render("backlog_stopped", args)}, s.StopBacklog(ctx, r.Message, args)
	case args != "" || r.Subject.Thread.Number != 0:
		return s.runOnThread(ctx, r, s.Cancel)
	}
	overview, err := s.GetOverview(ctx)
	return buildCancelChoices(overview), err
}

// issueList is the data of the template "issues".
type issueList struct {
	Repo, Label, Skipped string
	Issues               []store.Thread
}

// listIssues treats the first argument as a repository only if Samovar processes one of that name, because a
// label may contain a slash too.
func (s *Service) listIssues(ctx context.Context, args string) (Reply, error) {
	var list issueList
	var err error
	list.Repo, list.Label = cutWord(args)
	if api.IsRepoName(list.Repo) {
		list.Issues, err = s.ListOpenIssues(ctx, list.Repo, list.Label)
		skippedErr, ok := errors.AsType[*snapshot.SkippedError](err)
		if !ok {
			return Reply{Markdown: Render("issues", list)}, err
		}
		list.Skipped = skippedErr.Error()
	}
	list.Repo, list.Label = "", args
	list.Issues, err = s.ListOpenIssues(ctx, "", args)
	return Reply{Markdown: Render("issues", list)}, err
}

var refPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:https?://\S+/)?([^/\s]+/[^/\s#]+)(?:\s*#|/issues/|/pulls/)(\d{1,15})(?:[/#?]\S*)?$`)
})

// parseRef parses owner/repo#12 or a thread's URL. It returns the zero Ref for anything else.
func parseRef(s string) thread.Ref {
	match := refPattern().FindStringSubmatch(strings.TrimSpace(s))
	if match == nil || !api.IsRepoName(match[1]) {
		return thread.Ref{}
	}
	number, _ := strconv.ParseInt(match[2], 10, 64)
	return thread.Ref{Repo: match[1], Number: number}
}

// fileTaskWithPhotos downloads all photos first, so that a task is never filed without them.
func (s *Service) fileTaskWithPhotos(ctx context.Context, r Request, task Task, photos []Photo) (Reply, error) {
	uploads, err := r.Download(ctx, photos)
	if err != nil {
		return Reply{}, err
	}
	filedIssue, err := s.FileTask(ctx, r.Message, task, uploads)
	return Reply{Markdown: Render("filed", filedIssue), Thread: filedIssue.Ref}, err
}

// cutWord splits off the first word.
func cutWord(s string) (word, remainingText string) {
	if end := strings.IndexFunc(s, unicode.IsSpace); end >= 0 {
		return s[:end], strings.TrimSpace(s[end:])
	}
	return s, ""
}
