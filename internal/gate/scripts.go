package gate

import (
	"context"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"samovar/internal/git"
	"samovar/internal/project"
)

// maxScripts bounds how many scripts listCalledScripts reads.
const maxScripts = 20

// listChangedScripts returns the changed files that decide what the checks run, through which a change could weaken its
// own checks.
func listChangedScripts(ctx context.Context, diff candidateDiff) ([]string, error) {
	calledScripts, err := listCalledScripts(ctx, diff)
	if err != nil {
		return nil, err
	}
	var changedScripts []string
	for _, file := range diff.files {
		affectsChecks := slices.ContainsFunc([]string{getOldPath(file), file.Path}, func(name string) bool {
			return calledScripts[name] || project.IsRunnerFile(name)
		})
		if !affectsChecks {
			if affectsChecks, err = hasChangedRunnerSettings(ctx, diff, file); err != nil {
				return nil, err
			}
		}
		if affectsChecks {
			changedScripts = append(changedScripts, file.Path)
		}
	}
	return changedScripts, nil
}

// listCalledScripts returns the scripts that the checks and services call, directly or through a script runner or a
// shell script.
func listCalledScripts(ctx context.Context, diff candidateDiff) (map[string]bool, error) {
	settings := diff.Request.Project
	calledScripts, seenScripts := map[string]bool{}, map[string]bool{}
	for pendingScripts := slices.Concat(settings.Checks,
		settings.Services); len(pendingScripts) > 0; pendingScripts = pendingScripts[1:] {
		for _, program := range listInvokedPrograms(pendingScripts[0]) {
			name := path.Join(settings.Dir, program)
			runner, isRunner := project.FindScriptRunner(program)
			if isRunner {
				name = path.Join(settings.Dir, runner.FileName)
			} else {
				calledScripts[name] = true
				if ext := path.Ext(name); ext != ".sh" && (ext != "" || !strings.Contains(program, "/")) {
					continue
				}
			}
			if seenScripts[name] || len(seenScripts) >= maxScripts || strings.HasPrefix(name, "..") {
				continue
			}
			seenScripts[name] = true
			content, err := readFileOrEmpty(ctx, diff.Request.Mirror, diff.StartTreeish, name)
			if err != nil {
				return nil, err
			}
			if isRunner {
				content = runner.ExtractScripts(content)
			}
			pendingScripts = append(pendingScripts, content)
		}
	}
	return calledScripts, nil
}

// listInvokedPrograms returns the words of script that a shell or make would execute, as opposed to their arguments. It
// is a heuristic, whose result is only reported.
func listInvokedPrograms(script string) []string {
	var invokedPrograms []string
	for command := range strings.FieldsFuncSeq(script, func(r rune) bool {
		return strings.ContainsRune("\n;&|()`", r)
	}) {
		expectsProgram := true
		for word := range strings.FieldsFuncSeq(command, func(r rune) bool {
			return unicode.IsSpace(r) || strings.ContainsRune(`"'@`, r)
		}) {
			switch {
			case project.IsInterpreter(word):
				expectsProgram = true
			case word == "-m":
				expectsProgram = false
			case strings.HasPrefix(word, "-") || strings.Contains(word, "=") ||
				slices.Contains([]string{"exec", "env", "time", "if", "then", "do"}, word):
			case expectsProgram || path.Ext(word) == ".sh":
				invokedPrograms, expectsProgram = append(invokedPrograms, word), false
			}
		}
	}
	return invokedPrograms
}

// hasChangedRunnerSettings reports whether file is a manifest whose test runner settings changed. Its dependencies are
// ignored.
func hasChangedRunnerSettings(ctx context.Context, diff candidateDiff, file git.FileChange) (bool, error) {
	extractSettings := project.FindSettingsExtractor(file.Path)
	if extractSettings == nil {
		return false, nil
	}
	oldContent, err := diff.readOldContent(ctx, file)
	if err != nil {
		return false, err
	}
	newContent, err := readFileOrEmpty(ctx, diff.Request.Mirror, diff.Request.Tree, file.Path)
	return !reflect.DeepEqual(extractSettings(oldContent), extractSettings(newContent)), err
}
