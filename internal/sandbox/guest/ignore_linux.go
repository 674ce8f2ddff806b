package guest

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// ignoreRules are the lines of ignore files, the outermost file's first. See gitignore(5).
type ignoreRules []ignoreRule

type ignoreRule struct {
	prefix                     string // the directory of the file that holds the rule
	pattern                    *regexp.Regexp
	negated, dirOnly, anchored bool
}

func parseIgnoreRules(prefix, text string) (rules ignoreRules) {
	for line := range strings.SplitSeq(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSuffix(line, "\r")
		trimmedLine := strings.TrimRight(line, " ")
		if slashes := len(trimmedLine) - len(strings.TrimRight(trimmedLine, `\`)); slashes%2 == 1 &&
			trimmedLine != line {
			trimmedLine += " "
		}
		line = trimmedLine
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{prefix: prefix}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		// Git matches nothing with a malformed pattern.
		if expr, ok := translateGlob(strings.TrimPrefix(line, "/")); ok {
			var err error
			if rule.pattern, err = regexp.Compile(`(?s)^` + expr + `$`); err == nil {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

var bracketPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\[([!^]?)(\]?(?:\[:[a-z]+:\]|\\.|[^\]])*)\]`)
})

// translateGlob turns git's wildcards into a regular expression.
func translateGlob(glob string) (string, bool) {
	var expr strings.Builder
	for i := 0; i < len(glob); i++ {
		switch remainingGlob := glob[i:]; remainingGlob[0] {
		case '*':
			afterAsterisks := strings.TrimLeft(remainingGlob, "*")
			starCount := len(remainingGlob) - len(afterAsterisks)
			isGlobstar := starCount > 1 && (i == 0 || glob[i-1] == '/')
			i += starCount - 1
			switch {
			case isGlobstar && afterAsterisks == "":
				expr.WriteString(`.*`)
			case isGlobstar && afterAsterisks[0] == '/':
				expr.WriteString(`(?:.*/)?`)
				i++
			default:
				expr.WriteString(`[^/]*`)
			}
		case '?':
			expr.WriteString(`[^/]`)
		case '[':
			class := bracketPattern().FindStringSubmatch(remainingGlob)
			if class == nil {
				return "", false
			}
			if class[1] != "" {
				expr.WriteString(`[^` + class[2] + `/]`)
			} else {
				expr.WriteString(class[0])
			}
			i += len(class[0]) - 1
		case '\\':
			i++
			if i == len(glob) {
				return "", false
			}
			fallthrough
		default:
			expr.WriteString(regexp.QuoteMeta(glob[i : i+1]))
		}
	}
	return expr.String(), true
}

// isIgnored applies the last rule that matches file. The caller handles ignored parent directories.
func (rules ignoreRules) isIgnored(file string, isDir bool) bool {
	for _, rule := range slices.Backward(rules) {
		subject := path.Base(file)
		if rule.anchored {
			subject = file[len(rule.prefix):]
		}
		if (isDir || !rule.dirOnly) && rule.pattern.MatchString(subject) {
			return !rule.negated
		}
	}
	return false
}
