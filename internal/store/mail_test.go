package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/session"
)

func TestStore_KeepsMailEventsAndSpendTotals(t *testing.T) {
	ctx := t.Context()
	s, err := Open(ctx, t.TempDir(), "")
	require.NoError(t, err)
	defer s.Close()

	box := Mailbox[string]{s, "out"}
	for _, m := range []Mail[string]{
		{ID: "c", Topic: "work", Item: "first\x00"}, {ID: "b", Topic: "work", Item: "second"}, {ID: "a", Item: "third"},
	} {
		require.NoError(t, box.Post(ctx, m))
	}
	require.NoError(t, box.MarkDone(ctx, "c", 1<<40))
	require.NoError(t, box.Post(ctx, Mail[string]{ID: "c", Item: "again"}))
	pendingMail, err := box.ListPending(ctx)
	require.NoError(t, err)
	require.Len(t, pendingMail, 2)
	require.Equal(t, []string{"second", "third"}, []string{pendingMail[0].Item, pendingMail[1].Item})
	item := func(m Mail[string], err error) string {
		require.NoError(t, err)
		return m.Item
	}
	require.Equal(t, "first\x00", item(box.FindByTopic(ctx, "work")))
	require.Equal(t, "first\x00", item(box.FindByReceipt(ctx, 1<<40)))
	require.Empty(t, item(box.FindByReceipt(ctx, 0)))
	require.Empty(t, item(Mailbox[string]{s, "other"}.FindByID(ctx, "c")))
	require.NoError(t, s.PruneMail(ctx, time.Now().Add(time.Second)))
	require.Empty(t, item(box.FindByID(ctx, "c")))

	for _, id := range []string{"c", "b", "a"} {
		require.NoError(t, s.EmitEvent(ctx, Event{ID: id}))
	}
	require.NoError(t, s.MarkEventHandled(ctx, "c"))
	events, err := s.ListUnhandledEvents(ctx, time.Now().Add(-time.Hour))
	require.NoError(t, err)
	require.Len(t, events, 2)
	require.Equal(t, "b", events[0].ID)

	totalBefore, err := s.GetSpendTotal(ctx)
	require.NoError(t, err)
	require.NoError(t, s.RecordUsage(ctx, "session", session.Usage{Input: 7, USD: 0.5}))
	totalAfter, err := s.GetSpendTotal(ctx)
	require.NoError(t, err)
	require.Equal(t, []any{int64(7), 0.5}, []any{
		totalAfter.Tokens - totalBefore.Tokens, totalAfter.USD - totalBefore.USD,
	})
}
