package config

import "time"

const (
	defaultFile     = "~/.config/samovar/config.yaml"
	defaultStateDir = "~/.local/state/samovar"
)

// Default returns the default settings. Load adds StateDir.
func Default() *Config {
	return &Config{
		Forge: Forge{PollInterval: 5 * time.Second, Lookback: 168 * time.Hour, PriorityLabels: []string{"P0", "P1"}},
		Approval: Approval{
			Required: true,
			Labels:   []string{"samovar-approved", "hermes-approved", "approved-by-{login}", "{login}-approved"},
		},
		Review:       Review{MaxRounds: 2},
		Engine:       "builtin",
		Sandbox:      Sandbox{Kind: "auto", MemoryMB: 4096, DiskMB: 10240, Processes: 1024},
		Project:      Project{Dir: ".", MaxChangedLines: 800, MaxBinaryBytes: 1 << 20, CommandTime: 20 * time.Minute},
		BranchPrefix: "samovar/",
		Limits: Limits{
			SessionTime: 45 * time.Minute, SessionTurns: 150, SessionTokens: 10_000_000, SessionUSD: 5,
			DailyUSD: 25, DailySessions: 200, ThreadDailySessions: 20,
		},
		Listen:  "127.0.0.1:8731",
		Workers: 2,
		Tools:   Tools{RepoLimit: 200, IssueLimitPerRepo: 50},

		Retention: Retention{History: 90 * 24 * time.Hour, Caches: 14 * 24 * time.Hour, MaxMB: 10240},
	}
}

func newDefaultBacklog(repo string) Backlog {
	return Backlog{
		Repo: repo, File: "BACKLOG.md", Branch: "agent/daily", MaxTasks: 3, MaxTime: 3 * time.Hour, PullRequest: true,
	}
}
