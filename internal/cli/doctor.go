package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"samovar/internal/app"
)

func (c *cli) newDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Run the startup checks and show how to fix failures",
		Example: "  samovar doctor",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.runDoctor(cmd.Context()) },
	}
}

func (c *cli) runDoctor(ctx context.Context) error {
	c.app.ReadOnly = true
	err := c.app.Start(ctx, app.Phases...)
	var checks []app.Check
	for _, name := range app.Phases {
		check, _ := c.app.GetCheck(name)
		checks = append(checks, check)
	}
	checks = slices.Concat(checks, c.app.CheckChats(ctx), c.checkHermesProfiles())

	hasFailed := false
	for _, check := range checks {
		printResult := func(status string, detail any) {
			hasFailed = hasFailed || status == "FAIL"
			fmt.Printf("%-4s %s: %s\n", status, check.Phase, c.app.Redactor.Redact(fmt.Sprint(detail)))
		}
		switch {
		case errors.Is(check.Err, app.ErrNotRun):
			printResult("--", check.Err)
		case check.Err != nil:
			printResult("FAIL", check.Err)
		case len(check.Warnings) == 0:
			printResult("OK", check.Detail)
		}
		for _, warning := range check.Warnings {
			printResult("FAIL", warning)
		}
		for _, advisory := range check.Advisories {
			printResult("WARN", advisory)
		}
		for _, note := range check.Notes {
			printResult("OK", note)
		}
	}
	if hasFailed {
		return exitError(getExitStatus(err))
	}
	return nil
}
