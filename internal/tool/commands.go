package tool

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"samovar/internal/config"
)

// maxNesting bounds scripts within scripts, as in sh -c 'eval …'.
const maxNesting = 8

// CheckScript returns ErrDenied if a shell script runs a command in deny_commands.
// A rule is a program with optional subcommands and flags: "curl", "git push", "rm -rf".
// This guides an agent and does not contain one: a name computed at run time passes.
func CheckScript(p config.Permissions, script string) error {
	if len(p.DenyCommands) == 0 {
		return nil
	}
	return checkScript(p.DenyCommands, script, 0)
}

func checkScript(rules []string, script string, depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("scripts nested this deep are %w", ErrDenied)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return fmt.Errorf("the command does not parse: %w", err)
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		words := make([]string, len(call.Args))
		for i, word := range call.Args {
			words[i] = resolveLiteral(word.Parts)
		}
		for _, command := range listWrappedCommands(words) {
			if err := checkCommand(rules, command, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkCommand(rules, command []string, depth int) error {
	program, args := path.Base(command[0]), command[1:]
	for _, rule := range rules {
		if expected := strings.Fields(rule); len(expected) > 0 && path.Base(expected[0]) == program &&
			matchesRule(expected[1:], args) {
			return fmt.Errorf("%q is %w", rule, ErrDenied)
		}
	}
	switch program {
	case "eval":
		return checkScript(rules, strings.Join(args, " "), depth+1)
	case "sh", "bash", "dash", "zsh", "ksh":
		if i := slices.IndexFunc(args, func(arg string) bool { return hasFlag([]string{arg}, "-c") }); i >= 0 &&
			i+1 < len(args) {
			return checkScript(rules, args[i+1], depth+1)
		}
	}
	return nil
}

// resolveLiteral returns a word without its quotes and escapes. A part that is known only at run time becomes "?".
func resolveLiteral(parts []syntax.WordPart) string {
	var word strings.Builder
	for _, wordPart := range parts {
		switch p := wordPart.(type) {
		case *syntax.Lit:
			word.WriteString(strings.ReplaceAll(p.Value, `\`, ""))
		case *syntax.SglQuoted:
			word.WriteString(p.Value)
		case *syntax.DblQuoted:
			word.WriteString(resolveLiteral(p.Parts))
		default:
			word.WriteString("?")
		}
	}
	return word.String()
}

// listWrappedCommands returns the command, and those that it may start if it is a wrapper such as env.
// Wrappers' own options are not known, so any of their first arguments may be the program.
func listWrappedCommands(words []string) [][]string {
	const maxWrapperArgs = 16
	commands := [][]string{words}
	switch path.Base(words[0]) {
	case "command":
		if hasFlag(words[1:min(2, len(words))], "-v") {
			break // only looks the name up
		}
		fallthrough
	case "env", "exec", "sudo", "doas", "nohup", "nice", "time", "timeout", "xargs", "setsid", "stdbuf", "busybox":
		for i := 1; i < min(len(words), maxWrapperArgs); i++ {
			commands = append(commands, words[i:])
		}
	case "find":
		if i := slices.IndexFunc(words, func(w string) bool { return w == "-exec" || w == "-execdir" }); i > 0 &&
			i+1 < len(words) {
			commands = append(commands, words[i+1:])
		}
	}
	return commands
}

// matchesRule reports whether args has the rule's flags anywhere and its other words first.
func matchesRule(rule, args []string) bool {
	nextIndex := 0
	for _, expected := range rule {
		if strings.HasPrefix(expected, "-") {
			if !hasFlag(args, expected) {
				return false
			}
			continue
		}
		// Skip options and what may be their values, as in git -C dir push.
		for nextIndex < len(args) && args[nextIndex] != expected &&
			(strings.HasPrefix(args[nextIndex], "-") || nextIndex > 0 && strings.HasPrefix(args[nextIndex-1], "-")) {
			nextIndex++
		}
		if nextIndex == len(args) || args[nextIndex] != expected {
			return false
		}
		nextIndex++
	}
	return true
}

// hasFlag finds a long flag with or without a value, and short flags however they are grouped.
func hasFlag(args []string, flag string) bool {
	var letters strings.Builder
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); name == flag {
			return true
		}
		if strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") {
			letters.WriteString(arg)
		}
	}
	return !strings.HasPrefix(flag, "--") &&
		!strings.ContainsFunc(flag, func(letter rune) bool { return !strings.ContainsRune(letters.String(), letter) })
}
