// Package snapshot loads a [thread.Snapshot] from the forge and the database. It also resolves what that needs:
// Samovar's accounts, the configured users, the enabled repositories and their mirrors.
package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"samovar/internal/config"
	"samovar/internal/forge"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// Account is one of Samovar's own forge accounts.
type Account struct {
	*forge.Reader
	thread.User
	Email       string
	Personality *config.Personality
}

// Loader is safe for concurrent use once [Loader.ResolveAccounts] has returned.
type Loader struct {
	Implementer *Account
	// Reviewer is nil when there are no reviews.
	Reviewer *Account
	// ReadOnly disables the pinning of users, the registration of repositories, and git fetches.
	ReadOnly bool
	// SkipConflictCheck keeps snapshots from running git.
	SkipConflictCheck bool
	Log               *slog.Logger

	config *config.Config
	// store is used only to pin users and register repositories. Snapshots are read through threads and state.
	store        *store.Store
	threads      threadReader
	state        stateReader
	usersByLogin map[string]thread.User
	redactor     *text.Redactor

	mu                 sync.Mutex
	repositoriesByName map[string]Repository
	mirrors            map[string]mirrorOpener
	conflictChecks     map[thread.Ref]conflictCheck
	// patternTargets is keyed by the configured repository patterns, in lower case.
	patternTargets map[string]patternTarget
}

// NewLoader returns a Loader. It makes no request.
func NewLoader(cfg *config.Config, db *store.Store) *Loader {
	newAccount := func(name string, p *config.Personality) *Account {
		client := forge.NewReader(cfg.Forge.URL, p.Token)
		client.TokenSetting = "personalities." + name
		return &Account{Reader: client, Personality: p}
	}
	l := &Loader{
		config: cfg, store: db, redactor: text.NewRedactor(cfg.ListSecrets()),
		Implementer:        newAccount("implementer", &cfg.Personalities.Implementer),
		repositoriesByName: map[string]Repository{}, mirrors: map[string]mirrorOpener{},
		conflictChecks: map[thread.Ref]conflictCheck{},
		patternTargets: map[string]patternTarget{}, Log: slog.New(slog.DiscardHandler),
	}
	l.threads, l.state = l.Implementer.Reader, db
	if cfg.Personalities.Reviewer != nil {
		l.Reviewer = newAccount("reviewer", cfg.Personalities.Reviewer)
	}
	return l
}

// ResolveAccounts fetches the accounts of the tokens, and pins the configured logins to user IDs. It returns a warning
// for each login that it cannot resolve.
func (l *Loader) ResolveAccounts(ctx context.Context) (warnings []string, err error) {
	if err := l.Implementer.fetchIdentity(ctx); err != nil {
		return nil, fmt.Errorf("implementer: %w", err)
	}
	if l.Reviewer != nil {
		if err := l.Reviewer.fetchIdentity(ctx); err != nil {
			return nil, fmt.Errorf("reviewer: %w", err)
		}
		if l.Reviewer.ID == l.Implementer.ID {
			return nil, &UnsafeAccountError{
				fmt.Sprintf("the implementer and the reviewer are both %s: give the reviewer an account of its own",
					l.Reviewer.Login),
			}
		}
	}
	approvers := slices.Clone(l.config.Approval.Approvers)
	for pattern := range l.config.Overrides {
		approvers = append(approvers, l.config.ResolveSettings(pattern, nil).Approval.Approvers...)
	}
	if warnings, err = l.pinUserIDs(ctx, slices.Concat(approvers, l.config.AllowedAuthors)); err != nil {
		return nil, err
	}
	policy := l.BuildPolicy(Repository{})
	for _, approver := range l.findUsers(approvers) {
		if policy.IsBot(approver) {
			return nil, &UnsafeAccountError{
				fmt.Sprintf("a token of Samovar's belongs to the approver %s, so Samovar could approve its own work: "+
					"create an account for the bot and use that account's token", approver.Login),
			}
		}
	}
	if len(l.usersByLogin) == 0 {
		warnings = append(warnings,
			"nobody is listed in allowed_authors (SAMOVAR_ALLOWED_AUTHORS) or approval.approvers, "+
				"so nothing is dispatched: list your login")
	}
	return warnings, nil
}

// UnsafeAccountError reports a configuration of accounts that would let Samovar approve or review its own work.
type UnsafeAccountError struct{ reason string }

func (e *UnsafeAccountError) Error() string { return e.reason }

func (a *Account) fetchIdentity(ctx context.Context) error {
	me, err := a.GetCurrentUser(ctx)
	a.User, a.Email = thread.User{ID: me.ID, Login: me.Login}, me.Email
	return err
}

// pinUserIDs resolves logins to the IDs that they had when first configured, because a new account can take a login
// that its owner has released.
func (l *Loader) pinUserIDs(ctx context.Context, logins []string) (warnings []string, err error) {
	storedIDs, err := l.store.GetPinnedUsers(ctx, l.config.Forge.URL)
	if err != nil {
		return nil, err
	}
	for i, login := range logins {
		logins[i] = strings.ToLower(login)
	}
	l.usersByLogin = map[string]thread.User{}
	currentIDs := map[string]int64{}
	for _, login := range slices.Compact(slices.Sorted(slices.Values(logins))) {
		foundUser, err := l.Implementer.GetUser(ctx, login)
		if newLogin, ok := forge.GetRenameTarget(err); ok {
			foundUser, err = l.Implementer.GetUser(ctx, newLogin)
		}
		if err != nil && !forge.IsNotFound(err) {
			return nil, err
		}
		user := thread.User{ID: foundUser.ID, Login: foundUser.Login}
		if id := storedIDs[login]; id != 0 && id != foundUser.ID {
			user = thread.User{ID: id, Login: login}
			warnings = append(warnings,
				fmt.Sprintf("the login %s no longer belongs to the account that was listed, "+
					"and Samovar trusts only that one: "+
					"to trust the new account, run once without the login in the config, then list it again", login))
		} else if err != nil {
			warnings = append(warnings,
				fmt.Sprintf("the forge shows no account named %s, so its comments are ignored: "+
					"check the spelling, and that the profile is not private", login))
			continue
		}
		l.usersByLogin[login], currentIDs[login] = user, user.ID
	}
	if l.ReadOnly || maps.Equal(currentIDs, storedIDs) {
		return warnings, nil
	}
	return warnings, l.store.SavePinnedUsers(ctx, l.config.Forge.URL, currentIDs)
}

// FindUser returns the account behind a login that is listed as an allowed author or approver.
func (l *Loader) FindUser(login string) (thread.User, bool) {
	user, ok := l.usersByLogin[strings.ToLower(login)]
	return user, ok
}

func (l *Loader) findUsers(logins []string) []thread.User {
	var users []thread.User
	for _, login := range logins {
		if user, ok := l.FindUser(login); ok {
			users = append(users, user)
		}
	}
	return users
}

// BuildPolicy returns the rules for a repository's threads.
func (l *Loader) BuildPolicy(repository Repository) thread.Policy {
	cfg := l.config
	settings := cfg.ResolveSettings(repository.FullName, nil)
	approvers := l.findUsers(settings.Approval.Approvers)
	policy := thread.Policy{
		Implementer:            l.Implementer.User,
		FormerRepoNames:        repository.FormerNames,
		AllowedAuthors:         append(l.findUsers(cfg.AllowedAuthors), approvers...),
		Approvers:              approvers,
		LabelsOnly:             len(settings.Approval.Approvers) == 0,
		ApprovalRequired:       settings.Approval.Required,
		ApprovalLabels:         settings.Approval.Labels,
		PriorityLabels:         cfg.Forge.PriorityLabels,
		ReviewCountsAsApproval: settings.Review.CountsAsApproval,
		MaxRounds:              settings.Review.MaxRounds,
		Since:                  repository.FirstSeen.Add(-cfg.Forge.Lookback),
		ThreadDailySessions:    cfg.Limits.ThreadDailySessions,
		DailySessions:          cfg.Limits.DailySessions,
		DailyUSD:               cfg.Limits.DailyUSD,
	}
	if l.Reviewer != nil {
		policy.Reviewer = l.Reviewer.User
	}
	if cfg.Telegram.Token != "" {
		// The key is not derived from the forge token, which an external agent may hold. It is not stored, so it
		// survives the loss of the database.
		key := sha256.Sum256([]byte("samovar relay " + cfg.Telegram.Token))
		policy.RelayKey = key[:]
	}
	return policy
}

// ThreadURL is a thread's address on the configured forge, which redirects for a pull request.
func (l *Loader) ThreadURL(ref thread.Ref) string {
	return fmt.Sprintf("%s/%s/issues/%d", l.Implementer.URL(), ref.Repo, ref.Number)
}
