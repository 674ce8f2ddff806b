package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// listSeparators are the characters that people put between items, in Chinese and Japanese text too.
const listSeparators = ",;，、"

// checkSingleItem returns an error if an item of a list seems to be several items. Such an item
// would match nothing, and so protect or deny nothing. text is the item with its variables expanded.
func checkSingleItem(item *yamlNode, text, rule string, inSequence bool) error {
	text = strings.TrimSpace(text)
	hasSpace := strings.ContainsFunc(text, unicode.IsSpace)
	hasSeparator := strings.ContainsAny(text, listSeparators)
	isLiteral := inSequence && item.isQuoted
	var isSeveral bool
	switch rule {
	case "commands", "service":
		if item.isFolded && !inSequence {
			return errors.New(`YAML joins these lines into one command: start each with "- ", or put | after the colon`)
		}
		return nil
	case "name", "host":
		isSeveral = hasSpace || hasSeparator
	case "glob":
		// A comma belongs between braces, and can be escaped.
		outsideBraces := regexp.MustCompile(`\\.|\{.*\}`).ReplaceAllString(text, "")
		hasSpaceAfterComma := strings.Contains(text, ", ") && !strings.Contains(text, `\, `)
		if strings.ContainsAny(outsideBraces, listSeparators) || hasSpaceAfterComma {
			return fmt.Errorf(`%.60q seems to be several globs: write a list, as in [one, two], `+
				`and a comma in a file name as \,`, text)
		}
		isSeveral = hasSpace && !isLiteral
	case "label", "denied_command":
		isSeveral = (hasSeparator && !isLiteral) || (hasSpace && !inSequence)
	default:
		return nil
	}
	if isSeveral || strings.Contains(text, "\n") || item.isFolded || (!inSequence && strings.HasPrefix(text, "-")) {
		advice := `write a list, as in [one, two], or ["one name"] for a single item`
		if rule == "name" || rule == "host" {
			advice = "write a list, as in [one, two]"
		}
		return fmt.Errorf("%.60q seems to be several items: %s", text, advice)
	}
	return nil
}

// checkGlobSyntax rejects the forms of other tools, which are valid globs but match nothing.
func checkGlobSyntax(glob string) error {
	switch {
	case strings.HasPrefix(glob, "!"):
		return fmt.Errorf(`%.60q starts with !, but globs cannot be negated: `+
			`list the paths themselves, or write \! for that character`, glob)
	case regexp.MustCompile(`\\[\pL\pN_.*]`).MatchString(glob):
		return fmt.Errorf("%.60q has a backslash: separate directories with forward slashes", glob)
	case strings.HasPrefix(glob, "../"), strings.HasPrefix(glob, "~/"):
		return fmt.Errorf("%.60q is outside the repository: write it from the repository's root", glob)
	}
	return nil
}
