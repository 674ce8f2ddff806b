package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
)

func (c *cli) newRunCommand() *cobra.Command {
	var shouldRunOnce, dryRun bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon that processes issues and pull requests",
		Example: `  samovar run             # keep running
  samovar run --once      # run the pending steps, then exit
  samovar run --dry-run   # only list the pending steps`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case dryRun:
				return c.printPendingSteps(cmd.Context())
			case shouldRunOnce:
				return c.app.RunOnce(cmd.Context())
			}
			return c.app.Run(cmd.Context())
		},
	}
	cmd.Flags().BoolVar(&shouldRunOnce, "once", false, "evaluate every thread, run all pending steps, and exit")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list the pending steps without running them")
	return cmd
}

func (c *cli) printPendingSteps(ctx context.Context) error {
	scan, err := c.scanThreads(ctx, "")
	if err != nil {
		return err
	}
	pendingCount := 0
	for _, t := range slices.Concat(scan.Issues, scan.Pulls) {
		if t.Step != "" {
			pendingCount++
			fmt.Printf("%s: would run the step %s (%s)\n", t.Ref, t.Step, t.Reason)
		}
	}
	if pendingCount == 0 {
		fmt.Println("No steps are pending. 'samovar scan' shows what each thread waits for.")
	}
	return nil
}
