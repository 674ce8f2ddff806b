package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"samovar/internal/api"
	"samovar/internal/app"
	"samovar/internal/config"
	"samovar/internal/tool"
)

// maxArgumentBytes is far above what any tool takes.
const maxArgumentBytes = 1 << 20

func (c *cli) newToolCommands() []*cobra.Command {
	return []*cobra.Command{c.newToolCommand(), c.newMCPCommand(), c.newHermesCommand()}
}

func (c *cli) newToolCommand() *cobra.Command {
	var list bool
	cmd := &cobra.Command{
		Use:   "tool NAME [JSON|-]",
		Short: "Call a tool for external agents and print its JSON result",
		Example: `  samovar tool --list
  samovar tool gitea_agent_status
  samovar tool gitea_get_issue '{"repo": "acme/shop", "number": 12}'
  samovar tool gitea_comment_issue - < comment.json`,
		Args: cobra.MaximumNArgs(2),
		ValidArgsFunction: func(
			_ *cobra.Command, args []string, _ string,
		) (names []string, _ cobra.ShellCompDirective) {
			for _, tool := range api.ListTools(config.Permissions{}) {
				if len(args) == 0 {
					names = append(names, tool.Name)
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if list {
				return printToolCatalog()
			}
			if len(args) == 0 {
				return usageError{errors.New("name a tool; --list describes them")}
			}
			arguments, err := readArguments(append(args, "")[1])
			if err != nil {
				return printOutcome(api.RenderToolOutcome(args[0], nil, err, nil))
			}
			return printOutcome(c.callTool(cmd.Context(), args[0], arguments))
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "print each tool's name, description and schema; needs no configuration")
	return cmd
}

func printToolCatalog() error {
	var tools []map[string]any
	for _, tool := range api.ListTools(config.Permissions{}) {
		tools = append(tools, map[string]any{
			"name": tool.Name, "description": tool.Description, "parameters": tool.Schema, "read_only": tool.ReadOnly,
		})
	}
	return printJSON(tools)
}

func readArguments(argument string) ([]byte, error) {
	if argument != "-" {
		return []byte(argument), nil
	}
	arguments, err := io.ReadAll(io.LimitReader(os.Stdin, maxArgumentBytes+1))
	if len(arguments) > maxArgumentBytes {
		return nil, fmt.Errorf("%w: they are longer than %d bytes", tool.ErrInvalidArguments, maxArgumentBytes)
	}
	return bytes.TrimPrefix(arguments, []byte("\ufeff")), err
}

func printOutcome(outcome api.ToolOutcome) error {
	switch err := printJSON(json.RawMessage(outcome.JSON)); {
	case err != nil, outcome.Err == nil:
		return err
	case errors.Is(outcome.Err, tool.ErrUnknown), errors.Is(outcome.Err, tool.ErrInvalidArguments):
		return exitError(exitUsage)
	}
	return exitError(getExitStatus(outcome.Err))
}

// callTool creates a new App for each call, so that a long-running MCP server behaves like the tool command and
// survives forge downtime.
func (c *cli) callTool(ctx context.Context, name string, arguments []byte) api.ToolOutcome {
	a := app.New(c.source)
	defer a.Close()
	result, err := runTool(ctx, a, name, arguments)
	return api.RenderToolOutcome(name, result, err, a.Redactor)
}

func runTool(ctx context.Context, a *app.App, name string, arguments []byte) (any, error) {
	if err := a.Start(ctx, app.PhaseStore); err != nil {
		return nil, err
	}
	tools := a.NewService().NewToolRegistry()
	_, err := tools.Find(name)
	if err == nil {
		err = a.Config.ValidateForge()
	}
	if err != nil {
		return nil, err
	}
	// Read-only tools also save the state that they load, so that a /cancel still applies after its comment is deleted.
	a.Loader.SkipConflictCheck = true
	// Warnings are discarded here because the tools include them in their results.
	if _, err := a.Loader.ResolveAccounts(ctx); err != nil {
		return nil, err
	}
	return tools.Call(ctx, name, arguments)
}

func (c *cli) newMCPCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "mcp",
		Short:   "Run an MCP server on stdio with the tools for external agents",
		Example: "  samovar mcp --env-file ~/.config/samovar/gitea.env",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.app.Start(cmd.Context(), app.PhaseConfig); err != nil {
				return err
			}
			return api.ServeMCP(cmd.Context(), getVersion(), api.ListTools(c.app.Config.Permissions), c.callTool)
		},
	}
}
