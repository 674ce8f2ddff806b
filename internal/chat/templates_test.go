package chat

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/api"
	"samovar/internal/store"
	"samovar/internal/thread"
)

func TestRender_RendersEveryTemplate(t *testing.T) {
	threads := []store.Thread{{Ref: issue, Title: "Total", Error: "502"}}
	sessions := []store.Session{{Ref: issue, Pull: 13, Reason: "failed"}, {Repo: "acme/shop"}}
	overview := api.Overview{
		InProgress: threads, Backlogs: sessions, WaitingOnPerson: threads, WaitingOnExternal: threads, DailyUSD: 25,
	}
	event := store.Event{Ref: issue, Kind: store.EventStopped, Text: "text"}
	relayedMessage := relayedText{Login: "maintainer", Platform: "Telegram", Text: "text"}
	dataByName := map[string]any{
		"comment": relayedMessage, "issue": relayedMessage, "start_issue": "samovar",
		"chat_system": nil, "chat_person": "maintainer", "chat_photos": 2,
		"samovar_overview": nil, "offer_task": nil, "offered": nil,
		"unknown_user": 7, "help": "maintainer", "link": threads[0], "thread": threads[0], "more": make([]int, 40),
		"threads": threads, "sessions": sessions, "overview": overview, "status": overview,
		"digest": api.Digest{
			Changes: sessions, Failures: sessions, Merged: threads, HasUnpriced: true, Overview: overview,
		},
		"issues":        issueList{Repo: "acme/shop", Label: "bug", Issues: threads},
		"filed":         FiledIssue{Ref: issue, UploadErrors: []string{"too large"}},
		"thread_status": ThreadStatus{Ref: issue, Relayed: true},
		"proposal":      event, "progress": event, "progress_ended": event, "notification": event,
		"omitted": 3, "too_long": issue, "error": "reason", "forwarded": "text", "new_conversation": nil,
		"backlog_started": "acme/shop", "backlog_stopped": "acme/shop", "which_to_cancel": []thread.Ref{issue},
		"offer": Subject{OfferedTask: &Task{Repo: "acme/shop", Text: "text"}, Photos: []Photo{{ID: "photo"}}},
	}
	require.Equal(t, templates.ListNames(), slices.Sorted(maps.Keys(dataByName)))
	for name, data := range dataByName {
		output := Render(name, data)
		require.NotEmpty(t, output, name)
		require.NotContains(t, output, "<no value>", name)
	}
}
