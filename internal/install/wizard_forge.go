package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"samovar/internal/config"
	"samovar/internal/forge"
)

func (w *wizard) askForge(ctx context.Context) error {
	defaultURL := w.detected.Config.Forge.URL
	if len(w.detected.TeaLogins) > 0 {
		defaultURL = cmp.Or(defaultURL, w.detected.TeaLogins[0].URL)
	}
	return w.ask(ctx, "Address of your Gitea or Forgejo", defaultURL, func(answer string) (err error) {
		if !strings.Contains(answer, "://") {
			answer = "https://" + answer
		}
		if answer, err = config.ValidateValue(answer, "forge"); err == nil {
			w.answers.ForgeURL, err = findForge(ctx, answer)
		}
		return err
	})
}

// findForge returns the forge's base URL, given that URL or the URL of any page below it.
func findForge(ctx context.Context, address string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	const beforePath = 3 // "https:", "" and the host
	parts := strings.Split(address, "/")
	var err error
	for n := beforePath; n <= len(parts); n++ {
		baseURL := strings.Join(parts[:n], "/")
		var version string
		// Without a token, the API is indistinguishable from a proxy's sign-in page, so an authentication error is
		// accepted only for the complete address.
		version, err = forge.NewReader(baseURL, "").GetVersion(ctx)
		switch {
		case err == nil:
			printSuccess("%s, version %s", baseURL, version)
			return baseURL, nil
		case requiresSignIn(err) && baseURL == address:
			printSuccess("it answers, and requires a sign-in")
			return baseURL, nil
		}
	}
	return "", err
}

// requiresSignIn reports whether err is an authentication error, or the 403 of a server with REQUIRE_SIGNIN_VIEW.
func requiresSignIn(err error) bool {
	e, ok := errors.AsType[*forge.Error](err)
	return ok && (e.Kind == forge.Auth || e.Kind == forge.Refused && e.Status == http.StatusForbidden)
}

// botAccount is the account of a validated token.
type botAccount struct {
	*forge.Reader
	forge.User
}

func (w *wizard) askAccounts(ctx context.Context) error {
	printLine("Samovar needs an account of its own, not yours, with write access to your")
	printLine("repositories. Signed in as that account, make a token at")
	printLine("  %s/user/settings/applications", w.answers.ForgeURL)
	printLine("with issue: read and write, repository: read and write, user: read.")
	for {
		account, err := w.askToken(ctx)
		if err != nil {
			return err
		}
		printLine("")
		isBotAccount, err := w.askApprover(ctx, account)
		if err != nil || !isBotAccount {
			return err
		}
		printFailure(
			errors.New("the token is that account's, so Samovar could approve its own work: give a bot's token"))
	}
}

// listTeaLogins returns the tea logins for the chosen forge. Tokens of other servers must not be sent to it.
func (w *wizard) listTeaLogins() []config.TeaLogin {
	return slices.DeleteFunc(slices.Clone(w.detected.TeaLogins), func(login config.TeaLogin) bool {
		return login.Token == "" || strings.TrimRight(login.URL, "/") != w.answers.ForgeURL
	})
}

func (w *wizard) askToken(ctx context.Context) (botAccount, error) {
	for {
		token, err := w.pickToken(ctx)
		if err != nil {
			return botAccount{}, err
		}
		if token == "" {
			continue
		}
		account, err := checkToken(ctx, w.answers.ForgeURL, token)
		if err == nil {
			return account, nil
		}
		printFailure(err)
	}
}

// pickToken returns a token and records its source in answers.Credential.
func (w *wizard) pickToken(ctx context.Context) (token string, err error) {
	var choices, tokens []string
	var sources []config.Credential
	addChoice := func(choice, token string, source config.Credential) {
		choices, tokens, sources = append(choices, choice), append(tokens, token), append(sources, source)
	}
	if token := w.detected.Config.Personalities.Implementer.Token; token != "" {
		addChoice("The token in GITEA_TOKEN", token, config.Credential{})
	}
	for _, login := range w.listTeaLogins() {
		addChoice(fmt.Sprintf("The tea login %s (%s)", login.Name, login.User), login.Token, config.Credential{
			TeaConfig: w.detected.TeaConfig, TeaLogin: login.Name,
		})
	}
	if len(choices) > 0 {
		chosenIndex, err := w.choose(ctx, "The bot's token", append(choices, "Paste a token"), 0)
		if err != nil {
			return "", err
		}
		if chosenIndex < len(tokens) {
			w.answers.Credential = sources[chosenIndex]
			return tokens[chosenIndex], nil
		}
	}
	token, err = w.readLine(ctx, "The bot's token (not shown): ", true)
	w.answers.Credential = config.Credential{Token: token}
	return token, err
}

// checkToken validates token with one read request for each of the three required scopes.
func checkToken(ctx context.Context, url, token string) (account botAccount, err error) {
	ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	account.Reader = forge.NewReader(url, token)
	if account.User, err = account.GetCurrentUser(ctx); err != nil {
		return account, err
	}
	repos, err := account.ListRepos(ctx)
	if err != nil {
		return account, err
	}
	if _, err := account.SearchIssues(ctx, "", forge.Open, time.Now(), 1); err != nil {
		return account, err
	}
	switch repos = slices.DeleteFunc(repos, func(r forge.Repo) bool { return !r.Permissions.Push }); len(repos) {
	case 0:
		printSuccess("%s; add it to a repository under Settings, Collaborators, with write access", account.Login)
	case 1:
		printSuccess("%s, which may push to %s", account.Login, repos[0].FullName)
	default:
		printSuccess("%s, which may push to %s and %d more (forge.repos narrows that)", account.Login,
			repos[0].FullName, len(repos)-1)
	}
	return account, nil
}

// askApprover prompts for the approver's login, and reports whether it is that of account.
func (w *wizard) askApprover(ctx context.Context, account botAccount) (isBotAccount bool, err error) {
	candidates := slices.Clone(w.detected.Config.Approval.Approvers)
	for _, login := range w.listTeaLogins() {
		if !strings.EqualFold(login.User, account.Login) {
			candidates = append(candidates, login.User)
		}
	}
	printLine("Samovar acts only on issues and comments from the users you list. You can add more later.")
	err = w.ask(ctx, "Your own login", cmp.Or(candidates...), func(answer string) error {
		login, err := config.ValidateValue(answer, "login")
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
		defer cancel()
		user, err := account.GetUser(ctx, login)
		if forge.IsNotFound(err) {
			return fmt.Errorf(
				"the forge shows no account named %s: check the spelling, and that the profile is not private", login)
		}
		isBotAccount, w.answers.Approver = user.ID == account.ID, user.Login
		if err == nil && !isBotAccount {
			printSuccess("%s may open issues for Samovar, and approve its plans", user.Login)
		}
		return err
	})
	return isBotAccount, err
}
