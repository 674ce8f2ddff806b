package forge

import "context"

// GetVersion returns the server's version.
func (c *Reader) GetVersion(ctx context.Context) (string, error) {
	v, err := c.get[struct{ Version string }](ctx, apiRoot+"/version", nil)
	if IsNotFound(err) || (err == nil && v.Version == "") {
		return "", c.newNonAPIError(request{method: "GET", path: "/version"}, 404)
	}
	return v.Version, err
}

// GetCurrentUser returns the token's account.
func (c *Reader) GetCurrentUser(ctx context.Context) (User, error) {
	return c.get[User](ctx, apiRoot+"/user", nil)
}

// GetUser returns the account with this login. A former login gives a Moved error.
func (c *Reader) GetUser(ctx context.Context, login string) (User, error) {
	return c.get[User](ctx, apiRoot+joinSegments("users", login), nil)
}

// ListRepos lists every repository that the account owns or was given access to.
func (c *Reader) ListRepos(ctx context.Context) ([]Repo, error) {
	return c.listAll[Repo](ctx, apiRoot+"/user/repos", nil)
}

// GetRepo returns one repository.
func (c *Reader) GetRepo(ctx context.Context, repo string) (Repo, error) {
	return c.get[Repo](ctx, buildRepoPath(repo), nil)
}

// GetBranch returns a branch's head commit and protection.
func (c *Reader) GetBranch(ctx context.Context, repo, name string) (Branch, error) {
	return c.get[Branch](ctx, buildRepoPath(repo, "branches", name), nil)
}

// ListLabels lists a repository's own labels.
func (c *Reader) ListLabels(ctx context.Context, repo string) ([]Label, error) {
	return c.listAll[Label](ctx, buildRepoPath(repo, "labels"), nil)
}
