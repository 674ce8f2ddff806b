package install

import (
	"regexp"
	"slices"
	"strings"

	"samovar/internal/project"
)

// hostVariables has patterns for the names of the variables that locate the host's programs, container engine,
// proxy, certificate authorities and package registries.
var hostVariables = append(
	project.CollectFromToolchains(func(t *project.Toolchain) []string {
		return slices.Concat(t.HostVariables, t.CABundleVariables, t.RegistryVariables)
	}),
	`PATH|TMPDIR|TZ|XDG_(CONFIG|DATA)_HOME`,
	`DOCKER_(HOST|CERT_PATH|TLS_VERIFY|API_VERSION)`,
	`(?i:(https?|all|no)_proxy)`,
	`SSL_CERT_DIR|GIT_SSL_CAPATH`,
)

// SelectHostVariables returns the entries of environ that match hostVariables. It excludes Samovar's own settings.
func SelectHostVariables(environ []string) []string {
	names := regexp.MustCompile(`^(` + strings.Join(hostVariables, "|") + `)=.`)
	return slices.DeleteFunc(slices.Clone(environ), func(pair string) bool { return !names.MatchString(pair) })
}
