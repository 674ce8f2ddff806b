// Package builtin is Samovar's own agent: a small loop on the host whose tools run in the sandbox.
package builtin

import (
	"context"

	"samovar/internal/engine"
	"samovar/internal/session"
	"samovar/internal/tool"
)

// Run works on a task until the model calls a submit_ tool.
func Run(ctx context.Context, task engine.Task) (engine.Outcome, error) {
	return engine.Run(ctx, task, func(ctx context.Context, s *engine.Session) (session.Result, error) {
		collector := &engine.ResultCollector{}
		submitTools, err := collector.Tools(task.SubmitTools, task.Settings.Permissions)
		if err != nil {
			return session.Result{}, err
		}
		sandboxToolSet := sandboxTools{task, getMaxResultBytes(s.Model.ContextTokens)}
		return newAgentLoop(s, tool.NewRegistry(task.Settings.Permissions,
			append(sandboxToolSet.listDefinitions(), submitTools...)...), collector).run(ctx)
	})
}

// Converse answers task.Prompt in plain text, with the caller's tools and no sandbox.
// Calls with the same task.ID are one conversation and must not overlap.
// The limits apply to each call, and a failed call does not end the conversation.
func Converse(ctx context.Context, task engine.Task, tools *tool.Registry) (string, session.Usage, error) {
	task.Kind, task.Settings.Engine = session.Chat, "builtin"
	outcome, err := engine.Run(ctx, task, func(ctx context.Context, s *engine.Session) (session.Result, error) {
		return newAgentLoop(s, tools, &engine.ResultCollector{}).run(ctx)
	})
	if err != nil {
		return "", outcome.Usage, err
	}
	return outcome.Result.Reply.Text, outcome.Usage, nil
}
