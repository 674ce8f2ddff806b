package thread

import (
	"cmp"
	"slices"
	"strings"

	"samovar/internal/intent"
)

// Anybody with write access can edit any post, and the forge does not name the editor. The text of an edited post is
// therefore untrusted: no session that can push reads it, and it starts no session.

// openingPostID identifies the opening post among the IDs of comments.
const openingPostID = 0

// PostID identifies one comment. Unlike ID, it differs between the inline comments of a review.
func (e Event) PostID() int64 { return cmp.Or(e.InlineID, e.ID) }

// differsFromStored reports whether a digest of this kind is stored for the post, and is not current.
func (h *history) differsFromStored(kind FactKind, postID int64, currentValue string) bool {
	return slices.ContainsFunc(h.getFacts(kind, postID), func(storedValue string) bool {
		return storedValue != currentValue
	})
}

// isEdited reports whether a comment has changed since it was posted, even if it was changed back.
func (h *history) isEdited(e Event) bool {
	id := e.PostID()
	switch {
	case h.hasFact(FactEdited, id):
		return true
	case h.AttachmentsLoaded && h.differsFromStored(FactAttachmentsHash, id, digestAttachments(e.Attachments)):
		return true
	case !h.hasFact(FactTextHash, id):
		return e.Edited
	}
	// The forge also updates an inline comment's timestamp when a push outdates its line.
	return h.differsFromStored(FactTextHash, id, hashText(e.Body)) || e.Edited && e.Kind != EventInlineComment
}

// IsEdited returns a predicate for whether a comment on the thread has changed since it was posted.
func IsEdited(s *Snapshot) func(Event) bool { return buildHistory(s).isEdited }

func digestAttachments(attachments []Attachment) string {
	var uuids []string
	for _, a := range attachments {
		uuids = append(uuids, a.UUID)
	}
	return HashSet(uuids)
}

// HashSet returns a digest of texts that depends neither on their order nor on duplicates.
func HashSet(texts []string) string {
	var hashes []string
	for _, text := range texts {
		hashes = append(hashes, hashText(text))
	}
	slices.Sort(hashes)
	return hashParts(strings.Join(slices.Compact(hashes), " "))
}

// addEditedComment records an allowed author's edited comment. The only command that counts in it is /cancel, and only
// if no allowed author has a later event: an earlier /cancel would restart the work that has followed it.
func (h *history) addEditedComment(e Event) {
	isCancel := len(e.Body) <= MaxPostBytes && intent.Parse(e.Body, h.listBotLogins()...).Kind == intent.Cancel
	if isCancel && e.ID >= h.findLastEventID(func(otherEvent Event) bool {
		return h.Policy.IsAllowedAuthor(otherEvent.Actor)
	}) {
		h.editedCancelID = e.ID
	}
	h.editedComments = append(h.editedComments, e)
}

// getOwnInlineComments returns Samovar's inline comments that are as it posted them.
func (h *history) getOwnInlineComments() []Event {
	var comments []Event
	bodies := map[int64][]string{}
	for _, e := range h.Events {
		if e.Kind == EventInlineComment && h.Policy.IsBot(e.Actor) {
			comments, bodies[e.ReviewID] = append(comments, e), append(bodies[e.ReviewID], e.Body)
		}
	}
	// matchesMarker has no entry for a review whose marker has no digest of its inline comments.
	matchesMarker := map[int64]bool{}
	for _, e := range h.Events {
		if e.Kind != EventReview || !h.Policy.IsBot(e.Actor) {
			continue
		}
		if m, _, _ := ParseMarker(e.Body); m.InlineDigest != "" {
			matchesMarker[e.ReviewID] = m.InlineDigest == HashSet(bodies[e.ReviewID])
		}
	}
	return slices.DeleteFunc(comments, func(e Event) bool {
		matches, hasDigest := matchesMarker[e.ReviewID]
		if hasDigest && (matches || !h.hasFact(FactTextHash, e.PostID())) {
			return !matches
		}
		return h.isEdited(e)
	})
}

// isRetitledByUntrustedUser reports whether the last person to change the title was no allowed author.
func (h *history) isRetitledByUntrustedUser() bool {
	for _, e := range slices.Backward(h.Events) {
		if e.Kind == EventTitleChanged && !h.Policy.IsBot(e.Actor) {
			return !h.Policy.IsAllowedAuthor(e.Actor)
		}
	}
	return false
}

// isIssueEdited reports whether an issue's title, text or attachments may differ from what its opener wrote.
func (h *history) isIssueEdited() bool {
	if h.opener != h.Author {
		m, body, _ := ParseMarker(h.Body)
		if m.BodyHash != hashText(body) || int64(len(h.Attachments)) > m.FileCount {
			return true
		}
	}
	currentHash := h.hashIssue()
	return h.hasFact(FactEdited, openingPostID) || h.differsFromStored(FactTextHash, openingPostID, currentHash) ||
		h.isRetitledByUntrustedUser() ||
		h.findLastBotComment(func(n BotComment) bool { return n.IssueHash != "" && n.IssueHash != currentHash }).
			exists()
}

// needsProposal reports whether an issue must have an approved proposal before it is implemented.
func (h *history) needsProposal() bool {
	return h.Policy.ApprovalRequired || !h.Policy.IsAllowedAuthor(h.opener) || h.isIssueEdited()
}

// getSourceComment returns the bot comment of the session that read the issue as it was implemented: the approved
// proposal or, if none was needed, the pull request's announcement. Before that announcement it returns the zero value.
func (h *history) getSourceComment() BotComment {
	readyComment, _ := h.findCurrentRound()
	if !readyComment.exists() || readyComment.IssueHash != "" {
		return readyComment
	}
	return cmp.Or(h.findLastBotComment(func(n BotComment) bool {
		return n.Kind == MarkerProposal && n.ID < readyComment.ID
	}),
		readyComment)
}

// GetSourceKey returns the key of the step whose stored posts hold the issue as it was implemented, or "".
func GetSourceKey(s *Snapshot) string { return buildHistory(s).getSourceComment().Key }

// isOpeningWithheld reports whether the opening post must be kept from the sessions that work on a pull request
// of Samovar's: an issue that differs from what was implemented, or a description that Samovar cannot verify.
func (h *history) isOpeningWithheld() bool {
	if h.Pull != nil {
		if h.Pull.Origin != nil {
			return h.findAnnouncement().DescriptionDigest != HashSet([]string{h.Body})
		}
		return h.isDescriptionEdited()
	}
	source := h.getSourceComment()
	if source.IssueHash == "" {
		return source.exists() && h.needsProposal()
	}
	return source.IssueHash != h.hashIssue()
}

// isDescriptionEdited reports whether a description that Samovar wrote no longer matches BodyHash in its marker.
func (h *history) isDescriptionEdited() bool {
	m, body, _ := ParseMarker(h.Body)
	return h.Policy.IsBot(h.Author) && m.BodyHash != hashText(body)
}

// isOpeningEditIgnored reports whether the opening post has an edit that no other notice reports.
func (h *history) isOpeningEditIgnored(p *plan) bool {
	if h.Pull != nil {
		return h.findAnnouncement().exists() && h.isDescriptionEdited()
	}
	if !h.Policy.IsAllowedAuthor(h.opener) {
		return false
	}
	if p.Status == StatusPRReady {
		return h.getSourceComment().IssueHash != "" && h.isOpeningWithheld()
	}
	lastAnswer := h.getConversationState(0).lastAnswer
	return len(p.pending) == 0 && lastAnswer.Kind == MarkerReply && lastAnswer.IssueHash != h.hashIssue() &&
		h.findLastBotComment(matchStepKind(StepNotifyInvalidated)).ID < lastAnswer.ID
}

// planEditNotice reports each ignored edit once, in one notice for all that are new.
func (h *history) planEditNotice(p *plan) {
	if p.WaitingOn == WaitingIgnored || p.WaitingOn == WaitingEnded || p.isCancelled {
		return
	}
	reportedIDs := map[int64]bool{}
	for _, comment := range h.botComments {
		for _, id := range parseIDs(comment.EditedPosts) {
			reportedIDs[id] = true
		}
	}
	var ids []int64
	var logins []string
	if !reportedIDs[openingPostID] && h.isOpeningEditIgnored(p) {
		ids = append(ids, openingPostID)
		if h.Policy.IsAllowedAuthor(h.opener) {
			logins = append(logins, h.opener.Login)
		}
	}
	answeredID := h.getConversationState(0).answeredID
	for _, e := range h.editedComments {
		// Without a stored digest, an outdated inline comment is indistinguishable from an edited one.
		mayBeOutdated := e.Kind == EventInlineComment && e.ID <= answeredID && !h.hasFact(FactTextHash, e.PostID())
		if !reportedIDs[e.PostID()] && !mayBeOutdated && e.ID != h.editedCancelID && len(ids) < maxEditsPerNotice {
			ids, logins = append(ids, e.PostID()), append(logins, e.Actor.Login)
		}
	}
	if len(ids) == 0 {
		return
	}
	slices.Sort(logins)
	step := h.newStep(StepNotifyEdited, ids)
	step.Marker.EditedPosts = formatIDs(ids)
	step.Edits = &Edits{Logins: slices.Compact(logins), ThreadURL: h.URL}
	for _, id := range ids {
		switch {
		case id != openingPostID:
			step.Edits.CommentIDs = append(step.Edits.CommentIDs, id)
		case p.Status == StatusPRReady:
			step.Detail = "description"
		default:
			step.Detail = "unanswered"
		}
	}
	h.addUnlessDone(p, step, "reporting an ignored edit")
}

// maxEditsPerNotice bounds the length of a notice's marker, which is stored in an indexed column.
const maxEditsPerNotice = 50

// Edits is what a [StepNotifyEdited] notice reports. The step's Detail is set if the opening post is edited too.
type Edits struct {
	// Logins are the allowed authors whose posts were edited.
	Logins     []string `json:"Logins"`
	ThreadURL  string   `json:"ThreadURL"`
	CommentIDs []int64  `json:"CommentIDs"`
}

// deriveEditFacts passes to add the digests by which later edits are detected, and the edits detected now.
func (h *history) deriveEditFacts(addFact func(kind FactKind, postID int64, value string)) {
	if h.Pull != nil && h.getPullIgnoreReason(h.Author.ID == h.Policy.Implementer.ID) != "" {
		return
	}
	if h.Pull == nil && h.getIssueIgnoreReason() != "" {
		return
	}
	for _, comment := range h.trustedComments {
		addFact(FactTextHash, comment.PostID(), comment.rawDigest)
		if h.AttachmentsLoaded && comment.Event.Kind == EventComment {
			addFact(FactAttachmentsHash, comment.PostID(), digestAttachments(comment.Attachments))
		}
	}
	for _, e := range h.getOwnInlineComments() {
		addFact(FactTextHash, e.PostID(), hashText(e.Body))
	}
	for _, e := range h.editedComments {
		addFact(FactEdited, e.PostID(), "")
	}
	if h.Pull != nil || h.Policy.ApprovalRequired || h.isAwaitingUploads() {
		return
	}
	if h.isIssueEdited() {
		addFact(FactEdited, openingPostID, "")
	} else {
		addFact(FactTextHash, openingPostID, h.hashIssue())
	}
}
