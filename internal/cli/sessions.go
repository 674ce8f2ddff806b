package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"samovar/internal/app"
	"samovar/internal/publish"
	"samovar/internal/session"
	"samovar/internal/store"
)

func (c *cli) newSessionsCommand() *cobra.Command {
	return newCommandGroup("sessions", "List, show and cancel agent sessions",
		"  samovar sessions list\n  samovar sessions show ID --follow",
		c.newSessionsListCommand(), c.newSessionsShowCommand(), c.newSessionsCancelCommand())
}

func (c *cli) newSessionsListCommand() *cobra.Command {
	var asJSON bool
	var limit uint
	cmd := &cobra.Command{
		Use: "list", Short: "List sessions, newest first, with tokens and cost",
		Example: "  samovar sessions list --limit 10", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.app.Start(cmd.Context(), app.PhaseStore); err != nil {
				return err
			}
			sessions, err := c.app.Store.ListSessions(cmd.Context(), int(limit), 0)
			switch {
			case err != nil:
				return err
			case asJSON:
				listedSessions := []sessionJSON{}
				for _, s := range sessions {
					listedSessions = append(listedSessions, newSessionJSON(s))
				}
				return printJSON(listedSessions)
			case len(sessions) == 0:
				fmt.Println("No sessions yet.")
				return nil
			}
			out := newTable("ID", "STARTED", "THREAD", "KIND", "OUTCOME", "TOKENS", "COST", "TITLE")
			for _, s := range sessions {
				out.addRow(s.ID, s.Started.Format(time.DateTime), formatThread(s), s.Kind, s.Outcome, s.Usage.Tokens(),
					formatCost(s.Usage), truncateTitle(s.Title))
			}
			out.flush()
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().UintVar(&limit, "limit", 100, "maximum number of sessions to list")
	return cmd
}

// sessionJSON encodes an unknown cost as null, never as zero.
type sessionJSON struct {
	store.Session
	Usage struct {
		session.Usage
		Tokens int64    `json:"tokens"`
		USD    *float64 `json:"usd"`
	} `json:"usage"`
}

func newSessionJSON(s store.Session) sessionJSON {
	out := sessionJSON{Session: s}
	out.Usage.Usage, out.Usage.Tokens = s.Usage, s.Usage.Tokens()
	if s.Usage.Priced {
		out.Usage.USD = &s.Usage.USD
	}
	return out
}

func formatThread(s store.Session) string {
	if s.Number == 0 {
		return s.Repo
	}
	return s.String()
}

func formatCost(u session.Usage) string {
	if !u.Priced {
		return "unknown"
	}
	return publish.FormatCost(u)
}

func (c *cli) newSessionsCancelCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cancel ID", Short: "Stop a session; /retry on its thread starts again",
		Example: "  samovar sessions cancel k3f7qzx2ab", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := c.loadSession(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			stopRequested, err := c.app.Store.StopSession(cmd.Context(), s.ID)
			if err != nil {
				return err
			}
			if !stopRequested {
				return fmt.Errorf("session %s has already ended", s.ID)
			}
			fmt.Printf("Session %s is being cancelled.\n", s.ID)
			return nil
		},
	}
}

func (c *cli) loadSession(ctx context.Context, id string) (store.Session, error) {
	if err := c.app.Start(ctx, app.PhaseStore); err != nil {
		return store.Session{}, err
	}
	s, found, err := c.app.Store.GetSession(ctx, id)
	if err == nil && !found {
		err = fmt.Errorf("there is no session %q: 'samovar sessions list' shows the IDs", id)
	}
	return s, err
}
