// Package config holds Samovar's settings: the operator's file and environment,
// and a repository's .samovar.yaml.
//
// The types below are the schema: a field's yaml tag is its key, and its is tag
// names the rule in rules.go that its values must meet.
package config

import (
	"sync"
	"time"
)

// Config is the operator's settings with defaults filled in and secrets resolved.
type Config struct {
	Forge          Forge         `yaml:"forge"`
	Personalities  Personalities `yaml:"personalities"`
	Push           Push          `yaml:"push"`
	AllowedAuthors []string      `yaml:"allowed_authors" is:"login"`
	Settings       `yaml:",inline"`
	BranchPrefix   string    `yaml:"branch_prefix" is:"prefix"`
	Language       string    `yaml:"language"`
	Limits         Limits    `yaml:"limits"`
	Backlogs       []Backlog `yaml:"backlogs"`
	Telegram       Telegram  `yaml:"telegram"`
	StateDir       string    `yaml:"state_dir" is:"path"`
	DatabaseURL    string    `yaml:"database_url" is:"database"`
	Listen         string    `yaml:"listen" is:"address"`
	Workers        int       `yaml:"workers"`
	Tools          Tools     `yaml:"tools"`
	Retention      Retention `yaml:"retention"`
	// Overrides are keyed by owner/name or owner/*, in lower case.
	Overrides map[string]Override `yaml:"overrides" is:"repos"`

	// MaxTasks is MAX_TASKS, for the backlog command; 0 when unset.
	MaxTasks int `yaml:"-"`
	// Path is the file that was read, or "".
	Path string `yaml:"-"`

	env environment
	// currentNames maps the configured patterns that were renamed on the forge to their current names.
	currentNames map[string]string
	namesMutex   sync.RWMutex
}

// Override changes Settings for some repositories. A zero field changes nothing.
type Override struct {
	Approval struct {
		Required  *bool    `yaml:"required"`
		Approvers []string `yaml:"approvers" is:"login"`
		Labels    []string `yaml:"labels" is:"label"`
	} `yaml:"approval"`
	Review struct {
		MaxRounds        *int  `yaml:"max_rounds" is:"zero_ok"`
		CountsAsApproval *bool `yaml:"counts_as_approval"`
	} `yaml:"review"`
	Engine      string      `yaml:"engine" is:"engine"`
	Command     []string    `yaml:"command" is:"arguments"`
	Model       *Model      `yaml:"model"`
	Sandbox     Sandbox     `yaml:"sandbox"`
	Permissions Permissions `yaml:"permissions"`
	Project     Project     `yaml:"project"`
}

// Tools limits the listings that external agents get.
type Tools struct {
	RepoLimit         int `yaml:"repo_limit"`
	IssueLimitPerRepo int `yaml:"issue_limit_per_repo"`
}

// Settings is the part of the configuration that can differ between repositories.
type Settings struct {
	Approval    Approval    `yaml:"approval"`
	Review      Review      `yaml:"review"`
	Engine      string      `yaml:"engine" is:"engine"`
	Command     []string    `yaml:"command" is:"arguments"`
	Model       Model       `yaml:"model"`
	Sandbox     Sandbox     `yaml:"sandbox"`
	Permissions Permissions `yaml:"permissions"`
	Project     Project     `yaml:"project"`
}

// Forge selects the server and the repositories to process.
type Forge struct {
	URL            string        `yaml:"url" is:"forge"`
	Repos          []string      `yaml:"repos" is:"repos"`
	BaseBranch     string        `yaml:"base_branch" is:"branch"`
	PollInterval   time.Duration `yaml:"poll_interval" is:"interval"`
	Lookback       time.Duration `yaml:"lookback" is:"zero_ok"`
	PriorityLabels []string      `yaml:"priority_labels" is:"label"`
	WebhookSecret  string        `yaml:"webhook_secret" is:"secret"`
}

// Personalities are Samovar's forge accounts. Reviewer is nil when there are no reviews.
type Personalities struct {
	Implementer Personality  `yaml:"implementer"`
	Reviewer    *Personality `yaml:"reviewer"`
}

// Personality is one forge account and, optionally, its own agent.
type Personality struct {
	Credential   `yaml:",inline"`
	Engine       string   `yaml:"engine" is:"engine"`
	Command      []string `yaml:"command" is:"arguments"`
	Model        *Model   `yaml:"model"`
	Instructions string   `yaml:"instructions"`
}

// Credential names a forge token. After loading, Token holds it whatever its source.
type Credential struct {
	Token     string `yaml:"token" is:"secret"`
	TokenFile string `yaml:"token_file" is:"path"`
	TeaConfig string `yaml:"tea_config" is:"path"`
	TeaLogin  string `yaml:"tea_login"`
}

// Push holds the credentials and the URL for pushes. The zero value pushes over HTTPS as the implementer.
type Push struct {
	Credential `yaml:",inline"`
	URL        string `yaml:"url" is:"remote"`
	SSHKey     string `yaml:"ssh_key" is:"path"`
	KnownHosts string `yaml:"known_hosts" is:"path"`
	Author     string `yaml:"author" is:"author"`
}

// Approval configures whose approval counts.
type Approval struct {
	Required  bool     `yaml:"required"`
	Approvers []string `yaml:"approvers" is:"login"`
	Labels    []string `yaml:"labels" is:"label"`
}

// Review configures the reviewer.
type Review struct {
	MaxRounds        int  `yaml:"max_rounds" is:"zero_ok"`
	CountsAsApproval bool `yaml:"counts_as_approval"`
}

// Model names a model and how to reach it.
type Model struct {
	Provider string `yaml:"provider" is:"provider"`
	BaseURL  string `yaml:"base_url" is:"url"`
	Name     string `yaml:"name"`
	APIKey   string `yaml:"api_key" is:"secret"`
	// OAuthToken is a Claude subscription's token, for the claude-code engine.
	OAuthToken string `yaml:"oauth_token" is:"secret"`
	// API is "responses" or "chat" for provider openai. It is empty for the default of BaseURL.
	API string `yaml:"api" is:"api"`
	// Effort is passed to the provider as its reasoning effort.
	Effort string `yaml:"effort" is:"effort"`
	// Headers are added to every request.
	Headers map[string]string `yaml:"headers" is:"secret"`
	// ExtraBody is applied to every request as a JSON merge patch.
	ExtraBody JSONObject `yaml:"extra_body"`
	// Images is whether the model accepts images, or nil if that is not configured.
	Images *bool `yaml:"images"`
	// Vision is the model that describes images for a model without image input.
	Vision        *Model `yaml:"vision"`
	ContextTokens int    `yaml:"context_tokens"`
	OutputTokens  int    `yaml:"output_tokens"`
	Price         *Price `yaml:"price"`
}

// Price is in dollars for a million tokens.
type Price struct {
	Input  float64 `yaml:"input" is:"zero_ok"`
	Output float64 `yaml:"output" is:"zero_ok"`
	// Cached tokens without a price of their own cost as much as other input.
	CacheRead  *float64 `yaml:"cache_read" is:"zero_ok"`
	CacheWrite *float64 `yaml:"cache_write" is:"zero_ok"`
}

// Sandbox configures how commands are isolated.
type Sandbox struct {
	Kind       string   `yaml:"kind" is:"sandbox"`
	Image      string   `yaml:"image"`
	AllowHosts []string `yaml:"allow_hosts" is:"host"`
	// Mounts are host paths that are mounted read-only at the same path.
	Mounts    []string `yaml:"mounts" is:"path"`
	MemoryMB  int      `yaml:"memory_mb"`
	DiskMB    int      `yaml:"disk_mb"`
	Processes int      `yaml:"processes"`
}

// Permissions denies tools and shell commands to agents.
type Permissions struct {
	DenyTools    []string `yaml:"deny_tools" is:"name"`
	DenyPrefixes []string `yaml:"deny_prefixes" is:"name"`
	DenyCommands []string `yaml:"deny_commands" is:"denied_command"`
}

// Limits bounds the resources of sessions.
type Limits struct {
	SessionTime         time.Duration `yaml:"session_time"`
	SessionTurns        int           `yaml:"session_turns"`
	SessionTokens       int64         `yaml:"session_tokens"`
	SessionUSD          float64       `yaml:"session_usd"`
	DailyUSD            float64       `yaml:"daily_usd"`
	DailySessions       int           `yaml:"daily_sessions"`
	ThreadDailySessions int           `yaml:"thread_daily_sessions"`
}

// Project configures how to build and test a repository, and what a change may touch.
type Project struct {
	Dir string `yaml:"dir" is:"inside"`
	// Setup and Checks are nil when unset, and are then detected from the repository's files. Empty but not nil ("none"
	// in a file) means that there are none.
	Setup          []string `yaml:"setup" is:"commands"`
	Checks         []string `yaml:"checks" is:"commands"`
	Services       []string `yaml:"services" is:"service"`
	AllowedPaths   []string `yaml:"allowed_paths" is:"glob"`
	ProtectedPaths []string `yaml:"protected_paths" is:"glob"`
	// UnprotectedPaths removes built-in protections. Only the operator may set it.
	UnprotectedPaths []string      `yaml:"unprotected_paths" is:"glob"`
	MaxChangedLines  int           `yaml:"max_changed_lines"`
	MaxBinaryBytes   int64         `yaml:"max_binary_bytes"`
	CommandTime      time.Duration `yaml:"command_time"`
	// RepoAllowedPaths is the repository's own allowed_paths. A path must satisfy both lists.
	RepoAllowedPaths []string `yaml:"-"`
}

// Backlog is one task list that is processed unattended.
type Backlog struct {
	Repo        string        `yaml:"repo" is:"repo"`
	File        string        `yaml:"file" is:"inside"`
	Base        string        `yaml:"base" is:"branch"`
	Branch      string        `yaml:"branch" is:"branch"`
	MaxTasks    int           `yaml:"max_tasks"`
	MaxTime     time.Duration `yaml:"max_time"`
	Schedule    string        `yaml:"schedule" is:"cron"`
	PullRequest bool          `yaml:"pull_request"`
	Push        *Push         `yaml:"push"`
	// These fields override Settings; ResolveBacklogSettings returns the effective values.
	Engine  string   `yaml:"engine" is:"engine"`
	Command []string `yaml:"command" is:"arguments"`
	Model   *Model   `yaml:"model"`
	Project Project  `yaml:"project"`
}

// Telegram configures the Telegram front end.
type Telegram struct {
	Token string `yaml:"token" is:"secret"`
	// AllowedUsers maps a Telegram user id to a forge login.
	AllowedUsers map[int64]string `yaml:"allowed_users" is:"login"`
	APIURL       string           `yaml:"api_url" is:"url"`
	Digest       string           `yaml:"digest" is:"cron"`
}
