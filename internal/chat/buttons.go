package chat

import (
	"context"
	"fmt"
	"strconv"

	"samovar/internal/api"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// The actions of buttons. Any other action is an index into [Subject.Choices].
const (
	approveAction  = "approve"
	rejectAction   = "reject"
	fileTaskAction = "file"
)

const maxCancelChoices = 12

func buildProposalReply(event store.Event) Reply {
	return Reply{
		Markdown: Render("proposal", event), Thread: event.Ref, ProposalID: event.CommentID,
		Buttons: [][]Button{{{"Approve", approveAction}, {"Reject", rejectAction}}},
	}
}

// BuildOfferReply shows task with a button that files it.
func BuildOfferReply(task Task, photos []Photo) Reply {
	subject := Subject{OfferedTask: &task, Photos: photos}
	return Reply{
		Markdown: Render("offer", subject), Subject: subject, Buttons: [][]Button{{{"File it", fileTaskAction}}},
	}
}

// buildCancelChoices returns a button for each running thread and backlog. A backlog is a Ref without a number.
func buildCancelChoices(overview api.Overview) Reply {
	var reply Reply
	addChoice := func(ref thread.Ref, label string) {
		if index := len(reply.Choices); index < maxCancelChoices {
			reply.Buttons = append(reply.Buttons, []Button{{fmt.Sprintf("%.60s", label), strconv.Itoa(index)}})
			reply.Choices = append(reply.Choices, ref)
		}
	}
	for _, backlog := range overview.Backlogs {
		addChoice(thread.Ref{Repo: backlog.Repo}, backlog.Repo+" backlog")
	}
	for _, runningThread := range overview.InProgress {
		addChoice(runningThread.Ref, fmt.Sprint(runningThread.Ref, " ", runningThread.Title))
	}
	reply.Markdown = Render("which_to_cancel", reply.Choices)
	return reply
}

// HandleButton executes the action of a button on r.Subject.
func (s *Service) HandleButton(ctx context.Context, r Request, action string) (Reply, error) {
	subject := r.Subject
	choiceIndex, err := strconv.Atoi(action)
	switch {
	case action == approveAction && subject.ProposalID != 0:
		return buildStatusReply(s.Approve(ctx, r.Message, subject.Thread, subject.ProposalID, ""))
	case action == rejectAction && subject.ProposalID != 0:
		return buildStatusReply(s.Reject(ctx, r.Message, subject.Thread, subject.ProposalID))
	case action == fileTaskAction && subject.OfferedTask != nil:
		return s.fileTaskWithPhotos(ctx, r, *subject.OfferedTask, subject.Photos)
	case err != nil || choiceIndex < 0 || choiceIndex >= len(subject.Choices):
		return Reply{}, NewDeclinedError("this button has expired; /work owner/repo#12 shows a proposal again")
	}
	ref := subject.Choices[choiceIndex]
	if ref.Number == 0 {
		return Reply{Markdown: Render("backlog_stopped", ref.Repo)}, s.StopBacklog(ctx, r.Message, ref.Repo)
	}
	return buildStatusReply(s.Cancel(ctx, r.Message, ref))
}
