package api

import (
	"context"
	"fmt"
	"slices"

	"samovar/internal/config"
	"samovar/internal/snapshot"
)

const noAllowedAuthorsWarning = "nobody is listed as an approver or an allowed author, so no issue is ever due, " +
	"all text is untrusted and comments " +
	"neither approve nor cancel; only a label approves. Set GITEA_APPROVER_LOGIN to your login, " +
	"or SAMOVAR_ALLOWED_AUTHORS to keep approval by label"

// StatusResult is what gitea_agent_status returns.
type StatusResult struct {
	APIOK             bool   `json:"api_ok"`
	BaseURL           string `json:"base_url"`
	ServerVersion     string `json:"server_version"`
	AuthenticatedUser string `json:"authenticated_user"`
	ApprovalRule
	// Overrides has the rules of the repositories and owners that have their own.
	Overrides      map[string]ApprovalRule `json:"approval_overrides,omitempty"`
	AllowedAuthors []string                `json:"allowed_authors"`
	Warnings       []string                `json:"warnings,omitempty"`
}

// ApprovalRule says how a proposal is approved.
type ApprovalRule struct {
	// Mode is comment_or_label, labels_only or not_required.
	Mode      string   `json:"approval_mode"`
	Approvers []string `json:"approvers"`
	Labels    []string `json:"approval_labels"`
}

func buildApprovalRule(a config.Approval) ApprovalRule {
	rule := ApprovalRule{"comment_or_label", append([]string{}, a.Approvers...), append([]string{}, a.Labels...)}
	if !a.Required {
		rule.Mode = "not_required"
	} else if len(a.Approvers) == 0 {
		rule.Mode = "labels_only"
	}
	return rule
}

func (t toolHandlers) getStatus(ctx context.Context, _ struct{}) (any, error) {
	cfg := t.Config
	version, err := t.Loader.Implementer.GetVersion(ctx)
	status := StatusResult{
		APIOK: err == nil, BaseURL: t.Loader.Implementer.URL(), ServerVersion: version,
		AuthenticatedUser: t.Loader.Implementer.Login,
		ApprovalRule:      buildApprovalRule(cfg.Approval), Overrides: map[string]ApprovalRule{},
		AllowedAuthors: []string{}, Warnings: t.listWarnings(),
	}
	for _, author := range t.Loader.BuildPolicy(snapshot.Repository{}).AllowedAuthors {
		if !slices.Contains(status.AllowedAuthors, author.Login) {
			status.AllowedAuthors = append(status.AllowedAuthors, author.Login)
		}
	}
	for pattern := range cfg.Overrides {
		if rule := buildApprovalRule(cfg.ResolveSettings(pattern, nil).
			Approval); fmt.Sprint(rule) != fmt.Sprint(status.ApprovalRule) {
			status.Overrides[pattern] = rule
		}
	}
	return status, err
}

// listWarnings names the settings that cause users to be ignored, because an external agent sees no log.
func (s Service) listWarnings() []string {
	logins := slices.Concat(s.Config.AllowedAuthors, s.Config.Approval.Approvers)
	for pattern := range s.Config.Overrides {
		logins = append(logins, s.Config.ResolveSettings(pattern, nil).Approval.Approvers...)
	}
	if len(logins) == 0 {
		return []string{noAllowedAuthorsWarning}
	}
	var foundWarnings []string
	slices.Sort(logins)
	for _, login := range slices.Compact(logins) {
		if _, isKnown := s.Loader.FindUser(login); !isKnown {
			foundWarnings = append(foundWarnings, fmt.Sprintf("the forge shows no account named %s: "+
				"check its spelling in GITEA_APPROVER_LOGIN, SAMOVAR_ALLOWED_AUTHORS or the config", login))
		}
	}
	return foundWarnings
}

// RepositoriesResult is what gitea_list_repositories returns.
type RepositoriesResult struct {
	Repositories []Repository        `json:"repositories"`
	Skipped      []SkippedRepository `json:"skipped,omitempty"`
	Truncated    bool                `json:"truncated"`
}

// Repository is a repository that Samovar processes.
type Repository struct {
	Repo       string `json:"repo"`
	BaseBranch string `json:"base_branch"`
	CloneURL   string `json:"clone_url"`
	Private    bool   `json:"private"`
	OpenIssues int    `json:"open_issues"`
}

func (t toolHandlers) listRepositories(ctx context.Context, _ struct{}) (any, error) {
	repos, err := t.Loader.ListRepositories(ctx)
	list, limit := RepositoriesResult{Repositories: []Repository{}}, t.Config.Tools.RepoLimit
	for _, r := range repos {
		switch {
		case !t.isPermitted(ToolRepositories, r.FullName):
		case r.SkipReason != "" && len(list.Skipped) < limit:
			list.Skipped = append(list.Skipped, SkippedRepository{r.FullName, r.SkipReason})
		case r.SkipReason == "" && len(list.Repositories) < limit:
			list.Repositories = append(list.Repositories, t.describeRepository(r))
		default:
			list.Truncated = true
		}
	}
	return list, err
}

func (t toolHandlers) describeRepository(r snapshot.Repository) Repository {
	return Repository{
		r.FullName, r.BaseBranch, t.Loader.Implementer.URL() + "/" + r.FullName + ".git", r.Private, r.OpenIssues,
	}
}

type scanArgs struct {
	Repo string `json:"repo,omitempty" jsonschema:"owner/name; leave it out for all repositories"`
}

func (t toolHandlers) scanIssues(ctx context.Context, args scanArgs) (any, error) {
	if args.Repo != "" {
		if _, err := t.getPermittedRepository(ctx, ToolScan, args.Repo); err != nil {
			return nil, err
		}
	}
	return t.scanThreads(ctx, args.Repo, t.Config.Tools.IssueLimitPerRepo, func(repo string) bool {
		return t.isPermitted(ToolScan, repo)
	})
}
