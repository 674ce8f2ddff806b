package chat

import (
	"context"
	"slices"
	"strings"
	"time"

	"samovar/internal/clock"
	"samovar/internal/store"
)

const (
	// NotificationTTL is the age after which an unsent message is dropped.
	NotificationTTL = 24 * time.Hour
	// eventPollInterval applies to the database, since any process may emit events.
	eventPollInterval = 400 * time.Millisecond
	// maxNotifications limits how many accumulated events are sent; the newest are kept.
	maxNotifications = 20
	// startupMargin includes the events of work that began while a bot was first starting.
	startupMargin = time.Minute
)

// notifier forwards events to every recipient. There is one for all bots, because an event is marked as handled once.
type notifier struct {
	store *store.Store
	bots  []Bot
	// since is when the first bot was first started. Earlier events are not sent.
	since time.Time
}

func (n *notifier) sendNotifications(ctx context.Context) error {
	if n.since.IsZero() {
		notifySince, err := n.store.RecordNotifySince(ctx, n.bots[0].Name, time.Now().Add(-startupMargin))
		if err != nil {
			return err
		}
		n.since = notifySince
	}
	events, err := n.store.ListUnhandledEvents(ctx, time.Now().Add(-min(NotificationTTL, time.Since(n.since))))
	if err != nil {
		return err
	}
	var recipients []Recipient
	for _, bot := range n.bots {
		recipients = append(recipients, bot.Recipients...)
	}
	notableEvents := slices.DeleteFunc(slices.Clone(events),
		func(event store.Event) bool { return !needsOwnMessage(event) })
	if omittedCount := len(notableEvents) - maxNotifications; omittedCount > 0 {
		lastOmittedEvent := notableEvents[omittedCount-1]
		reply := Reply{Markdown: Render("omitted", omittedCount)}
		if err := broadcast(ctx, recipients, HashKey(lastOmittedEvent.ID, "left out"), reply); err != nil {
			return err
		}
		return n.deliverEvents(ctx, events[:slices.Index(events, lastOmittedEvent)+1], nil)
	}
	if err := n.deliverEvents(ctx, events, recipients); err != nil {
		return err
	}
	clock.Sleep(ctx, eventPollInterval)
	return nil
}

// deliverEvents sends each event to recipients, and then marks it as handled.
func (n *notifier) deliverEvents(ctx context.Context, events []store.Event, recipients []Recipient) error {
	for _, event := range events {
		for _, recipient := range recipients {
			if err := sendEvent(ctx, recipient, event); err != nil {
				return err
			}
		}
		if err := n.store.MarkEventHandled(ctx, event.ID); err != nil {
			return err
		}
	}
	return nil
}

// needsOwnMessage is false for progress updates, and for a session that ended without text.
func needsOwnMessage(event store.Event) bool {
	return event.Kind != store.EventProgress && (event.WorkID == "" || strings.TrimSpace(event.Text) != "")
}

// sendEvent updates the progress message. A result is sent as a new message, because an edit does not alert the user.
func sendEvent(ctx context.Context, recipient Recipient, event store.Event) error {
	buildReply := func(templateName string) Reply {
		return Reply{Markdown: Render(templateName, event), Thread: event.Ref}
	}
	if event.Kind == store.EventProgress {
		return recipient.ShowProgress(ctx, event.ID, event.WorkID, buildReply("progress"), false)
	}
	if event.WorkID != "" {
		if err := recipient.ShowProgress(ctx, event.ID, event.WorkID, buildReply("progress_ended"), true); err != nil {
			return err
		}
	}
	switch {
	case !needsOwnMessage(event):
		return nil
	case event.Kind == store.EventProposal:
		return recipient.Send(ctx, event.ID, buildProposalReply(event))
	}
	return recipient.Send(ctx, event.ID, buildReply("notification"))
}

func broadcast(ctx context.Context, recipients []Recipient, key string, reply Reply) error {
	for _, recipient := range recipients {
		if err := recipient.Send(ctx, key, reply); err != nil {
			return err
		}
	}
	return nil
}
