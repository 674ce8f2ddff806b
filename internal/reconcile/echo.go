package reconcile

import (
	"context"
	"time"

	"samovar/internal/forge"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// echoTimeout bounds how long the detection of echoes delays the next poll.
const echoTimeout = 2 * time.Second

// mayBeEcho reports whether Samovar may just have requested a review of the pull request listed.
func mayBeEcho(listedIssue forge.Issue, row store.Thread) bool {
	return listedIssue.State == forge.Open && row.CIFingerprint != "" && row.WaitingOn == thread.WaitingOnPerson &&
		time.Since(row.Changed) < snapshot.EchoWindow
}

// enqueueUnlessEcho enqueues the pulls that have a change other than Samovar's own review request.
func (p *poller) enqueueUnlessEcho(ctx context.Context, pulls []forge.Issue) error {
	echoCtx, cancel := context.WithTimeout(ctx, echoTimeout)
	defer cancel()
	var dirtyRefs []thread.Ref
	for _, pull := range pulls {
		if !p.Loader.IsReviewRequestEcho(echoCtx, pull) {
			dirtyRefs = append(dirtyRefs, getRef(pull))
		}
	}
	return p.Enqueue(ctx, dirtyRefs...)
}
