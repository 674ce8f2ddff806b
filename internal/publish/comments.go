package publish

import (
	"cmp"
	"strings"

	"samovar/internal/agent"
	"samovar/internal/evidence"
	"samovar/internal/session"
	"samovar/internal/thread"
)

// ApprovalMethods says how a proposal can be approved.
type ApprovalMethods struct {
	Approvers []string
	Label     string
}

// ListApprovalMethods returns the ways to approve under a policy.
func ListApprovalMethods(policy thread.Policy) *ApprovalMethods {
	methods := &ApprovalMethods{Label: policy.FindSharedLabel()}
	for _, u := range policy.Approvers {
		methods.Approvers = append(methods.Approvers, u.Login)
	}
	if len(policy.ApprovalLabels) > 0 {
		methods.Label = cmp.Or(methods.Label, strings.ReplaceAll(policy.ApprovalLabels[0], "{login}", "LOGIN"))
	}
	return methods
}

// Proposal is a model's proposal with what Samovar adds to it.
type Proposal struct {
	session.Proposal
	Revised           bool
	Branch            string
	SkippedImages     []string
	PredictedFailures []evidence.Failure
	Approval          *ApprovalMethods
}

// RenderProposal renders a proposal.
func (r Renderer) RenderProposal(proposal Proposal) string {
	r.Translated = proposal.Phrases
	return r.render("proposal", proposal)
}

// Reply is a text answer. With Approval set, it adds that nothing has been approved and how to approve.
type Reply struct {
	Text          string
	SkippedImages []string
	Approval      *ApprovalMethods
}

// RenderReply renders a reply.
func (r Renderer) RenderReply(reply Reply) string { return r.render("reply", reply) }

// RenderNotice renders the comment of a step that only posts a notice.
func (r Renderer) RenderNotice(step *thread.Step, policy thread.Policy) string {
	return r.render(string(step.Kind()), map[string]any{
		"Detail": step.Detail, "Failing": step.FailingCI, "Person": step.Marker.Approver,
		"Approval": ListApprovalMethods(policy),
		"Edits":    step.Edits,
	})
}

// RenderFailure renders why a step produced no result. The failure's Gate and sessionID may be empty.
func (r Renderer) RenderFailure(failure evidence.Failure, sessionID string) string {
	return r.RenderFailureAfterPush(failure, sessionID, "")
}

// RenderFailureAfterPush is [Renderer.RenderFailure] for a step that has pushed its commit to pushedBranch, if that is
// set.
func (r Renderer) RenderFailureAfterPush(failure evidence.Failure, sessionID, pushedBranch string) string {
	return r.render("failure", struct {
		evidence.Failure
		Session, PushedBranch string
	}{failure, sessionID, pushedBranch})
}

// RenderDuplicateIssue renders the body of a duplicate issue; original is a reference such as #12.
func (r Renderer) RenderDuplicateIssue(originalIssue string) string {
	return r.render("duplicate_issue", originalIssue)
}

// RenderDuplicatePull renders the body of a duplicate pull request; original is a reference such as #12.
func (r Renderer) RenderDuplicatePull(originalPull string) string {
	return r.render("close_twin", map[string]any{"Detail": originalPull})
}

// Evidence is the gates' report on a change, with its model and cost.
type Evidence struct {
	evidence.Report
	Model string        `json:"Model"`
	Usage session.Usage `json:"Usage"`
	// Notices say what the checkout lacked, such as submodules.
	Notices []string `json:"Notices"`
}

// NewEvidence returns the evidence for the change in result.
func NewEvidence(result agent.Result) Evidence {
	return Evidence{Report: result.Report, Model: result.Model, Usage: result.Usage, Notices: result.Notices}
}

// Change is a change that has passed the gates.
type Change struct {
	session.Change
	Evidence Evidence
	// Issue is what a new pull request closes, and Commit what was pushed.
	Issue  int64
	Commit string
	// RebasedOnto names the base branch if the pull request's branch was rebased because of a force push to it.
	RebasedOnto string
}

// RenderPull renders the description of a pull request.
func (r Renderer) RenderPull(change Change) string { return r.render("pull", change) }

// RenderUpdate renders the comment on a new commit of a pull request.
func (r Renderer) RenderUpdate(change Change) string { return r.render("update", change) }

// RenderPRReady renders the comment that links an issue to its pull request.
func (r Renderer) RenderPRReady(url string, skippedImages []string) string {
	return r.render("pr_ready", map[string]any{"URL": url, "SkippedImages": skippedImages})
}

// Review is a verdict with its findings sorted by where they can be shown.
type Review struct {
	session.Verdict
	// OutsideDiff are the findings on lines outside the diff, which cannot be inline comments.
	OutsideDiff   []session.Finding
	SkippedImages []string
	// AsComment says that an approval is given as a comment.
	AsComment bool
}

// RenderReview renders the body of a review.
func (r Renderer) RenderReview(review Review) string { return r.render("review", review) }
