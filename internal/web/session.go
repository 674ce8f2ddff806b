package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"samovar/internal/api"
	"samovar/internal/evidence"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// maxRelatedSessions limits the list of the same thread's sessions on a session page.
const maxRelatedSessions = 8

type sessionsView struct {
	store.SessionFilter
	Sessions []store.Session
	Pager    pager
}

func (s *Server) serveSessionList(w http.ResponseWriter, r *http.Request) (err error) {
	query := r.URL.Query()
	var view sessionsView
	view.Thread.Repo, view.FailedOnly = query.Get("repo"), query.Has("failed")
	view.Thread.Number, _ = strconv.ParseInt(query.Get("number"), 10, 64)
	view.Sessions, view.Pager, err = loadPage(r, func(limit, offset int) ([]store.Session, error) {
		return s.Store.FindSessions(r.Context(), view.SessionFilter, limit, offset)
	})
	if err != nil {
		return err
	}
	return s.renderPage(w, r, page{
		Name: "sessions", Tab: "sessions", Title: "Sessions", Body: view, RefreshInterval: defaultRefreshInterval,
	})
}

type sessionView struct {
	store.Session
	window
	Start  *session.Start
	Result *session.Result
	Thread store.Thread
	// Related lists the thread's sessions, including this one.
	Related            []store.Session
	ThreadURL, PullURL string
	Diff               diff
	Report             *evidence.Report
	CanRetry           bool
}

// ListPrompts returns the session's non-empty prompts, each truncated to maxFileBytes.
func (v sessionView) ListPrompts() []labeledText {
	parts := []labeledText{
		{"Task", v.Start.Prompt}, {"Instructions", v.Start.Instructions}, {"System prompt", v.Start.System},
	}
	for i := range parts {
		parts[i].Text = text.TruncateMiddle(parts[i].Text, maxFileBytes)
	}
	return slices.DeleteFunc(parts, func(p labeledText) bool { return p.Text == "" })
}

func (s *Server) loadSession(r *http.Request) (store.Session, error) {
	if !utf8.ValidString(r.PathValue("id")) {
		return store.Session{}, errNotFound
	}
	storedSession, isFound, err := s.Store.GetSession(r.Context(), r.PathValue("id"))
	if err == nil && !isFound {
		err = errNotFound
	}
	return storedSession, err
}

// withTranscript calls callback with the up-to-date transcript of session id. callback must not retain its steps slice.
func (s *Server) withTranscript(ctx context.Context, id string, callback func(*transcript)) error {
	return s.transcriptCache.withValue(id, func(t *transcript) error {
		err := t.readNewEntries(ctx, s.Transcripts, id)
		callback(t)
		return err
	})
}

// serveSession serves the session page and its refresh requests. The query parameter "from" is the first step to send.
// "seen" is the fingerprint of the browser's state; if it is current, the response is 204.
func (s *Server) serveSession(w http.ResponseWriter, r *http.Request) (err error) {
	ctx, query := r.Context(), r.URL.Query()
	var view sessionView
	// Read the session's outcome before its transcript, so that no entry written before the outcome is missed.
	if view.Session, err = s.loadSession(r); err != nil {
		return err
	}
	startIndex, err := strconv.Atoi(query.Get("from"))
	if err != nil {
		startIndex = -1
	}
	var transcriptOffset int64
	if err := s.withTranscript(ctx, view.ID, func(t *transcript) {
		view.window, view.Start, view.Result, transcriptOffset = t.getWindow(startIndex), t.Start, t.Result, t.offset
	}); err != nil {
		return err
	}
	if err := s.loadThreadDetails(ctx, &view); err != nil {
		return err
	}
	stateHash := fnv.New64()
	if err := json.NewEncoder(stateHash).Encode([]any{
		view.Session, view.StopRequested, view.To, transcriptOffset, view.Thread, view.Related,
		s.Health.Report().Ready, time.Now().Minute(),
	}); err != nil {
		return err
	}
	fingerprint := strconv.FormatUint(stateHash.Sum64(), 36)
	if query.Get("seen") == fingerprint {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}

	change, _, err := s.Store.GetChange(ctx, view.ID)
	if err != nil {
		return err
	}
	// Redact before highlighting, which would split a secret into tokens that the redactor cannot match.
	view.Diff, view.Report = parseDiff(s.Redactor.Redact(string(change.Patch))), change.Report
	data := page{Name: "session", Tab: "sessions", Title: view.Title}
	if view.To == view.Total || query.Has("seen") {
		data.RefreshURL, data.RefreshInterval = fmt.Sprintf("?from=%d&seen=%s", view.firstMutableStep, fingerprint),
			defaultRefreshInterval
		if view.Ended.IsZero() {
			data.RefreshInterval = fastRefreshInterval
		}
	}
	data.Body = view
	return s.renderPage(w, r, data)
}

func (s *Server) loadThreadDetails(ctx context.Context, view *sessionView) (err error) {
	if view.Pull != 0 && view.Pull != view.Number {
		view.PullURL = s.Loader.ThreadURL(thread.Ref{Repo: view.Repo, Number: view.Pull})
	}
	if view.Number == 0 {
		return nil
	}
	view.ThreadURL = s.Loader.ThreadURL(view.Ref)
	if view.Thread, err = s.Store.GetThread(ctx, view.Ref); err != nil {
		return err
	}
	view.Related, err = s.Store.FindSessions(ctx, store.SessionFilter{Thread: view.Ref}, maxRelatedSessions, 0)
	view.CanRetry = len(view.Related) > 0 && view.Related[0].ID == view.ID && !view.Ended.IsZero() &&
		view.Outcome != store.Done && view.Thread.WaitingOn == thread.WaitingOnPerson
	return err
}

func (s *Server) serveFullStep(w http.ResponseWriter, r *http.Request) error {
	storedSession, err := s.loadSession(r)
	if err != nil {
		return err
	}
	var steps []step
	if index, parseErr := strconv.Atoi(r.PathValue("n")); parseErr == nil && index >= 0 {
		err = s.withTranscript(r.Context(), storedSession.ID, func(t *transcript) { steps = t.getWindow(index).Steps })
	}
	if len(steps) == 0 {
		return errors.Join(err, errNotFound)
	}
	s.writePlainText(w, steps[0].String())
	return nil
}

func (s *Server) servePatch(w http.ResponseWriter, r *http.Request) error {
	storedSession, err := s.loadSession(r)
	if err != nil {
		return err
	}
	change, _, err := s.Store.GetChange(r.Context(), storedSession.ID)
	if err == nil {
		s.writePlainText(w, string(change.Patch))
	}
	return err
}

// serveImage serves the session's input image at index n. Transcripts store only names, so the data is fetched from the
// forge.
func (s *Server) serveImage(w http.ResponseWriter, r *http.Request) error {
	storedSession, err := s.loadSession(r)
	if err != nil {
		return err
	}
	var names []string
	if err := s.withTranscript(r.Context(), storedSession.ID, func(t *transcript) {
		if t.Start != nil {
			names = t.Start.Images
		}
	}); err != nil {
		return err
	}
	index, err := strconv.Atoi(r.PathValue("n"))
	if err != nil || index < 0 || index >= len(names) || storedSession.Number == 0 {
		return errNotFound
	}
	if !s.Health.Report().Started {
		return errStarting
	}
	var images []session.Image
	if err := s.imageCache.withValue(storedSession.ID, func(cachedImages *[]session.Image) (err error) {
		if *cachedImages == nil {
			*cachedImages, err = s.newService().FetchThreadImages(r.Context(), storedSession.Ref)
		}
		images = *cachedImages
		return err
	}); err != nil {
		return err
	}
	images = slices.Clone(images)
	// Anonymous names are positions, which a deleted attachment would have shifted.
	if names[index] == session.FormatAnonymousImageName(index) && len(images) >= len(names) {
		images[index].Name = names[index]
	}
	// Pasted images often share a name, so they are matched by name and occurrence.
	images = slices.DeleteFunc(images, func(image session.Image) bool {
		return image.Name != names[index]
	})
	occurrence := len(slices.DeleteFunc(slices.Clone(names[:index]),
		func(name string) bool { return name != names[index] }))
	if occurrence >= len(images) {
		return errNotFound
	}
	w.Header().Set("Content-Type", images[occurrence].MIME)
	w.Header().Set("Cache-Control", "private, max-age=3600")
	_, _ = w.Write(images[occurrence].Data)
	return nil
}

func (s *Server) handleCancel(w http.ResponseWriter, r *http.Request) error {
	storedSession, err := s.loadSession(r)
	if err == nil {
		_, err = s.Store.StopSession(r.Context(), storedSession.ID)
	}
	if err != nil {
		return err
	}
	s.Log.Info("session cancelled from the dashboard", "session", storedSession.ID)
	http.Redirect(w, r, "/sessions/"+url.PathEscape(storedSession.ID), http.StatusSeeOther)
	return nil
}

func (s *Server) handleRetry(w http.ResponseWriter, r *http.Request) error {
	storedSession, err := s.loadSession(r)
	switch {
	case err != nil:
		return err
	case storedSession.Number == 0:
		return errNotFound
	case !s.Health.Report().Started:
		return errStarting
	}
	err = s.newService().RetryThread(r.Context(), storedSession.Ref)
	if conflict, ok := errors.AsType[*api.NothingToRetryError](err); ok {
		return &pageError{
			http.StatusConflict, "There is nothing to retry",
			fmt.Sprintf("%s: %s.", storedSession.Ref, conflict.Reason),
		}
	}
	if err != nil {
		return err
	}
	s.Log.Info("retry requested from the dashboard", "thread", storedSession.String())
	http.Redirect(w, r,
		fmt.Sprintf("/sessions?repo=%s&number=%d", url.QueryEscape(storedSession.Repo), storedSession.Number),
		http.StatusSeeOther)
	return nil
}
