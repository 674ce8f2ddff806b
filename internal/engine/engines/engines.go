// Package engines runs a session on the engine that its settings name.
package engines

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/engine/builtin"
	"samovar/internal/engine/external"
	"samovar/internal/llm"
)

type runner interface {
	Run(context.Context, engine.Task) (engine.Outcome, error)
	ListMounts(config.Settings) ([]string, error)
}

type builtinEngine struct{}

func (builtinEngine) Run(ctx context.Context, task engine.Task) (engine.Outcome, error) {
	return builtin.Run(ctx, task)
}

func (builtinEngine) ListMounts(config.Settings) ([]string, error) { return nil, nil }

func selectEngine(s config.Settings) (runner, error) {
	switch s.Engine {
	case "builtin":
		return builtinEngine{}, nil
	case "claude-code":
		return external.NewClaudeCode(), nil
	case "opencode":
		return external.NewOpenCode(), nil
	case "command":
		return external.NewCommand(), nil
	}
	return nil, fmt.Errorf("unknown engine %q: choose builtin, claude-code, opencode or command", s.Engine)
}

// Run works on a task. The outcome's usage is valid with an error too.
func Run(ctx context.Context, task engine.Task) (engine.Outcome, error) {
	r, err := selectEngine(task.Settings)
	if err != nil {
		return engine.Outcome{}, err
	}
	return r.Run(ctx, task)
}

// ListMounts returns the host paths that the engine needs inside the sandbox.
func ListMounts(s config.Settings) ([]string, error) {
	r, err := selectEngine(s)
	if err != nil {
		return nil, err
	}
	return r.ListMounts(s)
}

// Checker caches the models that have passed, because each probe is billed.
type Checker struct{ passed []probeResult }

type probeResult struct {
	model    config.Model
	warnings []string
}

// Check says at start-up whether the engine and its models can be used.
func (c *Checker) Check(ctx context.Context, s config.Settings) (warnings []string, err error) {
	if _, err := ListMounts(s); err != nil || !engine.UsesModel(s) {
		return nil, err
	}
	client, err := llm.Open(ctx, s.Model)
	if err == nil && s.Engine != "builtin" {
		err = client.CheckRelay(ctx)
	}
	// A subscription's token cannot be probed. For any engine but Claude Code, the probe's refusal is the error.
	if err == nil && (s.Engine != "claude-code" || !client.IsSubscription()) {
		warnings, err = c.probe(ctx, s.Model, llm.Probe)
	}
	if err != nil || s.Model.Vision == nil {
		return warnings, err
	}
	visionWarnings, err := c.probe(ctx, *s.Model.Vision, llm.ProbeVision)
	if err != nil {
		return nil, fmt.Errorf("model.vision: %w", err)
	}
	return slices.Concat(warnings, visionWarnings), nil
}

func (c *Checker) probe(
	ctx context.Context, m config.Model, probe func(context.Context, config.Model) ([]string, error),
) ([]string, error) {
	for _, passedProbe := range c.passed {
		if reflect.DeepEqual(passedProbe.model, m) {
			return passedProbe.warnings, nil
		}
	}
	warnings, err := probe(ctx, m)
	if err == nil {
		c.passed = append(c.passed, probeResult{m, warnings})
	}
	return warnings, err
}
