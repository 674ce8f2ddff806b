// Package install sets Samovar up: the interactive configuration wizard, the systemd or launchd user service, and
// the Hermes plugin.
package install

import (
	"embed"

	"samovar/internal/text"
)

//go:embed *.tmpl
var templateFiles embed.FS

var templates = text.NewTemplates(templateFiles, "*.tmpl", nil)
