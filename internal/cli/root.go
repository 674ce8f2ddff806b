// Package cli is the command line.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"samovar/internal/app"
	"samovar/internal/config"
	"samovar/internal/sandbox/guest"
	"samovar/internal/snapshot"
)

// The exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// cli holds the state of one invocation.
type cli struct {
	source config.Source
	// app is set once the arguments have been parsed.
	app *app.App
}

// exitError sets the exit status for an error that has already been printed.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit status ", int(e)) }

// usageError is an invalid argument that is detected after parsing.
type usageError struct{ error }

// Main runs a command line and returns the exit status.
func Main(args []string) int {
	if len(args) > 0 && args[0] == guest.Command {
		return guest.Main(args[1:])
	}
	ctx, stopSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stopSignals)

	c := &cli{source: config.Source{Environ: os.Environ()}}
	root := c.newRootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if c.app != nil {
		c.app.Close()
	}
	if status, isReported := errors.AsType[exitError](err); isReported || err == nil {
		return int(status)
	}
	if _, isUsageError := errors.AsType[usageError](err); isUsageError || c.app == nil {
		fmt.Fprintf(os.Stderr, "samovar: %v\nSee '%s --help'.\n", err, command.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, "samovar:", c.app.Redactor.Redact(err.Error()))
	return getExitStatus(err)
}

func getExitStatus(err error) int {
	_, isConfigError := errors.AsType[*config.Error](err)
	_, isUnsafeAccount := errors.AsType[*snapshot.UnsafeAccountError](err)
	if isConfigError || isUnsafeAccount {
		return exitUsage
	}
	return exitFailed
}

func (c *cli) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "samovar",
		Short: "Turn issues on Gitea or Forgejo into approved, tested pull requests",
		Example: `  samovar config init   # write a config file
  samovar doctor        # check it
  samovar run           # process issues`,
		Version:          getVersion(),
		SilenceUsage:     true,
		SilenceErrors:    true,
		PersistentPreRun: func(*cobra.Command, []string) { c.app = app.New(c.source) },
	}
	root.PersistentFlags().StringVar(&c.source.File, "config", "",
		"the config `file` (default $SAMOVAR_CONFIG, else ~/.config/samovar/config.yaml)")
	root.PersistentFlags().StringVar(&c.source.EnvFile, "env-file", "",
		"a dotenv `file` with more environment variables")
	root.AddCommand(slices.Concat(
		[]*cobra.Command{
			c.newRunCommand(), c.newScanCommand(), c.newDoctorCommand(), c.newConfigCommand(), c.newSessionsCommand(),
			newVersionCommand(),
		},
		c.newBacklogCommands(), c.newToolCommands(), c.newDashboardCommands(), c.newServiceCommands(),
	)...)
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.Name() == "completion" {
			command.Example = "  source <(samovar completion bash)"
		}
	}
	return root
}

// newCommandGroup returns a parent command that prints its help and rejects unknown subcommands.
func newCommandGroup(usageLine, shortDescription, example string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: usageLine, Short: shortDescription, Example: example, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	parent.AddCommand(commands...)
	return parent
}

func printJSON(value any) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}
