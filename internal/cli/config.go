package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"samovar/internal/app"
	"samovar/internal/config"
	"samovar/internal/install"
)

func (c *cli) newConfigCommand() *cobra.Command {
	return newCommandGroup("config", "Create or show the configuration", "  samovar config init\n  samovar config show",
		&cobra.Command{
			Use: "init", Short: "Create a config file; never overwrites an existing one",
			Long: "At a terminal, ask for the forge, the bot's token, the approver and the model, " +
				"and validate each answer.\nOtherwise write a commented template.",
			Example: "  samovar config init\n  samovar config init </dev/null   # only the template",
			Args:    cobra.NoArgs,
			RunE:    func(cmd *cobra.Command, _ []string) error { return c.initConfig(cmd.Context()) },
		},
		&cobra.Command{
			Use: "show", Short: "Print the effective configuration, with secrets redacted",
			Example: "  samovar config show", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				if err := c.app.Start(cmd.Context(), app.PhaseConfig); err != nil {
					return err
				}
				settings, err := c.app.Config.RenderYAML()
				if err == nil {
					_, err = os.Stdout.Write(settings)
				}
				return err
			},
		})
}

func (c *cli) initConfig(ctx context.Context) error {
	path := cmp.Or(c.source.File, config.DefaultPath(c.source.Environ))
	if !install.IsInteractive() {
		if err := config.WriteTemplate(path); err != nil {
			return err
		}
		fmt.Printf("Wrote %s. Fill it in, then run 'samovar doctor'.\n", path)
		return nil
	}
	if err := install.RunWizard(ctx, c.source, path); err != nil {
		return err
	}
	fmt.Println("\n$ samovar doctor")
	if err := c.runDoctor(ctx); err != nil {
		fmt.Println("\nFix what failed, then run 'samovar doctor' again.")
		return err
	}
	fmt.Print(`
Samovar is ready. Open an issue, then:
  samovar scan              list the issues it would process
  samovar run --once        process them and exit
  samovar service install   keep it running
`)
	return nil
}
