package app

import (
	"context"
	"strings"

	"samovar/internal/chat"
	"samovar/internal/chat/telegram"
)

var chatPlatforms = []chat.Platform{telegram.Platform}

// CheckChats verifies the credentials of the configured chat platforms. It is not a startup phase, because an
// unavailable platform must not stop the daemon.
func (a *App) CheckChats(ctx context.Context) (checks []Check) {
	for _, platform := range chatPlatforms {
		if a.Config != nil && platform.IsConfigured(a.Config) {
			detail, err := platform.Check(ctx, a.Config)
			checks = append(checks, Check{Phase: Phase(strings.ToLower(platform.Name)), Detail: detail, Err: err})
		}
	}
	return checks
}

func (d *daemon) serveChats(ctx context.Context) {
	service := chat.Service{Service: d.NewService(), Transcripts: d.Transcripts, Enqueue: d.controller.Enqueue}
	chat.Serve(ctx, service, d.Log, chatPlatforms...)
}
