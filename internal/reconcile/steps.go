package reconcile

import (
	"context"
	"fmt"
	"slices"

	"samovar/internal/prompt"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// stepTable defines every [thread.StepKind]. Each definition is in the step_*.go file of its step.
var stepTable = map[thread.StepKind]stepDefinition{
	thread.StepPropose:          proposeStep,
	thread.StepImplement:        implementStep,
	thread.StepFollowUp:         followUpStep,
	thread.StepReview:           reviewStep,
	thread.StepAddressReview:    addressReviewStep,
	thread.StepFixCI:            fixCIStep,
	thread.StepResolveConflicts: resolveConflictsStep,

	thread.StepRequestReview:      requestReviewStep,
	thread.StepUndraft:            undraftStep,
	thread.StepDeleteDuplicates:   deleteDuplicatesStep,
	thread.StepCloseDuplicatePull: closeDuplicatePullStep,
	thread.StepWithdrawApproval:   withdrawApprovalStep,

	thread.StepNotifyInvalidated:   newNoticeStep(),
	thread.StepNotifyHint:          newNoticeStep(),
	thread.StepNotifyCancelled:     newNoticeStep(),
	thread.StepNotifyTooLarge:      newNoticeStep(),
	thread.StepNotifyEdited:        newNoticeStep(),
	thread.StepNotifyLimitReached:  newNoticeStep(store.EventLimitReached),
	thread.StepNotifyReviewLimit:   newNoticeStep(store.EventNeedsPerson),
	thread.StepNotifyCIFailing:     newNoticeStep(store.EventNeedsPerson),
	thread.StepNotifyBaseCIFailing: newNoticeStep(store.EventNeedsPerson),
	thread.StepNotifyRetargeted:    newNoticeStep(store.EventNeedsPerson),
}

// stepDefinition is the behaviour of one step kind. A step without an agent sets run. A step with an agent sets the
// fields from sessionKind on, and has a prompt template that is named after its kind.
type stepDefinition struct {
	// byReviewer makes the reviewer's account perform the step.
	byReviewer bool
	run        func(context.Context, *stepContext) error
	// isFinal is true if no step follows and the stored facts show that this one is done, so the forge is not reread.
	isFinal bool

	sessionKind session.Kind
	// submitTools are offered to the session; submit_change only if the step has a branch to push to.
	submitTools []string
	// addPosts adds the conversation to the prompt, and returns the posts whose images the session is shown.
	// It runs while the code is being fetched.
	addPosts func(context.Context, *attempt, *prompt.Task) ([]thread.Post, error)
	// addCode, if set, adds what the step needs from the repository and from CI to the prompt.
	addCode func(context.Context, *attempt, *prompt.Task) error
	// isUnanswered, if set, reports whether the session must answer a post.
	isUnanswered func(*attempt, thread.Post) bool
	// publish posts a result that is neither a failure nor a reply. A change has already been pushed.
	publish func(context.Context, *attempt) (publication, error)

	// createsBranch is true if the change goes to a new branch.
	createsBranch bool
	// mergesBase is true if the change is a merge of the base branch.
	mergesBase bool
	// usesLinkedPull is true if, on an issue, the step works on the pull request.
	usesLinkedPull bool
	// reappliesPatch is true if the patch is applied to the new tip when another user has pushed to the branch.
	reappliesPatch bool
	// forbidsNewDependencies is true if setup never runs again for changed manifests.
	forbidsNewDependencies bool
}

func getStepDefinition(kind thread.StepKind) (stepDefinition, error) {
	definition, found := stepTable[kind]
	if !found {
		return definition, fmt.Errorf("unknown step kind %q", kind)
	}
	return definition, nil
}

// mayChangeCode reports whether step can push a commit.
func (d stepDefinition) mayChangeCode(step *thread.Step) bool {
	return d.createsBranch || step.Branch != ""
}

func (d stepDefinition) listSubmitTools(step *thread.Step) []string {
	return slices.DeleteFunc(slices.Clone(d.submitTools), func(name string) bool {
		return name == session.SubmitChange && !d.mayChangeCode(step)
	})
}
