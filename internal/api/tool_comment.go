package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"samovar/internal/evidence"
	"samovar/internal/publish"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
	"samovar/internal/tool"
)

type commentArgs struct {
	issueArgs
	Body    string            `json:"body" jsonschema:"Markdown"`
	Marker  thread.MarkerKind `json:"marker,omitempty" jsonschema:"leave it out for a reply"`
	Version string            `json:"version,omitempty" jsonschema:"from gitea_get_issue; the comment is refused if a person has written since"`
}

// CommentResult is what gitea_comment_issue returns.
type CommentResult struct {
	URL string `json:"url"`
	ID  int64  `json:"id"`
}

func (t toolHandlers) postComment(ctx context.Context, args commentArgs) (any, error) {
	if err := checkLength(args.Body); err != nil {
		return nil, err
	}
	if args.Marker != thread.MarkerPRReady && text.ExtractVisible(args.Body) == "" {
		return nil, fmt.Errorf("%w: body has no visible text", tool.ErrInvalidArguments)
	}
	ref, err := t.resolveRef(ctx, ToolComment, args.issueArgs)
	if err != nil {
		return nil, err
	}
	var id int64
	err = t.withThread(ctx, ref, func(ctx context.Context, writer publish.ThreadWriter) (err error) {
		if args.Marker != thread.MarkerProposal && args.Marker != thread.MarkerPRReady {
			if writer.Thread, err = t.withdrawInvalidated(ctx, writer); err != nil {
				return err
			}
		}
		id, err = t.publishComment(ctx, writer, args)
		return err
	})
	return CommentResult{fmt.Sprintf("%s#issuecomment-%d", t.Loader.ThreadURL(ref), id), id}, err
}

// withdrawInvalidated posts the invalidation notice if that step is pending, and returns the resulting snapshot. Only
// that notice or a new proposal completes the step.
func (t toolHandlers) withdrawInvalidated(ctx context.Context, writer publish.ThreadWriter) (*thread.Snapshot, error) {
	snap := writer.Thread
	step := thread.Next(snap).Step
	if step == nil || step.Kind() != thread.StepNotifyInvalidated {
		return snap, nil
	}
	marker := step.Marker
	marker.Kind = thread.MarkerNotice
	if _, err := writer.PostComment(ctx, marker,
		publish.NewRenderer(snap, t.Config.Language).RenderNotice(step, snap.Policy)); err != nil {
		return nil, err
	}
	return t.loadSnapshot(ctx, snap.Ref)
}

func checkLength(body string) error {
	if len(body) > publish.MaxExternalTextBytes {
		return fmt.Errorf("%w: body has %d bytes; shorten it to %d", tool.ErrInvalidArguments, len(body),
			publish.MaxExternalTextBytes)
	}
	return nil
}

func (t toolHandlers) publishComment(
	ctx context.Context, writer publish.ThreadWriter, args commentArgs,
) (int64, error) {
	snap := writer.Thread
	decision, renderer := thread.Next(snap), publish.NewRenderer(snap, t.Config.Language)
	kind := cmp.Or(args.Marker, thread.MarkerReply)
	switch {
	case kind == thread.MarkerFailure:
		return failPendingStep(ctx, writer, decision, renderer.RenderFailure(evidence.Failure{Reason: args.Body}, ""))
	case kind != thread.MarkerReply && snap.Pull != nil:
		return 0, fmt.Errorf("%s is a pull request; a %s comment belongs on its issue", snap.Ref, kind)
	case kind == thread.MarkerPRReady:
		return t.linkPullRequest(ctx, writer, decision, args.Body)
	case args.Version != "" && args.Version != computeVersion(snap):
		return 0, fmt.Errorf("%s has changed since you read it; call %s again and read the new comments", snap.Ref,
			ToolIssue)
	case kind == thread.MarkerReply:
		return writer.PostComment(ctx, buildMarker(snap, kind, args.Body),
			renderer.RenderReply(publish.Reply{Text: args.Body}))
	case snap.Closed || decision.Status == thread.StatusPRReady:
		return 0, fmt.Errorf("%s takes no proposal now (%s); leave the marker out to reply", snap.Ref, decision.Reason)
	}
	marker := buildMarker(snap, kind, args.Body)
	marker.Language = publish.NormalizeLanguage(renderer.Language)
	return writer.PostProposal(ctx, marker, renderer.RenderExternalProposal(args.Body, snap.Policy))
}

// buildMarker gives a repeated call the idempotency key of the first. If that comment has since been edited or
// superseded, the same body gets a new key.
func buildMarker(snap *thread.Snapshot, kind thread.MarkerKind, body string) thread.Marker {
	lastComment := thread.FindLastBotComment(snap, kind)
	for grounds := body; ; {
		marker := thread.BuildExternalMarker(snap, kind, grounds)
		id, isPosted := thread.FindPosted(snap, marker.Key)
		if !isPosted || id == lastComment.ID && lastComment.Unedited {
			return marker
		}
		grounds = marker.Key
	}
}

// failPendingStep fails the pending step as the daemon would, so that a scheduled agent does not retry it forever.
func failPendingStep(
	ctx context.Context, writer publish.ThreadWriter, decision thread.Decision, body string,
) (int64, error) {
	if decision.Step != nil && decision.Step.Kind().RunsAgent() {
		marker := decision.Step.Marker
		marker.Kind = thread.MarkerFailure
		return writer.PostComment(ctx, marker, body)
	}
	lastFailure := thread.FindLastBotComment(writer.Thread, thread.MarkerFailure)
	if lastFailure.Body == writer.Redactor.Redact(body) {
		return lastFailure.ID, nil
	}
	return 0, fmt.Errorf("no step is due on %s (%s); leave the marker out to reply", writer.Thread.Ref, decision.Reason)
}

// linkPullRequest links an issue to its pull request.
func (t toolHandlers) linkPullRequest(
	ctx context.Context, writer publish.ThreadWriter, decision thread.Decision, body string,
) (int64, error) {
	snap := writer.Thread
	if decision.Status == thread.StatusPRReady {
		return thread.FindLastBotComment(snap, thread.MarkerPRReady).ID, nil
	}
	if err := t.requireApproval(snap, decision); err != nil {
		return 0, err
	}
	r, err := t.Loader.GetRepository(ctx, snap.Repo)
	if err != nil {
		return 0, err
	}
	openPulls, err := t.listOpenPulls(ctx, snap.Repo)
	if err != nil {
		return 0, err
	}
	for _, pull := range openPulls {
		if t.findIssueOfPull(r, pull) == snap.Number {
			pull, err := t.closeDuplicatePulls(ctx, writer, pull)
			if err != nil {
				return 0, err
			}
			marker := buildMarker(snap, thread.MarkerPRReady, fmt.Sprint(pull.Number))
			marker.Pull = pull.Number
			if decision.Step != nil {
				marker.Approver = decision.Step.Marker.Approver
			}
			return writer.PostComment(ctx, marker,
				publish.NewRenderer(snap, t.Config.Language).RenderExternalPRReady(body, pull.HTMLURL))
		}
	}
	return 0, fmt.Errorf("%s has no open pull request by %s; call %s first", snap.Ref, t.Loader.Implementer.Login,
		ToolPull)
}

// withThread acquires the thread's lease, loads its snapshot and calls write.
func (t toolHandlers) withThread(
	ctx context.Context, ref thread.Ref, performWrite func(context.Context, publish.ThreadWriter) error,
) error {
	err := publish.WithWriter(ctx, t.Store, t.Loader.Implementer, store.ThreadLeaseName(ref),
		func(ctx context.Context, w publish.Writer) error {
			snap, err := t.loadSnapshot(ctx, ref)
			if err != nil {
				return err
			}
			return performWrite(ctx, publish.ThreadWriter{
				Store: w.Store, Account: w.Account, Redactor: t.Redactor, Thread: snap, Lease: w.Lease,
			})
		})
	if errors.Is(err, publish.ErrLeaseHeld) {
		return fmt.Errorf("another Samovar process is working on %s; "+
			"a repository is worked by the daemon or by an outside agent, not by both", ref)
	}
	return err
}
