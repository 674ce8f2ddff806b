package prompt

import (
	"context"
	"errors"
	"io/fs"

	"samovar/internal/git"
	"samovar/internal/text"
)

const (
	maxCommitSubjects    = 5
	maxPullTemplateBytes = 8_000
)

// ListCommitSubjects returns the subjects of a branch's latest commits, merges left out, as examples of its style.
func ListCommitSubjects(ctx context.Context, mirror *git.Mirror, commit string) ([]string, error) {
	commits, err := mirror.ListLogEntries(ctx, commit, 4*maxCommitSubjects)
	var subjects []string
	for _, c := range commits {
		if len(c.Parents) < 2 && len(subjects) < maxCommitSubjects {
			subjects = append(subjects, text.TruncateMiddle(c.Subject, 200))
		}
	}
	return subjects, err
}

// ReadPullTemplate returns the pull request template at commit, or "". It searches the paths that Gitea and Forgejo do.
func ReadPullTemplate(ctx context.Context, mirror *git.Mirror, commit string) (string, error) {
	for _, directory := range []string{"", ".forgejo/", ".gitea/", ".github/", "docs/"} {
		for _, name := range []string{"PULL_REQUEST_TEMPLATE", "pull_request_template"} {
			for _, extension := range []string{".md", ".yaml", ".yml"} {
				content, err := mirror.ReadFile(ctx, commit, directory+name+extension)
				if !errors.Is(err, fs.ErrNotExist) {
					return text.TruncateMiddle(string(content), maxPullTemplateBytes), err
				}
			}
		}
	}
	return "", nil
}
