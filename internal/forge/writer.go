package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
)

// Writer makes the API calls that change the forge. It never retries one. Only package publish may hold a Writer.
type Writer struct{ reader *Reader }

// NewWriter returns a Writer that shares the token, connections and rate limit of reader.
func NewWriter(reader *Reader) Writer { return Writer{reader} }

// CreateIssue opens an issue. Labels are dropped silently unless the account may write.
func (w Writer) CreateIssue(ctx context.Context, repo, title, body string, labelIDs ...int64) (Issue, error) {
	return w.post[Issue](ctx, buildRepoPath(repo, "issues"), object{"title": title, "body": body, "labels": labelIDs})
}

// CloseIssue closes an issue, and replaces its body.
func (w Writer) CloseIssue(ctx context.Context, repo string, number int64, body string) error {
	return w.write(ctx, http.MethodPatch, buildRepoPath(repo, "issues", number), object{"state": Closed, "body": body},
		nil)
}

// CreateComment comments on an issue or a pull request.
func (w Writer) CreateComment(ctx context.Context, repo string, number int64, body string) (Comment, error) {
	comment, err := w.post[Comment](ctx, buildRepoPath(repo, "issues", number, "comments"), object{"body": body})
	return comment, w.reader.translateMissingIssue(ctx, repo, number, err)
}

// DeleteComment deletes a comment.
func (w Writer) DeleteComment(ctx context.Context, repo string, id int64) error {
	return w.write(ctx, http.MethodDelete, buildRepoPath(repo, "issues", "comments", id), nil, nil)
}

// AddReaction adds a reaction, such as "eyes", to an issue. It is idempotent.
func (w Writer) AddReaction(ctx context.Context, repo string, number int64, reaction string) error {
	return w.write(ctx, http.MethodPost, buildRepoPath(repo, "issues", number, "reactions"),
		object{"content": reaction}, nil)
}

// RemoveLabel removes a label from an issue. It is idempotent.
func (w Writer) RemoveLabel(ctx context.Context, repo string, number, labelID int64) error {
	return w.write(ctx, http.MethodDelete, buildRepoPath(repo, "issues", number, "labels", labelID), nil, nil)
}

// CreatePull opens a pull request. If that head and base have an open one, the error satisfies IsConflict.
func (w Writer) CreatePull(ctx context.Context, repo string, pull NewPull) (Pull, error) {
	return w.post[Pull](ctx, buildRepoPath(repo, "pulls"), pull)
}

// ClosePull closes a pull request, and replaces its body.
func (w Writer) ClosePull(ctx context.Context, repo string, number int64, body string) error {
	return w.write(ctx, http.MethodPatch, buildRepoPath(repo, "pulls", number), object{"state": Closed, "body": body},
		nil)
}

// EditPull sets a pull request's title and body. An empty one is left as it is.
func (w Writer) EditPull(ctx context.Context, repo string, number int64, title, body string) (Pull, error) {
	edit := struct {
		Title string `json:"title,omitempty"`
		Body  string `json:"body,omitempty"`
	}{title, body}
	var pull Pull
	err := w.write(ctx, http.MethodPatch, buildRepoPath(repo, "pulls", number), edit, &pull)
	return pull, err
}

// CreateReview posts a review.
func (w Writer) CreateReview(ctx context.Context, repo string, number int64, review NewReview) (Review, error) {
	return w.post[Review](ctx, buildRepoPath(repo, "pulls", number, "reviews"), review)
}

// DeleteReview deletes one of the account's own reviews, with its inline comments.
func (w Writer) DeleteReview(ctx context.Context, repo string, number, reviewID int64) error {
	return w.write(ctx, http.MethodDelete, buildRepoPath(repo, "pulls", number, "reviews", reviewID), nil, nil)
}

// WithdrawVerdict stops the account's own review from blocking a merge, or from
// counting as an approval. The review and its conversations stay.
//
// Call it BEFORE posting the COMMENT review that replaces the verdict, and give that review NO inline comments. It
// requests a review from login, the account itself, which makes all its earlier verdicts unofficial; a review with only
// a body then closes the request, while one with inline comments leaves it open, and removing the request restores the
// old verdict. The call is idempotent.
//
// Dismissing a review needs admin rights. Deleting one also deletes the replies to it, and restores the previous
// verdict.
func (w Writer) WithdrawVerdict(ctx context.Context, repo string, number, reviewID int64, login string) error {
	review, err := w.reader.get[Review](ctx, buildRepoPath(repo, "pulls", number, "reviews", reviewID), nil)
	if IsNotFound(err) || (err == nil && (!review.Official || review.Dismissed)) {
		return nil
	} else if err != nil {
		return err
	}
	return w.RequestReviewers(ctx, repo, number, login)
}

// RequestReviewers requests reviews from logins. It is idempotent.
func (w Writer) RequestReviewers(ctx context.Context, repo string, number int64, logins ...string) error {
	return w.write(ctx, http.MethodPost, buildRepoPath(repo, "pulls", number, "requested_reviewers"),
		object{"reviewers": logins}, nil)
}

// CreateLabel creates a label, even if one of that name exists. Color is like "#2da44e".
func (w Writer) CreateLabel(ctx context.Context, repo string, label Label) (Label, error) {
	return w.post[Label](ctx, buildRepoPath(repo, "labels"), object{
		"name": label.Name, "color": label.Color, "description": label.Description,
	})
}

// UploadAttachment uploads a file to an issue. Markdown refers to it as /attachments/UUID.
func (w Writer) UploadAttachment(
	ctx context.Context, repo string, number int64, name string, data []byte,
) (Asset, error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	partWriter, err := form.CreateFormFile("attachment", name)
	if err != nil {
		return Asset{}, err
	}
	_, err = partWriter.Write(data)
	if err = errors.Join(err, form.Close()); err != nil {
		return Asset{}, err
	}
	var asset Asset
	_, err = w.reader.requestJSON(ctx, request{
		method:      http.MethodPost,
		path:        buildRepoPath(repo, "issues", number, "assets"),
		contentType: form.FormDataContentType(),
		body:        body.Bytes(),
	}, &asset)
	return asset, err
}

// write sends in as JSON. Both in and out may be nil.
func (w Writer) write(ctx context.Context, method, path string, in, out any) error {
	r := request{method: method, path: path}
	if in != nil {
		body, err := json.Marshal(in)
		if err != nil {
			return fmt.Errorf("%s: %w", r, err)
		}
		r.body, r.contentType = body, "application/json"
	}
	_, err := w.reader.requestJSON(ctx, r, out)
	return err
}

func (w Writer) post[T any](ctx context.Context, path string, in any) (T, error) {
	var out T
	err := w.write(ctx, http.MethodPost, path, in, &out)
	return out, err
}
