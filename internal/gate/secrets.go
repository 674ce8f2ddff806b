package gate

import (
	"regexp"
	"strings"
	"sync"

	"samovar/internal/text"
)

// secret is one credential found in a file. Its value is only compared, never shown.
type secret struct{ kind, value string }

type tokenPattern struct {
	kind string
	*regexp.Regexp
}

// tokenPatterns each begin with a literal, which lets the regexp engine skip through a file quickly.
var tokenPatterns = sync.OnceValue(func() []tokenPattern {
	var patterns []tokenPattern
	for _, p := range [][2]string{
		// A key's first line alone is common in code that parses keys, so a body must follow, perhaps in a string
		// literal.
		{"a private key",
			`-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:[\s"'+,#>*/]|\\[rn]?|[A-Z][\w-]+: [^\n\\]*)*` +
				`[A-Za-z0-9+/]{20}[A-Za-z0-9+/=\s]{0,300}`},
		{"a private key", `PuTTY-User-Key-File-\d: (?s:.{0,1000}?)Private-Lines: \d+\s+\S+`},
		{"a private key", `AGE-SECRET-KEY-1[A-Z0-9]{58}`},
		{"an AWS access key", `AKIA[A-Z0-9]{16}\b`},
		{"an AWS access key", `ASIA[A-Z2-7]{16}\b`},
		{"a GitHub token", `gh[pousr]_[A-Za-z0-9]{36,}`},
		{"a GitHub token", `github_pat_\w{60,}`},
		{"a GitLab token", `glpat-[\w-]{20,}`},
		{"an Anthropic key", `sk-ant-[a-z]+\d\d-[\w-]{32,}`},
		{"a model provider's key", `sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{40,}|[A-Za-z0-9]{48}\b)`},
		{"a Google API key", `AIza[\w-]{35}`},
		{"a Slack token", `xox[abeprs]-\d+-[A-Za-z0-9-]{20,}`},
		{"a Stripe key", `sk_live_[A-Za-z0-9]{24,}`},
		{"a Stripe key", `rk_live_[A-Za-z0-9]{24,}`},
		{"an npm token", `npm_[A-Za-z0-9]{36}\b`},
		{"a PyPI token", `pypi-AgE[\w-]{50,}`},
		{"a Hugging Face token", `hf_[A-Za-z]{34}\b`},
	} {
		patterns = append(patterns, tokenPattern{p[0], regexp.MustCompile(p[1])})
	}
	return patterns
})

// secretScanner finds the configured secrets, also when they are encoded, and credentials with a known format.
type secretScanner struct {
	redactor         *text.Redactor
	redactorBySecret map[string]*text.Redactor
}

func newSecretScanner(configuredSecrets []string) secretScanner {
	s := secretScanner{redactor: text.NewRedactor(configuredSecrets), redactorBySecret: map[string]*text.Redactor{}}
	for _, value := range configuredSecrets {
		s.redactorBySecret[value] = text.NewRedactor([]string{value})
	}
	return s
}

const redactedPlaceholder = "[redacted]"

// findSecrets lists every occurrence of a secret.
func (s secretScanner) findSecrets(content string) []secret {
	var foundSecrets []secret
	if strings.Contains(content, "\x00") {
		// without NUL bytes, UTF-16 reads as ASCII
		foundSecrets = s.findSecrets(strings.ReplaceAll(content, "\x00", ""))
	}
	for value, redactor := range s.redactorBySecret {
		for range strings.Count(redactor.Redact(content), redactedPlaceholder) - strings.Count(content,
			redactedPlaceholder) {
			foundSecrets = append(foundSecrets, secret{"one of Samovar's configured secrets", value})
		}
	}
	return append(foundSecrets, findTokens(content)...)
}

// redactSecrets replaces the secrets in content with a placeholder.
func (s secretScanner) redactSecrets(content string) string {
	content = s.redactor.Redact(content)
	for _, pattern := range tokenPatterns() {
		content = pattern.ReplaceAllLiteralString(content, redactedPlaceholder)
	}
	return content
}

func findTokens(content string) []secret {
	var foundTokens []secret
	for _, pattern := range tokenPatterns() {
		for _, span := range pattern.FindAllStringIndex(content, -1) {
			if value := strings.TrimSpace(content[span[0]:span[1]]); !isPlaceholder(value) &&
				!continuesWord(content, span[0]) {
				foundTokens = append(foundTokens, secret{pattern.kind, strings.Clone(value)})
			}
		}
	}
	return foundTokens
}

// isPlaceholder recognizes the two forms of token in documentation: the EXAMPLE suffix of AWS, and a run of x.
func isPlaceholder(value string) bool {
	return strings.HasSuffix(value, "EXAMPLE") || strings.HasSuffix(strings.ToLower(value), "xxxxxxxxxxxx")
}

// continuesWord detects an accidental match at offset, as in "task-…" or inside base64 data. An escape such as \n is
// not a word.
func continuesWord(content string, offset int) bool {
	if offset < 2 || content[offset] == '-' || content[offset-2] == '\\' {
		return false
	}
	isWord := func(b byte) bool { return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
	return isWord(content[offset-1]) && isWord(content[offset-2])
}
