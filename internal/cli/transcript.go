package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"samovar/internal/clock"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/text"
)

const followInterval = 200 * time.Millisecond

func (c *cli) newSessionsShowCommand() *cobra.Command {
	var shouldFollow, asJSON bool
	cmd := &cobra.Command{
		Use: "show ID", Short: "Print a session's transcript, patch and outcome",
		Example: "  samovar sessions show k3f7qzx2ab --follow", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if asJSON {
				return c.printSessionJSON(cmd.Context(), args[0])
			}
			return c.printSession(cmd.Context(), args[0], shouldFollow)
		},
	}
	cmd.Flags().BoolVarP(&shouldFollow, "follow", "f", false, "keep printing until the session ends")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("follow", "json")
	return cmd
}

func (c *cli) printSession(ctx context.Context, id string, shouldFollow bool) error {
	for offset := int64(0); ; {
		// Read the session's outcome before its transcript, so that no entry written before the outcome is missed.
		s, err := c.loadSession(ctx, id)
		if err != nil {
			return err
		}
		var entries []session.Entry
		if entries, offset, err = c.app.Transcripts.Read(ctx, id, offset); err != nil {
			return err
		}
		for _, e := range entries {
			printEntry(e)
		}
		if !shouldFollow || !s.Ended.IsZero() {
			return c.printSessionResult(ctx, s)
		}
		if !clock.Sleep(ctx, followInterval) {
			return nil
		}
	}
}

func printSection(heading, body string) {
	if body = strings.TrimRight(body, "\n"); body != "" {
		fmt.Println(text.StripControls("── " + heading + "\n" + body + "\n"))
	}
}

func printEntry(entry session.Entry) {
	switch entry.Type {
	case session.TypeStart:
		printSection("instructions", entry.Start.Instructions)
		printSection("task", entry.Start.Prompt)
		printSection("images", strings.Join(entry.Start.Images, "\n"))
	case session.TypeMessage:
		if entry.Message.Role == session.Assistant {
			printSection("agent", entry.Message.Text)
		}
		for _, call := range entry.Message.Calls {
			printSection("call "+call.Name, call.Arguments)
		}
	case session.TypeTool:
		printSection("result of "+entry.Tool.Name, entry.Tool.Text)
	case session.TypeNote:
		printSection("note", entry.Text)
	default:
	}
}

func (c *cli) printSessionResult(ctx context.Context, s store.Session) error {
	change, _, err := c.app.Store.GetChange(ctx, s.ID)
	if err != nil {
		return err
	}
	printSection("patch", c.app.Redactor.Redact(string(change.Patch)))
	if change.Report != nil && change.Report.Failure != nil {
		printSection("gate "+string(change.Report.Failure.Gate), change.Report.Failure.Output)
	}
	printSection(string(s.Outcome), fmt.Sprintf("%s on %s with %s (%s): %d turns, %d tokens, cost %s\n%s",
		s.Kind, formatThread(s), s.Model, s.Engine, s.Usage.Turns, s.Usage.Tokens(), formatCost(s.Usage), s.Reason))
	return nil
}

func (c *cli) printSessionJSON(ctx context.Context, id string) error {
	s, err := c.loadSession(ctx, id)
	if err != nil {
		return err
	}
	entries, _, err := c.app.Transcripts.Read(ctx, id, 0)
	if err != nil {
		return err
	}
	change, _, err := c.app.Store.GetChange(ctx, id)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Prefix != nil {
			entry.Prefix.Images = nil // Start names them, and their data is megabytes of base64.
		}
	}
	return printJSON(map[string]any{
		"session": newSessionJSON(s), "transcript": entries, "patch": c.app.Redactor.Redact(string(change.Patch)),
		"gates": change.Report,
	})
}
