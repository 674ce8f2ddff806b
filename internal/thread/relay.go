package thread

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Relay is a user's message from another front end, such as a chat, which Samovar posts on the user's behalf.
type Relay struct {
	// Key makes the post unique, so that it counts once.
	Key    string
	Sender User
	// AnsweredCommentID is the ID of the proposal that the message answers, or 0.
	AnsweredCommentID int64
	// FileCount is how many attachments a new issue is about to get.
	FileCount int64
	Text      string
}

// SignRelay returns the signed post for r; ref.Number is 0 for a new issue. r.Text can name the user in a quoted line,
// because quotes are never parsed as commands.
func (p Policy) SignRelay(ref Ref, r Relay) string {
	m := Marker{
		Kind: MarkerRelay, Key: r.Key, RelayedUserID: r.Sender.ID, AnsweredCommentID: r.AnsweredCommentID,
		FileCount: r.FileCount, BodyHash: hashText(r.Text),
	}
	m.Signature = p.signMarker(ref, m)
	return m.FormatComment(r.Text)
}

func (p Policy) signMarker(ref Ref, m Marker) string {
	m.Signature = ""
	mac := hmac.New(sha256.New, p.RelayKey)
	_, _ = fmt.Fprintf(mac, "%s\n%s", strings.ToLower(ref.String()), m)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// verifyRelay returns the allowed author for whom the implementer signed this marker.
func (p Policy) verifyRelay(ref Ref, poster User, m Marker) (User, bool) {
	signedUnder := func(repo string) bool {
		return hmac.Equal([]byte(m.Signature), []byte(p.signMarker(Ref{Repo: repo, Number: ref.Number}, m)))
	}
	if m.Kind != MarkerRelay || len(p.RelayKey) == 0 || poster.ID != p.Implementer.ID ||
		!signedUnder(ref.Repo) && !slices.ContainsFunc(p.FormerRepoNames, signedUnder) {
		return User{}, false
	}
	for _, author := range p.AllowedAuthors {
		if author.ID == m.RelayedUserID {
			return author, true
		}
	}
	return User{}, false
}
