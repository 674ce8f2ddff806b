package reconcile

import (
	"context"
)

// closeDuplicatePullStep closes a pull request that a delayed write has duplicated.
var closeDuplicatePullStep = stepDefinition{run: closeDuplicatePull}

func closeDuplicatePull(ctx context.Context, c *stepContext) error {
	body := c.newRenderer().RenderDuplicatePull(c.step.Detail)
	err := c.newWriter(c.selectAccount()).ClosePull(ctx, c.snap.Repo, c.snap.Number, body)
	return c.markDoneUnlessTransient(ctx, err)
}
