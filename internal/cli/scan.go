package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"samovar/internal/api"
	"samovar/internal/app"
)

func (c *cli) newScanCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "scan [OWNER/REPO]",
		Short:   "List each open thread, its status and what it waits for",
		Example: "  samovar scan\n  samovar scan acme/shop --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			repo := append(args, "")[0]
			if asJSON {
				arguments, _ := json.Marshal(map[string]string{"repo": repo}) // Strings always marshal.
				return printOutcome(c.callTool(cmd.Context(), api.ToolScan, arguments))
			}
			scan, err := c.scanThreads(cmd.Context(), repo)
			if err != nil {
				return err
			}
			printScan(scan)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the JSON result of the tool gitea_issue_agent_scan")
	return cmd
}

func (c *cli) scanThreads(ctx context.Context, repo string) (api.ScanResult, error) {
	c.app.ReadOnly = true
	if err := c.app.Start(ctx, app.PhaseIdentities); err != nil {
		return api.ScanResult{}, err
	}
	c.app.LogCheckResults()
	return c.app.NewService().ScanThreads(ctx, repo, 0)
}

func printScan(scan api.ScanResult) {
	threads := slices.Concat(scan.Issues, scan.Pulls)
	if len(threads) == 0 {
		fmt.Println("No open issues or pull requests.")
	} else {
		out := newTable("THREAD", "STATUS", "TITLE", "REASON")
		for _, t := range threads {
			out.addRow(t.Ref, t.Status, truncateTitle(t.Title), t.Reason)
		}
		out.flush()
	}
	for _, skippedRepository := range scan.Skipped {
		fmt.Printf("%s is skipped: %s\n", skippedRepository.Repo, skippedRepository.Reason)
	}
}
