// Package intent parses the commands and approvals in a comment. It does not check the author's permissions.
package intent

import (
	"slices"
	"strings"
	"unicode"

	"samovar/internal/text"
)

// Kind is what a comment asks for.
type Kind int

const (
	// Feedback is anything else: feedback, a question, a refusal.
	Feedback Kind = iota
	// Approve is /approve, or the bot's name with an approval word.
	Approve
	// InvalidApproval looks like an attempt to approve, but is not one.
	InvalidApproval
	// Cancel is /cancel.
	Cancel
	// Retry is /retry.
	Retry
	// Review is /review.
	Review
)

// An Intent is the meaning of one comment.
type Intent struct {
	Kind Kind
	// Notes is the visible Markdown that follows a command.
	Notes string
	// IsConditionalApproval is true for Feedback that approves on a condition, so that the reply can explain that it
	// did not count.
	IsConditionalApproval bool
}

func parseUncached(body string, botLogins []string) Intent {
	visibleText, prose := text.ExtractVisible(body), text.ExtractProse(body)
	if command, ok := parseCommand(visibleText, prose); ok {
		return command
	}
	// "@bot /cancel" must stop the work. Approving has its own, stricter rule below.
	if command, ok := parseCommand(trimBotMention(visibleText, botLogins), trimBotMention(prose, botLogins)); ok &&
		command.Kind != Approve {
		return command
	}
	phrases := splitPhrases(prose, botLogins)
	switch {
	case hasInlineCode(visibleText): // Inline code is not in prose: "@bot go `mod tidy`" is no approval.
	case phrases.isApproval():
		return Intent{Kind: Approve}
	case phrases.isInvalidApproval():
		return Intent{Kind: InvalidApproval}
	}
	return Intent{IsConditionalApproval: phrases.isConditionalApproval()}
}

// trimBotMention returns a comment without the mention of the bot that it opens with.
func trimBotMention(comment string, botLogins []string) string {
	firstWord, remainingText, _ := strings.Cut(comment, " ")
	if slices.ContainsFunc(botLogins, func(login string) bool {
		return strings.EqualFold(strings.TrimRight(firstWord, ",:"), "@"+login)
	}) {
		return strings.TrimSpace(remainingText)
	}
	return comment
}

// parseCommand parses the first line of visible that is not a quote. That line must also be the start of prose.
func parseCommand(visibleText, prose string) (Intent, bool) {
	for strings.HasPrefix(visibleText, ">") || strings.HasPrefix(visibleText, "\n") {
		_, visibleText, _ = strings.Cut(visibleText, "\n")
	}
	word := visibleText
	if end := strings.IndexFunc(visibleText, unicode.IsSpace); end >= 0 {
		word = visibleText[:end]
	}
	notes := strings.TrimSpace(visibleText[len(word):])
	if !strings.HasPrefix(word, "/") || !strings.HasPrefix(prose, word) ||
		strings.IndexFunc(notes, isQuestionMark) == 0 {
		return Intent{}, false
	}
	kind, ok := map[string]Kind{
		"/approve": Approve, "/cancel": Cancel, "/retry": Retry, "/review": Review,
	}[strings.ToLower(strings.TrimRight(word, ".,:;!"))]
	return Intent{Kind: kind, Notes: notes}, ok
}

// hasInlineCode looks for backticks outside quotes and code blocks.
func hasInlineCode(visibleText string) bool {
	fence := ""
	return slices.ContainsFunc(strings.Split(visibleText, "\n"), func(line string) bool {
		switch {
		case fence != "":
			if line == fence {
				fence = ""
			}
		case strings.HasPrefix(line, "```") && !strings.Contains(strings.TrimLeft(line, "`"), "`"):
			fence = strings.Repeat("`", strings.Count(line, "`"))
		case !strings.HasPrefix(line, ">"):
			return strings.Contains(line, "`")
		}
		return false
	})
}
