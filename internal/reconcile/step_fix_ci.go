package reconcile

import (
	"context"

	"samovar/internal/forge"
	"samovar/internal/prompt"
	"samovar/internal/session"
	"samovar/internal/text"
)

// maxJobLogs bounds the number of CI logs in a prompt.
const maxJobLogs = 5

// fixCIStep fixes the CI jobs that fail on the pull request and not on its base.
var fixCIStep = stepDefinition{
	sessionKind: session.FixCI,
	submitTools: []string{session.SubmitChange},
	addPosts:    addPullPosts,
	addCode:     addFailingJobs,
	publish:     publishUpdate,
}

func addFailingJobs(ctx context.Context, a *attempt, task *prompt.Task) error {
	for i, status := range a.step.FailingCI {
		var log string
		if i < maxJobLogs {
			var err error
			job := forge.Status{Context: status.Context, TargetURL: status.URL}
			if log, err = a.Loader.Implementer.GetJobLog(ctx, a.snap.Repo, job); err != nil {
				return err
			}
		}
		task.AddFailingJob(status, a.Agent.Redactor.Redact(text.StripControls(log)))
	}
	return addPullDiff(ctx, a, task)
}
