package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"samovar/internal/api"
	"samovar/internal/app"
	"samovar/internal/forge"
	"samovar/internal/install"
)

func (c *cli) newHermesCommand() *cobra.Command {
	return newCommandGroup("hermes", "Set up the Hermes agent integration", "  samovar hermes install",
		c.newHermesInstallCommand(), c.newHermesPrecheckCommand())
}

func (c *cli) newHermesInstallCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "install",
		Short:   "Install the plugin, skill and cron pre-check, and print the Hermes settings to add",
		Example: "  samovar hermes install\n  samovar hermes install --profile coder",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			profile, err := install.FindHermesProfile(name)
			if err != nil {
				return usageError{err}
			}
			program, err := findProgramPath()
			configFile := c.source.File
			if err == nil && configFile != "" {
				configFile, err = filepath.Abs(configFile)
			}
			if err != nil {
				return err
			}
			return profile.Install(os.Stdout, program, configFile)
		},
	}
	cmd.Flags().StringVar(&name, "profile", "",
		"the Hermes profile's `name` (default: the one that hermes itself would use)")
	return cmd
}

func (c *cli) newHermesPrecheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "precheck",
		Short:   "List pending threads and tell a Hermes cron job whether to call the model",
		Example: "  samovar hermes precheck",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a := app.New(c.source)
			defer a.Close()
			result, err := runTool(cmd.Context(), a, api.ToolScan, nil)
			outcome := api.RenderToolOutcome(api.ToolScan, result, err, a.Redactor)
			scan, ok := outcome.Result.(api.ScanResult)
			if !ok && !forge.IsTransient(outcome.Err) {
				return printOutcome(outcome)
			}
			// Hermes calls the model if the script fails, so a transient error exits with status 0.
			if !ok {
				fmt.Printf("%s\n", outcome.JSON)
			}
			a.NewService().WithdrawInvalidatedProposals(cmd.Context(), &scan)
			fmt.Print(install.RenderHermesPrecheck(scan))
			return nil
		},
	}
}

// checkHermesProfiles checks each Hermes profile that has the plugin.
func (c *cli) checkHermesProfiles() []app.Check {
	var checks []app.Check
	for _, profile := range install.ListHermesProfiles() {
		check := app.Check{Phase: "hermes", Detail: "the plugin is installed and enabled in " + profile.Home}
		check.Warnings, check.Notes = profile.Check(c.source.Environ)
		checks = append(checks, check)
	}
	return checks
}
