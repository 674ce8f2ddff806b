package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"samovar/internal/config"
	"samovar/internal/session"
	"samovar/internal/tool"
)

// ResultCollector receives a session's result through the submit_ tools. The first valid call counts.
type ResultCollector struct {
	result atomic.Pointer[session.Result]
}

// Result returns what was submitted, or nil.
func (collector *ResultCollector) Result() *session.Result { return collector.result.Load() }

// Tools returns the submit_ tools with the given names. It fails if the permissions leave none of them.
func (collector *ResultCollector) Tools(names []string, permissions config.Permissions) ([]tool.Definition, error) {
	review := defineSubmitTool(collector, session.SubmitReview, func(v session.Verdict) (session.Result, error) {
		return session.Result{Review: &v}, nil
	})
	review.Schema.Properties["verdict"].Enum = []any{session.Approve, session.RequestChanges}
	tools := slices.DeleteFunc([]tool.Definition{
		defineSubmitTool(collector, session.SubmitProposal, func(p session.Proposal) (session.Result, error) {
			return session.Result{Proposal: &p}, errors.Join(requireNonEmpty("summary", p.Summary),
				requireNonEmpty("plan", p.Plan))
		}),
		defineSubmitTool(collector, session.SubmitChange, func(c session.Change) (session.Result, error) {
			return session.Result{Change: &c}, requireNonEmpty("title", c.Title)
		}),
		review,
		defineSubmitTool(collector, session.SubmitReply, func(r session.Reply) (session.Result, error) {
			return session.Result{Reply: &r}, nil
		}),
	}, func(t tool.Definition) bool { return !slices.Contains(names, t.Name) })
	if len(tool.NewRegistry(permissions, tools...).ListPermitted()) == 0 {
		return nil, &Failure{
			CauseNoResult, "the session has no way to finish: permissions block " + strings.Join(names, " and "),
		}
	}
	return tools, nil
}

// defineSubmitTool marks the tool as read-only, since it does not change the work tree.
func defineSubmitTool[A any](
	collector *ResultCollector, name string, wrapResult func(A) (session.Result, error),
) tool.Definition {
	return tool.Define(name, RenderText(name, nil), func(_ context.Context, args A) (any, error) {
		result, err := wrapResult(args)
		if err != nil {
			return nil, err
		}
		collector.result.CompareAndSwap(nil, &result)
		return RenderText("submitted", nil), nil
	}).AsReadOnly()
}

func requireNonEmpty(field, value string) error {
	if strings.TrimSpace(value) == "" {
		return fmt.Errorf("%w: %s is empty", tool.ErrInvalidArguments, field)
	}
	return nil
}
