package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"samovar/internal/snapshot"
	"samovar/internal/thread"
)

// maxWebhookBytes is exceeded only by the payload of a huge comment, which the next poll detects anyway.
const maxWebhookBytes = 4 << 20

// webhookPayload holds only the fields that identify the affected threads. The event's content is never used.
type webhookPayload struct {
	Repository  webhookRepository
	Issue       webhookThread
	PullRequest webhookThread `json:"pull_request"`
	// Ref is set for a push event, and SHA for a commit status event.
	Ref, SHA string
	// Run is Forgejo's report of a CI run.
	Run struct{ Repository webhookRepository }
}

type webhookRepository struct {
	FullName string `json:"full_name"`
}

type webhookThread struct{ Number int64 }

func (s *Server) handleWebhook(w http.ResponseWriter, r *http.Request) {
	if s.Config.Forge.WebhookSecret == "" {
		http.Error(w, "webhooks are off: set forge.webhook_secret", http.StatusNotFound)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxWebhookBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the body is over 4 MiB; polling will find the change", http.StatusRequestEntityTooLarge)
		return
	}
	// A hook of the content type "form" signs the JSON inside the form.
	if encodedPayload, isForm := bytes.CutPrefix(body, []byte("payload=")); isForm {
		payload, _ := url.QueryUnescape(string(encodedPayload))
		body = []byte(payload)
	}
	if err != nil || !verifySignature(r.Header, body, s.Config.Forge.WebhookSecret) {
		http.Error(w, "wrong signature: set the webhook's secret to forge.webhook_secret", http.StatusUnauthorized)
		return
	}
	var event webhookPayload
	if json.Unmarshal(body, &event) != nil {
		http.Error(w, "the body is not a webhook's JSON: use a hook of the type Gitea or Forgejo",
			http.StatusBadRequest)
		return
	}
	refs, err := s.listAffectedThreads(r.Context(), event)
	if err == nil {
		err = s.Enqueue(r.Context(), refs...)
	}
	if err != nil {
		s.Log.Warn("webhook dropped", "error", err)
		http.Error(w, "the database cannot be used", http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

func verifySignature(header http.Header, body []byte, secret string) bool {
	signature, err := hex.DecodeString(cmp.Or(
		header.Get("X-Forgejo-Signature"), header.Get("X-Gitea-Signature"),
		strings.TrimPrefix(header.Get("X-Hub-Signature-256"), "sha256=")))
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return err == nil && hmac.Equal(signature, mac.Sum(nil))
}

// listAffectedThreads returns the thread that event names. For a push or CI event, it returns the CI-polled pull
// requests with the matching branch or commit.
func (s *Server) listAffectedThreads(ctx context.Context, event webhookPayload) ([]thread.Ref, error) {
	repo := cmp.Or(event.Repository.FullName, event.Run.Repository.FullName)
	if repo == "" || !s.Config.IncludesRepository(repo) {
		return nil, nil
	}
	if number := max(event.Issue.Number, event.PullRequest.Number); number > 0 {
		return []thread.Ref{{Repo: repo, Number: number}}, nil
	}
	pulls, err := s.Store.ListCIPolledThreads(ctx)
	var refs []thread.Ref
	for _, pull := range pulls {
		if fingerprint, _ := snapshot.ParseCIFingerprint(pull.CIFingerprint); strings.EqualFold(pull.Repo, repo) &&
			event.affects(fingerprint) {
			refs = append(refs, pull.Ref)
		}
	}
	return refs, err
}

func (d webhookPayload) affects(fingerprint snapshot.CIFingerprint) bool {
	if d.SHA != "" {
		return d.SHA == fingerprint.Head || d.SHA == fingerprint.Base
	}
	return d.Ref == "" || d.Ref == "refs/heads/"+fingerprint.BaseBranch
}
