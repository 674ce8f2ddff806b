package snapshot

import (
	"context"

	"samovar/internal/thread"
)

// FactWriter is the part of the store that saves facts.
type FactWriter interface {
	SaveFacts(ctx context.Context, ref thread.Ref, facts ...thread.Fact) error
}

// SaveDerivedFacts saves the new facts of snap and of the related thread that was loaded with it. Call it before
// acting on snap: the facts are the only record of a comment that is later edited or deleted.
func SaveDerivedFacts(ctx context.Context, writer FactWriter, snap *thread.Snapshot) error {
	for _, loadedThread := range snap.ListLoadedThreads() {
		if err := writer.SaveFacts(ctx, loadedThread.Ref, thread.DeriveFacts(loadedThread)...); err != nil {
			return err
		}
	}
	return nil
}
