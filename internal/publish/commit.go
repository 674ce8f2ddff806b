package publish

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/gosimple/slug"

	"samovar/internal/text"
)

const (
	maxTitleRunes = 200
	maxBodyBytes  = 4000
	maxSlugBytes  = 40
	keyTrailer    = "Samovar-Key: "
)

// BuildIssueBranchName names the branch for an issue. The same issue always gives the same name.
func BuildIssueBranchName(prefix string, number int64, title string) string {
	titleSlug := strings.ReplaceAll(slug.Make(title), "_", "-")
	if len(titleSlug) > maxSlugBytes {
		titleSlug = titleSlug[:maxSlugBytes+1]
		titleSlug = titleSlug[:cmp.Or(max(strings.LastIndexByte(titleSlug, '-'), 0), maxSlugBytes)]
	}
	return fmt.Sprintf("%sissue-%d-%s", prefix, number, cmp.Or(strings.Trim(titleSlug, "-"), "change"))
}

var draftPrefixPattern = regexp.MustCompile(`(?i)^(\s*(wip:|\[wip\]))+\s*`)

// TrimDraftPrefix returns a pull request's title without its draft prefix.
func TrimDraftPrefix(title string) string { return draftPrefixPattern.ReplaceAllString(title, "") }

// SanitizeTitle converts a model's title into a safe single line for a pull request or a commit.
func SanitizeTitle(title string) string {
	runes := []rune(TrimDraftPrefix(collapseWhitespace(title)))
	return cmp.Or(text.SanitizePlain(string(runes[:min(len(runes), maxTitleRunes)])), "Change by Samovar")
}

// BuildCommitMessage returns a commit message with key as a trailer. By that key a pushed commit with a valid signature
// is matched to its step after the loss of the database.
func BuildCommitMessage(title, summary, key string) string {
	body := strings.TrimSpace(text.SanitizePlain(text.TruncateMiddle(summary, maxBodyBytes)))
	if body != "" {
		body += "\n\n"
	}
	return SanitizeTitle(title) + "\n\n" + body + keyTrailer + key + "\n"
}

// CutCommitKey returns a commit's body without the key, and reports whether it carried this one.
func CutCommitKey(body, key string) (string, bool) {
	remainingBody, found := strings.CutSuffix(strings.TrimSpace(body), keyTrailer+key)
	return strings.TrimSpace(remainingBody), found
}
