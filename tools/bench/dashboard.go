package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"path/filepath"
	"strings"
	"time"

	"samovar/internal/config"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// measureDashboard times pages from the request to the last byte.
func (b *bench) measureDashboard() {
	b.createRepo("tiny", newTinyRepo().files)
	in := b.newInstallation()
	longSessionIDs := b.seedHistory(in.StateDir(), 10_000, 20<<20)
	d := b.startDaemon(in)
	browser := &http.Client{Jar: must(cookiejar.New(nil))}
	fetchPage := func(address string) {
		resp := must(browser.Get(address))
		defer resp.Body.Close()
		must(io.Copy(io.Discard, resp.Body))
		abortUnless(resp.StatusCode == http.StatusOK, "%s: %s", address, resp.Status)
	}
	fetchPage(d.link)
	for _, path := range []string{"/", "/sessions", "/spend", "/health", "/metrics"} {
		b.timeRuns("Dashboard `"+path+"`, 10,000 sessions", func() { fetchPage(d.address + path) })
	}
	var firstViewDurations durations
	for _, id := range longSessionIDs {
		firstViewDurations = append(firstViewDurations, timeCall(func() { fetchPage(d.address + "/sessions/" + id) }))
	}
	printRow("Dashboard, a 20 MB transcript, first view", firstViewDurations.String(), "", "")
	b.timeRuns("`samovar sessions list`, 10,000 sessions", func() { b.runCommand(in, "sessions", "list") })
	b.timeRuns("`samovar sessions show`, a 20 MB transcript", func() {
		b.runCommand(in, "sessions", "show", longSessionIDs[0])
	})
}

// seedHistory records sessions as the daemon would. It returns the IDs of those with a transcript, one for each run.
func (b *bench) seedHistory(stateDir string, sessions, transcriptBytes int) (longSessionIDs []string) {
	db := must(store.Open(b.ctx, stateDir, ""))
	defer db.Close()
	_, lease, err := db.TryAcquireLease(b.ctx, "history")
	abortOnError(err)
	defer lease.Release()
	// Each issue has a proposal's session and a change's. One in ten is still open, as is its pull request.
	for i := range sessions / 2 {
		issue := thread.Ref{Repo: fmt.Sprint("maintainer/shop", i%200), Number: int64(1 + i/200*2)}
		pull := thread.Ref{Repo: issue.Repo, Number: issue.Number + 1}
		for _, kind := range []session.Kind{session.Propose, session.Implement} {
			n := store.Session{
				ID: store.NewID(), Ref: issue, Kind: kind, Title: issueTitle, Engine: "builtin", Model: modelName,
			}
			abortOnError(lease.StartSession(b.ctx, n, config.Limits{}))
			abortOnError(db.RecordUsage(b.ctx, n.ID, session.Usage{
				Turns: 9, Input: 40_000, Output: 2000, USD: 0.15, Priced: true,
			}))
			abortOnError(lease.EndSession(b.ctx, n.ID, store.Done, ""))
			if kind == session.Implement && i < b.runs {
				longSessionIDs = append(longSessionIDs, n.ID)
			}
		}
		abortOnError(db.AttributeSessionsToPull(b.ctx, issue, pull.Number))
		abortOnError(db.MarkDirty(b.ctx, issue, pull))
		for ref, turn := range map[thread.Ref]thread.WaitingOn{
			issue: thread.WaitingOnExternal, pull: thread.WaitingOnPerson,
		} {
			if i%10 != 0 {
				turn = thread.WaitingEnded
			}
			abortOnError(db.SaveEvaluation(b.ctx, store.Thread{
				Ref: ref, Title: issueTitle, IsPull: ref == pull, Merged: ref == pull && turn == thread.WaitingEnded,
				Status: thread.StatusPRReady, WaitingOn: turn, Reason: "waits for a review", DirtyCount: 1,
			}, time.Time{}))
		}
	}
	transcripts := session.NewFileTranscripts(filepath.Join(stateDir, "sessions"), nil)
	output := strings.Repeat("--- PASS: TestTotal/two_prices <2 and 3> (0.00s)\n", 200)
	for _, id := range longSessionIDs {
		appendEntry := func(e session.Entry) { abortOnError(transcripts.Append(b.ctx, id, e)) }
		appendEntry(session.Entry{
			Type:  session.TypeStart,
			Start: &session.Start{Kind: session.Implement, Engine: "builtin", Model: modelName, Prompt: issueBody},
		})
		for turn := range transcriptBytes / len(output) {
			call := session.ToolCall{
				ID: fmt.Sprint("call", turn), Name: "shell", Arguments: `{"command":"sh check.sh"}`,
			}
			appendEntry(session.Entry{
				Type: session.TypeMessage, Message: &session.Message{
					Role: session.Assistant, Text: "I will run the **check**.", Calls: []session.ToolCall{call},
				},
			})
			appendEntry(session.Entry{
				Type: session.TypeTool, Tool: &session.ToolResult{ID: call.ID, Name: call.Name, Text: output},
			})
		}
	}
	return longSessionIDs
}
