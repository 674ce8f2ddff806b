package config

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// resolveToken reads Token from its source. It returns the server's URL if the source is a tea login.
func (c *Credential) resolveToken(key string) (forgeURL string, err error) {
	sources := slices.DeleteFunc([]string{c.Token, c.TokenFile, c.TeaConfig}, func(s string) bool { return s == "" })
	switch {
	case len(sources) > 1:
		return "", errors.New("more than one of token, token_file and tea_config is set: keep one")
	case c.TeaLogin != "" && c.TeaConfig == "":
		return "", errors.New("tea_login needs tea_config: add the path of tea's config.yml")
	case c.TokenFile != "":
		c.Token, err = readTextFile(c.TokenFile, key+".token_file")
		c.Token = strings.TrimSpace(c.Token)
		if err == nil && (c.Token == "" ||
			strings.ContainsFunc(c.Token, func(r rune) bool { return r == '=' || unicode.IsSpace(r) })) {
			err = fmt.Errorf("%s must hold the token and nothing else", c.TokenFile)
		}
		return "", err
	case c.TeaConfig != "":
		login, err := readTeaLogin(c.TeaConfig, c.TeaLogin, key)
		c.Token = login.Token
		return login.URL, err
	}
	return "", nil
}

// TeaLogin is an account in the settings of tea, Gitea's command line.
type TeaLogin struct{ Name, URL, Token, User string }

func readTeaLogins(file, key string) ([]TeaLogin, error) {
	text, err := readTextFile(file, key+".tea_config")
	if err != nil {
		return nil, err
	}
	var tea struct{ Logins []TeaLogin }
	if yaml.Unmarshal([]byte(text), &tea) != nil || len(tea.Logins) == 0 {
		return nil, fmt.Errorf("%s has no tea logins: point tea_config at tea's config.yml, after `tea login add`",
			file)
	}
	return tea.Logins, nil
}

// readTeaLogin never selects tea's default among several logins, which is usually a person's account.
func readTeaLogin(file, name, key string) (TeaLogin, error) {
	logins, err := readTeaLogins(file, key)
	if err != nil {
		return TeaLogin{}, err
	}
	var names []string
	for _, login := range logins {
		names = append(names, login.Name)
		if strings.EqualFold(login.Name, name) || (name == "" && len(logins) == 1) {
			if login.Token == "" {
				return TeaLogin{}, fmt.Errorf(
					"the login %q in %s has no token: add it again with `tea login add --token`", login.Name, file)
			}
			return login, nil
		}
	}
	return TeaLogin{}, fmt.Errorf("set tea_login to one of the logins in %s: %s", file, strings.Join(names, ", "))
}

func (p *Push) validate() error {
	overSSH := p.URL != "" && !isWebURL(p.URL)
	switch {
	case overSSH && (p.SSHKey == "" || p.KnownHosts == ""):
		return errors.New("an SSH url needs ssh_key and known_hosts: add both (`ssh-keyscan HOST` prints the second)")
	case !overSSH && (p.SSHKey != "" || p.KnownHosts != ""):
		return errors.New("ssh_key and known_hosts need an SSH url, such as ssh://git@host:22/{owner}/{repo}.git")
	}
	return nil
}

// ResolveURL returns the URL that the branches of repo are pushed to. It returns an error if p.URL names another
// repository.
func (p Push) ResolveURL(forgeURL, repo string) (string, error) {
	if p.URL == "" {
		return forgeURL + "/" + repo + ".git", nil
	}
	address := expandRemoteURL(p.URL, repo)
	names := strings.ToLower(strings.ReplaceAll(strings.TrimSuffix(path.Clean(address), ".git"), ":", "/"))
	if !strings.Contains(p.URL, "{repo}") && !strings.HasSuffix(names, "/"+strings.ToLower(repo)) {
		return "", errorf("", "push.url is not the address of %s: write {owner}/{repo} in it", repo)
	}
	return address, nil
}

func expandRemoteURL(pattern, repo string) string {
	owner, name, _ := strings.Cut(repo, "/")
	return strings.NewReplacer("{owner}", owner, "{repo}", name).Replace(pattern)
}
