package snapshot

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"os"

	"samovar/internal/config"
	"samovar/internal/git"
)

// deriveKey returns the signing key for one scope. Keys are derived from a credential and not stored, so that
// signatures can be verified after the loss of the database.
func deriveKey(credential, scope string) []byte {
	mac := hmac.New(sha256.New, []byte(credential))
	mac.Write([]byte("samovar signing key " + scope))
	return mac.Sum(nil)
}

// DeriveSigningKey returns the key for the commits and markers of r's threads. It is unchanged by a rename.
func (l *Loader) DeriveSigningKey(repository Repository) []byte {
	return deriveKey(l.Implementer.Personality.Token, repository.formatIdentity())
}

// OpenThreadGit is [Loader.OpenGit] with the signer for the branches of issues.
func (l *Loader) OpenThreadGit(ctx context.Context, name string) (RepositoryGit, error) {
	repository, err := l.GetRepository(ctx, name)
	if err != nil {
		return RepositoryGit{}, err
	}
	repositoryGit, err := l.OpenGit(ctx, repository.FullName, l.config.Push)
	repositoryGit.Signer, repositoryGit.BaseBranch = git.Signer{
		Mirror: repositoryGit.Mirror, Key: l.DeriveSigningKey(repository),
	}, repository.BaseBranch
	return repositoryGit, err
}

// OpenBacklogGit is [Loader.OpenGit] with the signer for a backlog's branch. It works without an API token.
func (l *Loader) OpenBacklogGit(ctx context.Context, backlog config.Backlog) (RepositoryGit, error) {
	pushConfig := l.config.ResolvePush(backlog)
	credential := cmp.Or(l.Implementer.Personality.Token, pushConfig.Token)
	if credential == "" {
		privateKey, err := os.ReadFile(pushConfig.SSHKey)
		if err != nil {
			return RepositoryGit{}, fmt.Errorf("read push.ssh_key: %w", err)
		}
		credential = string(privateKey)
	}
	repositoryGit, err := l.OpenGit(ctx, backlog.Repo, pushConfig)
	repositoryGit.Signer = git.Signer{Mirror: repositoryGit.Mirror, Key: deriveKey(credential, "backlog")}
	return repositoryGit, err
}
