package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"samovar/internal/config"
)

func (c *cli) newBacklogCommands() []*cobra.Command {
	var maxTasks int
	cmd := &cobra.Command{
		Use:   "backlog OWNER/REPO",
		Short: "Run the tasks in a repository's BACKLOG.md now",
		Long: `Run the open tasks ("- [ ] …") of a repository's BACKLOG.md, from the top. Each task that passes
the checks becomes a commit on the branch agent/daily; one that fails twice is marked [!].`,
		Example: `  samovar backlog acme/shop
  samovar backlog acme/shop --max-tasks 1`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			repo, err := config.ParseRepoName(args[0])
			if err != nil {
				return usageError{err}
			}
			if cmd.Flags().Changed("max-tasks") && maxTasks < 1 {
				return usageError{errors.New("--max-tasks must be 1 or more")}
			}
			return c.app.RunBacklogs(cmd.Context(), repo, maxTasks, os.Stdout)
		},
	}
	cmd.Flags().IntVar(&maxTasks, "max-tasks", 0,
		"stop after `N` tasks, failed ones too (default $MAX_TASKS, else the backlog's max_tasks)")
	return []*cobra.Command{cmd}
}
