package thread

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// markerVersion is the stored format of markers. A thread with a newer one is left alone.
const markerVersion = 1

const markerPrefix, markerSuffix = "<!-- samovar:", " -->"

// MarkerKind is the type of a bot comment. Its values are a stored format.
type MarkerKind string

// The kinds of marker.
const (
	MarkerProposal MarkerKind = "proposal"
	MarkerReply    MarkerKind = "reply"
	MarkerPRReady  MarkerKind = "pr_ready"
	MarkerUpdate   MarkerKind = "update"
	MarkerReview   MarkerKind = "review"
	MarkerFailure  MarkerKind = "failure"
	MarkerNotice   MarkerKind = "notice"
	// MarkerPull opens the description of a pull request.
	MarkerPull MarkerKind = "pull"
	// MarkerRelay opens a post that Samovar writes on behalf of a chat user.
	MarkerRelay MarkerKind = "relay"
)

// Marker is the hidden first line of a comment of Samovar's.
type Marker struct {
	Kind    MarkerKind `json:"Kind"`
	Version int64      `json:"Version"`
	// Key identifies the step that wrote the comment, so that it is never written twice.
	Key  string   `json:"Key"`
	Step StepKind `json:"Step"`
	// LastEventID is the last event that the step took into account when it answered.
	LastEventID int64 `json:"Seen"`
	// IssueHash is the digest of the issue's text that the step started from.
	IssueHash string `json:"Text"`
	// Head is the commit that the step started from.
	Head     string `json:"Head"`
	Language string `json:"Language"`
	// OtherLabels lists the labels that did not approve when a proposal was posted.
	OtherLabels string `json:"OtherLabels"`
	// ApprovalLabels lists 0 and the labels that did. It is empty in the proposals of the first release.
	ApprovalLabels string `json:"ApprovalLabels,omitempty"`
	// EditedPosts lists the posts that a notice reports as edited.
	EditedPosts string `json:"EditedPosts,omitempty"`
	// InlineDigest is the [HashSet] of a review's inline comments, and DescriptionDigest that of the
	// description of the pull request that a comment announces.
	InlineDigest      string `json:"InlineDigest,omitempty"`
	DescriptionDigest string `json:"DescriptionDigest,omitempty"`
	// MergeBase is the commit at which the diff of a review started.
	MergeBase string `json:"MergeBase,omitempty"`
	// DependencyCount counts the new dependencies that a proposal names.
	DependencyCount int64 `json:"Dependencies"`
	Issue           int64 `json:"Issue"`
	Pull            int64 `json:"Pull"`
	// ApprovalEventID is the last approving event that a pull request was built on.
	ApprovalEventID int64  `json:"Approval"`
	Approver        string `json:"Approver"`
	Verdict         string `json:"Verdict"`
	// RelayedUserID, AnsweredCommentID, FileCount and Signature belong to a [Relay].
	RelayedUserID     int64  `json:"As"`
	AnsweredCommentID int64  `json:"Answers"`
	FileCount         int64  `json:"Files"`
	Signature         string `json:"Signature"`
	// BodyHash is the digest of the rest of the comment: the forge hides an edit in its first second.
	BodyHash string `json:"Sum"`
}

type markerField struct {
	name   string
	text   *string
	number *int64
}

func (m *Marker) listFields() []markerField {
	return []markerField{
		{name: "v", number: &m.Version},
		{name: "key", text: &m.Key},
		{name: "step", text: (*string)(&m.Step)},
		{name: "seen", number: &m.LastEventID},
		{name: "text", text: &m.IssueHash},
		{name: "head", text: &m.Head},
		{name: "lang", text: &m.Language},
		{name: "other_labels", text: &m.OtherLabels},
		{name: "approval_labels", text: &m.ApprovalLabels},
		{name: "edited", text: &m.EditedPosts},
		{name: "inline", text: &m.InlineDigest},
		{name: "description", text: &m.DescriptionDigest},
		{name: "merge_base", text: &m.MergeBase},
		{name: "dependencies", number: &m.DependencyCount},
		{name: "issue", number: &m.Issue},
		{name: "pull", number: &m.Pull},
		{name: "approval", number: &m.ApprovalEventID},
		{name: "approver", text: &m.Approver},
		{name: "verdict", text: &m.Verdict},
		{name: "as", number: &m.RelayedUserID},
		{name: "answers", number: &m.AnsweredCommentID},
		{name: "files", number: &m.FileCount},
		{name: "sum", text: &m.BodyHash},
		{name: "sig", text: &m.Signature},
	}
}

func (m Marker) String() string {
	m.Version = markerVersion
	var line strings.Builder
	line.WriteString(markerPrefix + string(m.Kind))
	for _, f := range m.listFields() {
		switch {
		case f.text != nil && *f.text != "":
			fmt.Fprintf(&line, " %s=%s", f.name, url.QueryEscape(*f.text))
		case f.number != nil && *f.number != 0:
			fmt.Fprintf(&line, " %s=%d", f.name, *f.number)
		}
	}
	return line.String() + markerSuffix
}

// FormatComment returns the comment that carries this marker above body.
func (m Marker) FormatComment(body string) string {
	m.BodyHash = hashText(body)
	return strings.TrimSpace(m.String() + "\n\n" + strings.TrimSpace(body))
}

// ParseMarker splits a comment into the marker at its very start and the rest.
// It does not say whether the marker can be trusted.
func ParseMarker(comment string) (m Marker, remainingBody string, ok bool) {
	line, remainingBody, _ := strings.Cut(comment, "\n")
	line, hasPrefix := strings.CutPrefix(strings.TrimSuffix(line, "\r"), markerPrefix)
	line, hasSuffix := strings.CutSuffix(line, markerSuffix)
	if !hasPrefix || !hasSuffix {
		return Marker{}, comment, false
	}
	kind, pairs, _ := strings.Cut(line, " ")
	values, err := url.ParseQuery(strings.ReplaceAll(pairs, " ", "&"))
	if err != nil {
		return Marker{}, comment, false
	}
	m.Kind = MarkerKind(kind)
	for _, f := range m.listFields() {
		if f.text != nil {
			*f.text = values.Get(f.name)
		} else {
			*f.number, _ = strconv.ParseInt(values.Get(f.name), 10, 64)
		}
	}
	return m, strings.TrimSpace(remainingBody), true
}

// formatIDs returns the value of a marker field that lists IDs.
func formatIDs(ids []int64) string {
	var parts []string
	for _, id := range ids {
		parts = append(parts, strconv.FormatInt(id, 10))
	}
	return strings.Join(parts, ".")
}

func parseIDs(list string) []int64 {
	var ids []int64
	for idText := range strings.SplitSeq(list, ".") {
		if id, err := strconv.ParseInt(idText, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// hashText ignores line ends and outer white space, which the forge's web form changes.
func hashText(text string) string {
	return hashParts(strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")))
}

// hashParts returns 128 bits of SHA-256, so that an untrusted user cannot find two issue texts with the same hash.
func hashParts(parts ...any) string {
	hash := sha256.New()
	for _, keyPart := range parts {
		text := fmt.Sprint(keyPart)
		_, _ = fmt.Fprintf(hash, "%d:%s", len(text), text)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
