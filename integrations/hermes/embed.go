// Package hermes holds the files that `samovar hermes install` puts into a Hermes profile.
package hermes

import "embed"

// Files has the directory layout of a profile. The plugin's files are named one by one, to keep Python's caches out.
//
// plugins/gitea_issue_agent/README.md
//
//go:embed plugins/gitea_issue_agent/__init__.py plugins/gitea_issue_agent/plugin.yaml
//go:embed skills scripts
var Files embed.FS
