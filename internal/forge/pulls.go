package forge

import (
	"context"
	"net/url"
)

// DraftPrefix at the start of its title is what makes a pull request a draft.
const DraftPrefix = "WIP: "

// NewPull is a pull request to be opened.
type NewPull struct {
	Head  string `json:"head"`
	Base  string `json:"base"`
	Title string `json:"title"`
	Body  string `json:"body"`
}

// GetPull returns a pull request.
func (c *Reader) GetPull(ctx context.Context, repo string, number int64) (Pull, error) {
	return c.get[Pull](ctx, buildRepoPath(repo, "pulls", number), nil)
}

// ListPulls lists a repository's pull requests. An empty repository gives NotFound.
func (c *Reader) ListPulls(ctx context.Context, repo string, state State) ([]Pull, error) {
	return c.listAll[Pull](ctx, buildRepoPath(repo, "pulls"), url.Values{"state": {string(state)}})
}
