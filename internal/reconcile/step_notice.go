package reconcile

import (
	"context"

	"samovar/internal/store"
	"samovar/internal/thread"
)

// newNoticeStep returns a step that posts the comment template named after its kind, and emits events of eventKinds.
func newNoticeStep(eventKinds ...store.EventKind) stepDefinition {
	return stepDefinition{run: func(ctx context.Context, c *stepContext) error {
		body := c.newRenderer().RenderNotice(c.step, c.snap.Policy)
		for _, kind := range eventKinds {
			if err := c.emitEvent(ctx, "", publication{eventKind: kind, body: body}); err != nil {
				return err
			}
		}
		_, err := c.newThreadWriter().PostComment(ctx, c.newMarker(thread.MarkerNotice), body)
		return err
	}}
}
