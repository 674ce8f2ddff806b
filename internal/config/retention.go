package config

import "time"

// Retention configures how long data that is no longer needed is kept.
type Retention struct {
	// History applies to data that cannot be recreated: sessions, transcripts, patches and events.
	History time.Duration `yaml:"history"`
	// Caches applies to data that can be recreated: images, mirrors, and the results of setup and of checks.
	Caches time.Duration `yaml:"caches"`
	// MaxMB limits each kind of file separately.
	MaxMB int64 `yaml:"max_mb"`
}
