package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/robfig/cron/v3"
)

const minPollInterval = 100 * time.Millisecond

// normalizeValue returns text in its normal form, or an error if it violates rule. No error quotes a value that can
// hold a secret.
func (d *decoder) normalizeValue(text, rule string) (string, error) {
	switch rule {
	case "engine":
		return parseChoice(text, "builtin", "claude-code", "opencode", "command")
	case "provider":
		return parseChoice(text, "anthropic", "openai", "ollama")
	case "api":
		return parseChoice(text, "responses", "chat")
	case "effort":
		return requireMatch(strings.ToLower(text), `^[a-z]+$`,
			"a reasoning effort: write one word, such as low, medium or high")
	case "sandbox":
		return parseChoice(text, "auto", "bubblewrap", "docker")
	case "login":
		return requireMatch(strings.TrimPrefix(text, "@"), `^[\w.-]+$`,
			"a login: list each account's user name by itself, as in [one, two]")
	case "repo":
		return requireMatch(strings.TrimSuffix(text, ".git"), `^[\w.-]+/[\w.-]+$`, "a repository: write owner/name")
	case "repos":
		return requireMatch(strings.TrimSuffix(text, ".git"), `^[\w.-]+/([\w.-]+|\*)$`,
			"a repository: write owner/name or owner/*")
	case "author":
		return requireMatch(text, `^[^<>\n]+ <[^<>\s]+>$`, "a git author: write Name <mail@example.com>")
	case "host":
		if strings.Contains(text, "://") {
			return "", errors.New("this is a URL: give only the host, with a port if needed")
		}
		if strings.Contains(text, "@") {
			return "", errors.New("the host has a user name or password in it: remove that")
		}
		return requireMatch(text, `^(\*\.)?[^/*]+$`,
			`a host: write a name, an address or "*.suffix", with a port if needed`)
	case "branch":
		return text, checkBranch(text, "")
	case "prefix":
		return text, checkBranch(text, "issue-1")
	case "secret":
		if strings.ContainsFunc(text, unicode.IsControl) {
			return "", errors.New("the secret has a line break or a control character in it: copy it again")
		}
	case "url":
		return normalizeWebURL(text)
	case "forge":
		address, err := normalizeWebURL(text)
		return strings.TrimSuffix(address, "/api/v1"), err
	case "remote":
		return text, checkRemote(text)
	case "database":
		if !strings.HasPrefix(text, "postgres://") && !strings.HasPrefix(text, "postgresql://") {
			return "", errors.New(
				"this is not a PostgreSQL URL: write postgres://user:password@host/database, or remove it for SQLite")
		}
		if _, err := url.Parse(text); err != nil {
			return "", errors.New("this is not a valid URL: percent-encode special characters in the password")
		}
	case "address":
		_, port, _ := net.SplitHostPort(text)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return "", fmt.Errorf("%.60q is not an address: write host:port, as in 127.0.0.1:8731", text)
		}
	case "cron":
		// The parser panics on a time zone that nothing follows.
		if strings.Contains(text, "TZ=") && !strings.Contains(text, " ") {
			return "", errors.New(`a schedule must follow the time zone, as in "CRON_TZ=UTC 0 2 * * *"`)
		}
		if _, err := cron.ParseStandard(text); err != nil {
			return "", fmt.Errorf(`%.60q is not a cron schedule: write five fields, as in "0 2 * * *"`, text)
		}
	case "path":
		return d.env.resolveHostPath(text, d.baseDir)
	case "inside":
		if cleanPath := path.Clean(text); !path.IsAbs(cleanPath) && !strings.HasPrefix(cleanPath+"/", "../") &&
			!strings.Contains(cleanPath, `\`) {
			return cleanPath, nil
		}
		return "",
			fmt.Errorf(
				"%.60q is not a path inside the repository: write it from the repository's root, "+
					"with forward slashes", text)
	case "name":
		return requireMatch(text, `^[^*?]+$`,
			"a plain name: write it without wildcards; deny_prefixes takes the start of one")
	case "glob":
		if err := checkGlobSyntax(text); err != nil {
			return "", err
		}
		if glob := strings.TrimPrefix(strings.TrimPrefix(text, "./"), "/"); glob != "" &&
			doublestar.ValidatePattern(glob) {
			return glob, nil
		}
		return "", fmt.Errorf("%.60q is not a valid glob: write it like src/** or docs/*.md", text)
	}
	return text, nil
}

func parseChoice(text string, choices ...string) (string, error) {
	if lowerText := strings.ToLower(text); slices.Contains(choices, lowerText) {
		return lowerText, nil
	}
	return "", fmt.Errorf("%.40q is not known: use one of %s", text, strings.Join(choices, ", "))
}

func requireMatch(text, pattern, description string) (string, error) {
	if !regexp.MustCompile(pattern).MatchString(text) {
		return "", fmt.Errorf("%.60q is not %s", text, description)
	}
	return text, nil
}

// checkBranch applies the rules of git-check-ref-format to text+suffix.
func checkBranch(text, suffix string) error {
	if regexp.MustCompile(`[[:cntrl:] ~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)|^@$`).
		MatchString(text + suffix) {
		return fmt.Errorf("git does not allow %.60q in a branch name: use letters, digits, - and /", text)
	}
	return nil
}

func normalizeWebURL(text string) (string, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return "", errors.New("this is not a web address: write it like https://host or http://host:port")
	case u.User != nil:
		return "",
			errors.New("the address has a user name or password in it: remove that, and set the token or key by itself")
	case strings.ContainsAny(text, "?# "):
		return "", errors.New("the address has a space, ? or # in it: remove that and what follows")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func isWebURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

func checkRemote(text string) error {
	example := expandRemoteURL(text, "owner/name")
	if strings.ContainsAny(example, "{}") {
		return errors.New("the only placeholders are {owner} and {repo}")
	}
	if isWebURL(example) {
		_, err := normalizeWebURL(example)
		return err
	}
	if !regexp.MustCompile(`^(ssh://(\w[\w.-]*@)?[\w\[][^\s@]*|(\w[\w.-]*@)?\w[\w.-]*:/?[^\s:/]\S*)$`).
		MatchString(example) {
		return errors.New("this is not a git address: write it like ssh://git@host:22/{owner}/{repo}.git")
	}
	return nil
}
