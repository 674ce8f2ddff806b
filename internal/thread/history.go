package thread

import (
	"cmp"
	"slices"

	"samovar/internal/intent"
	"samovar/internal/text"
)

// BotComment is a comment or review of Samovar's own.
type BotComment struct {
	Marker
	ID int64
	// Body is the text under the marker. It is empty unless Unedited is true.
	Body string
	// Unedited is true if the comment exists and is as it was posted.
	Unedited bool
	// Dismissed is true if a user has dismissed this review.
	Dismissed bool
}

// trustedComment is an unedited comment by an allowed author. For a relayed comment, Actor is the relayed user.
type trustedComment struct {
	Event
	intent.Intent
	answeredCommentID int64
	// rawDigest is the hash of the comment's body on the forge, including any relay marker.
	rawDigest string
}

// history is a snapshot's timeline, partitioned by the trust in each event's author.
type history struct {
	*Snapshot
	// opener is the author of the opening post, or the relayed user. openingBody is its text without a marker.
	opener          User
	openingBody     string
	botComments     []BotComment
	trustedComments []trustedComment
	// editedComments are the allowed authors' edited comments, which are not in trustedComments. editedCancelID is the
	// one whose /cancel counts nevertheless, or 0.
	editedComments []Event
	editedCancelID int64
	lastRetarget   Event
	// factValues indexes Facts by kind and event.
	factValues map[factKey][]string
	// duplicateCommentIDs are comments whose key an earlier comment already has.
	duplicateCommentIDs []int64
	// reviewsByKey lists Samovar's unedited reviews by idempotency key.
	reviewsByKey map[string][]Event
	// oversizeCommentID is the latest comment by an allowed author that is past MaxPostBytes.
	oversizeCommentID int64
	// hasNewerMarker is true if the thread has a marker with a version above markerVersion.
	hasNewerMarker bool
	// operatorRetryID is the last event whose failure an operator's retry has cleared.
	operatorRetryID int64
}

type factKey struct {
	kind  FactKind
	event int64
}

func (h *history) getFacts(kind FactKind, event int64) []string {
	return h.factValues[factKey{kind, event}]
}

func (h *history) hasFact(kind FactKind, event int64) bool { return len(h.getFacts(kind, event)) > 0 }

func buildHistory(s *Snapshot) *history {
	h := &history{
		Snapshot: s, opener: s.Author, openingBody: s.Body, reviewsByKey: map[string][]Event{},
		factValues: map[factKey][]string{},
	}
	for _, f := range s.Facts {
		h.factValues[factKey{f.Kind, f.Event}] = append(h.getFacts(f.Kind, f.Event), f.Value)
	}
	if marker, remainingBody, ok := ParseMarker(s.Body); ok && s.Policy.IsBot(s.Author) {
		h.openingBody = remainingBody
		if user, ok := s.Policy.verifyRelay(Ref{Repo: s.Repo}, s.Author, marker); ok {
			h.opener = user
		}
	}
	if s.Linked != nil {
		h.lastRetarget = s.Linked.Retarget
	}
	storedMarkers := h.parseStoredMarkers()
	seenKeys := map[string]bool{}
	for _, event := range s.Events {
		switch {
		case event.Kind == EventRetargeted:
			h.lastRetarget = event
		case event.Kind != EventComment && event.Kind != EventReview && event.Kind != EventInlineComment:
		case s.Policy.IsAllowedAuthor(event.Actor):
			h.addTrustedComment(event, event.Actor, event.Body, 0)
		case s.Policy.IsBot(event.Actor) && event.Kind != EventInlineComment:
			h.addBotComment(event, storedMarkers, seenKeys)
		}
	}
	for id, marker := range storedMarkers {
		if !seenKeys[marker.Key] {
			h.botComments = append(h.botComments, BotComment{Marker: marker, ID: id})
		}
	}
	for _, f := range s.Facts {
		if marker, _, ok := ParseMarker(f.Value); ok && f.Kind == FactDoneWithoutComment {
			h.botComments = append(h.botComments, BotComment{Marker: marker, ID: f.Event})
		} else if f.Kind == FactRetry {
			h.operatorRetryID = max(h.operatorRetryID, f.Event)
		}
	}
	h.botComments = slices.DeleteFunc(h.botComments, func(n BotComment) bool {
		return n.Kind == MarkerFailure && n.ID <= h.operatorRetryID
	})
	slices.SortStableFunc(h.botComments, func(a, b BotComment) int { return cmp.Compare(a.ID, b.ID) })
	return h
}

func (h *history) parseStoredMarkers() map[int64]Marker {
	markers := map[int64]Marker{}
	for _, f := range h.Facts {
		if m, _, ok := ParseMarker(f.Value); ok && f.Kind == FactMarker {
			markers[f.Event] = m
		}
	}
	return markers
}

// addTrustedComment adds the comment e, in which an allowed author wrote body.
func (h *history) addTrustedComment(e Event, author User, body string, answeredCommentID int64) {
	if e.Kind == EventReview && body == "" {
		return
	}
	isEdited, rawDigest := h.isEdited(e), hashText(e.Body)
	e.Actor, e.Body = author, body
	if isEdited {
		h.addEditedComment(e)
		return
	}
	if len(e.Body) > MaxPostBytes {
		h.oversizeCommentID = e.ID
		return
	}
	parsedIntent := intent.Parse(e.Body, h.listBotLogins()...)
	h.trustedComments = append(h.trustedComments, trustedComment{
		Event: e, Intent: parsedIntent, answeredCommentID: answeredCommentID, rawDigest: rawDigest,
	})
}

func (h *history) addBotComment(event Event, storedMarkers map[int64]Marker, seenKeys map[string]bool) {
	marker, body, ok := ParseMarker(event.Body)
	storedMarker, isStored := storedMarkers[event.ID]
	if !ok || isStored && storedMarker != marker {
		return // buildHistory adds the stored marker instead, with Unedited false.
	}
	isUnedited := !event.Edited && marker.BodyHash == hashText(body)
	if isUnedited && event.Kind == EventReview && marker.Version <= markerVersion {
		h.reviewsByKey[marker.Key] = append(h.reviewsByKey[marker.Key], event)
	}
	switch {
	case marker.Version > markerVersion:
		h.hasNewerMarker = h.hasNewerMarker || !event.Edited
	case seenKeys[marker.Key]:
		if isUnedited && event.Kind == EventComment {
			h.duplicateCommentIDs = append(h.duplicateCommentIDs, event.ID)
		}
	case marker.Kind == MarkerRelay:
		if user, ok := h.Policy.verifyRelay(h.Ref, event.Actor, marker); ok {
			seenKeys[marker.Key] = true
			event.Edited = !isUnedited
			h.addTrustedComment(event, user, body, marker.AnsweredCommentID)
		}
	case isUnedited:
		seenKeys[marker.Key] = true
		h.botComments = append(h.botComments, BotComment{
			Marker: marker, ID: event.ID, Body: body, Unedited: true, Dismissed: event.Dismissed,
		})
	case marker.Kind == MarkerProposal && !isStored:
		// Skipping it would apply an approval to the previous proposal.
		h.botComments = append(h.botComments, BotComment{Kind: MarkerProposal, ID: event.ID})
	}
}

// findLastBotComment returns the latest bot comment that matches, or the zero value.
func (h *history) findLastBotComment(match func(BotComment) bool) BotComment {
	for _, n := range slices.Backward(h.botComments) {
		if match(n) {
			return n
		}
	}
	return BotComment{}
}

func matchMarkerKind(kind MarkerKind) func(BotComment) bool {
	return func(n BotComment) bool { return n.Kind == kind }
}

func matchStepKind(step StepKind) func(BotComment) bool {
	return func(n BotComment) bool { return n.Step == step }
}

func (n BotComment) exists() bool { return n.Kind != "" }

func (h *history) isDone(key string) bool {
	return h.findLastBotComment(func(n BotComment) bool { return n.Key == key }).exists()
}

// findLastEventID returns the ID of the latest event that matches, or 0.
func (h *history) findLastEventID(match func(Event) bool) int64 {
	for _, e := range slices.Backward(h.Events) {
		if match(e) {
			return e.ID
		}
	}
	return 0
}

func (h *history) findLastCommandID(kind intent.Kind) int64 {
	for _, comment := range slices.Backward(h.trustedComments) {
		if comment.Intent.Kind == kind {
			return comment.ID
		}
	}
	return 0
}

func (h *history) getLatestEventID() int64 {
	return h.findLastEventID(func(Event) bool { return true })
}

func (h *history) findLastCloseID() int64 {
	return h.findLastEventID(func(e Event) bool { return e.Kind == EventClosed })
}

// findLastCancelID also counts a /cancel that has since been deleted.
func (h *history) findLastCancelID() int64 {
	id := max(h.findLastCommandID(intent.Cancel), h.editedCancelID)
	for _, f := range h.Facts {
		if f.Kind == FactCancel {
			id = max(id, f.Event)
		}
	}
	return id
}

// findLastInvocationID returns the latest mention, assignment or /retry by an allowed author, or 0.
func (h *history) findLastInvocationID() int64 {
	invocationID := getLastID(h.listRestartIDs())
	for _, comment := range h.trustedComments {
		if comment.ID > invocationID && comment.Intent.Kind != intent.Cancel && h.mentionsBot(comment.Body) {
			invocationID = comment.ID
		}
	}
	return invocationID
}

// listRestartIDs lists, in order, the events that resume stopped work. A mention does not, because users mention the
// bot when they explain why they stopped it.
func (h *history) listRestartIDs() []int64 {
	var ids []int64
	for _, comment := range h.trustedComments {
		if comment.Intent.Kind == intent.Retry {
			ids = append(ids, comment.ID)
		}
	}
	for _, e := range h.Events {
		if e.Kind == EventAssigned && h.Policy.IsBot(e.Target) && h.Policy.IsAllowedAuthor(e.Actor) {
			ids = append(ids, e.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// listBotLogins lists the logins of the bot accounts that a comment on this thread can address.
func (h *history) listBotLogins() []string {
	if h.Pull == nil || h.Policy.Reviewer.ID == 0 {
		return []string{h.Policy.Implementer.Login}
	}
	return []string{h.Policy.Implementer.Login, h.Policy.Reviewer.Login}
}

func (h *history) mentionsBot(body string) bool {
	return slices.ContainsFunc(h.listBotLogins(), func(login string) bool { return text.HasMention(body, login) })
}

// getLastID returns the greatest of the ordered ids, or 0.
func getLastID(ids []int64) int64 {
	if len(ids) == 0 {
		return 0
	}
	return ids[len(ids)-1]
}

// findFirstIDAfter returns the first of the ordered ids that is greater than id, or 0.
func findFirstIDAfter(ids []int64, id int64) int64 {
	if i, _ := slices.BinarySearch(ids, id+1); i < len(ids) {
		return ids[i]
	}
	return 0
}

// hashIssue hashes all parts of the issue that a model reads: title, body and attachments.
func (h *history) hashIssue() string {
	parts := []any{h.Title, hashText(h.Body)}
	for _, a := range h.Attachments {
		parts = append(parts, a.UUID)
	}
	return hashParts(parts...)
}

// DeriveFacts returns the facts that follow from s and are not yet in s.Facts.
func DeriveFacts(s *Snapshot) []Fact {
	if s.IsFromListing {
		return nil
	}
	h := buildHistory(s)
	var facts []Fact
	addFact := func(kind FactKind, event int64, value string) {
		if !h.hasFact(kind, event) {
			facts = append(facts, Fact{Kind: kind, Event: event, Value: value})
		}
	}
	for _, botComment := range h.botComments {
		if botComment.Unedited {
			addFact(FactMarker, botComment.ID, botComment.String())
		}
	}
	for _, comment := range h.trustedComments {
		if comment.Intent.Kind == intent.Cancel {
			addFact(FactCancel, comment.ID, "")
		}
	}
	if h.editedCancelID != 0 {
		addFact(FactCancel, h.editedCancelID, "")
	}
	h.deriveEditFacts(addFact)
	if restartID := getLastID(h.listRestartIDs()); restartID != 0 && h.Pull == nil {
		// Linked may be nil, so the round is taken to start at the last pull request.
		var p plan
		h.planIssueWithoutPull(&p, h.findLastBotComment(matchMarkerKind(MarkerPRReady)).ID)
		if p.Status == StatusApproved && p.Proposal.exists() {
			addFact(FactRestartUsed, restartID, "")
		}
	}
	if proposal := h.findLastBotComment(matchMarkerKind(MarkerProposal)); proposal.exists() {
		for _, label := range h.Labels {
			if h.Policy.IsApprovalLabel(label.Name) && !h.isLabelKnownAt(label, proposal, h.getLatestEventID()+1) {
				facts = append(facts, Fact{
					Kind: FactLabelSeen, Event: h.getLatestEventID(), Value: formatIDs([]int64{label.ID}),
				})
			}
		}
		for _, e := range s.Events {
			if e.Kind == EventLabelAdded && e.ID > proposal.ID {
				addFact(FactLabel, e.ID, e.Label.Name)
			}
		}
	}
	return facts
}

// FindPosted reports whether the step with this key is recorded on the thread, and in which comment.
func FindPosted(s *Snapshot, key string) (id int64, isPosted bool) {
	comment := buildHistory(s).findLastBotComment(func(comment BotComment) bool { return comment.Key == key })
	return comment.ID, comment.exists()
}

// FindLastBotComment returns Samovar's latest comment of kind. Its Kind is empty if there is none.
func FindLastBotComment(s *Snapshot, kind MarkerKind) BotComment {
	return buildHistory(s).findLastBotComment(matchMarkerKind(kind))
}
