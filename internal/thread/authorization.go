package thread

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"

	"samovar/internal/intent"
)

// This file authorizes the actions that do not come from [Next]: those of chat users, operators and external agents.

// MayOpenPull reports whether an external agent may open or link a pull request for s, whose decision is d.
func MayOpenPull(s *Snapshot, decision Decision) bool {
	// With no allowed authors every thread is ignored, but a maintainer's label still approves.
	isIgnored := decision.WaitingOn == WaitingIgnored && decision.ReasonCode != ReasonNoAllowedAuthors
	return decision.Status == StatusApproved && !s.Closed && !isIgnored
}

// MayPostApproval reports whether the reviewer may post a formal approval on a pull request whose base branch
// requires requiredApprovals. By default Samovar never helps to satisfy branch protection.
func (p Policy) MayPostApproval(requiredApprovals int) bool {
	return p.ReviewCountsAsApproval || requiredApprovals <= 0
}

// SignPull returns the signature that ties a pull request from branch to issue.
func SignPull(key []byte, issue int64, branch string) string {
	mac := hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(mac, "pull %d %s", issue, branch)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// FindIssueOfPull returns the issue that the implementer opened a pull request for, or 0. Anyone with write access
// can edit description, so its marker counts only with a valid signature under key.
func (p Policy) FindIssueOfPull(key []byte, authorID int64, branch, description string) int64 {
	if authorID != p.Implementer.ID {
		return 0
	}
	marker, _, _ := ParseMarker(description)
	if hmac.Equal([]byte(marker.Signature), []byte(SignPull(key, marker.Issue, branch))) {
		return marker.Issue
	}
	return ParseIssueNumber(branch)
}

// AuthorizeVerdict returns an error, worded for user, unless user may approve or reject the proposal in the comment
// proposalID. d is the decision on s.
func AuthorizeVerdict(s *Snapshot, decision Decision, user User, proposalID int64) error {
	switch {
	case s.Policy.LabelsOnly:
		return fmt.Errorf("approval.approvers lists nobody, so only a label on the issue approves: %s", s.URL)
	case !s.Policy.IsApprover(user):
		return fmt.Errorf("%s is not an approver for %s, so this does not count; "+
			"a reply to the proposal is passed on as feedback", user.Login, s.Repo)
	case proposalID == 0 || decision.Proposal.ID != proposalID:
		return fmt.Errorf("that proposal no longer stands (%s: %s)", s.Ref, decision.Reason)
	}
	return nil
}

// AuthorizeFeedback returns an error, worded for the user, if comment would count as a command on s.
func AuthorizeFeedback(s *Snapshot, decision Decision, comment string) error {
	kind := intent.Parse(comment, s.Policy.Implementer.Login).Kind
	if kind == intent.Feedback || kind == intent.InvalidApproval && decision.Status != StatusAwaitingApproval {
		return nil
	}
	return errors.New("a reply is feedback and approves nothing: " +
		"use the button, or reply to the proposal with /approve")
}

// IsRelayOf reports whether post, written by the account authorID, relays the chat message with this key.
func (p Policy) IsRelayOf(key string, authorID int64, post string) bool {
	marker, _, _ := ParseMarker(post)
	return authorID == p.Implementer.ID && marker.Kind == MarkerRelay && marker.Key == key
}

// PredictAfterComment returns the decision on s as if author had just posted comment.
func PredictAfterComment(s *Snapshot, author User, comment string) Decision {
	nextSnapshot := *s
	event := Event{ID: math.MaxInt64 / 2, Kind: EventComment, Actor: author, Body: comment}
	nextSnapshot.Events = append(slices.Clip(nextSnapshot.Events), event)
	return Next(&nextSnapshot)
}
