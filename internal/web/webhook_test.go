package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/store"
	"samovar/internal/thread"
)

func computeSignature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

func TestWebhook_EnqueuesAffectedThreads(t *testing.T) {
	f := newFixture(t)
	f.saveThread(store.Thread{Ref: newRef(8), CIFingerprint: "head ci main base false"})
	f.saveThread(store.Thread{Ref: newRef(9)})
	f.saveThread(store.Thread{Repo: "acme/api", Number: 8, CIFingerprint: "head ci main base false"})
	const (
		shop  = `"repository": {"full_name": "acme/shop"}`
		issue = `{"issue": {"number": 3}, ` + shop + `}`
	)
	for _, c := range []struct {
		name, body, header, signature string
		status                        int
		enqueuedRefs                  []thread.Ref
	}{
		{name: "Gitea's issue", body: issue, status: 202, enqueuedRefs: []thread.Ref{newRef(3)}},
		{name: "a duplicate delivery", body: issue, status: 202, enqueuedRefs: []thread.Ref{newRef(3)}},
		{
			name: "Forgejo's review", body: `{"pull_request": {"number": 4}, "issue": null, ` + shop + `}`,
			header: "X-Forgejo-Signature", status: 202, enqueuedRefs: []thread.Ref{newRef(4)},
		},
		{
			name: "GitHub's header", body: issue, header: "X-Hub-Signature-256",
			signature: "sha256=" + computeSignature(webhookSecret, issue), status: 202,
			enqueuedRefs: []thread.Ref{newRef(3)},
		},
		{
			name: "a push to the base", body: `{"ref": "refs/heads/main", ` + shop + `}`, status: 202,
			enqueuedRefs: []thread.Ref{newRef(8)},
		},
		{name: "a push elsewhere", body: `{"ref": "refs/heads/other", ` + shop + `}`, status: 202},
		{
			name: "a status on the head", body: `{"sha": "head", ` + shop + `}`, status: 202,
			enqueuedRefs: []thread.Ref{newRef(8)},
		},
		{name: "a status elsewhere", body: `{"sha": "other", ` + shop + `}`, status: 202},
		{
			name: "Forgejo's CI run", body: `{"action": "failure", "run": {` + shop + `}}`, status: 202,
			enqueuedRefs: []thread.Ref{newRef(8)},
		},
		{name: "a repository outside forge.repos", body: strings.Replace(issue, "acme", "other", 1), status: 202},
		{name: "no repository", body: `{}`, status: 202},
		{name: "no signature", body: issue, header: "X-Gitea-Event", status: 401},
		{name: "another secret", body: issue, signature: computeSignature("mistyped", issue), status: 401},
		{name: "another body", body: issue, signature: computeSignature(webhookSecret, "{}"), status: 401},
		{name: "not JSON", body: "<html>", status: 400},
		{name: "too large", body: issue + strings.Repeat(" ", maxWebhookBytes), status: 413},
	} {
		if c.header == "" {
			c.header = "X-Gitea-Signature"
		}
		if c.signature == "" {
			c.signature = computeSignature(webhookSecret, c.body)
		}
		f.sendRequest(c.status, "POST", "/webhook", c.body, c.header, c.signature)
		enqueuedRefs, err := f.store.ClaimDirtyThreads(t.Context(), 10)
		require.NoError(t, err)
		require.Equal(t, c.enqueuedRefs, enqueuedRefs, c.name)
	}
}
