package main

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"samovar/internal/session"
	"samovar/internal/thread"
)

var sessionHeadings = map[session.Kind]string{
	session.Propose:   "An agent reads the issue, the screenshot and the code in a sandbox",
	session.Implement: "An agent makes the approved change",
	session.Review:    "The reviewer reads the change",
	session.FollowUp:  "The implementer answers",
	session.FixCI:     "An agent repairs the change",
}

// sessionPrinter shows the transcripts as they grow.
type sessionPrinter struct {
	*screen
	dir            string
	offsets        map[string]int64
	pendingEntries []session.Entry
	// ended is set from the end of a shown session until its result has appeared on the forge.
	ended bool
}

func newSessionPrinter(s *screen, stateDir string) sessionPrinter {
	return sessionPrinter{screen: s, dir: filepath.Join(stateDir, "sessions"), offsets: map[string]int64{}}
}

func (s *sessionPrinter) read(ctx context.Context) error {
	names, err := fs.Glob(os.DirFS(s.dir), "*.jsonl")
	for _, name := range names {
		entries, nextOffset, err := session.NewFileTranscripts(s.dir, nil).Read(ctx, strings.TrimSuffix(name, ".jsonl"),
			s.offsets[name])
		if err != nil {
			return err
		}
		s.pendingEntries, s.offsets[name] = append(s.pendingEntries, entries...), nextOffset
	}
	slices.SortStableFunc(s.pendingEntries, func(a, b session.Entry) int { return a.Time.Compare(b.Time) })
	return err
}

// show prints all that has been read.
func (s *sessionPrinter) show() {
	for len(s.pendingEntries) > 0 {
		s.showNext()
	}
}

// showUpTo prints the rest of the session whose result is a post of this kind.
func (s *sessionPrinter) showUpTo(ctx context.Context, kind thread.MarkerKind) error {
	if kind == thread.MarkerNotice {
		return nil
	}
	err := s.read(ctx)
	for !s.ended && len(s.pendingEntries) > 0 {
		s.showNext()
	}
	s.ended = false
	return err
}

func (s *sessionPrinter) showNext() {
	e := s.pendingEntries[0]
	s.pendingEntries = s.pendingEntries[1:]
	switch {
	case e.Start != nil:
		s.ended = false
		s.printStep("%s", sessionHeadings[e.Start.Kind])
	case e.Outcome != nil:
		s.ended = true
	case e.Message != nil && e.Message.Role == session.Assistant:
		time.Sleep(s.pause / 2)
		if text := strings.Fields(e.Message.Text); len(text) > 0 {
			s.printText(stylePlain, "%s", strings.Join(text, " "))
		}
		for _, call := range e.Message.Calls {
			var args struct{ Path, Command string }
			_ = json.Unmarshal([]byte(call.Arguments), &args) // broken arguments show as none
			s.printLine("→ ", styleAccent, s.truncate(call.Name+" "+cmp.Or(args.Path, args.Command)))
		}
	case e.Tool != nil && (e.Tool.Name == "shell" || e.Tool.IsError):
		lines := strings.Split(strings.TrimSpace(e.Tool.Text), "\n")
		for _, line := range lines[:min(len(lines), 3)] {
			s.printLine("  ", styleDim, s.truncate(line))
		}
	}
}

// truncate makes one line that fits the screen.
func (s *screen) truncate(text string) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if availableWidth := s.width - 6; len(runes) > availableWidth {
		return string(runes[:availableWidth]) + "…"
	}
	return string(runes)
}
