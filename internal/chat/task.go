package chat

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"samovar/internal/api"
	"samovar/internal/forge"
	"samovar/internal/publish"
	"samovar/internal/snapshot"
	"samovar/internal/text"
	"samovar/internal/thread"
)

const (
	maxTitleRunes = 100
	// maxClockSkew allows for a forge whose clock is behind ours.
	maxClockSkew = 24 * time.Hour
)

// Task is an issue to create on behalf of a user.
type Task struct {
	Repo string `json:"repo" jsonschema:"owner/name"`
	Text string `json:"text" jsonschema:"The issue in Markdown, in the user's language. The first line is its title."`
}

// Upload is a file for a new issue. Its name is unique there.
type Upload struct {
	Name string
	Data []byte
}

// FiledIssue is a new issue.
type FiledIssue struct {
	thread.Ref
	Title, URL string
	// UploadErrors holds the reason for each upload that the forge rejected.
	UploadErrors []string
}

// FileTask opens an issue that is attributed to the sender, so it gets a proposal like any other.
func (s *Service) FileTask(ctx context.Context, msg Message, task Task, uploads []Upload) (FiledIssue, error) {
	r, sender, err := s.validateTask(ctx, msg, task)
	if err != nil {
		return FiledIssue{}, err
	}
	redactedText := s.Redactor.Redact(task.Text)
	body := s.Loader.BuildPolicy(r).SignRelay(thread.Ref{Repo: r.FullName}, thread.Relay{
		Key: msg.Key, Sender: sender, FileCount: int64(len(uploads)),
		Text: Render("issue", relayedText{sender.Login, s.Platform, text.SanitizeMarkdown(redactedText, nil)}),
	})
	var filedIssue FiledIssue
	err = publish.WithWriter(ctx, s.Store, s.Loader.Implementer, "task "+msg.Key,
		func(ctx context.Context, writer publish.Writer) error {
			issue, found, err := s.findFiledIssue(ctx, msg, r)
			if err == nil && !found {
				issue, err = writer.CreateIssue(ctx, r.FullName, deriveTitle(redactedText), body)
			}
			if err == nil {
				issue, err = s.resolveOriginalIssue(ctx, msg, r, issue)
			}
			if err != nil {
				return err
			}
			filedIssue = FiledIssue{Repo: r.FullName, Number: issue.Number, Title: issue.Title, URL: issue.HTMLURL}
			filedIssue.UploadErrors, err = attachUploads(ctx, writer, r, issue, uploads)
			return err
		})
	if err != nil {
		return filedIssue, err
	}
	return filedIssue, s.Enqueue(ctx, filedIssue.Ref)
}

// resolveOriginalIssue returns issue, unless another one is recorded for msg. The daemon closes the duplicate.
func (s *Service) resolveOriginalIssue(
	ctx context.Context, msg Message, r snapshot.Repository, issue forge.Issue,
) (forge.Issue, error) {
	originalNumber, err := s.Store.PinTaskIssue(ctx, msg.Key, issue.Number)
	if err != nil || originalNumber == issue.Number {
		return issue, err
	}
	return s.Loader.Implementer.GetIssue(ctx, r.FullName, originalNumber)
}

// attachUploads attaches the uploads that issue lacks, and returns the reason for each that the forge rejected.
func attachUploads(
	ctx context.Context, writer publish.Writer, r snapshot.Repository, issue forge.Issue, uploads []Upload,
) (uploadErrors []string, err error) {
	for _, upload := range uploads {
		if slices.ContainsFunc(issue.Assets, func(a forge.Asset) bool { return a.Name == upload.Name }) {
			continue
		}
		err := writer.AttachFile(ctx, r.FullName, issue.Number, upload.Name, upload.Data)
		if _, isForgeError := errors.AsType[*forge.Error](err); isForgeError && !forge.IsTransient(err) {
			uploadErrors = append(uploadErrors, upload.Name+": "+err.Error())
		} else if err != nil {
			return uploadErrors, err
		}
	}
	return uploadErrors, nil
}

// validateTask validates task and authorizes the sender of msg.
func (s *Service) validateTask(ctx context.Context, msg Message, task Task) (snapshot.Repository, thread.User, error) {
	if !api.IsRepoName(task.Repo) {
		return snapshot.Repository{}, thread.User{}, NewDeclinedError("the repository must be named as owner/name")
	}
	r, err := s.Loader.GetRepository(ctx, task.Repo)
	switch {
	case err != nil:
		return r, thread.User{}, err
	case !r.HasInternalTracker():
		return r, thread.User{}, NewDeclinedError("%s has issues disabled: enable them in its settings", r.FullName)
	case deriveTitle(task.Text) == "":
		return r, thread.User{}, NewDeclinedError("the task has no text: say what should be done")
	}
	sender, err := s.authorizeSender(msg, s.Loader.BuildPolicy(r))
	return r, sender, err
}

func (s *Service) findFiledIssue(ctx context.Context, msg Message, r snapshot.Repository) (forge.Issue, bool, error) {
	recentIssues, err := s.Loader.Implementer.SearchIssues(ctx, r.Owner.Login, forge.All,
		msg.SentAt.Add(-maxClockSkew), 0)
	for _, issue := range recentIssues.Items {
		if issue.Repository.ID == r.ID && s.isRelayOf(msg, issue.User.ID, issue.Body) {
			return issue, true, nil
		}
	}
	return forge.Issue{}, false, err
}

// deriveTitle returns the first non-empty line of body, truncated at a word boundary.
func deriveTitle(body string) string {
	for line := range strings.Lines(text.StripControls(body)) {
		title := []rune(strings.TrimPrefix(strings.Join(strings.Fields(line), " "), "# "))
		if len(title) == 0 || strings.HasPrefix(string(title), "```") {
			continue
		}
		if len(title) <= maxTitleRunes {
			return text.SanitizePlain(string(title))
		}
		head := string(title[:maxTitleRunes])
		if space := strings.LastIndex(head, " "); space > len(head)/2 {
			head = head[:space]
		}
		return text.SanitizePlain(head) + "…"
	}
	return ""
}
