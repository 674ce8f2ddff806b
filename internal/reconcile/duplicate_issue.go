package reconcile

import (
	"context"
	"fmt"
	"slices"

	"samovar/internal/thread"
)

// closeDuplicateIssue closes the issue if another one was filed for the same chat message, which happens when the
// forge performs a POST after its retry. It reports whether it did. An issue that a user has reopened stays open.
func closeDuplicateIssue(ctx context.Context, c *stepContext) (bool, error) {
	snap := c.snap
	marker, _, _ := thread.ParseMarker(snap.Body)
	if snap.Pull != nil || snap.Author.ID != c.Loader.Implementer.ID || marker.Kind != thread.MarkerRelay {
		return false, nil
	}
	originalNumber, err := c.Store.PinTaskIssue(ctx, marker.Key, snap.Number)
	isReopened := slices.ContainsFunc(snap.Events, func(e thread.Event) bool { return e.Kind == thread.EventClosed })
	if err != nil || originalNumber == snap.Number || isReopened {
		return false, err
	}
	body := c.newRenderer().RenderDuplicateIssue(fmt.Sprint("#", originalNumber))
	return true, c.newWriter(c.Loader.Implementer).CloseIssue(ctx, snap.Repo, snap.Number, body)
}
