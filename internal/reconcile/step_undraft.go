package reconcile

import (
	"context"

	"samovar/internal/publish"
)

// undraftStep marks a pull request as ready after the reviewer has approved it.
var undraftStep = stepDefinition{run: undraftPull}

func undraftPull(ctx context.Context, c *stepContext) error {
	title := publish.TrimDraftPrefix(c.snap.Title)
	err := c.newWriter(c.selectAccount()).EditPull(ctx, c.snap.Repo, c.snap.Number, title, "")
	return c.markDoneUnlessTransient(ctx, err)
}
