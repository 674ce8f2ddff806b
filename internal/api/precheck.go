package api

import (
	"context"
	"fmt"

	"samovar/internal/publish"
	"samovar/internal/thread"
)

// WithdrawInvalidatedProposals posts the notice for each invalidated proposal in scan, and updates its Step. The notice
// needs no model, and an edit must start no session. A notice that cannot be posted adds a warning and stays pending.
func (s Service) WithdrawInvalidatedProposals(ctx context.Context, scan *ScanResult) {
	t := toolHandlers{Service: s}
	for i := range scan.Issues {
		issue := &scan.Issues[i]
		if issue.Step != thread.StepNotifyInvalidated || !t.isPermitted(ToolComment, issue.Repo) {
			continue
		}
		err := t.withThread(ctx, issue.Ref, func(ctx context.Context, writer publish.ThreadWriter) error {
			snap, err := t.withdrawInvalidated(ctx, writer)
			if err != nil {
				return err
			}
			issue.Step = ""
			if step := thread.Next(snap).Step; step != nil {
				issue.Step = step.Kind()
			}
			return nil
		})
		if err != nil {
			warning := fmt.Sprintf("the invalidated proposal on %s was not withdrawn: %v", issue.Ref, err)
			scan.Warnings = append(scan.Warnings, s.Redactor.Redact(warning))
		}
	}
}
