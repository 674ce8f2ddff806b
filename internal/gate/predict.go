package gate

import (
	"path"
	"slices"
	"strings"

	"samovar/internal/evidence"
	"samovar/internal/project"
)

// PredictFailures returns the gate failures that a proposal is certain to cause, given the files and the number of
// lines that it expects to change. protected has the meaning of Candidate.Protected.
func PredictFailures(settings project.Project, protectedPaths, files []string, lines int) []evidence.Failure {
	var entries []touchedPath
	for _, name := range files {
		name = path.Clean("/" + strings.TrimSpace(name))[1:]
		if name != "" {
			entries = append(entries, touchedPath{path: name})
		}
	}
	foundFailures := []*evidence.Failure{
		checkAllowedPaths(settings.Project, entries),
		newProtectionRules(settings.Project, protectedPaths).checkPaths(entries, nil),
		checkLineCount(settings.Project, lines),
	}
	var failures []evidence.Failure
	for _, failure := range slices.DeleteFunc(foundFailures,
		func(failure *evidence.Failure) bool { return failure == nil }) {
		failures = append(failures, *failure)
	}
	return failures
}
