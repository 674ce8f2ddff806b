package thread

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Policy is the operator's settings for one repository, with logins pinned to user IDs.
type Policy struct {
	Implementer User
	// Reviewer is the zero User when there are no reviews.
	Reviewer User
	// AllowedAuthors includes the approvers.
	AllowedAuthors []User
	Approvers      []User
	// LabelsOnly is true if no approvers are configured. It is not derived from Approvers, because the deletion of an
	// approver's account must not let everyone approve.
	LabelsOnly       bool
	ApprovalRequired bool
	ApprovalLabels   []string
	PriorityLabels   []string
	MaxRounds        int
	// Since is the start of forge.lookback. Older threads are ignored until an allowed author invokes Samovar.
	Since time.Time
	// RelayKey signs relayed messages. If it is empty, no relay is valid.
	RelayKey []byte
	// FormerRepoNames lists the repository's names before a rename. A relay that was signed under one stays valid.
	FormerRepoNames []string
	// ReviewCountsAsApproval lets the reviewer's approval satisfy branch protection.
	ReviewCountsAsApproval bool
	DailyLimits
}

// IsBot reports whether u is one of Samovar's accounts.
func (p Policy) IsBot(u User) bool {
	return u.ID > 0 && (u.ID == p.Implementer.ID || u.ID == p.Reviewer.ID)
}

// IsAllowedAuthor reports whether Samovar acts on u's comments.
func (p Policy) IsAllowedAuthor(u User) bool { return !p.IsBot(u) && containsUser(p.AllowedAuthors, u) }

// IsApprover reports whether u's comment can approve a proposal.
func (p Policy) IsApprover(u User) bool { return !p.IsBot(u) && containsUser(p.Approvers, u) }

func containsUser(users []User, u User) bool {
	return u.ID > 0 && slices.ContainsFunc(users, func(listedUser User) bool { return listedUser.ID == u.ID })
}

// mayApproveByLabel reports whether u's label can approve. Only users with write access can label an existing issue, so
// with no approvers any existing account other than a bot's counts as a maintainer.
func (p Policy) mayApproveByLabel(u User) bool {
	if p.LabelsOnly {
		return u.ID > 0 && !p.IsBot(u)
	}
	return p.IsAllowedAuthor(u)
}

const loginPlaceholder = "{login}"

func (p Policy) isApprovalLabelFor(name string, u User) bool {
	return slices.ContainsFunc(p.ApprovalLabels, func(pattern string) bool {
		return strings.EqualFold(name, strings.ReplaceAll(pattern, loginPlaceholder, u.Login))
	})
}

// IsApprovalLabel reports whether a label of this name approves when the right person applies it.
func (p Policy) IsApprovalLabel(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(p.ApprovalLabels, func(pattern string) bool {
		labelPrefix, afterID, isPersonal := strings.Cut(strings.ToLower(pattern), loginPlaceholder)
		if !isPersonal {
			return name == labelPrefix
		}
		return len(name) > len(labelPrefix)+len(afterID) && strings.HasPrefix(name, labelPrefix) &&
			strings.HasSuffix(name, afterID)
	})
}

// FindSharedLabel is the first approval label that does not name a person, or "".
func (p Policy) FindSharedLabel() string {
	for _, label := range p.ApprovalLabels {
		if !strings.Contains(label, loginPlaceholder) {
			return label
		}
	}
	return ""
}

// RankPriority is the rank of the best priority label, from 0; threads with none come last.
func (p Policy) RankPriority(labels []Label) int {
	for rank, name := range p.PriorityLabels {
		if slices.ContainsFunc(labels, func(l Label) bool { return strings.EqualFold(l.Name, name) }) {
			return rank
		}
	}
	return len(p.PriorityLabels)
}

var issueBranchPattern = regexp.MustCompile(`issue-(\d+)(?:-|$)`)

// ParseIssueNumber returns N for a branch named …/issue-N-…, and 0 for any other.
func ParseIssueNumber(branch string) int64 {
	match := issueBranchPattern.FindStringSubmatch(branch)
	if match == nil {
		return 0
	}
	number, _ := strconv.ParseInt(match[1], 10, 64)
	return number
}
