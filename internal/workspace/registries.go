package workspace

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"samovar/internal/project"
)

// registrySettings holds the variables of the daemon's environment that select package registries.
type registrySettings struct {
	env []string
	// withheldNotices has a message for each variable that is not passed to sandboxes.
	withheldNotices []string
}

func findRegistrySettings(environ []string) registrySettings {
	patterns := project.CollectFromToolchains(func(t *project.Toolchain) []string { return t.RegistryVariables })
	names := regexp.MustCompile(`^(` + strings.Join(patterns, "|") + `)$`)
	var settings registrySettings
	for _, variable := range slices.Sorted(slices.Values(environ)) {
		switch name, value, _ := strings.Cut(variable, "="); {
		case value == "" || !names.MatchString(name):
		case containsCredential(value):
			settings.withheldNotices = append(settings.withheldNotices,
				name+" is kept out of the sandbox, because it seems to hold a credential. "+
					"Use a mirror that needs none.")
		default:
			settings.env = append(settings.env, variable)
		}
	}
	return settings
}

// containsCredential reports whether value has a user name, a query, or a long path segment of both letters and digits.
func containsCredential(value string) bool {
	if strings.ContainsAny(value, "@?") {
		return true
	}
	for _, address := range strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == ',' || r == '|' }) {
		_, hostAndPath, _ := strings.Cut(address, "://")
		for _, pathSegment := range strings.Split(hostAndPath, "/")[1:] {
			if len(pathSegment) >= 16 && strings.ContainsFunc(pathSegment, unicode.IsLetter) &&
				strings.ContainsFunc(pathSegment, unicode.IsDigit) {
				return true
			}
		}
	}
	return false
}
