package git

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
)

// These trailers end the message of a signed commit. They are a stored format.
const (
	baseTrailer      = "\nSamovar-Base: "
	signatureTrailer = "\nSamovar-Signature: "
)

// maxVerifiedCommits bounds how many commits of a branch are searched for signatures.
const maxVerifiedCommits = 1000

// Signer creates commits that only a holder of Key can produce, and recognizes them. The signature is an
// HMAC of the whole commit object: tree, parents, author, dates and message.
type Signer struct {
	Mirror *Mirror
	Key    []byte
}

// SignedCommit is a commit with a valid signature. Its Body lacks the signer's trailers.
type SignedCommit struct {
	ID            string
	Parents       []string
	Subject, Body string
	// Base is the newest commit of the base branch that the commit contained when it was signed.
	Base string
}

// CreateCommit creates a signed commit; base is the tip of its base branch. Equal arguments give the same ID.
func (s Signer) CreateCommit(ctx context.Context, spec CommitSpec, base string) (string, error) {
	unsignedCommit, err := s.Mirror.CreateCommit(ctx, spec)
	if err != nil {
		return "", err
	}
	if parent := spec.Parents[len(spec.Parents)-1]; parent != base {
		if base, err = s.Mirror.FindMergeBase(ctx, parent, base); err != nil {
			return "", err
		}
	}
	commit, err := s.Mirror.objects.readObject(ctx, unsignedCommit)
	if err != nil {
		return "", err
	}
	return s.Mirror.writeCommitObject(ctx, s.appendTrailers(string(commit.data), base))
}

// ListSignedCommits returns the signed commits that head has and base lacks, newest first.
func (s Signer) ListSignedCommits(ctx context.Context, base, head string) ([]SignedCommit, error) {
	ids, err := s.Mirror.listCommits(ctx, base, head, "--topo-order", fmt.Sprint("--max-count=", maxVerifiedCommits))
	if err != nil {
		return nil, err
	}
	var commits []SignedCommit
	for _, id := range ids {
		commit, err := s.Mirror.objects.readObject(ctx, id)
		if err != nil {
			return nil, err
		}
		content, signedBase, isValid := s.cutTrailers(string(commit.data))
		if !isValid {
			continue
		}
		headers, message, _ := strings.Cut(content, "\n\n")
		subject, body, _ := strings.Cut(message, "\n")
		signedCommit := SignedCommit{ID: id, Subject: subject, Body: strings.TrimSpace(body), Base: signedBase}
		for header := range strings.SplitSeq(headers, "\n") {
			if parent, found := strings.CutPrefix(header, "parent "); found {
				signedCommit.Parents = append(signedCommit.Parents, parent)
			}
		}
		commits = append(commits, signedCommit)
	}
	return commits, nil
}

// appendTrailers returns a commit object with its base and signature trailers.
func (s Signer) appendTrailers(content, base string) string {
	content = strings.TrimRight(content, "\n")
	if _, message, _ := strings.Cut(content, "\n\n"); !strings.Contains(message, "\n") {
		content += "\n" // A blank line separates trailers from the subject.
	}
	return s.appendSignature(content + baseTrailer + base)
}

func (s Signer) appendSignature(content string) string {
	mac := hmac.New(sha256.New, s.Key)
	mac.Write([]byte(content))
	return fmt.Sprintf("%s%s%x\n", content, signatureTrailer, mac.Sum(nil)[:16])
}

// cutTrailers is the inverse of appendTrailers. If the signature is not valid, it returns the object unchanged.
func (s Signer) cutTrailers(object string) (content, base string, isValid bool) {
	signedContent, _, found := strings.CutLast(object, signatureTrailer)
	if !found || !hmac.Equal([]byte(object), []byte(s.appendSignature(signedContent))) {
		return object, "", false
	}
	content, base, _ = strings.CutLast(signedContent, baseTrailer)
	return content, base, true
}

// TrimSignerTrailers returns a commit's body without the trailers that a [Signer] added. It verifies nothing.
func TrimSignerTrailers(body string) string {
	body, _, _ = strings.CutLast(body, baseTrailer)
	return body
}

func (m *Mirror) writeCommitObject(ctx context.Context, content string) (string, error) {
	cmd := m.newCommand(ctx, "hash-object", "-t", "commit", "-w", "--stdin")
	cmd.Stdin = strings.NewReader(content)
	output, err := runCommand(ctx, cmd)
	return strings.TrimSpace(output), err
}

// listCommits returns the IDs of base..head; options are those of git rev-list.
func (m *Mirror) listCommits(ctx context.Context, base, head string, options ...string) ([]string, error) {
	if err := checkRevisions(base, head); err != nil {
		return nil, err
	}
	output, err := m.runGit(ctx, append(append([]string{"rev-list"}, options...), base+".."+head, "--")...)
	return strings.Fields(output), err
}
