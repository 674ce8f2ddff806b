package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"samovar/internal/forge"
	"samovar/internal/thread"
)

var errNeedsPerson = errors.New(
	"this needs a person, so the demo ends here: with `make demo KEEP=1` you can answer on the forge")

// narrator prints the events on the forge.
type narrator struct {
	*demo
	sessions sessionPrinter
	// shownComments is the last event that has been shown; pull is 0 until there is one.
	shownComments, pull int64
	awaitsApproval      bool
	reviewRequested     bool
	// logged is the number of bytes of the daemon's log that have been read.
	logged int
}

// narrate follows the issue until a review of its pull request is requested from a person.
func (d *demo) narrate(ctx context.Context) error {
	s := &narrator{demo: d, sessions: newSessionPrinter(d.screen, d.installation.StateDir())}
	for {
		if err := s.showNewEvents(ctx); err != nil {
			return err
		}
		s.showErrors()
		if s.reviewRequested {
			return s.showPull(ctx)
		}
		if s.awaitsApproval && d.enterPresses == nil {
			d.printText(styleDim, "Nobody is at the terminal, so the demo approves by itself.")
			if err := s.approve(ctx); err != nil {
				return err
			}
		}
		enterPresses := d.enterPresses
		if !s.awaitsApproval {
			enterPresses = nil
		}
		select {
		case <-enterPresses:
			if err := s.approve(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		case <-d.daemon.Done():
			return d.wrapDaemonError()
		case <-time.After(300 * time.Millisecond):
		}
	}
}

// showErrors prints the daemon's warnings. It retries an unreachable model or image, which would otherwise look like a
// hang.
func (s *narrator) showErrors() {
	for line := range strings.Lines(s.daemon.Stderr.String()[s.logged:]) {
		s.logged += len(line)
		if strings.Contains(line, " WRN ") || strings.Contains(line, " ERR ") {
			s.printText(styleError, "%s", strings.TrimSpace(line))
		}
	}
}

func (s *narrator) approve(ctx context.Context) error {
	s.awaitsApproval = false
	_, err := s.server.Maintainer.CreateComment(ctx, s.repo, s.issue.Number, "/approve")
	return err
}

// showNewEvents shows each new event after the sessions that led to it, and then those that still run.
func (s *narrator) showNewEvents(ctx context.Context) error {
	// Transcripts are read first, so that none is shown ahead of the comment that started it.
	if err := s.sessions.read(ctx); err != nil {
		return err
	}
	for {
		events, err := s.server.Maintainer.ListTimeline(ctx, s.repo, cmp.Or(s.pull, s.issue.Number))
		if err != nil {
			return err
		}
		nextEventIndex := slices.IndexFunc(events, func(e forge.Event) bool { return e.ID > s.shownComments })
		if nextEventIndex < 0 {
			s.sessions.show()
			return nil
		}
		s.shownComments = events[nextEventIndex].ID
		if err := s.showEvent(ctx, events[nextEventIndex]); err != nil {
			return err
		}
	}
}

func (s *narrator) showEvent(ctx context.Context, e forge.Event) error {
	marker, _, hasMarker := thread.ParseMarker(e.Body)
	if hasMarker {
		if err := s.sessions.showUpTo(ctx, marker.Kind); err != nil {
			return err
		}
	}
	switch {
	case e.Type == forge.EventReviewRequest && e.Assignee != nil && e.Assignee.ID == s.server.Maintainer.ID:
		s.reviewRequested = true
	case e.Type == forge.EventReview:
		return s.showReview(ctx, e, marker)
	case e.Type != forge.EventComment:
	case marker.Kind == thread.MarkerProposal:
		return s.showProposal(ctx, e)
	case marker.Kind == thread.MarkerPRReady:
		s.pull, s.awaitsApproval = marker.Pull, false
		s.printStep("The gates pass in a fresh sandbox, so Samovar pushes and opens a draft")
		s.printMarkdown(e.Body)
	case marker.Kind == thread.MarkerUpdate:
		s.printStep("The gates pass again")
		s.printMarkdown(e.Body)
	default:
		s.printStep("%s comments", e.User.Login)
		s.printMarkdown(e.Body)
		// A real model can fail, ask back, or disagree with its reviewer.
		if marker.Kind == thread.MarkerFailure || marker.Kind == thread.MarkerReply && !s.awaitsApproval ||
			marker.Step == thread.StepNotifyReviewLimit || marker.Step == thread.StepNotifyLimitReached {
			return errNeedsPerson
		}
	}
	return nil
}

func (s *narrator) showProposal(ctx context.Context, e forge.Event) error {
	s.awaitsApproval = true
	s.printStep("Samovar proposes, and waits")
	s.printMarkdown(e.Body)
	if s.enterPresses == nil {
		return nil
	}
	s.printLine("", stylePlain, "")
	if err := s.printLinks(ctx); err != nil {
		return err
	}
	s.printLine("", stylePlain, "")
	s.printText(styleBold, "Press Enter to approve as %s.", s.server.Maintainer.Login)
	return nil
}

func (s *narrator) showReview(ctx context.Context, e forge.Event, marker thread.Marker) error {
	findings, err := s.server.Maintainer.ListReviewComments(ctx, s.repo, s.pull, e.ReviewID)
	s.printStep("%s %s", e.User.Login,
		cmp.Or(map[string]string{
			thread.VerdictApprove: "approves", thread.VerdictRequestChanges: "asks for changes",
		}[marker.Verdict], "reviews"))
	body := e.Body
	for _, f := range findings {
		body += fmt.Sprintf("\n\n# %s:%d\n%s", f.Path, f.Line, f.Body)
	}
	s.printMarkdown(body)
	return err
}

func (s *narrator) showPull(ctx context.Context) error {
	pull, err := s.server.Maintainer.GetPull(ctx, s.repo, s.pull)
	if err != nil {
		return err
	}
	patch, err := s.server.RunGit(ctx, s.repo, "diff", "--unified=2", pull.Base.Ref+"..."+pull.Head.Ref)
	if err != nil {
		return err
	}
	s.printStep("Pull request #%d is ready for %s to merge", pull.Number, s.server.Maintainer.Login)
	s.printMarkdown(fmt.Sprintf("# %s\n%s → %s\n\n%s", pull.Title, pull.Head.Ref, pull.Base.Ref, pull.Body))
	s.printLine("│", stylePlain, "")
	s.printDiff(patch)
	s.printLine("", stylePlain, "")
	return nil
}
